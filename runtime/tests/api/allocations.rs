//! The steady paths allocate nothing. The plugin is a shared object with an allocator of its own,
//! so this counts the runtime's allocations alone.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::Cell;
use std::sync::Mutex;

use tenon_runtime::abi::LaunchDesc;
use tenon_runtime::engine::registry::{self, Entry, EntryKind};
use tenon_runtime::engine::{Handle, session};
use tenon_runtime::{Ptr, Result};

use crate::{IMAGE, ONE, PLUGIN, device, module};

/// Telling a subscriber allocates, and subscribers hear of every test.
pub static NO_SUBSCRIBER: Mutex<()> = Mutex::new(());

thread_local! {
    static ALLOCATIONS: Cell<u64> = const { Cell::new(0) };
}

struct Counting;

#[global_allocator]
static ALLOCATOR: Counting = Counting;

// SAFETY: it only forwards to the system's allocator.
unsafe impl GlobalAlloc for Counting {
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        ALLOCATIONS.set(ALLOCATIONS.get() + 1);
        // SAFETY: the caller's promises are passed on.
        unsafe { System.alloc(layout) }
    }

    unsafe fn dealloc(&self, pointer: *mut u8, layout: Layout) {
        // SAFETY: the caller's promises are passed on.
        unsafe { System.dealloc(pointer, layout) }
    }
}

fn allocations_after_warm_up(mut step: impl FnMut() -> Result<()>) -> u64 {
    let _alone = NO_SUBSCRIBER.lock().unwrap();
    step().unwrap();
    let before = ALLOCATIONS.get();
    (0..100).for_each(|_| step().unwrap());
    ALLOCATIONS.get() - before
}

#[test]
fn the_counter_sees_a_call_that_allocates() {
    let buffer = device().buffer(&[1_u8]).unwrap();
    assert_eq!(allocations_after_warm_up(|| buffer.to_vec().map(drop)), 100);
}

#[test]
fn leases_copies_launches_and_syncs_allocate_nothing() {
    let device = device();
    let add = module(&device).kernel::<(u32, Ptr<u32>)>("add").unwrap();
    let (buffer, mut value) = (device.zeroed(1).unwrap(), [0]);
    let allocations = allocations_after_warm_up(|| {
        buffer.write(&value)?;
        // SAFETY: there is an element for the one thread.
        unsafe { add.launch(ONE, (1, &buffer)) }?;
        device.stream()?.scope(|queue| {
            // SAFETY: as above.
            unsafe { queue.launch(&add, ONE, (1, &buffer)) }?;
            queue.read(&buffer, &mut value)
        })
    });
    assert_eq!((allocations, value), (0, [202]));
}

#[test]
fn a_launch_by_host_address_allocates_nothing() {
    let session = session::Session::at(vec![PLUGIN.clone()]).unwrap();
    let device = session.devices(None).unwrap()[0];
    let entry = Entry { address: 1, name: c"empty".into(), kind: EntryKind::WordKernel };
    let desc = LaunchDesc { grid: [1; 3], block: [1; 3], ..Default::default() };
    // SAFETY: the image is kernels.c, and the kernel does nothing.
    unsafe {
        registry::register(vec![Box::new(&*IMAGE)], vec![entry]).unwrap();
        assert_eq!(
            allocations_after_warm_up(|| registry::launch(device, Handle::NULL, 1, &desc)),
            0
        );
    }
}
