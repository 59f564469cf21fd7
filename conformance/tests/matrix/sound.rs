//! Plugins that look like broken ones, and conform.

use serde_json::Value;

use crate::broken::{conform, plugin_called};
use crate::with_outcome;

/// Every check that holds a stream and takes little time.
const HOLDING: &str = "--filter=POOL,STREAM-02,STREAM-08,STREAM-09,INIT-08,stream.runs-in-order,\
    stream.query,stream.sync,stream.only-waiting,stream.elapsed-covers-the-work,mem.live-pinned";

/// Wants no check to go wrong, and gives the report.
fn passes(name: &str, options: &[&str]) -> Value {
    let report = conform(&plugin_called(name), options);
    let fine = with_outcome(&report, "pass").len() + with_outcome(&report, "skip").len();
    assert_eq!(fine, report["checks"].as_array().unwrap().len(), "{name}: {report:#}");
    report
}

fn message<'r>(report: &'r Value, id: &str) -> &'r str {
    let result = report["checks"].as_array().unwrap().iter().find(|result| result["id"] == id);
    result.unwrap()["message"].as_str().unwrap()
}

#[test]
fn a_driver_that_ends_the_held_kernel_makes_its_checks_best_efforts() {
    let few = "--filter=stream.query,stream.sync,stream.elapsed-covers-the-work,pool.no-wait";
    for (name, filter) in
        [("watchdog-cuts", HOLDING), ("watchdog-kills", few), ("watchdog-resets", few)]
    {
        let report = passes(name, &[filter]);
        let why = message(&report, "stream.elapsed-covers-the-work");
        assert!(why.contains("ended a launch of kit_wait early"), "{name}: {why}");
    }
}

#[test]
fn a_plugin_without_live_pinned_memory_passes_as_a_best_effort_that_strict_refuses() {
    let report = passes("unpinned", &[HOLDING]);
    assert!(message(&report, "stream.query").contains("CAP_LIVE_PINNED"));
    assert_eq!(report["reason"]["code"], "filtered");

    let report = passes("serial", &["--filter=stream.query,stream.sync", "--strict"]);
    assert_eq!([&report["verdict"], &report["reason"]["code"]], ["incomplete", "best-effort"]);
}

#[test]
fn a_cache_that_fills_slowly_is_no_leak() {
    passes("caching", &["--filter=init.memory-stays-flat"]);
}

#[test]
fn a_plugin_that_tests_its_system_calls_survives_a_shortage() {
    let report = passes("claims-to-be-driverless", &["--filter=init.short-of-resources"]);
    assert_eq!(with_outcome(&report, "pass"), ["init.short-of-resources"]);
}

#[test]
fn a_device_that_declines_or_has_no_kernels_is_reported_and_fails_nothing() {
    let report = passes("four-devices", &["--filter=ver.every-device", "--strict"]);
    let devices = report["devices"].as_array().unwrap();
    let coverage: Vec<_> = devices.iter().map(|device| &device["coverage"]).collect();
    assert_eq!(coverage, ["full", "short", "not-opened", "no-kernels"]);
    assert!(devices[2]["message"].as_str().unwrap().contains("another process has this device"));
    assert_eq!(report["reason"]["code"], "filtered");
}
