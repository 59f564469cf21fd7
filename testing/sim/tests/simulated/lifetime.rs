//! The runtime's rules of exit and fork, through `libtenon.so.1`, with the real GPU plugins beneath.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tenon_sim::{Driver, Report, Vendor};
use tenon_test_support::{Cc, Run, command, stage, workspace};

use crate::app::kit_image;

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let libraries = stage(&["capi", "cuda", "amdgpu"]).join("lib");
    Cc::c()
        .arg(workspace().join("testing/sim/tests/simulated/lifetime.c"))
        .arg(libraries.join("libtenon.so.1"))
        .args(["-ldl", &format!("-Wl,-rpath,{}", libraries.display())])
        .build(Path::new(env!("CARGO_TARGET_TMPDIR")).join("lifetime"))
});

/// Runs a case of `lifetime.c` over each driver. The journal would show a call that came after a
/// fork or after the driver's exit handler.
fn assert_ends_cleanly(case: &str) {
    for driver in Driver::all() {
        let (plugin, launch) = match driver.vendor {
            Vendor::Cuda => ("cuda", "cuLaunchKernel"),
            Vendor::Hip => ("amdgpu", "hipModuleLaunchKernel"),
        };
        let simulator = driver.install();
        let image = simulator.root().join("image");
        fs::write(&image, kit_image(&driver, 0, "main")).unwrap();
        let mut program = command(&*PROGRAM);
        program.env_clear().args([plugin, driver.soname]).arg(image).arg(case);
        let run = simulator.apply(&mut program).run().success();

        assert_eq!(simulator.journal(), [""; 0], "{}", driver.soname);
        let report = Report::parse(&run.stdout).unwrap();
        assert_eq!(report.calls.get(launch), Some(&1), "{run}");
        assert!(report.live.is_empty(), "{run}");
    }
}

// Rule: HOST-09
#[test]
fn exit_frees_everything_before_the_driver_tears_itself_down() {
    assert_ends_cleanly("exit");
}

// Rule: HOST-09
#[test]
fn exit_comes_before_a_driver_that_a_constructor_started() {
    assert_ends_cleanly("start-before-main");
}

// Rule: HOST-09
#[test]
fn after_the_drivers_exit_work_is_refused_and_releases_succeed() {
    assert_ends_cleanly("clean-up-late");
}

// Rule: HOST-10
#[test]
fn a_forked_child_never_calls_the_driver_that_its_parent_started() {
    assert_ends_cleanly("fork-after-start");
}

// Rule: HOST-10
#[test]
fn a_forked_child_may_start_a_driver_that_its_parent_has_not() {
    assert_ends_cleanly("fork-before-start");
}
