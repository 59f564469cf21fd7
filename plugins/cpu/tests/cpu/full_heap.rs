//! With no memory left a call gives its status, and waiting and releasing work.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use tenon_sdk::{abi, status};
use tenon_test_support::Cc;

use crate::device::{Device, call, image};

thread_local! {
    /// How many more allocations of this thread succeed.
    static ALLOWED: Cell<Option<usize>> = const { Cell::new(None) };
}

struct Rationed;

#[global_allocator]
static ALLOCATOR: Rationed = Rationed;

// SAFETY: it is the system's allocator, but for failing.
unsafe impl GlobalAlloc for Rationed {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let allowed = ALLOWED.get();
        ALLOWED.set(allowed.map(|allowed| allowed.saturating_sub(1)));
        // SAFETY: passed on to the caller.
        if allowed == Some(0) { std::ptr::null_mut() } else { unsafe { System.alloc(layout) } }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: passed on to the caller.
        unsafe { System.dealloc(block, layout) }
    }
}

fn with_allocations<T>(allowed: usize, call: impl FnOnce() -> T) -> T {
    ALLOWED.set(Some(allowed));
    let result = call();
    ALLOWED.set(None);
    result
}

/// Repeats a call with ever more memory until it succeeds.
#[track_caller]
fn fails_cleanly(call: impl Fn() -> abi::Status) {
    let mut statuses = (0..).map(|allowed| with_allocations(allowed, &call));
    assert_eq!(statuses.next(), Some(status::OUT_OF_MEMORY));
    assert_eq!(statuses.find(|&status| status != status::OUT_OF_MEMORY), Some(status::OK));
}

#[test]
fn queueing_gives_its_status_and_waiting_needs_no_memory() {
    let device = Device::open();
    let (gate, event) = (device.gate_kernel(), device.event(abi::EVENT_TIMING));
    let (state, byte) = (AtomicU8::new(0), AtomicU8::new(0));
    let [first, second, third] = [(); 3].map(|()| device.stream());
    fails_cleanly(|| device.launch(first, gate, 1, &[state.as_ptr() as u64]));
    fails_cleanly(|| call!(device, event_record(device.handle, first, event)));
    fails_cleanly(|| call!(device, stream_wait_event(device.handle, second, event)));
    state.store(2, SeqCst);
    fails_cleanly(|| device.touch(third, &byte));
    let synced = with_allocations(0, || [third, second].map(|stream| device.sync(stream)));
    assert_eq!((synced, byte.load(SeqCst)), ([status::OK; 2], 1));
}

#[test]
fn loading_gives_its_status_and_closing_needs_no_memory() {
    let device = Device::open();
    let (image, byte) = (image(Cc::c(), "k.c", "int a, b; void f(void) {}"), AtomicU8::new(0));
    fails_cleanly(|| device.load(&image).err().unwrap_or(status::OK));
    assert_eq!(device.touch(device.stream(), &byte), status::OK);
    let mut memory = abi::MemoryInfo::default();
    let asked = with_allocations(0, || call!(device, memory_info(device.handle, &mut memory)));
    assert!(asked == status::OK && memory.free_size > 0);
    with_allocations(0, || drop(device));
    assert_eq!(byte.load(SeqCst), 1);
}

#[test]
fn opening_a_device_and_its_objects_gives_its_status() {
    let device = Device::open();
    let module = device.load(&image(Cc::c(), "k.c", "void f(long a) { (void)a; }")).unwrap();
    let (options, other) =
        (abi::DeviceOptions { stream_limit: 1, ..Default::default() }, Cell::new(null_mut()));
    fails_cleanly(|| call!(device, device_info(device.instance, 0, &mut Default::default())));
    fails_cleanly(|| call!(device, device_open(device.instance, 0, &options, other.as_ptr())));
    assert_eq!(call!(device, device_close(other.get())), status::OK);
    fails_cleanly(|| call!(device, stream_acquire(device.handle, 0, &mut null_mut())));
    fails_cleanly(|| call!(device, event_create(device.handle, 0, &mut null_mut())));
    fails_cleanly(|| device.kernel(module, c"f", 0).err().unwrap_or(status::OK));
}
