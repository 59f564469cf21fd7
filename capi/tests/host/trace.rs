//! `TENON_TRACE`.

use std::fs;
use std::path::Path;

use serde_json::Value;
use tenon_test_support::{Run, command};

use crate::fixture::host;

fn events(trace: &Path) -> Vec<Value> {
    serde_json::from_slice(&fs::read(trace).unwrap()).unwrap()
}

/// Runs a case, and gives what it printed, its own trace's events, and the number of traces.
fn traced(case: &str) -> (String, Vec<Value>, usize) {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace");
    let run = host().arg(case).env("TENON_TRACE", &trace).run().success();
    let all = fs::read_dir(&folder).unwrap().map(|file| events(&file.unwrap().path()));
    let one_process = |events: &Vec<Value>| events.iter().all(|it| it["pid"] == events[0]["pid"]);
    let count = all.inspect(|events| assert!(one_process(events))).count();
    (run.stderr, events(&trace), count)
}

fn fills(events: &[Value]) -> usize {
    events.iter().filter(|event| event["cat"] == "fill" && event["ph"] == "E").count()
}

#[test]
fn a_forked_child_traces_to_a_file_of_its_own() {
    assert_eq!(traced("after_fork_only_a_driver_that_the_parent_started_is_refused").2, 2);
}

#[test]
fn the_trace_goes_on_after_its_descriptor_is_closed() {
    let (said, events, _) =
        traced("a_descriptor_that_the_program_has_closed_and_reused_is_left_alone");
    assert_eq!((&*said, fills(&events)), ("", 2));
}

#[test]
fn the_trace_takes_no_standard_descriptor() {
    assert_eq!(fills(&traced("the_standard_descriptors_are_never_taken").1), 1);
}

#[test]
fn a_trace_that_cannot_grow_stays_json_and_is_warned_of_once() {
    let (said, events, _) = traced("work_goes_on_when_files_cannot_grow");
    assert!((1..100).contains(&fills(&events)));
    assert!(said.contains("stops here: the disk is full") && said.lines().count() == 1, "{said}");
}

#[test]
fn no_descendant_erases_the_trace() {
    let (said, events, traces) = traced("descendants_start_after_their_parent_has_ended");
    assert_eq!((&*said, fills(&events), traces), ("", 7, 3));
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
