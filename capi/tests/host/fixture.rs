//! Builds the C program of cases, with its own copy of the library and its plugins.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tenon_test_support::{Cc, Run, command, stage, workspace};

pub static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| stage(&["capi", "cpu"]));

/// A folder for each test target, so that other staged plugins stay out of it.
pub static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder =
        Path::new(env!("CARGO_TARGET_TMPDIR")).join(concat!("capi-", env!("CARGO_CRATE_NAME")));
    if folder.exists() {
        fs::remove_dir_all(&folder).unwrap();
    }
    let (plugins, sources) = (folder.join("tenon/plugins"), workspace().join("capi/tests/c"));
    fs::create_dir_all(&plugins).unwrap();
    fs::copy(PREFIX.join("lib/libtenon.so.1"), folder.join("libtenon.so.1")).unwrap();
    fs::copy(PREFIX.join("lib/tenon/plugins/libtenon_cpu.so"), plugins.join("cpu.so")).unwrap();
    for name in ["alpha", "beta", "gamma", "future"] {
        let defines = [format!("-DNAME=\"{name}\""), format!("-D{}", name.to_uppercase())];
        Cc::c()
            .args(defines)
            .arg(sources.join("mock.c"))
            .shared(plugins.join(format!("{name}.so")));
    }
    Cc::c().arg(sources.join("kernels.c")).shared(folder.join("kernels.so"));

    let client = |files: &[&str]| {
        (Cc::c().args(files.iter().map(|file| sources.join(format!("{file}.c")))))
            .args(["-g", "-pthread", "-ldl", "-Wl,-rpath,$ORIGIN"])
            .arg(format!("-Wa,-I{}", folder.display()))
            .arg(folder.join("libtenon.so.1"))
    };
    let library = client(&["library"]).shared(folder.join("library0.so"));
    fs::copy(library, folder.join("library1.so")).unwrap();
    let cases = [
        "host",
        "lifecycle",
        "misuse",
        "ranges",
        "lies",
        "measures",
        "process",
        "registry",
        "shutdown",
        "tools",
        "traced",
        "unloading",
    ];
    let exports = "-Wl,--export-dynamic-symbol=mock_*";
    client(&cases).arg(exports).build(folder.join("host"));
    client(&["no_memory"]).arg(exports).build(folder.join("no_memory"));
    Cc::c().arg(sources.join("hook.c")).arg("-Wl,-z,undefs").shared(folder.join("hook.so"));
    folder
});

/// Runs a program in the folder, with none of the user's settings for Tenon.
pub fn in_folder(program: impl AsRef<OsStr>) -> Command {
    let mut command = command(program);
    for name in
        ["TENON_PLUGIN_PATH", "TENON_POLICY", "TENON_LOG", "TENON_TRACE", "TENON_TRACE_CALLS"]
    {
        command.env_remove(name);
    }
    command.current_dir(&*FOLDER);
    command
}

pub fn host() -> Command {
    in_folder(FOLDER.join("host"))
}

/// The name of each case.
pub fn cases() -> Vec<String> {
    host().run().success().stdout.lines().map(str::to_owned).collect()
}
