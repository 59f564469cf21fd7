//! One use of every slot of a plugin, which stops at the first failure and then closes up.

use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;

use tenon_abi::{
    Device, DeviceInfo, EVENT_TIMING, Instance, KernelInfo, MEMORY_DEVICE, MEMORY_PINNED,
    MemoryInfo, PlatformInfo, PoolStats, Stream,
};
use tenon_sim::Driver;

use crate::app::kit_image;
use crate::extensions::count;
use crate::host::{Host, Result, extension, make, slot};

pub const STORE: &[(u32, u32)] = &[(0, 8), (8, 2)];

/// Runs it on one device, and calls `at_its_height` when an object of each kind is alive.
pub fn run(host: &Host, driver: &Driver, index: u32, at_its_height: impl FnOnce()) -> Result {
    let images = ["main", "globals"].map(|name| kit_image(driver, index, name));
    let instance = host.init()?;
    let used = describe(host, instance, index, &images[0]).and_then(|()| {
        let device = host.open(instance, index)?;
        let worked = work(host, device, &images, at_its_height);
        worked.and(slot!(host, device_close, device))
    });
    used.and(slot!(host, shutdown, instance))
}

/// Makes every query that an instance answers, and gives nothing to release.
pub fn describe(host: &Host, instance: *mut Instance, index: u32, image: &[u8]) -> Result {
    slot!(host, platform_info, instance, &mut PlatformInfo::default())?;
    assert_eq!(make!(host, device_count, instance)?, 2u32);
    slot!(host, device_info, instance, index, &mut DeviceInfo::default())?;
    slot!(host, image_check, instance, index, image.as_ptr().cast(), image.len() as u64, &mut 0)
}

fn work(
    host: &Host,
    device: *mut Device,
    images: &[Vec<u8>; 2],
    at_its_height: impl FnOnce(),
) -> Result {
    static SOURCE: u32 = 0x0102_0304;
    let memory: u64 = make!(host, memory_alloc, device, MEMORY_DEVICE, 16, 0)?;
    let pinned: u64 = make!(host, memory_alloc, device, MEMORY_PINNED, 16, 0)?;
    let (main, globals) = (host.load(device, &images[0])?, host.load(device, &images[1])?);
    let kernel = host.kernel(device, main, c"kit_store", STORE)?;
    let mut counter = 0;
    slot!(host, global_find, device, globals, c"kit_counter".as_ptr(), &mut counter, &mut 0)?;
    let first = make!(host, stream_acquire, device, 0)?;
    let second = make!(host, stream_acquire, device, 0)?;
    let event = make!(host, event_create, device, 0)?;

    slot!(host, copy_to_device, device, first, memory, (&raw const SOURCE).cast(), 4)?;
    slot!(host, fill, device, first, memory + 4, 9, 4)?;
    slot!(host, event_record, device, first, event)?;
    host.launch(device, first, kernel, &[memory + 8, 77])?;
    // Again while the first record is pending, which HIP leaves undefined.
    slot!(host, event_record, device, first, event)?;
    slot!(host, stream_release, device, first)?;
    slot!(host, stream_wait_event, device, second, event)?;
    slot!(host, copy_on_device, device, second, memory + 12, counter, 4)?;
    slot!(host, copy_to_host, device, second, pinned as _, memory, 16)?;
    slot!(host, event_query, device, event, &mut 0)?;
    slot!(host, event_sync, device, event)?;
    slot!(host, stream_query, device, second, &mut 0)?;
    slot!(host, stream_sync, device, second)?;
    // SAFETY: the pinned memory is live, and the copy to it has finished.
    assert_eq!(unsafe { *(pinned as *const [u32; 4]) }, [SOURCE, 0x0909_0909, 77, 7]);

    let timed = make!(host, event_create, device, EVENT_TIMING)?;
    slot!(host, event_record, device, second, timed)?;
    slot!(host, event_sync, device, timed)?;
    slot!(host, event_elapsed, device, timed, timed, &mut 0)?;
    slot!(host, event_destroy, device, timed)?;
    slot!(host, memory_info, device, &mut MemoryInfo::default())?;
    slot!(host, kernel_info, device, kernel, 0, &mut KernelInfo::default())?;

    host.launch(device, null_mut(), kernel, &[memory, 78])?;
    assert_eq!(host.read(device, memory)?, 78);
    let again = make!(host, stream_acquire, device, 0)?;
    slot!(host, pool_stats, device, &mut PoolStats::default())?;
    extensions(host, device, again, memory)?;
    at_its_height();

    // Closing the device is left to free this work, a stream and a module.
    slot!(host, fill, device, again, counter, 0, 4)?;
    slot!(host, stream_release, device, second)?;
    slot!(host, event_destroy, device, event)?;
    slot!(host, kernel_close, device, kernel)?;
    slot!(host, module_unload, device, main)?;
    slot!(host, memory_free, device, MEMORY_PINNED, pinned)?;
    slot!(host, memory_free, device, MEMORY_DEVICE, memory)
}

/// Leaves a registration and some managed memory for the device's closing to free.
fn extensions(host: &Host, device: *mut Device, stream: *mut Stream, memory: u64) -> Result {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    let (mut managed, mut mapped) = (0, 0);
    let start = Box::into_raw(Box::new([0_u8; 6]));
    extension!(host, ManagedMemory.managed_alloc, device, 6, 0, &mut managed)?;
    extension!(host, HostMemory.host_register, device, start.cast(), 6, 0)?;
    extension!(host, HostMemory.device_address, device, start.cast(), &mut mapped)?;
    extension!(
        host,
        PatternFill.fill_pattern,
        device,
        stream,
        memory,
        b"abc".as_ptr().cast(),
        3,
        6
    )?;
    slot!(host, copy_on_device, device, stream, managed, memory, 6)?;
    slot!(host, copy_on_device, device, stream, mapped, managed, 6)?;
    extension!(host, HostCallback.callback_enqueue, device, stream, count, RUNS.as_ptr().cast())?;
    slot!(host, stream_sync, device, stream)?;
    // SAFETY: the box is never freed, and the copy to it has finished.
    assert_eq!(unsafe { &*start }, b"abcabc");
    Ok(())
}
