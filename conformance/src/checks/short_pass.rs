//! VER: the short pass, which every device has.

use super::area::WorkArea;
use super::expect::{Blame, expect_bytes};
use super::shapes::Counter;
use super::work::{if_kernels, noise, round_trip};
use crate::check::{Check, Checked, Stop};
use crate::subject::{Device, Shape, Subject};

checks! {
    "ver.every-device" ["VER-04", "MEM-03"] every_device:
        "Each device that opens can copy, fill and launch, blocking and on a stream.";
}

/// The runner repeats it on each of the other devices.
fn every_device(plugin: &Subject) -> Checked {
    let (instance, is_other) = (plugin.init()?, plugin.setup().is_other_device);
    instance.device_info(instance.index())?;
    let device = match instance.open(1) {
        Err(refusal) if is_other => {
            return Err(Stop::not_applicable(format_args!("device_open gave {refusal}")));
        }
        opened => opened?,
    };
    let kit = if_kernels(&device, device.kit())?;
    for size in [64, device.affordable(1 << 18) / 16 * 4] {
        let (mut area, stream) =
            (WorkArea::new(&device, kit.as_ref(), 1, size)?, device.acquire()?);
        for queue in [&device.blocking(), &stream] {
            for &kind in area.kinds() {
                area.queue(queue, kind, 0)?;
                queue.sync()?;
                area.expect_results(format_args!("after a {} {kind}", queue.how()))?;
            }
        }
    }
    large_copy_and_odd_fill(&device, plugin.setup().seed)?;
    round_trip(&device, kit.as_ref(), plugin.setup().seed)?;
    let Some(kit) = &kit else { return Ok(()) };
    let shape = device.fit(Shape { grid: [3, 5, 7], block: [4, 3, 2], shared: 0 });
    Counter::new(&device, &kit.module)?.expect_each_once(&device.blocking(), shape)
}

fn large_copy_and_odd_fill(device: &Device, seed: u64) -> Checked {
    let size = device.affordable(3 << 20);
    // Repeated, since that much noise is slow to make. The period divides no power of two.
    let mut wanted = noise(seed, 4099).repeat(size.div_ceil(4099));
    wanted.truncate(size);
    let (from, to) = (device.buffer(&wanted)?, device.alloc(size)?);
    device.blocking().copy(to.address, from.address, size as _)?;
    let what = format!("after copies of {size} bytes");
    expect_bytes(&device.read(to.address, size)?, &wanted, what)?;

    let mut odd_fill = || {
        device.blocking().fill(to.address + 1, 7, 37)?;
        wanted[1..38].fill(7);
        expect_bytes(&device.read(to.address, 64)?, &wanted[..64], "after a fill of 37 bytes")
    };
    odd_fill().blame("MEM-03")
}
