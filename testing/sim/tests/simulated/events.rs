//! An event that one thread waits for while another asks about it.

use std::sync::atomic::{AtomicU32, Ordering::SeqCst};
use std::thread;
use std::time::Duration;

use tenon_abi::MEMORY_PINNED;
use tenon_sim::Driver;

use crate::app::kit_image;
use crate::host::{make, slot, with_device};

/// A real HIP would hold such a query until the wait is over.
#[test]
fn hip_is_not_asked_about_an_event_that_another_thread_is_waiting_for() {
    let driver = Driver::hip6();
    with_device(&driver, |host, device| {
        let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
        let hold = host.kernel(device, module, c"kit_wait", &[(0, 8), (8, 8)]).unwrap();
        let flags: u64 = make!(host, memory_alloc, device, MEMORY_PINNED, 12, 0).unwrap();
        // SAFETY: pinned memory is the host's too, and this is never freed.
        let go = unsafe { AtomicU32::from_ptr(flags as *mut u32) };
        go.store(0, SeqCst);
        let stream = make!(host, stream_acquire, device, 0).unwrap();
        let event = make!(host, event_create, device, 0).unwrap();
        host.launch(device, stream, hold, &[flags, u64::MAX]).unwrap();
        slot!(host, event_record, device, stream, event).unwrap();

        let (sync, handles) = (host.table.event_sync.unwrap(), (device as usize, event as usize));
        let waiter = thread::spawn(move || {
            // SAFETY: both handles outlive the thread.
            tenon_loader::call(|error| unsafe { sync(handles.0 as _, handles.1 as _, error) })
        });
        let calls = |name| host.probe.report().calls.get(name).copied();
        while calls("hipEventSynchronize").is_none() {
            thread::sleep(Duration::from_millis(1));
        }
        let is_done = || -> u32 { make!(host, event_query, device, event).unwrap() };
        assert_eq!((is_done(), calls("hipEventQuery")), (0, None));

        go.store(1, SeqCst);
        waiter.join().unwrap().unwrap();
        assert_eq!(is_done(), 1);
    });
}
