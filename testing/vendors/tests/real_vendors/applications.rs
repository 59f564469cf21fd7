//! The applications in `examples/native-handles`, over the simulators and the default plugins.

use tenon_sim::Driver;
use tenon_test_support::{Run, command, workspace};

use crate::built::{file, kernels};

/// What an application prints after the name of its device.
fn run(application: &str, driver: Driver, target: &str) -> Vec<String> {
    let folder = tempfile::tempdir().unwrap();
    let build =
        |target| kernels(&workspace().join("examples/native-handles/add.c"), target, folder.path());
    let simulator = driver.kernels(build("host")).install();
    let mut application = command(file("linked", application));
    application.arg(build(target)).env("TENON_PLUGIN_PATH", file("default", ""));
    let finished = simulator.apply(&mut application).run().success();
    assert!(finished.stdout.starts_with("device: Simulated"), "{finished}");
    finished.stdout.lines().skip(1).map(String::from).collect()
}

// Rule: GPU-01
#[test]
fn an_application_on_cust_mixes_its_work_with_tenons_and_keeps_its_context() {
    let (shared, own) = ("shared: [1100, 1100, 1113, 1114]", "own: [7, 7, 7, 7]");
    let expected = [shared, own, "the current context was never changed"];
    assert_eq!(run("with-cust", Driver::cuda(), "sm_75"), expected);
}

// Rule: GPU-01
#[test]
fn an_application_on_hip_sys_mixes_its_work_with_tenons_and_keeps_its_device() {
    let (shared, own) = ("shared: [100, 100, 113, 114]", "own: [7, 7, 7, 7]");
    let expected = [shared, own, "the current device was never changed"];
    assert_eq!(run("with-hip-sys", Driver::hip5(), "gfx90a"), expected);
}
