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

pub static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let is_c = |path: &PathBuf| path.extension().is_some_and(|it| it == "c");
    let sources = files(&path("plugin")).into_iter().filter(is_c);
    build("plugins/frozen.so", cc().args(["-shared", "-fvisibility=hidden"]).args(sources))
});

pub static KERNEL: LazyLock<PathBuf> =
    LazyLock::new(|| build("kernel.so", cc().arg("-shared").arg(path("kernel.c"))));

fn root() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("frozen")
}

pub fn path(name: &str) -> PathBuf {
    root().join("1.0").join(name)
}

/// A compiler that sees only the frozen headers. Warnings are no errors here, since a later
/// compiler's could not be mended.
pub fn cc() -> Command {
    let mut cc = command(env::var_os("CC").unwrap_or_else(|| "cc".into()));
    cc.args(["-std=gnu11", "-D_GNU_SOURCE", "-fPIC", "-pthread", "-I"]).arg(path("include"));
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
