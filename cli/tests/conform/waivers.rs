//! `--waivers`.

use super::*;

const WAIVERS: [&str; 2] = ["--waivers", "w.toml"];

fn waiving(key: &str, id: &str) -> Folder {
    let folder = Folder::new();
    let file =
        format!("\u{feff}schema = 1\r\n[[waiver]]\r\n{key} = '{id}'\r\nreason = 'bug 12'\r\n");
    folder.write("w.toml", file);
    folder
}

#[test]
fn a_waived_failure_or_crash_is_shown_with_its_reason() {
    for (key, id, habit) in [("check", CHECK.as_str(), "fail"), ("rule", RULE, "crash")] {
        let folder = waiving(key, id);
        let entry = folder.entry(habit, &WAIVERS, 0);
        assert_eq!(entry["outcome"], "waived");
        assert_eq!(entry["waiver"], serde_json::json!({"reason": "bug 12", "outcome": habit}));
        let run = folder.unruly(habit, &WAIVERS).args(["--filter", &CHECK]).run().success();
        assert_has(&run.stdout, "waiver    bug 12");
    }
}

#[test]
fn a_waiver_of_another_rule_covers_nothing() {
    assert_eq!(waiving("rule", "POOL-05").entry("fail", &WAIVERS, 1)["outcome"], "fail");
}

#[test]
fn a_run_with_a_waived_must_rule_is_not_plainly_conformant() {
    let folder = waiving("rule", "STREAM-06");
    let run = folder.unruly("short-fill", &WAIVERS).args(["--json", "--seed", "1"]).run().success();
    assert_eq!(json(&run)["verdict"], "conformant-with-waivers");
}

#[test]
fn a_waived_check_that_passes_fails_the_run() {
    for (key, id) in [("check", CHECK.as_str()), ("rule", RULE)] {
        let run = waiving(key, id).unruly("none", &WAIVERS).args(["--filter", RULE]).run().code(1);
        assert_has(&run.stdout, &format!("remove the waiver of {key} `{id}` on line 3"));
    }
}

#[test]
fn a_waiver_is_not_stale_when_its_check_could_not_run() {
    assert_eq!(waiving("check", &CHECK).entry("no-device", &WAIVERS, 3)["outcome"], "skip");
}

#[test]
fn a_waiver_that_could_never_apply_is_an_error_with_its_line() {
    for (key, id, message) in [
        ("check", "pool.typo", "w.toml: line 3: there is no check `pool.typo`"),
        ("check", "POOL-05", "w.toml: line 3: `POOL-05` is a rule"),
        ("rule", "HOST-01", "w.toml: line 3: the kit has no check of HOST-01"),
        ("rules", "POOL-05", "w.toml: line 3: unknown field `rules`"),
    ] {
        let run = waiving(key, id).tenon(&["conform", "cpu"]).args(WAIVERS).run().code(2);
        assert_has(&run.stderr, message);
    }
}

#[test]
fn waivers_come_through_a_pipe_that_is_slow_or_empty() {
    let folder = waiving("check", &CHECK);
    for (producer, code) in [("sleep 1.5; cat w.toml", 1), ("true", 0)] {
        let line = format!("\"$0\" conform cpu --filter {} --waivers <({producer})", *CHECK);
        let mut shell = command("bash");
        shell.args(["-c", &line, env!("CARGO_BIN_EXE_tenon")]).current_dir(folder.path(""));
        shell.run().code(code);
    }
}
