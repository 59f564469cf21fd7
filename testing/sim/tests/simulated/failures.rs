//! A plugin over a driver that fails: call by call, through a kernel's fault, and after a fork.

use std::panic::{AssertUnwindSafe, catch_unwind};
use std::ptr::null_mut;
use std::sync::atomic::Ordering::SeqCst;

use tenon_abi::{MEMORY_DEVICE, status};
use tenon_sim::Driver;
use tenon_sim::code::{ILLEGAL_ADDRESS, LAUNCH_FAILED, UNKNOWN};

use crate::app::{App, kit_image};
use crate::host::{assert_fails, make, slot, with_device, with_host};
use crate::workload::{self, STORE};

fn fail_each_call_in_turn(driver: Driver) {
    with_host(&driver, |host| {
        let app = App::start(&driver, host.probe);
        let before = host.probe.report();
        workload::run(host, &driver, 1, || {}).unwrap();
        let mut reported = 0;
        for (call, total) in host.probe.report().calls {
            // Each of these surrounds every other call in the same way, so a sample will do.
            let surrounds =
                ["CaptureMode", "Current", "etDevice"].iter().any(|it| call.contains(it));
            let count = total - before.calls.get(&call).unwrap_or(&0);
            for nth in (1..=count).step_by(if surrounds { 3 } else { 1 }) {
                eprintln!("failing call {nth} of {call}");
                host.probe.fail(&call, nth, UNKNOWN);
                host.can_restore.store(call != "hipSetDevice", SeqCst);
                // Whatever the plugin passes over in silence must leave the results right.
                if let Err(failure) = workload::run(host, &driver, 1, || {}) {
                    assert_eq!(failure.vendor_code, i64::from(UNKNOWN), "{failure}");
                    reported += 1;
                }
                host.probe.recover();
                assert!(app.is_cuda() || app.call("hipPeekAtLastError", &[]) == 0);
                assert_eq!(host.probe.report().live, before.live);
                assert_eq!(host.probe.journal(), [""; 0]);
                if !host.can_restore.load(SeqCst) {
                    app.make_current(0);
                }
            }
        }
        assert!(reported > 40, "only {reported} failures were reported");
    });
}

// Rule: GPU-01
#[test]
fn failing_each_cuda_call_in_turn_leaks_nothing() {
    fail_each_call_in_turn(Driver::cuda());
}

// Rule: GPU-01
#[test]
fn failing_each_hip_5_call_in_turn_leaks_nothing() {
    fail_each_call_in_turn(Driver::hip5());
}

// Rule: GPU-01
#[test]
fn failing_each_hip_6_call_in_turn_leaks_nothing() {
    fail_each_call_in_turn(Driver::hip6());
}

// Rule: GPU-01
#[test]
fn failing_each_hip_7_call_in_turn_leaks_nothing() {
    fail_each_call_in_turn(Driver::hip7());
}

#[test]
fn cudas_unknown_error_loses_the_device_only_if_every_call_gives_it() {
    with_device(&Driver::cuda(), |host, device| {
        let memory = host.filled(device, 1, 4);
        for code in [214, 220, 911, UNKNOWN] {
            host.probe.fail("cuStreamSynchronize", 1, code);
            assert_fails(host.read(device, memory), status::FAILED, &[]);
            assert_eq!(host.read(device, memory), Ok(0x0101_0101));
        }
        host.probe.fault(0, UNKNOWN);
        assert_fails(host.read(device, memory), status::DEVICE_LOST, &["999", "every call"]);
    });
}

#[test]
fn a_cuda_fault_loses_one_device_until_it_is_closed() {
    let driver = Driver::cuda();
    let trap = (c"kit_fault", &[(0, 4)][..], &[1][..], LAUNCH_FAILED);
    let wild_store = (c"kit_store", STORE, &[8, 0][..], ILLEGAL_ADDRESS);
    with_host(&driver, |host| {
        for (name, params, args, code) in [trap, wild_store] {
            let instance = host.init().unwrap();
            let device = host.open(instance, 0).unwrap();
            let memory = make!(host, memory_alloc, device, MEMORY_DEVICE, 4, 0).unwrap();
            let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
            let kernel = host.kernel(device, module, name, params).unwrap();
            let stream = make!(host, stream_acquire, device, 0).unwrap();

            host.launch(device, stream, kernel, args).unwrap();
            let synced = slot!(host, stream_sync, device, stream);
            assert_eq!(assert_fails(synced, status::DEVICE_LOST, &[]).vendor_code, i64::from(code));
            assert_fails(
                slot!(host, stream_query, device, stream, &mut 0),
                status::DEVICE_LOST,
                &[],
            );
            assert_fails(host.read(device, memory), status::DEVICE_LOST, &[]);
            workload::run(host, &driver, 1, || {}).unwrap();

            _ = slot!(host, device_close, device);
            slot!(host, shutdown, instance).unwrap();
            assert_eq!(host.probe.report().live, [].into());
            workload::run(host, &driver, 0, || {}).unwrap();
        }
    });
}

#[test]
fn hips_launch_failure_is_a_refusal_from_a_launch_and_a_lost_device_from_a_sync() {
    let driver = Driver::hip7();
    with_device(&driver, |host, device| {
        let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
        let kernel = host.kernel(device, module, c"kit_fault", &[(0, 4)]).unwrap();
        let launch = |really| host.launch(device, null_mut(), kernel, &[really]);
        host.probe.fail("hipModuleLaunchKernel", 1, LAUNCH_FAILED);
        assert_fails(launch(0), status::INVALID_LAUNCH, &[]);
        launch(0).unwrap();
        assert_fails(launch(1), status::DEVICE_LOST, &[]);
        assert_fails(launch(0), status::DEVICE_LOST, &[]);
    });
}

/// Runs `body` in a fork of this process, and gives the fork's wait status.
pub fn forked(body: impl FnOnce()) -> i32 {
    let mut status = 0;
    // SAFETY: the only other thread is the harness's, which waits and holds no lock.
    unsafe {
        match libc::fork() {
            0 => libc::_exit(catch_unwind(AssertUnwindSafe(body)).is_err().into()),
            child => assert_eq!(libc::waitpid(child, &mut status, 0), child),
        }
    }
    status
}

#[test]
fn a_plugin_that_was_only_loaded_works_on_both_sides_of_a_fork() {
    for driver in Driver::all() {
        with_host(&driver, |host| {
            let work = || workload::run(host, &driver, 0, || {}).unwrap();
            assert_eq!(forked(work), 0);
            work();
        });
    }
}

#[test]
fn cuda_says_why_it_fails_after_a_fork_and_the_parent_goes_on() {
    with_device(&Driver::cuda(), |host, device| {
        let memory = make!(host, memory_alloc, device, MEMORY_DEVICE, 4, 0).unwrap();
        let in_the_fork = || {
            assert_fails(host.init(), status::BAD_DRIVER, &["fork"]);
            assert!(slot!(host, fill, device, null_mut(), memory, 0, 4).is_err());
        };
        slot!(host, fill, device, null_mut(), memory, 1, 4).unwrap();
        assert_eq!(forked(in_the_fork), 0);
        assert_eq!(host.read(device, memory), Ok(0x0101_0101));
    });
}
