//! Builds the plugin in `broken/`, and runs the kit on it.

use std::collections::BTreeSet;
use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use serde_json::Value;
use tenon_test_support::{Cc, Run, command, stage};

/// One `FAULT(check, name)` in the plugin's sources.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
pub struct Fault {
    pub check: String,
    pub name: String,
}

fn folder() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("broken")
}

fn sources() -> impl Iterator<Item = PathBuf> {
    let paths = fs::read_dir(folder()).unwrap().map(|entry| entry.unwrap().path());
    paths.filter(|path| path.extension().is_some_and(|extension| extension == "c"))
}

pub fn faults() -> BTreeSet<Fault> {
    let files = sources().chain([folder().join("broken.h")]);
    let text: String = files.map(|path| fs::read_to_string(path).unwrap()).collect();
    let fault = |rest: &str| {
        let quoted: Vec<_> = rest.splitn(5, '"').collect();
        Fault { check: quoted[1].into(), name: quoted[3].into() }
    };
    text.split("FAULT(").skip(1).filter(|rest| rest.starts_with('"')).map(fault).collect()
}

/// The command that builds the plugin, with all of its symbols exported.
pub fn linker() -> Cc {
    Cc::c().args(["-g", "-pthread"]).args(sources()).args(["-ldl", "-lm"])
}

/// A copy of the plugin that behaves as its name says. It is left for a debugger.
pub fn plugin_called(name: &str) -> PathBuf {
    static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
        let copies = Path::new(env!("CARGO_TARGET_TMPDIR")).join("broken");
        let _ = fs::remove_dir_all(&copies);
        fs::create_dir_all(&copies).unwrap();
        let exports = format!("-Wl,--version-script={}", folder().join("exports.map").display());
        linker().arg(exports).shared(copies.join("built"))
    });
    let copy = BUILT.with_file_name(format!("{name}.so"));
    // Two tests may ask for the same one.
    if let Err(error) = fs::hard_link(&*BUILT, &copy) {
        assert!(copy.exists(), "{}: {error}", copy.display());
    }
    copy
}

/// The JSON report of `tenon conform`.
pub fn conform(plugin: &Path, options: &[&str]) -> Value {
    let mut conform = command(stage(&["cli"]).join("bin/tenon"));
    let run = conform
        .args(["conform", "--json", "--seed=1", "--timeout=170"])
        .args(options)
        .arg(plugin)
        .run();
    serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run}"))
}
