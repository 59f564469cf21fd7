//! How a plugin finds its driver, and what it says when there is none that it can use.

use tenon_abi::{CAP_FOREIGN_RANGES, CAP_HOST_POINTERS, DeviceInfo, status};
use tenon_loader::text;
use tenon_sim::code::SYSTEM_DRIVER_MISMATCH;
use tenon_sim::{Driver, Vendor, hide_real_drivers};

use crate::host::{Host, assert_fails, slot, with_host};
use crate::kit::conform_briefly;
use crate::workload;

const INCOMPLETE: i32 = 3;

#[test]
fn with_no_driver_the_verdict_is_incomplete() {
    for vendor in [Vendor::Cuda, Vendor::Hip] {
        let report = conform_briefly(vendor, hide_real_drivers).code(INCOMPLETE);
        assert!(report.stdout.contains("NO_DRIVER"), "{report}");
    }
}

#[test]
fn a_driver_with_no_device_is_not_a_broken_one() {
    for driver in Driver::all() {
        with_host(&driver.devices(&[]), |host| {
            // HIP 5 answers its first call differently from the later ones.
            assert_fails(host.init(), status::NO_DEVICE, &[]);
            assert_fails(host.init(), status::NO_DEVICE, &[]);
        });
    }
}

#[test]
fn an_old_mismatched_or_stub_driver_is_a_bad_one_and_the_message_says_which() {
    for (driver, words) in [
        (Driver::cuda().stub(), "stub"),
        (Driver::cuda().fail("cuInit", 0, SYSTEM_DRIVER_MISMATCH), "kernel module"),
        (Driver::cuda().version(10_020), "too old"),
        (Driver::hip5().version(40_500_000), "too old"),
    ] {
        with_host(&driver, |host| _ = assert_fails(host.init(), status::BAD_DRIVER, &[words]));
    }
}

#[test]
fn the_oldest_supported_drivers_work_without_the_newer_symbols() {
    for driver in [Driver::cuda().version(11_000), Driver::hip5().version(50_000_000)] {
        with_host(&driver, |host| workload::run(host, &driver, 0, || {}).unwrap());
    }
}

#[test]
fn each_device_is_described_as_its_driver_describes_it() {
    for (driver, architectures, shared, vendor) in [
        (
            Driver::cuda(),
            ["sm_90", "sm_86"],
            [227 << 10, 99 << 10],
            ("NVIDIA", 0x10de, 1_000_000_000),
        ),
        (Driver::hip5(), ["gfx90a:sramecc+:xnack-", "gfx1030"], [64 << 10; 2], ("AMD", 0x1002, 0)),
        (
            Driver::hip6(),
            ["gfx942:sramecc+:xnack-", "gfx1100"],
            [64 << 10; 2],
            ("AMD", 0x1002, 100_000_000),
        ),
    ] {
        with_host(&driver, |host| {
            let instance = host.init().unwrap();
            for index in 0..2 {
                let mut info = DeviceInfo::default();
                slot!(host, device_info, instance, index as u32, &mut info).unwrap();
                assert_eq!(text(&info.architecture), architectures[index]);
                assert_eq!(text(&info.pci_address), ["0000:3b:00.0", "0000:3c:00.0"][index]);
                assert_eq!(
                    (info.max_shared_size, info.compute_units),
                    (shared[index], [8, 12][index])
                );
                assert_eq!((info.memory_size, info.uuid[15]), (2 << 30, b'0' + index as u8));
                assert_eq!((info.max_allocation_size, info.max_resident_threads), (2 << 30, 2048));
                assert_eq!((info.clock_mhz, info.memory_clock_mhz), (1700, 1200));
                assert_eq!(
                    info.warp_size,
                    if architectures[index].contains("gfx9") { 64 } else { 32 }
                );
                assert_eq!(
                    (text(&info.vendor).as_str(), info.vendor_id, info.timer_frequency),
                    vendor
                );
                assert_eq!(
                    info.capabilities & (CAP_FOREIGN_RANGES | CAP_HOST_POINTERS),
                    CAP_FOREIGN_RANGES
                );
                assert!(text(&info.name).starts_with("Simulated"));
            }
        });
    }
}

fn describe(host: &Host, index: u32) -> DeviceInfo {
    let mut info = DeviceInfo::default();
    slot!(host, device_info, host.init().unwrap(), index, &mut info).unwrap();
    info
}

#[test]
fn an_amd_gpu_without_a_unique_id_has_no_uuid() {
    with_host(&Driver::hip6().no_unique_ids(), |host| assert_eq!(describe(host, 0).uuid, [0; 16]));
}

#[test]
fn host_pointers_are_claimed_where_the_driver_says_so_and_an_amd_gpu_retries_faults() {
    let amd = Driver::hip6().devices(&["gfx942:xnack+", "gfx942:xnack-"]);
    for (driver, expected) in [(Driver::cuda(), [true, true]), (amd, [true, false])] {
        with_host(&driver.claims_pageable_access(), |host| {
            let claims = |index| describe(host, index).capabilities & CAP_HOST_POINTERS != 0;
            assert_eq!([claims(0), claims(1)], expected);
        });
    }
}

#[test]
fn hip_is_found_under_rocm_path() {
    for driver in [Driver::hip5(), Driver::hip6()] {
        let simulator = driver.install();
        let report = conform_briefly(Vendor::Hip, |command| {
            hide_real_drivers(command).env("ROCM_PATH", simulator.root())
        });
        assert!(report.stdout.contains(simulator.library().to_str().unwrap()), "{report}");
    }
}

#[test]
fn of_two_releases_of_hip_the_newer_is_taken() {
    let [five, six] = [Driver::hip5().install(), Driver::hip6().install()];
    let report = conform_briefly(Vendor::Hip, |command| five.apply(six.apply(command)));
    assert!(report.stdout.contains(six.library().to_str().unwrap()), "{report}");
}
