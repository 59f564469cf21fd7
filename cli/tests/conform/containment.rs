//! Whatever a plugin does, the report is whole and true, and no process is left.

use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::process::Stdio;
use std::thread;
use std::time::{Duration, Instant};

use super::*;

/// The processes that the plugin has noted.
fn noted_processes(folder: &Folder) -> Vec<PathBuf> {
    let pids = fs::read_to_string(folder.path("pids")).unwrap_or_default();
    pids.lines().map(|pid| Path::new("/proc").join(pid)).collect()
}

/// A zombie still has its folder, so this shows that they were reaped too.
fn all_gone(folder: &Folder) -> bool {
    noted_processes(folder).iter().all(|process| !process.exists())
}

#[track_caller]
fn eventually(mut condition: impl FnMut() -> bool) {
    let started = Instant::now();
    while !condition() {
        assert!(started.elapsed() < Duration::from_secs(120), "it never happened");
        thread::sleep(Duration::from_millis(10));
    }
}

#[test]
fn a_crash_is_reported_with_its_signal_and_the_last_output() {
    let entry = Folder::new().entry("crash", &[], 1);
    assert_eq!(
        [&entry["outcome"], &entry["rule"], &entry["output"]],
        ["crash", RULE, "last words"]
    );
    assert_has(text(&entry["message"]), "(SIGABRT) before the check had finished");
}

#[test]
fn a_result_counts_only_with_the_kits_own_exit() {
    for (habit, message) in [
        ("exit", "status 0 before the check had finished"),
        ("leave-at-exit", "status 0 while exiting"),
        ("crash-at-exit", "(SIGABRT) while exiting"),
        ("kill-group", "signal 9 (SIGKILL)"),
        ("raise", "signal 11 (SIGSEGV)"),
    ] {
        let entry = Folder::new().entry(habit, &[], 1);
        assert_eq!(entry["outcome"], "crash", "{habit}");
        assert_has(text(&entry["message"]), message);
    }
}

#[test]
fn a_check_that_never_ends_times_out_and_leaves_nothing() {
    for habit in ["hang", "hang-at-exit", "flood"] {
        let folder = Folder::new();
        let entry = folder.entry(habit, &["--timeout", "1"], 1);
        assert_eq!(entry["outcome"], "timeout", "{habit}");
        assert!(text(&entry["output"]).len() < 40_000 && all_gone(&folder), "{habit}");
    }
}

#[test]
fn long_output_keeps_its_start_and_its_end() {
    let entry = Folder::new().entry("chatter", &[], 0);
    let output = text(&entry["output"]);
    assert!(output.starts_with("line 0\n") && output.ends_with("line 100000\n"));
    assert_has(output, "bytes left out]");
}

#[test]
fn writing_to_and_closing_every_descriptor_changes_no_result() {
    let entry = Folder::new().entry("scribble", &[], 0);
    assert_eq!(entry["outcome"], "pass");
    assert_has(text(&entry["output"]), "TimedOut");
}

#[test]
fn a_forked_copy_cannot_answer_for_the_check() {
    let entry = Folder::new().entry("fork", &[], 1);
    assert_eq!(entry["outcome"], "fail");
    assert_has(text(&entry["actual"]), "the original");
}

#[test]
fn daemons_end_with_the_check_that_started_them() {
    let folder = Folder::new();
    assert_eq!(folder.entry("daemonise", &[], 0)["outcome"], "pass");
    assert!(noted_processes(&folder).len() >= 3 && all_gone(&folder));
}

#[test]
fn nothing_outlives_a_run_that_is_interrupted_or_killed() {
    for signal in [libc::SIGINT, libc::SIGTERM, libc::SIGKILL] {
        let folder = Folder::new();
        folder.write("report.xml", "an earlier verdict");
        let mut tenon = folder.unruly("hang", &["--filter", &CHECK, "--timeout", "280"]);
        tenon.args(["--junit", "report.xml"]).process_group(0).stdout(Stdio::piped());
        // SAFETY: `signal` may be called after a fork. A shell's background job ignores SIGINT.
        unsafe {
            tenon.pre_exec(|| {
                libc::signal(libc::SIGINT, libc::SIG_DFL);
                Ok(())
            })
        };
        let runner = tenon.spawn().unwrap();
        eventually(|| noted_processes(&folder).len() == 4);

        // SAFETY: the group is that of our own child. A terminal signals the whole group too.
        unsafe { libc::kill(-(runner.id() as libc::pid_t), signal) };
        let ended = runner.wait_with_output().unwrap();
        assert_eq!(ended.status.signal(), Some(signal));
        assert!(ended.stdout.is_empty() && folder.read("report.xml").is_empty());
        assert!(signal == libc::SIGKILL || all_gone(&folder), "the runner left before its checks");
        eventually(|| all_gone(&folder));
    }
}

#[test]
fn a_signal_ends_a_run_that_is_reading_a_vast_file() {
    let folder = Folder::new();
    // It has no blocks, and would take many minutes to read.
    let vast = folder.path("vast.img");
    fs::File::create(&vast).unwrap().set_len(1 << 40).unwrap();
    let mut runner = folder.tenon(&["conform", "cpu", "--kernels", "vast.img"]).spawn().unwrap();
    let open = || fs::read_dir(format!("/proc/{}/fd", runner.id())).unwrap().flatten();
    eventually(|| open().any(|it| it.path().read_link().is_ok_and(|it| it.ends_with("vast.img"))));

    // SAFETY: the process is our own child.
    unsafe { libc::kill(runner.id() as libc::pid_t, libc::SIGTERM) };
    eventually(|| runner.try_wait().unwrap().is_some());
    assert_eq!(runner.wait().unwrap().signal(), Some(libc::SIGTERM));
}
