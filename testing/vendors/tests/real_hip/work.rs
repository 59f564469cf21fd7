//! Streams, events and memory, beside other threads and beside the application's own use of HIP.

use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use tenon_runtime::{Device, Shape, Stream, status};
use tenon_sim::EmulatedGpu;

use crate::built::{devices, load, on_each_hip, prepare};
use crate::hip::{call, make};

/// Runs `body` while a kernel holds the stream, and `wait` on another thread. A query that blocked
/// would keep `body` from returning, and so the kernel from ending.
fn while_held(device: &Device, stream: &Stream, wait: impl FnOnce() + Send, body: impl FnOnce()) {
    let mut pinned = device.pinned::<u32>(2).unwrap();
    pinned.fill(0);
    let hold = load(device, "plain").unwrap().kernel::<(u64,)>("hold").unwrap();
    // SAFETY: the words outlive the kernel, and both sides use them atomically.
    let [go, started] = unsafe { &*pinned.as_mut_ptr().cast::<[AtomicU32; 2]>() };
    // SAFETY: as above.
    unsafe { stream.unscoped().launch(&hold, Shape::covering(1, 1), (go.as_ptr() as u64,)) }
        .unwrap();
    while started.load(SeqCst) == 0 {
        thread::sleep(Duration::from_millis(1));
    }
    thread::scope(|scope| {
        scope.spawn(wait);
        for _ in 0..50 {
            thread::sleep(Duration::from_millis(2));
            assert!(!stream.is_idle().unwrap());
        }
        body();
        go.store(1, SeqCst);
    });
    stream.sync().unwrap();
}

fn queries_do_not_block(device: &Device) {
    let (stream, event) = (device.stream().unwrap(), device.event().unwrap());
    // Large enough that HIP waits for the stream with its lock held.
    let (buffer, mut pageable) = (device.zeroed::<u8>(1 << 16).unwrap(), vec![1_u8; 1 << 16]);
    while_held(
        device,
        &stream,
        || stream.scope(|queue| queue.read(&buffer, &mut pageable)).unwrap(),
        || {},
    );
    assert!(pageable.iter().all(|&byte| byte == 0));

    let wait = || stream.record(&event).and_then(|()| event.sync()).unwrap();
    while_held(device, &stream, wait, || while event.is_complete().unwrap() {});
    assert!(event.is_complete().unwrap());
}

fn finished_work_is_seen_at_the_first_query(device: &Device) {
    let (stream, event, buffer) =
        (device.stream().unwrap(), device.event().unwrap(), device.zeroed::<u8>(64).unwrap());
    for _ in 0..20 {
        // SAFETY: the buffer outlives the wait below.
        unsafe { stream.unscoped() }.fill_bytes(&buffer, 1).unwrap();
        stream.record(&event).and_then(|()| event.sync()).unwrap();
        assert!(stream.is_idle().unwrap());
    }
}

fn two_threads_time_events_in_opposite_orders(device: &Device) {
    let (stream, [first, second]) =
        (device.stream().unwrap(), [(); 2].map(|()| device.timed_event().unwrap()));
    stream.record(&first).and(stream.record(&second)).and(stream.sync()).unwrap();
    thread::scope(|scope| {
        for (end, start) in [(&first, &second), (&second, &first)] {
            scope.spawn(move || (0..5000).for_each(|_| _ = end.duration_since(start)));
        }
    });
    second.duration_since(&first).unwrap();
}

fn a_capture_is_left_alone(device: &Device) {
    let capturing = make("hipStreamCreateWithFlags", &[1]).unwrap();
    assert_eq!(call("hipStreamBeginCapture", &[capturing, 0]), 0);
    let (stream, event, buffer) =
        (device.stream().unwrap(), device.event().unwrap(), device.buffer(&[3_u8; 64]).unwrap());
    stream.scope(|queue| queue.fill_bytes(&buffer, 4)).unwrap();
    stream.record(&event).and_then(|()| event.sync()).unwrap();
    assert_eq!((buffer.to_vec().unwrap(), stream.is_idle().unwrap()), (vec![4; 64], true));
    drop((buffer, device.pinned::<u8>(64).unwrap(), load(device, "plain").unwrap()));
    let mut graph = 0_u64;
    assert_eq!(call("hipStreamEndCapture", &[capturing, &raw mut graph as u64]), 0);
}

fn a_copy_may_be_partly_in_registered_memory(device: &Device, other: &Device) {
    let mut bytes = Vec::from_iter(0..200_u8);
    let (all, buffer) = (bytes.as_mut_ptr(), device.zeroed::<u8>(200).unwrap());
    // SAFETY: nothing but the copy uses the bytes meanwhile, and it only reads them.
    let (inner, outer) =
        unsafe { (std::slice::from_raw_parts_mut(all, 50), std::slice::from_raw_parts(all, 200)) };
    other.with_registered(inner, |_| buffer.write(outer)).unwrap();
    assert_eq!(buffer.to_vec().unwrap(), bytes);

    assert_eq!(call("hipHostRegister", &[all as u64, 200, 0]), 0);
    let refused = device.with_registered(&mut bytes, |_| Ok(())).unwrap_err();
    assert_eq!(refused.status(), status::INVALID_ARGUMENT);
    assert_eq!(call("hipHostUnregister", &[all as u64]), 0);
}

/// One child for all, since HIP takes seconds to compile its own kernels.
#[test]
fn the_plugin_allows_for_hips_locks_markers_captures_and_registrations() {
    on_each_hip(|_, devices| {
        queries_do_not_block(&devices[0]);
        finished_work_is_seen_at_the_first_query(&devices[0]);
        two_threads_time_events_in_opposite_orders(&devices[0]);
        a_capture_is_left_alone(&devices[0]);
        a_copy_may_be_partly_in_registered_memory(&devices[0], &devices[1]);
    });
}

#[test]
fn only_a_gpu_with_a_unique_id_has_a_uuid() {
    on_each_hip(|_, devices| {
        assert!(devices[0].info().uuid.iter().all(u8::is_ascii_hexdigit));
        assert_eq!(devices[1].info().uuid, [0; 16]);
    });
}

#[test]
fn hip_6_3_exits_cleanly_on_a_thread_that_did_not_load_it() {
    prepare();
    EmulatedGpu::HIP_6_3.test(|| {
        let devices = thread::spawn(devices).join().unwrap();
        let buffer = devices[0].buffer(&[5_u32]).unwrap();
        assert_eq!(buffer.to_vec().unwrap(), [5]);
        // Left for the runtime's exit handler, which calls HIP on this thread.
        std::mem::forget((buffer, devices));
    });
}
