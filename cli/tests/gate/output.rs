use std::ffi::OsStr;
use std::fs::File;
use std::os::unix::ffi::OsStrExt;
use std::process::Stdio;

use tenon_test_support::Run;

use crate::fixture::*;

#[test]
fn text_from_a_file_cannot_drive_the_terminal_or_forge_a_line() {
    let here = Scratch::new();
    let hostile = plugin(&[r#"needs = ["\u001b[2J\u009b\u202e\naccepted forged"]"#]);
    here.write(OsStr::from_bytes(b"plugins/\x1b[2J\xff\naccepted forged.so"), &hostile);
    here.write("a.so", &hostile);
    for command in ["list", "list --json", "inspect a.so", "inspect a.so --json", "devices"] {
        let run = here.tenon(command).env("CLICOLOR_FORCE", "1").run();
        assert_says(&run.stdout, &["[2J"]);
        for active in ["\x1b[2J", "\u{9b}", "\u{202e}", "\naccepted forged"] {
            assert!(!run.stdout.contains(active), "{active:?} in {run}");
        }
    }
    let needs = &json(&here.tenon("inspect a.so --json").run())["manifests"][0]["needs"];
    assert_eq!(needs[0], "\x1b[2J\u{9b}\u{202e}\naccepted forged");
}

#[test]
fn a_closed_pipe_keeps_the_verdict_and_a_full_disk_is_an_error() {
    let here = Scratch::new();
    here.write("a.so", plugin(&["abi = '2.0'"]));
    let check_into = |stdout: Stdio| {
        let output = here.tenon("check a.so").stdout(stdout).output().unwrap();
        (output.status.code(), String::from_utf8(output.stderr).unwrap())
    };
    let (_, closed) = std::io::pipe().unwrap();
    assert_eq!(check_into(closed.into()), (Some(1), String::new()));

    let (code, error) = check_into(File::create("/dev/full").unwrap().into());
    assert_eq!(code, Some(2));
    assert_says(error, &["cannot write to standard output"]);
}
