//! What the report and `--trace-calls` show of a plugin's calls and output.

use super::*;

#[test]
fn every_call_is_traced_with_its_arguments_and_result() {
    for mode in [&[][..], &["--in-process"]] {
        let mut kit = Folder::new().tenon(&["conform", "cpu", "--trace-calls", "--filter", &CHECK]);
        let run = kit.args(mode).current_dir("/").run().success();
        let prefix = format!("{}: ", *CHECK);
        let calls: Vec<_> = run.stderr.lines().filter_map(|it| it.strip_prefix(&prefix)).collect();
        assert!(calls[0].starts_with("tenon_plugin_register(host=0x"), "{run}");
        assert!(calls[calls.len() - 1].starts_with("shutdown(instance=0x"), "{run}");
        assert_has(&run.stderr, ", kind=1, length=0, flags=0) -> OK, address=0x0\n");
        assert_has(&run.stderr, ", index=0) -> OK, info={size=");
    }
}

#[test]
fn a_failure_or_a_crash_shows_the_calls_that_led_to_it() {
    for (habit, end) in [("fail", "}) -> OUT_OF_MEMORY"), ("crash", "}) has not returned")] {
        let entry = Folder::new().entry(habit, &[], 1);
        let last = text(entry["calls"].as_array().unwrap().last().unwrap());
        assert!(last.starts_with("device_open(instance=0x") && last.ends_with(end), "{entry:#}");
        let folder = Folder::new();
        assert_has(&folder.unruly(habit, &["--filter", &CHECK]).run().stdout, end);
    }
    assert_eq!(Folder::new().entry("none", &[], 0)["calls"], serde_json::json!([]));
}

#[test]
fn what_a_plugin_printed_in_a_passing_check_is_mentioned() {
    let folder = Folder::new();
    let report = |habit| folder.unruly(habit, &["--filter", &CHECK]).run().success().stdout;
    let chatty = report("chatter");
    assert_has(&chatty, &format!("printed by the plugin in {}, which passed", *CHECK));
    assert!(chatty.contains("| line 0\n") && chatty.lines().count() < 30, "{chatty}");
    let others = folder.unruly("chatter", &["--filter=ver.every-device", "--json"]).run();
    assert_has(text(&json(&others)["checks"][0]["output"]), "line 0 [on device 3]\n");
    assert!(!report("none").contains("printed"));
}
