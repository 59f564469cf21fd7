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

/* Counts in, then waits until `count` have, or for a minute. */
TENON_KERNEL(meet, (tenon_u32 *, arrived), (tenon_u64, count), (tenon_u32 *, missed)) {
    time_t start = time(NULL);
    tenon_atomic_add(arrived, 1);
    while (tenon_live_load(arrived) < count && !tenon_live_load(missed)) {
        if (time(NULL) - start > 60) tenon_live_store(missed, 1);
        sched_yield();
    }
}";

fn kernels() -> (Device, *mut abi::Kernel, *mut abi::Kernel) {
    let device = Device::open();
    let module = device.load(&image(Cc::c(), "k.c", KERNELS)).unwrap();
    let (who, meet) = (device.kernel(module, c"who", 1), device.kernel(module, c"meet", 3));
    (device, who.unwrap(), meet.unwrap())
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
    let (device, who, _) = kernels();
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
    let (device, _, meet) = kernels();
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
    let (device, _, meet) = kernels();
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
