//! A simulated driver in a folder of its own.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs, thread};

use tempfile::TempDir;

use crate::{Driver, build};

/// A simulated driver, ready to be loaded. Dropping it panics if any process has misused it.
#[derive(Debug)]
pub struct Simulator {
    root: TempDir,
    library: PathBuf,
}

impl Driver {
    /// Builds the simulator if need be, and puts it in a temporary folder with its settings.
    pub fn install(&self) -> Simulator {
        let mut settings = self.settings.clone();
        settings.device_program = build::device_program();
        settings.host_builds.extend(build::kit_kernels());
        // `hide_real_drivers.c` knows the prefix.
        let root = TempDir::with_prefix("simulated-driver-").unwrap();
        let library = root.path().join("lib").join(self.soname);
        fs::create_dir(root.path().join("lib")).unwrap();
        symlink(build::library(self), &library).unwrap();
        fs::write(beside(&library, "settings"), settings.to_string()).unwrap();
        Simulator { root, library }
    }
}

impl Simulator {
    /// The folder whose `lib` holds the library: a value for `ROCM_PATH`.
    pub fn root(&self) -> &Path {
        self.root.path()
    }

    /// The library, which has the vendor's soname. A program can be linked against it.
    pub fn library(&self) -> &Path {
        &self.library
    }

    /// Makes a command find this driver and no real one. Several simulators may be applied; do it
    /// after setting any `LD_LIBRARY_PATH` of the command's own.
    pub fn apply<'a>(&self, command: &'a mut Command) -> &'a mut Command {
        let earlier = command.get_envs().find(|&(name, _)| name == "LD_LIBRARY_PATH");
        let earlier = earlier.and_then(|(_, value)| value).into_iter().flat_map(env::split_paths);
        let path = env::join_paths([self.root().join("lib")].into_iter().chain(earlier)).unwrap();
        hide_real_drivers(command).env("LD_LIBRARY_PATH", path)
    }

    /// What any process has done that a plugin must not, as lines of `call: what`.
    pub fn journal(&self) -> Vec<String> {
        journal(&self.library)
    }

    /// Gives the journal and empties it, for a test that expects a misuse.
    pub fn take_journal(&self) -> Vec<String> {
        let lines = self.journal();
        fs::write(beside(&self.library, "journal"), "").unwrap();
        lines
    }
}

impl Drop for Simulator {
    fn drop(&mut self) {
        let misuses: Vec<_> =
            self.journal().into_iter().filter(|it| it.contains("misuse")).collect();
        assert!(misuses.is_empty() || thread::panicking(), "{misuses:#?}");
    }
}

/// Makes a command find no GPU driver but a simulator, whatever the machine has installed.
pub fn hide_real_drivers(command: &mut Command) -> &mut Command {
    command.env("LD_AUDIT", build::auditor()).env_remove("ROCM_PATH")
}

pub(crate) fn journal(library: &Path) -> Vec<String> {
    let text = fs::read_to_string(beside(library, "journal")).unwrap_or_default();
    text.lines().map(String::from).collect()
}

fn beside(library: &Path, suffix: &str) -> PathBuf {
    format!("{}.{suffix}", library.display()).into()
}
