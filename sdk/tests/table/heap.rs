//! The SDK on a heap that runs out.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::ptr::{null_mut, without_provenance_mut as pointer};

use tenon_sdk::abi::extension::{HostMemory, ManagedMemory};
use tenon_sdk::{abi, status};

use crate::host::*;
use crate::plugin::*;

thread_local! {
    /// How many more allocations this thread gets.
    static LEFT: Cell<usize> = const { Cell::new(usize::MAX) };
}

struct Metered;

#[global_allocator]
static HEAP: Metered = Metered;

// SAFETY: it is the system's allocator, which sometimes refuses.
unsafe impl GlobalAlloc for Metered {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        let Some(left) = LEFT.get().checked_sub(1) else { return null_mut() };
        LEFT.set(left);
        // SAFETY: the caller's contract is the same.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        // SAFETY: the caller's contract is the same.
        unsafe { System.dealloc(block, layout) }
    }
}

fn with_allocations<T>(count: usize, body: impl FnOnce() -> T) -> T {
    let before = LEFT.replace(count);
    let result = body();
    LEFT.set(before);
    result
}

/// Runs code of the test's own, whose allocations always succeed.
pub fn unmetered<T>(body: impl FnOnce() -> T) -> T {
    with_allocations(usize::MAX, body)
}

/// Makes one object of each kind until a call fails, and gives that call's status.
fn make_everything(
    instance: *mut abi::Instance,
    device: &mut *mut abi::Device,
) -> Result<(), abi::Status> {
    let check = |(status, _)| if status == status::OK { Ok(()) } else { Err(status) };
    let options = abi::DeviceOptions { stream_limit: 2, ..Default::default() };
    check(call!(device_open(instance, 0, &options, device)))?;
    let (device, mut module) = (*device, null_mut());
    check(call!(memory_alloc(device, abi::MEMORY_DEVICE, 9, 0, &mut 0)))?;
    check(call!(extension::<ManagedMemory>(instance), managed_alloc(device, 5, 0, &mut 0)))?;
    check(call!(extension::<HostMemory>(instance), host_register(device, pointer(8), 1, 0)))?;
    check(call!(stream_acquire(device, 0, &mut null_mut())))?;
    check(call!(fill(device, null_mut(), 1, 0, 1)))?;
    check(call!(event_create(device, 0, &mut null_mut())))?;
    check(call!(module_load(device, b"x".as_ptr().cast(), 1, 0, &mut module)))?;
    let (name, param) = (c"k".as_ptr(), abi::Param { length: 4, ..Default::default() });
    let packed = abi::KernelDesc { name, flags: abi::KERNEL_PACKED_ARGS, ..Default::default() };
    let described = abi::KernelDesc {
        flags: 0,
        params: &param,
        param_count: 1,
        param_stride: 12,
        args_size: 4,
        ..packed
    };
    check(call!(kernel_open(device, module, &packed, &mut null_mut())))?;
    check(call!(kernel_open(device, module, &described, &mut null_mut())))
}

#[test]
fn whichever_allocation_fails_the_call_says_so_and_nothing_is_left_behind() {
    for allocations in 0.. {
        let (instance, mut device) = (init::<Extended>(&services(2)), null_mut());
        let made = with_allocations(allocations, || make_everything(instance, &mut device));
        let ended = with_allocations(0, || {
            let closed = if device.is_null() { OK } else { call!(device_close(device)) };
            [closed, call!(shutdown(instance))]
        });
        assert_eq!(ended, [OK, OK]);
        let notes = notes();
        let count = |verb| notes.split(", ").filter(|note| note.starts_with(verb)).count();
        // The platform is dropped too, and was made without a note.
        assert_eq!(
            count("make") + count("register") + 1,
            count("drop") + count("free") + count("unregister"),
            "{notes}"
        );
        match made {
            Ok(()) => return assert!(allocations > 10),
            Err(failure) => assert_eq!(failure, status::OUT_OF_MEMORY, "after {notes}"),
        }
    }
}

#[test]
fn releasing_and_logging_need_no_memory_and_an_error_keeps_its_status() {
    let (_, device) = open();
    let (stream, mut event, mut address, host) =
        (acquire(device), null_mut(), 0, HOST.take().unwrap());
    call!(event_create(device, 0, &mut event));
    call!(memory_alloc(device, abi::MEMORY_DEVICE, 9, 0, &mut address));
    notes();
    script([LOST]);
    let (lost, released) = with_allocations(0, || {
        let lost = call!(stream_sync(device, stream));
        host.log(abi::LOG_WARN, "a warning");
        let freed = call!(memory_free(device, abi::MEMORY_DEVICE, address));
        (lost, [freed, call!(stream_release(device, stream)), call!(event_destroy(device, event))])
    });
    assert_eq!(
        lost,
        (status::DEVICE_LOST, "the host has no memory left, even for this message".into())
    );
    assert_eq!(released, [OK, OK, OK]);
    assert_eq!(notes(), r#"sync, log 2 "no memory for a log message", free Device 9, query"#);
}
