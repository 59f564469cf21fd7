//! Builds the frozen sources as they were built in their day, and guards them against edits.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::{env, fs};

use sha2::{Digest, Sha256};
use tenon_test_support::{Run, command};

/// Where the builds go.
pub static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("compat");
    fs::create_dir_all(folder.join("plugins")).unwrap();
    folder
});

/// The released versions, oldest first. The folder of each holds only what that version added.
pub const VERSIONS: [&str; 3] = ["1.0", "1.1", "1.2"];

pub static PLUGIN_1_0: LazyLock<PathBuf> = LazyLock::new(|| plugin("1.0", "1.0/plugin/plugin.c"));
pub static PLUGIN_1_1: LazyLock<PathBuf> = LazyLock::new(|| plugin("1.1", "1.1/plugin.c"));
pub static PLUGIN_1_2: LazyLock<PathBuf> = LazyLock::new(|| plugin("1.2", "1.2/plugin.c"));

pub static KERNEL: LazyLock<PathBuf> =
    LazyLock::new(|| build("kernel.so", cc("1.0").arg("-shared").arg(path("1.0/kernel.c"))));

/// The plugin of 1.0, with `entry` as the file that holds its manifest and its table.
fn plugin(version: &str, entry: &str) -> PathBuf {
    let is_shared = |path: &PathBuf| {
        path.extension().is_some_and(|it| it == "c") && !path.ends_with("plugin.c")
    };
    let shared = files(&path("1.0/plugin")).into_iter().filter(is_shared);
    let mut cc = cc(version);
    cc.args(["-shared", "-fvisibility=hidden"]).arg(path(entry)).args(shared);
    build(&format!("plugins/frozen-{version}.so"), &mut cc)
}

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("frozen")
}

pub fn path(name: &str) -> PathBuf {
    root().join(name)
}

/// The released versions as far as this one, oldest first.
pub fn up_to(version: &str) -> &'static [&'static str] {
    &VERSIONS[..=VERSIONS.iter().position(|it| *it == version).unwrap()]
}

/// A compiler that sees only the headers of a version. Warnings are no errors here, since a later
/// compiler's could not be mended.
pub fn cc(version: &str) -> Command {
    let mut cc = command(env::var_os("CC").unwrap_or_else(|| "cc".into()));
    cc.args(["-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-pthread"]);
    for version in up_to(version).iter().rev() {
        cc.arg("-I").arg(path(version).join("include"));
    }
    cc.current_dir(&*BUILT);
    cc
}

pub fn build(output: &str, cc: &mut Command) -> PathBuf {
    cc.args(["-ldl", "-o", output]).run().success();
    BUILT.join(output)
}

/// Every file under a path, in the byte order of their names.
fn files(path: &Path) -> Vec<PathBuf> {
    let Ok(entries) = fs::read_dir(path) else { return vec![path.to_owned()] };
    let mut all: Vec<_> = entries.flat_map(|entry| files(&entry.unwrap().path())).collect();
    all.sort_by(|a, b| a.as_os_str().cmp(b.as_os_str()));
    all
}

#[test]
fn no_frozen_file_has_been_edited_added_or_removed() {
    let (root, ledger) = (root(), root().join("released.sha256"));
    let line = |file: &PathBuf| {
        let hash = Sha256::digest(fs::read(file).unwrap());
        format!("{hash:x}  {}", file.strip_prefix(&root).unwrap().display())
    };
    let found: Vec<_> = files(&root).iter().filter(|file| **file != ledger).map(line).collect();
    let recorded = fs::read_to_string(&ledger).unwrap();
    for line in recorded.lines() {
        assert!(found.iter().any(|it| it == line), "restore this file, which is frozen: {line}");
    }
    assert_eq!(found, recorded.lines().collect::<Vec<_>>());
}
