//! The conformance kit over the simulators.

use std::process::Command;

use serde_json::Value;
use tenon_sim::{Driver, Vendor};
use tenon_test_support::{Finished, Run, command, stage};

use crate::host::plugin;

fn conform(vendor: Vendor) -> Command {
    let tenon = stage(&["cli"]).join("bin/tenon");
    let mut conform = command(tenon);
    conform.args(["conform", "--json"]).arg(plugin(vendor));
    conform
}

/// Runs just enough of the kit for its report to name the driver, or to say why there is none.
pub fn conform_briefly(
    vendor: Vendor,
    environment: impl FnOnce(&mut Command) -> &mut Command,
) -> Finished {
    environment(conform(vendor).args(["--filter", "MEM-01"])).run()
}

pub fn json(run: &Finished) -> Value {
    serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run}"))
}

/// Asserts a pass that left out only these checks, and those that apply to no GPU.
fn assert_conformant(driver: Driver, device: &str, skipped: &[&str]) {
    let simulator = driver.install();
    let run = simulator.apply(conform(driver.vendor).args(["--device", device])).run();
    let report = json(&run);
    let skipped =
        [skipped, &["init.works-after-fork", "init.short-of-resources", "mem.host-pointers"]]
            .concat();
    for check in report["checks"].as_array().unwrap() {
        let id = check["id"].as_str().unwrap();
        let expected = if skipped.contains(&id) { "skip" } else { "pass" };
        assert_eq!(check["outcome"], expected, "{check:#}");
        // The kit's PTX is of a version whose kernels take less than a new driver allows.
        let is_excused = id == "launch.most-arguments"
            // On a loaded machine, the largest checks run out of time.
            || check["message"].as_str().unwrap().starts_with("the device is too slow");
        assert!(check["best_effort"] == false || is_excused, "{check:#}");
    }
    assert_eq!(report["verdict"], "conformant");
    run.success();

    assert!(report["driver"].as_str().unwrap().contains("simulated"), "{}", report["driver"]);
    assert!(report["device"]["name"].as_str().unwrap().starts_with("Simulated"));
    // The kit shuts down from an exit handler on purpose.
    let mut journal = simulator.journal();
    journal.retain(|line| !line.ends_with("called after the driver's exit handler"));
    assert_eq!(journal, [""; 0]);
}

#[test]
fn the_cuda_plugin_conforms() {
    assert_conformant(Driver::cuda(), "0", &["image.truncated"]);
}

#[test]
fn the_kit_has_ptx_for_old_gpus_and_for_new_ones() {
    for (architecture, kernels) in [(&["sm_60"], "sm_52"), (&["sm_90"], "sm_75")] {
        let simulator = Driver::cuda().devices(architecture).install();
        let run = simulator.apply(conform(Vendor::Cuda).arg("--filter=launch.arguments")).run();
        assert_eq!(json(&run.success())["device"]["kernels"], kernels);
    }
}

#[test]
fn the_amdgpu_plugin_conforms_over_hip_5() {
    let skipped = ["launch.fault", "limit.unsupported", "limit.set-or-refused"];
    assert_conformant(Driver::hip5(), "0", &skipped);
}

#[test]
fn the_amdgpu_plugin_conforms_over_hip_6_on_a_device_that_is_not_the_current_one() {
    assert_conformant(Driver::hip6(), "1", &["launch.fault"]);
}

#[test]
fn the_amdgpu_plugin_conforms_over_hip_7() {
    assert_conformant(Driver::hip7(), "0", &["launch.fault"]);
}
