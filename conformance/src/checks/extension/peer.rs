//! PEER: `peer-copy/1`.

use tenon_abi::extension::PeerCopy;

use super::{offered, open_with, other_devices};
use crate::check::{Check, Checked};
use crate::checks::expect::{expect_bytes, expect_ok};
use crate::checks::work::noise;
use crate::subject::{Call, Device, Queue, Subject};

checks! {
    "peer.exact" ["PEER-01"] exact:
        "A copy to or from another device, at odd sizes and offsets, changes its range alone.";
    "peer.large" ["PEER-01"] large:
        "A copy of megabytes to another device, which may be staged in pieces, is exact too.";
    "peer.in-order" ["PEER-02"] in_order:
        "A copy to or from another device runs between its stream's earlier and later work.";
}

/// An address on a device.
type Place<'d> = (&'d Device, u64);

fn copy(table: PeerCopy, on: (&Device, &Queue), to: Place, from: Place, length: usize) -> Call {
    let ((device, queue), length) = (on, length as u64);
    // SAFETY: the handles are live, and the check keeps the memory until the work has finished.
    unsafe {
        call_in!(
            device,
            table.copy_peer(queue.raw(), to.0.raw(), to.1, from.0.raw(), from.1, length)
        )
    }
}

fn exact(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let (source, background) =
        (noise(plugin.setup().seed, 5000), noise(!plugin.setup().seed, 5000));
    for peer in &other_devices(device.instance())? {
        for (target, origin, way) in [(peer, &device, "to"), (&device, peer, "from")] {
            let (to, from) = (target.alloc(5000)?, origin.buffer(&source)?);
            let stream = device.acquire()?;
            for (queue, how) in [(&device.blocking(), "blocking"), (&stream, "on a stream")] {
                let nothing = copy(table, (&device, queue), (target, 0), (origin, 0), 0);
                expect_ok(nothing, "a peer copy of 0 bytes at the address 0")?;
                for range in [1..2, 13..4102, 0..5000] {
                    // The source is misaligned differently from the destination.
                    let (start, length) = (range.start / 2, range.len());
                    let mut wanted = background.clone();
                    wanted[range.clone()].copy_from_slice(&source[start..start + length]);
                    target.write(to.address, &background)?;
                    let places = (to.address + range.start as u64, from.address + start as u64);
                    let queued = copy(
                        table,
                        (&device, queue),
                        (target, places.0),
                        (origin, places.1),
                        length,
                    );
                    expect_ok(queued, format_args!("a copy {way} a peer, {how},"))?;
                    queue.sync()?;
                    let what = format!("after a copy {way} a peer of bytes {range:?}, {how}");
                    expect_bytes(&to.read()?, &wanted, what)?;
                }
            }
        }
    }
    Ok(())
}

fn large(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let size = device.affordable((4 << 20) + 4096).max(64);
    let mut wanted = noise(plugin.setup().seed, size);
    let from = device.buffer(&wanted)?;
    wanted[..7].fill(0);
    for peer in &other_devices(device.instance())? {
        let to = peer.buffer(&vec![0; size])?;
        let (there, here) = ((peer, to.address + 7), (&device, from.address + 7));
        let queued = copy(table, (&device, &device.blocking()), there, here, size - 7);
        expect_ok(queued, "a large copy to a peer")?;
        expect_bytes(&to.read()?, &wanted, "after a large copy to a peer")?;
    }
    Ok(())
}

fn in_order(plugin: &Subject) -> Checked {
    let (instance, table) = offered(plugin)?;
    // Declared first, so that they close after the device whose stream uses their memory.
    let peers = other_devices(&instance)?;
    let device = instance.open(1)?;
    let kit = device.kit()?;
    for peer in &peers {
        peer.leave_to_close();
        let (ours, theirs) = (device.buffer(&[0; 256])?, peer.buffer(&[0; 64])?);
        let (there, stream) = ((peer, theirs.address), device.acquire()?);
        let hold = kit.hold(&stream)?;
        stream.fill(ours.address, 1, 64)?;
        copy(table, (&device, &stream), there, (&device, ours.address), 64)?;
        stream.fill(ours.address, 2, 128)?;
        copy(table, (&device, &stream), (&device, ours.address + 64), there, 64)?;
        stream.copy(ours.address + 128, ours.address, 128)?;
        hold.release();
        stream.sync()?;
        expect_bytes(&theirs.read()?, &[1; 64], "copied to a peer between two fills")?;
        let wanted = [[2; 64], [1; 64]].concat().repeat(2);
        expect_bytes(&ours.read()?, &wanted, "copied from a peer between a fill and a copy")?;
    }
    Ok(())
}
