//! The packages, and scratch roots that dpkg installs them in.

use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use tenon_test_support::{Finished, Run, command, workspace};

/// Emptied once a run, and left behind to be looked at.
static SCRATCH: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("packages");
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    fs::create_dir_all(&folder).unwrap();
    folder.canonicalize().unwrap()
});

/// The folder that `make deb-quick` filled.
pub static DIST: LazyLock<PathBuf> = LazyLock::new(|| {
    let dist = folder("dist");
    let mut make = command("make");
    make.current_dir(workspace()).args(["deb-quick", "PROFILE=dev"]);
    make.arg(format!("DIST={}", dist.display()));
    make.env("DEB_BUILD_OPTIONS", "nocheck noautodbgsym");
    make.env("DPKG_DEB_COMPRESSOR_TYPE", "gzip").env("DPKG_DEB_COMPRESSOR_LEVEL", "1");
    make.run_within(Duration::from_secs(1500)).success();
    dist
});

/// A root with every package, for tests that change nothing in it.
pub static INSTALLED: LazyLock<Root> = LazyLock::new(|| {
    let root = Root::new("root");
    root.install(files(&DIST, "deb")).success();
    root
});

/// Makes a new scratch folder.
pub fn folder(name: &str) -> PathBuf {
    let folder = SCRATCH.join(name);
    fs::create_dir(&folder).unwrap();
    folder
}

pub fn write(path: impl AsRef<Path>, text: impl AsRef<[u8]>) {
    fs::create_dir_all(path.as_ref().parent().unwrap()).unwrap();
    fs::write(path, text).unwrap();
}

pub fn files(folder: &Path, extension: &str) -> Vec<PathBuf> {
    let paths = fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|it| it == extension)).collect()
}

/// The file of the Debian package `name` in `folder`.
pub fn deb(folder: &Path, name: &str) -> PathBuf {
    let prefix = format!("{name}_");
    let is_it = |path: &PathBuf| path.file_name().unwrap().to_str().unwrap().starts_with(&prefix);
    files(folder, "deb").into_iter().find(is_it).unwrap_or_else(|| panic!("{name} was not built"))
}

/// What a command that must succeed prints, without its last newline.
#[track_caller]
pub fn output(command: &mut Command) -> String {
    command.run().success().stdout.trim_end().to_owned()
}

#[track_caller]
pub fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "expected {part:?} in:\n{text}");
}

pub struct Root(PathBuf);

impl Root {
    /// A root whose only package stands for those of this machine that ours depend on.
    pub fn new(name: &str) -> Self {
        let root = Self(folder(name));
        let mut query = command("dpkg-query");
        query.args(["--show", "--showformat=${Package} (= ${Version})\n"]);
        let provides = output(query.args(["libc6", "libgcc-s1", "perl", "debhelper"]));
        let architecture = output(command("dpkg").arg("--print-architecture"));
        let status = format!(
            "Package: base\nStatus: install ok installed\nVersion: 1\nMaintainer: none\n\
             Architecture: {architecture}\nMulti-Arch: allowed\nDescription: none\nProvides: {}\n",
            provides.replace('\n', ", ")
        );
        write(root.path("var/lib/dpkg/status"), status);
        write(root.path("var/lib/dpkg/info/base.list"), "");
        root
    }

    pub fn path(&self, path: &str) -> PathBuf {
        self.0.join(path)
    }

    pub fn libdir(&self) -> PathBuf {
        self.path("usr/lib").join(output(command("dpkg-architecture").arg("-qDEB_HOST_MULTIARCH")))
    }

    pub fn dpkg(&self) -> Command {
        let mut dpkg = command("dpkg");
        dpkg.env("LC_ALL", "C").arg("--root").arg(&self.0).arg("--log").arg(self.path("dpkg.log"));
        // Container images tell dpkg to leave out manuals.
        dpkg.args([
            "--force-not-root",
            "--force-bad-path",
            "--force-unsafe-io",
            "--path-include=*",
        ]);
        dpkg
    }

    pub fn install(&self, packages: impl IntoIterator<Item = PathBuf>) -> Finished {
        self.dpkg().arg("--install").args(packages).run()
    }

    /// A command that finds this root's programs and Perl modules before the machine's.
    pub fn command(&self, program: impl AsRef<OsStr>) -> Command {
        let path = env::var_os("PATH").unwrap();
        let path = [self.path("usr/bin")].into_iter().chain(env::split_paths(&path));
        let mut command = command(program);
        command.env("PATH", env::join_paths(path).unwrap()).env("LC_ALL", "C");
        command.env("PERL5LIB", self.path("usr/share/perl5"));
        command.env_remove("TENON_PLUGIN_PATH").env_remove("TENON_POLICY");
        command
    }
}
