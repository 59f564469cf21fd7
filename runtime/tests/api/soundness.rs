//! What safe code might do to get at memory while work is using it.

use std::panic::{self, AssertUnwindSafe};
use std::sync::{Arc, Mutex};
use std::{mem, thread};

use tenon_runtime::{Activity, ActivityKind, Result, Subscription, subscribe};

use crate::allocations::NO_SUBSCRIBER;
use crate::{ONE, device, module};

/// Queues a long copy, runs `then` in its scope, and asserts that the copy is over when the scope
/// is. Gives false if the scope unwound.
fn returns_after_a_copy(then: impl FnOnce()) -> bool {
    let device = device();
    let (stream, buffer) = (device.stream().unwrap(), device.buffer(&vec![1_u8; 1 << 24]).unwrap());
    let mut output = vec![0; 1 << 24];
    let outcome = panic::catch_unwind(AssertUnwindSafe(|| {
        stream.scope(|queue| queue.read(&buffer, &mut output).map(|()| then()))
    }));
    assert!(stream.is_idle().unwrap());
    assert_eq!(output.last(), Some(&1));
    outcome.map(Result::unwrap).map_err(mem::forget).is_ok()
}

struct PanicsOnDrop;

impl Drop for PanicsOnDrop {
    fn drop(&mut self) {
        panic::resume_unwind(Box::new(Self));
    }
}

/// Runs `callback` when this thread is about to wait.
fn before_each_wait(callback: impl Fn() + Send + Sync + 'static) -> Subscription {
    let us = thread::current().id();
    subscribe(move |activity: Activity<'_>| {
        if thread::current().id() == us && activity.kind() == ActivityKind::Sync {
            callback();
        }
    })
}

#[test]
fn a_scope_that_panics_still_waits_for_its_work() {
    assert!(!returns_after_a_copy(|| panic::resume_unwind(Box::new(()))));
}

#[test]
fn a_subscriber_whose_panic_panics_again_cannot_cut_a_scope_short() {
    let _alone = NO_SUBSCRIBER.lock().unwrap();
    let _subscription = before_each_wait(|| panic::resume_unwind(Box::new(PanicsOnDrop)));
    assert!(returns_after_a_copy(|| ()));
}

#[test]
fn a_subscriber_that_ends_itself_and_panics_when_dropped_cannot_cut_a_scope_short() {
    let _alone = NO_SUBSCRIBER.lock().unwrap();
    let subscription = Arc::new(Mutex::new(None));
    let (own, bomb) = (Arc::clone(&subscription), PanicsOnDrop);
    *subscription.lock().unwrap() = Some(before_each_wait(move || {
        let _captured = &bomb;
        own.lock().unwrap().take();
    }));
    assert!(returns_after_a_copy(|| ()));
    assert!(subscription.lock().unwrap().is_none());
}

#[test]
fn each_object_works_when_all_that_it_came_from_is_gone() {
    let mut pinned = device().pinned::<u8>(2).unwrap();
    pinned[1] = 7;
    assert_eq!(*pinned, [0, 7]);

    let (stream, event) = (device().stream().unwrap(), device().event().unwrap());
    assert!(stream.is_idle().unwrap() && event.is_complete().unwrap());

    let kernel = module(&device()).kernel::<()>("bump").unwrap();
    // SAFETY: the kernel touches only its global.
    thread::spawn(move || unsafe { kernel.launch(ONE, ()) }).join().unwrap().unwrap();
}

#[test]
fn a_forgotten_stream_costs_only_its_lease() {
    let device = device();
    let (stream, buffer) = (device.stream().unwrap(), device.zeroed::<u8>(2).unwrap());
    stream.scope(|queue| queue.fill_bytes(&buffer, 3)).unwrap();
    mem::forget(stream);
    assert_eq!(device.pool_stats().unwrap().leased, 1);
    assert_eq!(buffer.to_vec().unwrap(), [3, 3]);
}
