//! Reusing streams, and waits that fail while the work goes on.

use std::iter::repeat_n;
use std::os::unix::process::ExitStatusExt;
use std::process::Command;
use std::ptr::null_mut;

use tenon_sdk::abi::extension::PatternFill;
use tenon_sdk::abi::native::NativeHandles;
use tenon_sdk::{abi, status};

use crate::host::*;
use crate::plugin::*;

fn download(device: *mut abi::Device) -> abi::Status {
    call!(copy_to_host(device, null_mut(), [0_u8; 1].as_mut_ptr().cast(), 1, 1)).0
}

fn release_busy(device: *mut abi::Device, stream: *mut abi::Stream) {
    call!(fill(device, stream, 1, 0, 1));
    script([BUSY]);
    assert_eq!(call!(stream_release(device, stream)), OK);
}

#[test]
fn a_blocking_call_whose_wait_fails_returns_only_once_the_work_has_ended() {
    let (_, device) = open();
    script([DONE, DONE, FAIL, FAIL, BUSY, || panic!("no wait"), FAIL, FAIL, DONE]);
    assert_eq!(download(device), status::FAILED);
    assert_eq!(notes(), "make stream, download, sync, sync, query, sync, query, sync, query");
    assert_eq!((download(device), notes()), (status::OK, "download, sync".into()));
}

#[test]
fn a_blocking_call_that_fails_to_queue_waits_only_if_part_of_it_may_have_been() {
    let (instance, device) = open();
    script([DONE, FAIL]);
    assert_eq!((download(device), notes()), (status::FAILED, "make stream, download".into()));

    let (table, pattern): (PatternFill, _) = (extension(instance), [7_u8].as_ptr().cast());
    script([FAIL]);
    assert_eq!(call!(table, fill_pattern(device, null_mut(), 1, pattern, 1, 2)).0, status::FAILED);
    assert_eq!(notes(), "fill 2 with [7], sync");
}

#[test]
fn a_device_that_is_lost_after_a_failed_wait_says_so() {
    let (_, device) = open();
    script([DONE, DONE, FAIL, FAIL, LOST]);
    assert_eq!([download(device), download(device)], [status::DEVICE_LOST; 2]);
    assert_eq!(notes(), "make stream, download, sync, sync, query");
}

#[test]
fn a_blocking_call_aborts_rather_than_return_if_the_driver_never_answers() {
    if std::env::var_os("TENON_TEST_CHILD").is_some() {
        let (_, device) = open();
        script([DONE, DONE].into_iter().chain(repeat_n(FAIL, 100_000)));
        download(device);
        return;
    }
    let mut child = Command::new("sh");
    child.args(["-c", r#"ulimit -c 0; exec "$0" aborts_rather_than_return"#]);
    let child =
        child.arg(std::env::current_exe().unwrap()).env("TENON_TEST_CHILD", "1").output().unwrap();
    let said = String::from_utf8_lossy(&child.stderr);
    assert_eq!(child.status.signal(), Some(6), "{said}");
    assert!(said.contains("whether a blocking call has ended: the driver said no"), "{said}");
}

#[test]
fn closing_frees_nothing_if_the_driver_never_answers() {
    let (_, device) = open();
    acquire(device);
    call!(memory_alloc(device, abi::MEMORY_PINNED, 7, 0, &mut 0));
    script(repeat_n(FAIL, 100_000));
    assert_eq!(call!(device_close(device)).0, status::FAILED);
    let notes = notes();
    assert!(!notes.contains("free") && !notes.contains("drop"));
}

#[test]
fn a_stream_whose_wait_failed_is_not_leased_again_while_it_is_busy() {
    let (_, device) = open();
    let stream = acquire(device);
    script([DONE, FAIL, BUSY, BUSY]);
    call!(fill(device, stream, 1, 0, 1));
    assert_eq!(call!(stream_sync(device, stream)).0, status::FAILED);
    call!(stream_release(device, stream));
    let again = call!(stream_acquire(device, abi::ACQUIRE_NO_WAIT, &mut null_mut()));
    assert_eq!(again.0, status::WOULD_BLOCK);
    assert_eq!(acquire(device), stream);
}

#[test]
fn a_lease_that_ends_with_a_sync_costs_no_query_unless_others_had_the_stream() {
    let (instance, device) = open();
    let lease = |also: &dyn Fn(*mut abi::Stream)| {
        let stream = acquire(device);
        notes();
        call!(fill(device, stream, 1, 0, 1));
        also(stream);
        call!(stream_sync(device, stream));
        call!(stream_release(device, stream));
        notes()
    };
    let native: NativeHandles = extension(instance);
    assert_eq!(
        lease(&|it| drop(call!(native, stream_handle(device, it, &mut 0)))),
        "fill, sync, query"
    );
    // SAFETY: the stream is leased.
    let own = |it| assert!(unsafe { tenon_sdk::stream_from_handle::<Noted>(it) }.is_some());
    assert_eq!(lease(&own), "fill, sync, query");
    assert_eq!(lease(&|_| ()), "fill, sync");
}

#[test]
fn a_stream_is_reset_between_leases_and_a_failure_loses_neither_it_nor_a_lease() {
    let (_, device) = open();
    let stream = acquire(device);
    release_busy(device, stream);
    script([DONE, FAIL]);
    assert_eq!(call!(stream_acquire(device, 0, &mut null_mut())).0, status::FAILED);
    assert_eq!(acquire(device), stream);
    assert_eq!(notes(), "make stream, fill, query, query, reset, query, reset");
}

#[test]
fn streams_that_stay_busy_cost_each_later_lease_a_bounded_number_of_queries() {
    let device = open_on(open().0, 400);
    for _ in 0..400 {
        script(repeat_n(BUSY, 400));
        let stream = acquire(device);
        assert!(notes().matches("query").count() <= 65);
        release_busy(device, stream);
    }
    // A full pool asks them all, and finds the one that has drained wherever it stands.
    script(repeat_n(BUSY, 399));
    assert_eq!(call!(stream_acquire(device, abi::ACQUIRE_NO_WAIT, &mut null_mut())), OK);
}
