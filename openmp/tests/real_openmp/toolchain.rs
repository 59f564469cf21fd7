//! Builds the test programs, each once, and runs them on Tenon.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_test_support::{Cc, Finished, command, stage, tools};

pub const CLANGS: [u32; 3] = [16, 19, 22];

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_openmp/sources").join(name)
}

/// The `lib` folder of the staged prefix.
pub fn lib() -> PathBuf {
    stage(&["openmp"]).join("lib")
}

/// Builds a file of this name, unless this run has done so.
pub fn once(name: &str, build: impl FnOnce(PathBuf) -> PathBuf) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("openmp");
    fs::create_dir_all(&folder).unwrap();
    let built = BUILT.lock().unwrap().entry(name.into()).or_default().clone();
    built.get_or_init(|| build(folder.join(name))).clone()
}

/// One of the compilers, with the options for offloading to the CPU. It links against its own
/// libomptarget, as it does for a user who has never heard of Tenon.
fn clang(version: u32, name: &str) -> Cc {
    let driver = format!("{}-{version}", if name.ends_with(".cpp") { "clang++" } else { "clang" });
    Cc::with(if version == 22 { driver.into() } else { tools().join("bin").join(driver) })
        .args(["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu", "-fopenmp-version=51"])
        .args(["-fopenmp-extensions", "-O1"])
        // Only the program whose errors are read needs the names of its variables.
        .args((name == "policy.c").then_some("-gline-tables-only"))
        .arg(source(name))
}

pub fn program(version: u32, name: &str) -> PathBuf {
    once(&format!("{name}-{version}"), |output| clang(version, name).build(output))
}

pub fn library(version: u32) -> PathBuf {
    once(&format!("library-{version}.so"), |output| clang(version, "library.c").shared(output))
}

/// A command that sees none of the caller's OpenMP settings, and leaves no core file.
pub fn isolated(program: &Path) -> Command {
    let mut command = command(program);
    for (name, _) in std::env::vars_os() {
        if ["OMP_", "KMP_", "TENON_"].iter().any(|it| name.to_string_lossy().starts_with(it)) {
            command.env_remove(name);
        }
    }
    let no_core = || {
        // SAFETY: it only reads the limit.
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
        Ok(())
    };
    // SAFETY: `setrlimit` may be called between `fork` and `exec`.
    unsafe { command.pre_exec(no_core) };
    command.env("OMP_WAIT_POLICY", "passive");
    command
}

/// All that it takes to run a program on Tenon.
pub fn on_tenon(program: &Path) -> Command {
    let mut command = isolated(program);
    command.env("LD_LIBRARY_PATH", lib().join("tenon/openmp"));
    command
}

/// Asserts that the runtime ended the program with an error that has these words in it.
#[track_caller]
pub fn assert_terminated(run: &Finished, words: &[&str]) {
    assert_eq!(run.status.signal(), Some(libc::SIGABRT), "{run}");
    assert_says(run, &[&["libomptarget (Tenon): error: "], words].concat());
}

#[track_caller]
pub fn assert_says(run: &Finished, words: &[&str]) {
    for word in words {
        assert!(run.stderr.contains(word), "no `{word}` in {run}");
    }
}
