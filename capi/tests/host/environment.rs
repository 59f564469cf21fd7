//! `TENON_LOG` and `TENON_TRACE`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tenon_test_support::{Run, command};

use crate::fixture::host;

fn events(trace: &Path) -> Vec<Value> {
    serde_json::from_slice(&fs::read(trace).unwrap()).unwrap()
}

#[test]
fn the_log_explains_discovery_gating_and_image_choice() {
    let log = |level| {
        let case = "the_best_image_is_loaded_once_on_each_device";
        host().arg(case).env("TENON_LOG", level).run().success().stderr
    };
    let (info, warn) = (log("1"), log("warn"));
    for words in [
        "tenon: info: searched /",
        "alpha.so (alpha 1.0.0) at ABI 1.0",
        "tenon: warn: refused ",
        "alpha: hello from the plugin",
        "image 5 does not suit: alpha: image_check: not ours",
        "alpha device 0: loading image 3 of 6",
    ] {
        assert!(info.contains(words), "no {words:?} in:\n{info}");
    }
    assert!(warn.contains("future.so") && !warn.contains("tenon: info"), "{warn}");
}

#[test]
fn a_misspelt_log_level_is_named() {
    let log = |level| host().arg("init_and_shutdown_are_counted").env("TENON_LOG", level).run();
    let misspelt = log("dbug").success();
    assert!(misspelt.stderr.contains(r#"warn: TENON_LOG is "dbug", not off, "#), "{misspelt}");
    assert!(misspelt.stderr.contains("tenon: info: "), "{misspelt}");
    for off in ["", "0", "OFF"] {
        assert_eq!(log(off).success().stderr, "");
    }
}

#[test]
fn the_trace_is_json_whose_slices_pair_up() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.json");
    fs::write(&trace, "x".repeat(1 << 20)).unwrap();
    host().arg("a_subscriber_hears_of_every_activity").env("TENON_TRACE", &trace).run().success();
    let events = events(&trace);
    let marks: String = events.iter().map(|event| event["ph"].as_str().unwrap()).collect();
    assert_eq!(marks, "bbbbbBEBEBEBEBEBEeeeee");
    assert!(events.is_sorted_by_key(|event| event["ts"].as_f64().unwrap()));
    assert_eq!(events[1]["name"], "a \"mock\" device");
    assert_eq!((&events[1]["id"], &events[1]["cat"]), (&events[20]["id"], &events[20]["cat"]));
    assert_eq!(events[11]["name"], "kernel");
    assert_eq!(events[11]["args"]["grid"], serde_json::json!([1, 1, 1]));
}

#[test]
fn a_forked_child_traces_to_a_file_of_its_own() {
    let folder = tempfile::tempdir().unwrap();
    let case = "after_fork_only_a_driver_that_the_parent_started_is_refused";
    host().arg(case).env("TENON_TRACE", folder.path().join("trace")).run().success();
    let traces = fs::read_dir(&folder).unwrap().map(|file| events(&file.unwrap().path()));
    let one_process = |events: Vec<Value>| events.iter().all(|it| it["pid"] == events[0]["pid"]);
    assert_eq!(traces.map(one_process).collect::<Vec<_>>(), [true, true]);
}

#[test]
fn a_trace_that_cannot_be_written_fails_init() {
    let run =
        host().arg("init_and_shutdown_are_counted").env("TENON_TRACE", "/no/such/trace").run();
    assert!(run.stderr.contains("TENON_TRACE: cannot write /no/such/trace"), "{run}");
}

#[test]
fn a_trace_that_is_no_regular_file_fails_init_without_blocking() {
    let folder = tempfile::tempdir().unwrap();
    let fifo = folder.path().join("fifo");
    command("mkfifo").arg(&fifo).run().success();
    for path in [&fifo, folder.path(), Path::new("/dev/null")] {
        let run = host().arg("init_and_shutdown_are_counted").env("TENON_TRACE", path).run();
        let reason = format!("cannot write {}: it is not a regular file", path.display());
        assert!(run.stderr.contains(&reason), "{run}");
    }
}
