//! Builds parts of the workspace, which `cargo test` does not do for shared objects.

use std::collections::BTreeSet;
use std::env;
use std::ffi::OsStr;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use crate::Run;

const BUILD_LIMIT: Duration = Duration::from_secs(1200);

/// The root of the checkout.
pub fn workspace() -> &'static Path {
    Path::new(env!("CARGO_MANIFEST_DIR")).ancestors().nth(2).unwrap()
}

/// The folder that `make tools` fills.
pub fn tools() -> PathBuf {
    let folder = |name| env::var_os(name).map(PathBuf::from);
    let tools = folder("TENON_TOOLS").unwrap_or_else(|| {
        let home = || folder("HOME").expect("HOME is not set").join(".cache");
        folder("XDG_CACHE_HOME").unwrap_or_else(home).join("tenon-tools")
    });
    assert!(tools.is_dir(), "{} is missing: run `make tools`", tools.display());
    tools
}

/// A command that does not inherit the variables of the `cargo` and `make` that run this test.
pub fn command(program: impl AsRef<OsStr>) -> Command {
    const OURS: [&str; 6] =
        ["CARGO_PKG_", "CARGO_MANIFEST_", "OUT_DIR", "MAKE", "MFLAGS", "LD_LIBRARY_PATH"];
    let mut command = Command::new(program);
    for (name, _) in env::vars_os() {
        if OURS.iter().any(|prefix| name.to_string_lossy().starts_with(prefix)) {
            command.env_remove(name);
        }
    }
    command
}

/// Builds a package whose library is a `cdylib`, and gives the path of the shared object.
pub fn cdylib(package: &str) -> PathBuf {
    build_once(command(env!("CARGO")).args(["build", "--locked", "--package", package]));
    target().join(format!("debug/lib{}.so", package.replace('-', "_")))
}

/// Runs `make stage-PART` for each part, and gives the prefix, which has the installed layout.
pub fn stage(parts: &[&str]) -> PathBuf {
    for part in parts {
        build_once(command("make").arg(format!("stage-{part}")).arg("PROFILE=dev"));
    }
    target().join("debug/stage")
}

fn target() -> PathBuf {
    workspace().join(env::var_os("CARGO_TARGET_DIR").unwrap_or_else(|| "target".into()))
}

fn build_once(command: &mut Command) {
    static BUILT: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let mut built = BUILT.lock().unwrap_or_else(PoisonError::into_inner);
    let key = format!("{command:?}");
    if !built.contains(&key) {
        command.current_dir(workspace()).run_within(BUILD_LIMIT).success();
        built.insert(key);
    }
}
