//! A query beside another thread's wait. HIP holds locks while it waits, and the simulator notes in
//! its journal each call that would block on one.

use std::sync::atomic::Ordering::SeqCst;
use std::thread;
use std::time::Duration;

use tenon_abi::{Device, EVENT_TIMING, Event, MEMORY_DEVICE, Stream};
use tenon_sim::Driver;

use crate::app::{kit_image, word};
use crate::host::{Host, Shared, make, slot, with_device};

/// A stream that a kernel holds busy, an event that is recorded behind that, and some memory.
struct Held {
    device: Shared<Device>,
    stream: Shared<Stream>,
    event: Shared<Event>,
    memory: u64,
}

/// Polls while another thread is in `wait`, which makes the plugin's call of that name.
fn poll_during(call: &str, wait: impl Fn(&Host, &Held) + Sync) {
    for driver in [Driver::hip6(), Driver::hip7()] {
        with_device(&driver, |host, device| {
            let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
            let hold = host.kernel(device, module, c"kit_wait", &[(0, 8), (8, 8)]).unwrap();
            let (flags, memory) = (host.pinned(device, 12), host.filled(device, 0, 4));
            let (stream, other, scratch) =
                (host.stream(device), host.stream(device), host.filled(device, 0, 4));
            let event = make!(host, event_create, device, 0).unwrap();
            (0..3).for_each(|index| word(flags + 4 * index).store(0, SeqCst));
            host.launch(device, stream, hold, &[flags, u64::MAX]).unwrap();
            slot!(host, event_record, device, stream, event).unwrap();

            let held = Held {
                device: Shared(device),
                stream: Shared(stream),
                event: Shared(event),
                memory,
            };
            let has_fired = || 0_u32 != make!(host, event_query, device, event).unwrap();
            thread::scope(|scope| {
                scope.spawn(|| wait(host, &held));
                // The simulator starts the kernel only when something waits for it.
                while word(flags + 4).load(SeqCst) == 0 {
                    thread::sleep(Duration::from_millis(1));
                }
                assert_eq!((host.is_idle(device, stream), has_fired()), (false, false), "{call}");
                slot!(host, fill, device, other, scratch, 1, 4).unwrap();
                while !host.is_idle(device, other) {}
                word(flags).store(1, SeqCst);
            });
            while !host.is_idle(device, stream) {}
            assert!(has_fired());
            assert_eq!(host.probe.journal(), [""; 0], "{call}");
        });
    }
}

#[test]
fn a_query_does_not_block_beside_a_wait_for_the_event() {
    poll_during("event_sync", |host, it| {
        slot!(host, event_sync, it.device.get(), it.event.get()).unwrap()
    });
}

#[test]
fn a_query_does_not_block_beside_a_wait_for_the_stream() {
    poll_during("stream_sync", |host, it| {
        slot!(host, stream_sync, it.device.get(), it.stream.get()).unwrap()
    });
}

#[test]
fn a_query_does_not_block_beside_a_download_to_pageable_memory() {
    poll_during("copy_to_host", |host, it| {
        let to = Box::into_raw(Box::new(0_u32)).cast();
        slot!(host, copy_to_host, it.device.get(), it.stream.get(), to, it.memory, 4).unwrap();
    });
}

#[test]
fn a_query_does_not_block_beside_a_free_and_still_sees_other_streams_finish() {
    poll_during("memory_free", |host, it| {
        slot!(host, memory_free, it.device.get(), MEMORY_DEVICE, it.memory).unwrap();
    });
}

/// Once that is known HIP is not asked again, so no other thread's wait can hide it.
#[test]
fn an_event_that_was_seen_done_stays_done() {
    with_device(&Driver::hip6(), |host, device| {
        let (stream, event) = (host.stream(device), make!(host, event_create, device, 0).unwrap());
        let has_fired = || 0_u32 != make!(host, event_query, device, event).unwrap();
        slot!(host, event_record, device, stream, event).unwrap();
        while !has_fired() {}
        let before = host.probe.report().calls;
        slot!(host, event_sync, device, event).unwrap();
        assert!(has_fired());
        assert_eq!(host.probe.report().calls, before);
    });
}

#[test]
fn a_stream_whose_last_record_has_finished_is_idle_at_the_first_query() {
    with_device(&Driver::hip6(), |host, device| {
        let (stream, event) = (host.stream(device), make!(host, event_create, device, 0).unwrap());
        let memory = host.filled(device, 0, 4);
        for more_work in [false, true] {
            slot!(host, fill, device, stream, memory, 1, 4).unwrap();
            slot!(host, event_record, device, stream, event).unwrap();
            if more_work {
                slot!(host, fill, device, stream, memory, 2, 4).unwrap();
            }
            slot!(host, event_sync, device, event).unwrap();
            assert_eq!(host.is_idle(device, stream), !more_work);
        }
    });
}

#[test]
fn two_threads_time_two_events_in_opposite_orders() {
    with_device(&Driver::hip6(), |host, device| {
        let stream = host.stream(device);
        let events =
            [(); 2].map(|()| Shared(make!(host, event_create, device, EVENT_TIMING).unwrap()));
        events.iter().for_each(|it| slot!(host, event_record, device, stream, it.get()).unwrap());
        slot!(host, stream_sync, device, stream).unwrap();
        let device = &Shared(device);
        thread::scope(|scope| {
            for [start, end] in [[&events[0], &events[1]], [&events[1], &events[0]]] {
                scope.spawn(move || {
                    for _ in 0..50 {
                        slot!(host, event_elapsed, device.get(), start.get(), end.get(), &mut 0)
                            .unwrap();
                    }
                });
            }
        });
        assert_eq!(host.probe.journal(), [""; 0]);
    });
}
