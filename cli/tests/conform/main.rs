//! `tenon conform`, `explain` and `kernels`, as a user runs them.

mod containment;
mod debugging;
mod model;
mod options;
mod reports;
mod waivers;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use serde_json::Value;
use tempfile::TempDir;
use tenon_test_support::{Cc, Finished, Run, cdylib, command};

/// A rule whose checks open a device, which is when the unruly plugin misbehaves.
const RULE: &str = "MEM-01";

/// A check that blames [`RULE`] when something goes wrong.
static CHECK: LazyLock<String> = LazyLock::new(|| {
    let list = json(&Folder::new().tenon(&["conform", "--list", "--json"]).run().success());
    let check = checks(&list).iter().find(|check| check["rules"][0] == RULE).unwrap();
    text(&check["id"]).to_owned()
});

static UNRULY: LazyLock<PathBuf> = LazyLock::new(|| {
    Cc::c()
        .arg(format!("-DINNER={:?}", cdylib("tenon-cpu")))
        .arg(Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/conform/unruly.c"))
        .arg("-ldl")
        .shared(Path::new(env!("CARGO_TARGET_TMPDIR")).join("libtenon_unruly.so"))
});

/// A folder in which to run the command.
struct Folder(TempDir);

impl Folder {
    fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    fn read(&self, name: &str) -> String {
        fs::read_to_string(self.path(name)).unwrap()
    }

    fn write(&self, name: &str, contents: impl AsRef<[u8]>) {
        fs::write(self.path(name), contents).unwrap();
    }

    fn tenon(&self, args: &[&str]) -> Command {
        let mut tenon = command(env!("CARGO_BIN_EXE_tenon"));
        tenon.args(args).current_dir(&self.0).env("NO_COLOR", "1");
        tenon.env_remove("TENON_PLUGIN_PATH").env_remove("TENON_POLICY");
        tenon
    }

    /// `tenon conform` on the plugin with this habit.
    fn unruly(&self, habit: &str, args: &[&str]) -> Command {
        let mut tenon = self.tenon(&["conform"]);
        tenon.arg(&*UNRULY).args(args).env("UNRULY", habit);
        tenon
    }

    /// The entry of [`CHECK`], from a run of it alone that exits with `code`.
    #[track_caller]
    fn entry(&self, habit: &str, args: &[&str], code: i32) -> Value {
        let run = self.unruly(habit, args).args(["--json", "--filter", &CHECK]).run().code(code);
        json(&run)["checks"][0].take()
    }
}

#[track_caller]
fn json(run: &Finished) -> Value {
    serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run}"))
}

#[track_caller]
fn checks(report: &Value) -> &[Value] {
    report["checks"].as_array().unwrap()
}

#[track_caller]
fn text(value: &Value) -> &str {
    value.as_str().unwrap_or_else(|| panic!("{value} is not text"))
}

#[track_caller]
fn assert_has(text: &str, part: &str) {
    assert!(text.contains(part), "{part:?} is not in:\n{text}");
}
