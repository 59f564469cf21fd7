//! Data and ordinary work that several checks need.

use std::sync::Barrier;
use std::{panic, thread};

use tenon_abi::CAP_GLOBALS;

use super::expect::{expect, expect_bytes};
use crate::check::{Checked, Skip, Stop};
use crate::kernels::Part;
use crate::kernels::calls::Step;
use crate::subject::{Device, Kit, eventually};

/// Steps that give another result in any other order.
pub(super) const STEPS: [Step; 3] =
    [Step { factor: 3, term: 1 }, Step { factor: 5, term: 7 }, Step { factor: 11, term: 2 }];

/// Bytes that depend on `seed`. Their period is a prime, so that a shifted copy differs.
pub(super) fn noise(seed: u64, length: usize) -> Vec<u8> {
    let mut state = seed ^ 0x9e37_79b9_7f4a_7c15;
    let period = (0..length.min(4099)).map(|_| {
        state = state.wrapping_mul(6_364_136_223_846_793_005).wrapping_add(1);
        (state >> 56) as u8
    });
    let mut bytes = period.collect::<Vec<_>>().repeat(length.div_ceil(4099));
    bytes.truncate(length);
    bytes
}

/// `bytes` as `steps` leave them.
pub(super) fn mixed(bytes: &[u8], steps: &[Step]) -> Vec<u8> {
    let mut bytes = bytes.to_vec();
    steps.iter().for_each(|step| step.apply(&mut bytes));
    bytes
}

/// Turns the lack of kernels into `None`, for a check that can go on without them.
pub(super) fn if_kernels<T>(device: &Device, made: Checked<T>) -> Checked<Option<T>> {
    match made {
        Err(Stop::Skip(Skip::NoKernels, _)) => {
            device
                .table()
                .best_effort("no kernel was run, as image_check takes none of the images");
            Ok(None)
        }
        made => made.map(Some),
    }
}

/// Calls every slot that takes a stream or memory, with one lease, and checks the result.
pub(super) fn round_trip(device: &Device, kit: Option<&Kit>, seed: u64) -> Checked {
    let mut wanted = noise(seed, 256);
    let (host, first, second) = (device.pinned(&wanted)?, device.alloc(256)?, device.alloc(256)?);
    let event = device.event()?;
    let stream = device.acquire()?;

    stream.upload(first.address, host.all())?;
    stream.fill(first.address + 100, 0xa5, 12)?;
    wanted[100..112].fill(0xa5);
    if let Some(kit) = kit {
        kit.mix(&stream, &first, STEPS[0])?;
        STEPS[0].apply(&mut wanted);
    }
    stream.record(&event)?;
    stream.wait_for(&event)?;
    stream.copy(second.address, first.address, 256)?;
    stream.download(host.all(), second.address)?;
    event.sync()?;
    stream.sync()?;
    let done = eventually(|| Ok(stream.is_done()? && event.is_done()?))?;
    expect(done, "a stream and an event to be done after their syncs", "work still pending")?;
    device.stats()?;
    expect_bytes(&host.read(), &wanted, "after a trip through the device")?;
    expect_bytes(&second.read()?, &wanted, "in a blocking download")
}

/// A round trip, with a module of its own if the kit has one for the device.
pub(super) fn some_work(device: &Device, seed: u64) -> Checked {
    let kit = if_kernels(device, device.kit())?;
    round_trip(device, kit.as_ref(), seed)
}

/// Calls the slots that came with 1.1.
fn take_measures(device: &Device) -> Checked {
    device.memory_info()?;
    if let Some(kit) = if_kernels(device, device.kit())? {
        kit.store.info(0)?;
    }
    let (event, stream) = (device.timed_event()?, device.acquire()?);
    stream.record(&event)?;
    event.sync()?;
    event.until(&event)?;
    Ok(())
}

/// Calls every slot that takes an instance or a device, but those that open and end them.
pub(super) fn call_every_slot(device: &Device, seed: u64) -> Checked {
    let instance = device.instance();
    instance.platform_info()?;
    instance.device_count()?;
    instance.device_info(instance.index())?;
    some_work(device, seed)?;
    if device.table().has_minor(1) {
        take_measures(device)?;
    }
    if device.has(CAP_GLOBALS)
        && let Some(module) = if_kernels(device, device.load(Part::Globals))?
    {
        module.global(c"kit_counter")?;
    }
    Ok(())
}

/// Starts `body` on several threads at the same instant, and gives each its number.
pub(super) fn together<T: Send>(
    threads: u32,
    body: impl Fn(u32) -> Checked<T> + Sync,
) -> Checked<Vec<T>> {
    let start = Barrier::new(threads as usize);
    let run = |number| {
        start.wait();
        body(number)
    };
    thread::scope(|scope| {
        let running: Vec<_> = (0..threads).map(|number| scope.spawn(move || run(number))).collect();
        running.into_iter().map(joined).collect()
    })
}

pub(super) fn joined<T>(thread: thread::ScopedJoinHandle<T>) -> T {
    thread.join().unwrap_or_else(|payload| panic::resume_unwind(payload))
}
