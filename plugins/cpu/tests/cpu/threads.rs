use std::mem::MaybeUninit;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::{fs, thread};

use tenon_sdk::{abi, status};
use tenon_test_support::Cc;

use crate::device::{Device, call, image};

const KERNELS: &str = "
#include <sched.h>
#include <tenon/kernel.h>
#include <time.h>
#include <unistd.h>

TENON_KERNEL(who, (tenon_u32 *, id)) { *id = (tenon_u32)gettid(); }

TENON_KERNEL(doze, (tenon_u64, microseconds)) { usleep((useconds_t)microseconds); }

/* Counts in, then waits until `count` have, or for a minute. */
TENON_KERNEL(meet, (tenon_u32 *, arrived), (tenon_u64, count), (tenon_u32 *, missed)) {
    time_t start = time(NULL);
    tenon_atomic_add(arrived, 1);
    while (tenon_live_load(arrived) < count && !tenon_live_load(missed)) {
        if (time(NULL) - start > 60) tenon_live_store(missed, 1);
        sched_yield();
    }
}";

fn kernels() -> (Device, [*mut abi::Kernel; 3]) {
    let device = Device::open();
    let module = device.load(&image(Cc::c(), "k.c", KERNELS)).unwrap();
    let kernels = [(c"who", 1), (c"meet", 3), (c"doze", 1)];
    let kernels = kernels.map(|(name, count)| device.kernel(module, name, count).unwrap());
    (device, kernels)
}

fn address(word: &AtomicU32) -> u64 {
    word.as_ptr() as u64
}

/// The threads other than the test harness's own, which it names after the tests.
fn other_threads() -> usize {
    let own = fs::read_to_string("/proc/thread-self/comm").unwrap();
    let tasks = fs::read_dir("/proc/self/task").unwrap();
    let names = tasks.filter_map(|task| fs::read_to_string(task.ok()?.path().join("comm")).ok());
    // A worker bears its starter's name until it has set its own.
    names.filter(|name| *name == own || name == "tenon-cpu\n").count() - 1
}

#[test]
fn a_small_blocking_launch_runs_on_its_caller_and_starts_no_thread() {
    let (device, [who, ..]) = kernels();
    let before = other_threads();
    let (stream, id) = (device.stream(), AtomicU32::new(0));
    assert_eq!(call!(device, stream_sync(device.handle, stream)), status::OK);
    assert_eq!(device.launch(null_mut(), who, 1, &[address(&id)]), status::OK);
    let caller = fs::read_link("/proc/thread-self").unwrap();
    assert!(caller.ends_with(id.into_inner().to_string()), "{caller:?}");
    assert!(other_threads() <= before);
}

#[test]
fn streams_run_beside_each_other_and_the_host() {
    let (device, [_, meet, _]) = kernels();
    let (arrived, missed) = (AtomicU32::new(0), AtomicU32::new(0));
    let streams = [(); 3].map(|()| device.stream());
    for stream in streams {
        assert_eq!(
            device.launch(stream, meet, 1, &[address(&arrived), 4, address(&missed)]),
            status::OK
        );
    }
    // No call to the plugin helps them along.
    while arrived.load(SeqCst) < 3 {
        thread::yield_now();
    }
    arrived.fetch_add(1, SeqCst);
    drop(device);
    assert_eq!(missed.into_inner(), 0);
}

#[test]
fn a_large_grid_uses_every_core() {
    let (device, [_, meet, _]) = kernels();
    let cores = thread::available_parallelism().unwrap().get() as u64;
    for stream in [null_mut(), device.stream()] {
        let (arrived, missed) = (AtomicU32::new(0), AtomicU32::new(0));
        let args = [address(&arrived), cores, address(&missed)];
        assert_eq!(device.launch(stream, meet, 1 << 16, &args), status::OK);
        assert!(
            stream.is_null() || call!(device, stream_sync(device.handle, stream)) == status::OK
        );
        assert_eq!((arrived.into_inner(), missed.into_inner()), (1 << 16, 0));
    }
}

#[test]
fn work_that_a_waiting_thread_frees_goes_to_a_worker() {
    let (device, [_, meet, doze]) = kernels();
    let [held, synced, freed] = [(); 3].map(|()| device.stream());
    let mut event = null_mut();
    assert_eq!(call!(device, event_create(device.handle, 0, &mut event)), status::OK);
    let order = |first, then| {
        assert_eq!(call!(device, event_record(device.handle, first, event)), status::OK);
        assert_eq!(call!(device, stream_wait_event(device.handle, then, event)), status::OK);
    };
    // Only the rounds in which this thread gets to `doze` before a worker does can go wrong.
    for _ in 0..20 {
        let (arrived, missed) = (AtomicU32::new(0), AtomicU32::new(0));
        let args = [address(&arrived), 2, address(&missed)];
        assert_eq!(device.launch(held, meet, 1, &args), status::OK);
        while arrived.load(SeqCst) == 0 {
            thread::yield_now();
        }
        assert_eq!(device.launch(synced, doze, 1, &[10_000]), status::OK);
        order(synced, freed);
        order(held, synced);
        assert_eq!(device.launch(freed, meet, 1, &args), status::OK);
        for stream in [synced, freed] {
            assert_eq!(call!(device, stream_sync(device.handle, stream)), status::OK);
        }
        assert_eq!(missed.into_inner(), 0);
    }
}

/// Sets the stack of the threads that ask for no size. The test harness's own do ask.
fn set_default_stack(size: usize) {
    unsafe extern "C" {
        fn pthread_setattr_default_np(attributes: *const libc::pthread_attr_t) -> libc::c_int;
    }
    let mut attributes = MaybeUninit::uninit();
    // SAFETY: the attributes are initialised first, and own nothing.
    unsafe {
        assert_eq!(libc::pthread_attr_init(attributes.as_mut_ptr()), 0);
        assert_eq!(libc::pthread_attr_setstacksize(attributes.as_mut_ptr(), size), 0);
        assert_eq!(pthread_setattr_default_np(attributes.as_ptr()), 0);
    }
}

#[test]
fn polled_work_finishes_when_no_thread_can_start() {
    let (device, [who, ..]) = kernels();
    let (stream, id, mut done) = (device.stream(), AtomicU32::new(0), 0);
    set_default_stack(1 << 60);
    let launched = device.launch(stream, who, 1, &[address(&id)]);
    let polled = call!(device, stream_query(device.handle, stream, &mut done));
    set_default_stack(8 << 20);
    let ran = id.load(SeqCst) != 0;
    drop(device);
    assert_eq!((launched, polled, done, ran), (status::OK, status::OK, 1, true));
}
