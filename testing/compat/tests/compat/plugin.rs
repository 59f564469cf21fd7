//! The frozen plugins under today's gate, kit and runtime.

use std::fs;
use std::path::Path;

use tenon_runtime::{Device, Module, Ptr, Runtime, Shape, status};
use tenon_test_support::Run;

use crate::frozen::{KERNEL, PLUGIN_1_0, PLUGIN_1_1, PLUGIN_1_2};
use crate::{json, tenon};

type Affine = (Ptr<u32>, Ptr<u32>, u32, u32, u64);

fn plugins() -> [(&'static str, &'static Path); 3] {
    [("1.0", &PLUGIN_1_0), ("1.1", &PLUGIN_1_1), ("1.2", &PLUGIN_1_2)]
}

fn device_and_module(version: &str, plugin: &Path) -> (Device, Module) {
    let runtime = Runtime::with_plugins([plugin]).unwrap();
    assert_eq!(runtime.plugins().next().unwrap().verdict(), Ok(version.parse().unwrap()));
    let device = runtime.devices().unwrap().remove(0);
    // SAFETY: the image is the frozen kernel.c.
    let module = unsafe { device.load(&fs::read(&*KERNEL).unwrap()) }.unwrap();
    (device, module)
}

#[test]
fn the_gate_accepts_each_at_its_version() {
    for (version, path) in plugins() {
        let plugin = &json(&tenon("check").arg(path).run().success())["plugins"][0];
        assert_eq!([&plugin["verdict"], &plugin["agreed_abi"]], ["accepted", version]);
    }
}

#[test]
fn the_kit_finds_each_conformant_and_warns_of_nothing() {
    for (version, path) in plugins() {
        let report = json(&tenon("conform").arg(path).run().success());
        assert_eq!([&report["verdict"], &report["plugin"]["agreed_abi"]], ["conformant", version]);
        for check in report["checks"].as_array().unwrap() {
            assert!(check["outcome"] == "pass" || check["outcome"] == "skip", "{check:#}");
        }
    }
}

#[test]
fn the_runtime_runs_a_kernel_on_each() {
    for (version, path) in plugins() {
        let (device, module) = device_and_module(version, path);
        let affine = module.kernel::<Affine>("affine").unwrap();
        let (to, from) = (device.zeroed(3).unwrap(), device.buffer(&[1, 2, 3]).unwrap());
        // SAFETY: the kernel touches the first three elements of each.
        unsafe { affine.launch(Shape::covering(3, 64), (&to, &from, 10, 5, 3)) }.unwrap();
        assert_eq!(to.to_vec().unwrap(), [15, 25, 35]);
    }
}

#[test]
fn each_call_of_1_1_is_unsupported_on_1_0_and_names_the_version() {
    let (device, module) = device_and_module("1.0", &PLUGIN_1_0);
    let (kernel, event) = (module.kernel::<Affine>("affine").unwrap(), device.event().unwrap());
    for error in [
        device.memory_info().unwrap_err(),
        kernel.info(0).unwrap_err(),
        device.timed_event().unwrap_err(),
        event.duration_since(&event).unwrap_err(),
    ] {
        assert_eq!(error.status(), status::UNSUPPORTED, "{error}");
        assert!(error.to_string().contains("needs ABI 1.1"), "{error}");
    }
}
