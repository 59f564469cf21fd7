//! The cost of a task does not depend on how many streams wait.

use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use tenon_sdk::status;

use crate::device::{Device, call};

fn processor_time() -> f64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: the struct is whole.
    unsafe { libc::clock_gettime(libc::CLOCK_PROCESS_CPUTIME_ID, &mut time) };
    time.tv_sec as f64 + time.tv_nsec as f64 / 1e9
}

/// Each stream waits for the first, or if `chained`, for the one before it.
fn cost(count: usize, chained: bool) -> f64 {
    let device = Device::open();
    let (gate, event, state) = (device.gate_kernel(), device.event(0), AtomicU8::new(0));
    let bytes: Vec<_> = (0..count).map(|_| AtomicU8::new(0)).collect();
    let start = processor_time();
    let first = device.stream();
    assert_eq!(device.launch(first, gate, 1, &[state.as_ptr() as u64]), status::OK);
    assert_eq!(call!(device, event_record(device.handle, first, event)), status::OK);
    let streams: Vec<_> = bytes.iter().map(|_| device.stream()).collect();
    for (&stream, byte) in streams.iter().zip(&bytes) {
        assert_eq!(call!(device, stream_wait_event(device.handle, stream, event)), status::OK);
        assert_eq!(device.touch(stream, byte), status::OK);
        if chained {
            assert_eq!(call!(device, event_record(device.handle, stream, event)), status::OK);
        }
    }
    let early = bytes.iter().any(|byte| byte.load(SeqCst) != 0);
    state.store(2, SeqCst);
    assert!(streams.iter().rev().all(|&stream| device.sync(stream) == status::OK));
    assert!(!early && bytes.iter().all(|byte| byte.load(SeqCst) == 1));
    processor_time() - start
}

#[test]
fn growth_is_linear_in_waiting_streams() {
    for chained in [false, true] {
        // Linear growth gives 20, and quadratic 400.
        let (few, many) = (cost(1000, chained), cost(20_000, chained));
        assert!(many < 80.0 * few + 0.5, "chained: {chained}: {few} s, then {many} s");
    }
}
