//! ROCm 7, where a fault fails every later call in the process and stops only its own queue.

use tenon_abi::{Device, MEMORY_DEVICE, Stream, status};
use tenon_sim::Driver;
use tenon_sim::code::{ILLEGAL_ADDRESS, INVALID_VALUE, UNKNOWN};

use crate::app::kit_image;
use crate::host::{Host, assert_fails, make, slot, with_device, with_host};
use crate::workload::STORE;

const INVALID_KERNEL_FILE: i32 = 218;
const INVALID_SOURCE: i32 = 300;

#[test]
fn a_kept_error_loses_the_device_whatever_its_code() {
    let driver = Driver::hip7();
    for code in [UNKNOWN, INVALID_VALUE, INVALID_SOURCE, INVALID_KERNEL_FILE, ILLEGAL_ADDRESS] {
        with_host(&driver, |host| {
            let instance = host.init().unwrap();
            let [first, second, third] = [0, 0, 1].map(|index| host.open(instance, index).unwrap());
            let (memory, stream) = (host.filled(first, 0, 4), host.stream(first));
            slot!(host, fill, first, stream, memory, 1, 4).unwrap();
            host.probe.fault(0, code);

            let failure = assert_fails(
                slot!(host, stream_sync, first, stream),
                status::DEVICE_LOST,
                &["fault"],
            );
            assert_eq!(failure.vendor_code, i64::from(code));
            assert_fails(
                host.load(second, &kit_image(&driver, 0, "main")),
                status::DEVICE_LOST,
                &[],
            );
            let allocated = slot!(host, memory_alloc, third, MEMORY_DEVICE, 4, 0, &mut 0);
            assert_fails(allocated, status::DEVICE_LOST, &[]);
            [first, second, third]
                .into_iter()
                .for_each(|it| slot!(host, device_close, it).unwrap());
        });
    }
}

#[test]
fn a_download_to_pageable_memory_behind_a_fault_finds_the_device_lost_and_is_never_queued() {
    let driver = Driver::hip7();
    with_device(&driver, |host, device| {
        let (memory, stream, mut word) = (host.filled(device, 0, 4), host.stream(device), 0_u32);
        let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
        let fault = host.kernel(device, module, c"kit_fault", &[(0, 4)]).unwrap();
        slot!(host, copy_to_device, device, stream, memory, (&raw const word).cast(), 4).unwrap();
        host.launch(device, stream, fault, &[1]).unwrap();
        let copied = slot!(host, copy_to_host, device, stream, (&raw mut word).cast(), memory, 4);
        assert_fails(copied, status::DEVICE_LOST, &[]);
        assert_eq!(host.calls("hipMemcpyDtoHAsync"), 0);
    });
}

/// Opens both GPUs, lets `queue` put work on the second, and then makes the first fault.
fn beside_a_fault(
    host: &Host,
    queue: impl FnOnce(*mut Device, *mut Stream, u64),
) -> (*mut Device, *mut Stream) {
    let instance = host.init().unwrap();
    let [_, device] = [0, 1].map(|index| host.open(instance, index).unwrap());
    let stream = host.stream(device);
    queue(device, stream, host.filled(device, 0, 4));
    host.probe.fault(0, UNKNOWN);
    (device, stream)
}

#[test]
fn a_healthy_gpu_is_lost_too_if_its_work_cannot_touch_host_memory() {
    with_host(&Driver::hip7(), |host| {
        let (device, stream) = beside_a_fault(host, |device, stream, memory| {
            slot!(host, fill, device, stream, memory, 1, 4).unwrap();
        });
        assert_fails(slot!(host, stream_sync, device, stream), status::DEVICE_LOST, &[]);
    });
    with_host(&Driver::hip7(), |host| {
        let (device, _) = beside_a_fault(host, |device, stream, memory| {
            slot!(host, copy_to_host, device, stream, host.pinned(device, 4) as _, memory, 4)
                .unwrap();
            slot!(host, stream_sync, device, stream).unwrap();
        });
        let allocated: Result<u64, _> = make!(host, memory_alloc, device, MEMORY_DEVICE, 4, 0);
        assert_fails(allocated, status::DEVICE_LOST, &[]);
    });
}

#[test]
fn a_gpu_whose_work_may_touch_host_memory_is_never_called_lost() {
    let driver = Driver::hip7();
    for by_kernel in [false, true] {
        with_host(&driver, |host| {
            let (device, stream) = beside_a_fault(host, |device, stream, memory| {
                let pinned = host.pinned(device, 4);
                let module = host.load(device, &kit_image(&driver, 1, "main")).unwrap();
                let kernel = host.kernel(device, module, c"kit_store", STORE).unwrap();
                match by_kernel {
                    true => host.launch(device, stream, kernel, &[pinned, 1]).unwrap(),
                    false => {
                        slot!(host, copy_to_host, device, stream, pinned as _, memory, 4).unwrap()
                    }
                }
            });
            assert_eq!(host.probe.report().unfinished, 1);
            let (words, mut word) = (&["may still use host memory"], 0_u32);
            assert_fails(slot!(host, stream_query, device, stream, &mut 0), status::FAILED, words);
            assert_fails(slot!(host, stream_sync, device, stream), status::FAILED, words);
            let copied = slot!(host, copy_to_host, device, stream, (&raw mut word).cast(), 8, 4);
            assert_fails(copied, status::FAILED, words);
        });
    }
}
