//! Once a blocking call has returned, with any status, its work never touches the caller's memory.

use std::ptr::null_mut;

use tenon_abi::extension::{COPY_TO_HOST, StridedDesc};
use tenon_abi::{Device, status};
use tenon_sim::Driver;
use tenon_sim::code::UNKNOWN;

use crate::app::kit_image;
use crate::host::{Host, Result, assert_fails, extension, make, slot, with_device};
use crate::workload::STORE;

/// Runs `call` once for each driver call that it makes, with that one and the next few failing.
fn fail_at_each_point(host: &Host, what: &str, call: impl Fn() -> Result) {
    let total = || host.probe.report().calls.values().sum::<u64>();
    call().unwrap();
    let before = total();
    call().unwrap();
    let mut reported = 0;
    for first in 1..=total() - before {
        // No two in a row: two equal failures are what a ruined device looks like.
        for failures in [&[first][..], &[first, first + 2, first + 4, first + 6]] {
            failures.iter().for_each(|&nth| host.probe.fail("*", nth, 31_000 + nth as i32));
            let result = call();
            host.probe.recover();
            assert_eq!(host.probe.report().unfinished, 0, "{what}, {failures:?}: {result:?}");
            reported += u32::from(result.is_err());
        }
    }
    assert!(reported >= 4, "{what}: only {reported} failures were reported");
}

fn on_each_driver(body: impl Fn(&Driver, &Host, *mut Device)) {
    for driver in Driver::all().map(Driver::failed_waits_do_nothing) {
        with_device(&driver, |host, device| {
            // A failed pop or `hipSetDevice` is not what these tests are about.
            host.can_restore.store(false, std::sync::atomic::Ordering::SeqCst);
            body(&driver, host, device);
        });
    }
}

#[test]
fn no_blocking_call_leaves_work_behind_whichever_driver_calls_fail() {
    on_each_driver(|driver, host, device| {
        let (memory, pinned, now) =
            (host.filled(device, 1, 8192), host.pinned(device, 64), null_mut());
        let module = host.load(device, &kit_image(driver, 0, "main")).unwrap();
        let kernel = host.kernel(device, module, c"kit_store", STORE).unwrap();
        let pageable =
            Vec::from_iter((0..2048).map(|it| (it % 251) as u8)).leak().as_mut_ptr() as u64;
        for to in [pageable, pinned] {
            let desc = StridedDesc {
                direction: COPY_TO_HOST,
                to,
                from: memory,
                extent: [4, 2, 2],
                to_pitch: [8, 20],
                from_pitch: [8, 16],
                ..Default::default()
            };
            fail_at_each_point(host, "upload", || {
                slot!(host, copy_to_device, device, now, memory, to as _, 8)
            });
            fail_at_each_point(host, "download", || {
                slot!(host, copy_to_host, device, now, to as _, memory, 8)
            });
            fail_at_each_point(host, "strided", || {
                extension!(host, StridedCopy.copy_strided, device, now, &desc)
            });
        }
        fail_at_each_point(host, "launch", || host.launch(device, now, kernel, &[pinned, 5]));
        fail_at_each_point(host, "pattern", || {
            extension!(
                host,
                PatternFill.fill_pattern,
                device,
                now,
                memory,
                pageable as _,
                2048,
                2048
            )
        });
    });
}

#[test]
fn a_download_whose_wait_keeps_failing_has_written_before_it_returns() {
    on_each_driver(|_, host, device| {
        let (memory, pinned) = (host.filled(device, 7, 4), host.pinned(device, 4));
        host.probe.fail("cuStreamSynchronize", 0, UNKNOWN);
        host.probe.fail("hipStreamSynchronize", 0, UNKNOWN);
        let copied = slot!(host, copy_to_host, device, null_mut(), pinned as _, memory, 4);
        assert_fails(copied, status::FAILED, &["StreamSynchronize"]);
        // SAFETY: pinned memory is the host's too.
        assert_eq!(unsafe { *(pinned as *const u32) }, 0x0707_0707);
    });
}

/// A call that fails has changed nothing, so its caller will not wait for the stream.
#[test]
fn a_queued_copy_that_fails_leaves_nothing_on_its_stream() {
    on_each_driver(|_, host, device| {
        let (memory, stream, mut word) = (host.filled(device, 7, 4), host.stream(device), 0_u32);
        for call in ["cuMemcpyDtoHAsync_v2", "hipMemcpyDtoHAsync"] {
            host.probe.fail(call, 1, UNKNOWN);
        }
        let copied = slot!(host, copy_to_host, device, stream, (&raw mut word).cast(), memory, 4);
        assert_fails(copied, status::FAILED, &["DtoH"]);
        assert_eq!(host.probe.report().unfinished, 0);
    });
}

#[test]
fn a_failed_sync_is_not_taken_for_the_end_of_the_work() {
    on_each_driver(|_, host, device| {
        let (memory, stream) = (host.filled(device, 0, 4), host.stream(device));
        let event = make!(host, event_create, device, 0).unwrap();
        slot!(host, fill, device, stream, memory, 1, 4).unwrap();
        slot!(host, event_record, device, stream, event).unwrap();
        for call in [
            "cuStreamSynchronize",
            "hipStreamSynchronize",
            "cuEventSynchronize",
            "hipEventSynchronize",
        ] {
            host.probe.fail(call, 0, UNKNOWN);
        }
        assert_fails(slot!(host, stream_sync, device, stream), status::FAILED, &[]);
        assert_fails(slot!(host, event_sync, device, event), status::FAILED, &[]);
        assert_eq!((host.probe.report().unfinished, host.is_idle(device, stream)), (1, false));

        // The simulator would end the process if this freed anything under the work.
        slot!(host, fill, device, stream, memory, 2, 4).unwrap();
        assert_fails(slot!(host, device_close, device), status::FAILED, &["StreamSynchronize"]);
        assert_eq!(host.probe.report().live, [].into());
    });
}
