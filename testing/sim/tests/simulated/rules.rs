//! The rules that only a simulator can observe.

use std::collections::BTreeSet;
use std::fs;
use std::os::unix::fs::symlink;

use tenon_abi::{MEMORY_DEVICE, MEMORY_PINNED, status};
use tenon_sim::code::DEINITIALIZED;
use tenon_sim::{Driver, Kind, Vendor};

use crate::app::{App, kit_image};
use crate::host::{assert_fails, make, slot, with_device, with_host};
use crate::{kit, workload};

// Rule: LOAD-01
#[test]
fn loading_and_registering_call_no_driver() {
    for driver in Driver::all() {
        with_host(&driver, |host| assert_eq!(host.probe.report(), Default::default()));
    }
}

// Rule: INIT-02
#[test]
fn init_and_its_queries_make_nothing_on_a_device() {
    for driver in Driver::all() {
        with_host(&driver, |host| {
            let instance = host.init().unwrap();
            for index in 0..2 {
                workload::describe(host, instance, index, &kit_image(&driver, index, "main"))
                    .unwrap();
            }
            let report = host.probe.report();
            assert_eq!(report.live, [].into());
            // Nor for a moment.
            let makes = |name: &&String| {
                ["Retain", "Create", "lloc", "Load"].iter().any(|it| name.contains(it))
            };
            assert_eq!(report.calls.keys().find(makes), None);
        });
    }
}

// Rule: GPU-01
#[test]
fn work_goes_to_the_handles_device_and_leaves_the_callers_current() {
    for driver in Driver::all() {
        with_host(&driver, |host| {
            let app = App { probe: host.probe, driver: &driver };
            for (callers, index) in [(None, 1), (Some(0), 1), (Some(1), 0), (Some(1), 1)] {
                callers.inspect(|&device| app.make_current(device));
                // `Host` compares what is current around every call, and `failures` does so on every error path.
                let on_its_device = || {
                    let live = host.probe.report().live.into_keys();
                    let devices = live.filter(|it| it.1 != Kind::Context).map(|it| it.0);
                    assert_eq!(devices.collect::<BTreeSet<_>>(), [index as usize].into());
                };
                workload::run(host, &driver, index, on_its_device).unwrap();
            }
        });
    }
}

// Rule: GPU-02
#[test]
fn the_default_stream_is_never_used_and_no_stream_is_blocking() {
    for driver in Driver::all() {
        with_host(&driver, |host| {
            let has_streams = || assert!(host.probe.report().live[&(0, Kind::Stream)] >= 2);
            workload::run(host, &driver, 0, has_streams).unwrap();
            assert_eq!(host.probe.journal(), [""; 0]);
        });
    }
}

// Rule: GPU-03
#[test]
fn a_library_without_its_versioned_name_is_not_a_driver() {
    for (driver, bare) in [(Driver::cuda(), "libcuda.so"), (Driver::hip6(), "libamdhip64.so")] {
        let simulator = driver.install();
        let bare = simulator.library().with_file_name(bare);
        symlink(fs::read_link(simulator.library()).unwrap(), bare).unwrap();
        fs::remove_file(simulator.library()).unwrap();
        let report = kit::conform_briefly(driver.vendor, |command| simulator.apply(command));
        assert!(report.stdout.contains("NO_DRIVER"), "{report}");
    }
}

// Rule: GPU-03
#[test]
fn another_version_of_a_function_never_stands_in_for_a_missing_one() {
    for (driver, symbol) in [
        (Driver::cuda(), "cuMemAlloc_v2"),
        (Driver::cuda(), "cuStreamSynchronize"),
        (Driver::hip6(), "hipGetDevicePropertiesR0600"),
    ] {
        with_host(&driver.without(symbol), |host| {
            assert_fails(host.init(), status::BAD_DRIVER, &[symbol]);
        });
    }
}

// Rule: GPU-04
#[test]
fn an_unknown_code_is_reported_by_its_number() {
    for driver in Driver::all() {
        with_device(&driver, |host, device| {
            let call = if driver.vendor == Vendor::Cuda { "cuMemAlloc_v2" } else { "hipMalloc" };
            for code in [46, 31_337, -7] {
                host.probe.fail(call, 1, code);
                let result = slot!(host, memory_alloc, device, MEMORY_DEVICE, 4, 0, &mut 0);
                let failure = assert_fails(result, status::FAILED, &[call, &code.to_string()]);
                assert_eq!(failure.vendor_code, i64::from(code));
            }
        });
    }
}

// Rule: GPU-04
#[test]
fn everything_is_released_without_an_error_after_the_driver_has_shut_down() {
    for driver in Driver::all() {
        with_host(&driver, |host| {
            let instance = host.init().unwrap();
            let device = host.open(instance, 1).unwrap();
            let kinds = [MEMORY_DEVICE, MEMORY_PINNED];
            let memory = kinds.map(|kind| make!(host, memory_alloc, device, kind, 4, 0).unwrap());
            let module = host.load(device, &kit_image(&driver, 1, "main")).unwrap();
            let kernel = host.kernel(device, module, c"kit_nothing", &[]).unwrap();
            let event = make!(host, event_create, device, 0).unwrap();
            let stream = make!(host, stream_acquire, device, 0).unwrap();

            host.probe.fail("*", 0, DEINITIALIZED);
            slot!(host, stream_release, device, stream).unwrap();
            slot!(host, event_destroy, device, event).unwrap();
            slot!(host, kernel_close, device, kernel).unwrap();
            slot!(host, module_unload, device, module).unwrap();
            for (kind, address) in kinds.into_iter().zip(memory) {
                slot!(host, memory_free, device, kind, address).unwrap();
            }
            slot!(host, device_close, device).unwrap();
            slot!(host, shutdown, instance).unwrap();
        });
    }
}
