//! MEM: allocations, copies and fills.

use std::ops::Range;

use tenon_abi::status::OUT_OF_MEMORY;
use tenon_abi::{CAP_HOST_POINTERS, CAP_LIVE_PINNED, MEMORY_DEVICE, MEMORY_PINNED};

use super::expect::{expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::work::{STEPS, mixed, noise, round_trip};
use crate::check::{Check, Checked, Stop};
use crate::subject::{Call, Device, Queue, Span, Staging, Subject, eventually};

checks! {
    "mem.size-zero" ["MEM-01"] size_zero:
        "Allocating nothing gives the address 0, and freeing, copying or filling nothing succeeds.";
    "mem.impossible-size" ["MEM-02"] impossible_size:
        "An impossible size gives OUT_OF_MEMORY, and the device stays usable.";
    "mem.aligned-and-apart" ["MEM-02"] aligned_and_apart:
        "Allocations keep the stated alignment, and do not overlap.";
    "mem.exact-copies" ["MEM-03"] exact_copies:
        "Copies and fills at odd sizes and offsets change their range and nothing else.";
    "mem.large-copies" ["MEM-03"] large_copies:
        "Copies and fills of megabytes, which may be staged in pieces, are exact too.";
    "mem.blocking-work-has-finished" ["MEM-04"] blocking_work_has_finished:
        "A stream sees the result of a blocking upload, fill or copy that has just returned.";
    "mem.live-pinned" ["MEM-05"] live_pinned:
        "With CAP_LIVE_PINNED, a running kernel and the host see each other's writes.";
    "mem.host-pointers" ["MEM-05"] host_pointers:
        "With CAP_HOST_POINTERS, a kernel works on ordinary host memory.";
    "mem.free-and-total" ["MEM-06"] free_and_total:
        "The total is within the device's size, and what is allocated is not counted as free.";
}

const KINDS: [(u32, &str); 2] = [(MEMORY_DEVICE, "device"), (MEMORY_PINNED, "pinned")];

fn size_zero(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    for (kind, name) in KINDS {
        let what = format!("0 bytes of {name} memory");
        let nothing = expect_ok(device.alloc_with(kind, 0, 0), format_args!("allocating {what}"))?;
        expect_eq(nothing.address, 0, format_args!("the address of {what}"))?;
    }
    device.table().releases()?;

    let (buffer, host, stream) =
        (device.buffer(&[7; 8])?, device.pageable(&[9; 8]), device.acquire()?);
    for queue in [&device.blocking(), &stream] {
        for (address, span) in [(0, Span::EMPTY), (buffer.address, host.span(0..0))] {
            let what = |work| format!("{work} of 0 bytes at the address {address:#x}");
            expect_ok(queue.upload(address, span), what("an upload"))?;
            expect_ok(queue.download(span, address), what("a download"))?;
            expect_ok(queue.copy(address, address, 0), what("a copy"))?;
            expect_ok(queue.fill(address, 1, 0), what("a fill"))?;
        }
        queue.sync()?;
    }
    expect_bytes(&buffer.read()?, &[7; 8], "on the device after work of size 0")?;
    expect_bytes(&host.read(), &[9; 8], "on the host after work of size 0")
}

fn impossible_size(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    // The first three wrap when they are rounded up or given a header, and the last when narrowed.
    let wraps = u64::MAX - u64::from(device.info.alignment.max(2)) + 2;
    for length in [u64::MAX, wraps, u64::MAX - 4096, 1 << 63, (1 << 62) + 64] {
        for (kind, name) in KINDS {
            let what = format!("{length:#x} bytes of {name} memory");
            expect_status(device.alloc_with(kind, length, 0), OUT_OF_MEMORY, what)?;
        }
    }
    round_trip(&device, None, plugin.setup().seed)
}

fn aligned_and_apart(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let alignment = u64::from(device.info.alignment.max(1));
    for (kind, name) in KINDS {
        let lengths = [1, 1, 3, 8, 17, 24, 100, 255, 257, 4095, 4097].repeat(3);
        let made = lengths.into_iter().map(|length| device.alloc_with(kind, length, 0));
        let mut buffers = made.collect::<Result<Vec<_>, _>>()?;
        buffers.sort_by_key(|buffer| buffer.address);
        let mut free_from = 1;
        for buffer in &buffers {
            let actual = format!("{} bytes at {:#x}", buffer.length, buffer.address);
            let expected = format!("{name} memory at a multiple of {alignment}");
            expect(buffer.address % alignment == 0, expected, &actual)?;
            let expected = format!("{name} memory that is not null and overlaps no other");
            expect(buffer.address >= free_from, expected, &actual)?;
            free_from = buffer.address.saturating_add(buffer.length as u64);
        }
    }
    Ok(())
}

/// Moves each range of `size` bytes of noise in every way, and compares all the bytes each time.
fn expect_exact(
    plugin: &Subject,
    device: &Device,
    size: usize,
    ranges: &[Range<usize>],
) -> Checked {
    let seed = plugin.setup().seed;
    let (source, background) = (noise(seed, size), noise(!seed, size));
    let (from, to) = (device.buffer(&source)?, device.alloc(size)?);
    let (pageable, pinned) = (device.pageable(&source), device.pinned(&source)?);
    let (blocking, stream) = (device.blocking(), device.acquire()?);
    let ways: [(&Queue, &Staging, &str); 4] = [
        (&blocking, &pageable, "blocking, with ordinary memory"),
        (&blocking, &pinned, "blocking, with pinned memory"),
        (&stream, &pageable, "on a stream, with ordinary memory"),
        (&stream, &pinned, "on a stream, with pinned memory"),
    ];

    for ((queue, host, way), range) in
        ways.iter().flat_map(|way| ranges.iter().map(move |it| (way, it)))
    {
        // The source is misaligned differently from the destination.
        let shifted = range.start / 2..range.start / 2 + range.len();
        let (target, origin) =
            (to.address + range.start as u64, from.address + shifted.start as u64);
        let what = |work| format!("after {work} to bytes {range:?}, {way}");
        let mut wanted = background.clone();
        wanted[range.clone()].copy_from_slice(&source[shifted.clone()]);

        host.write(&background);
        queue.download(host.span(range.clone()), origin)?;
        queue.sync()?;
        expect_bytes(&host.read(), &wanted, what("a download"))?;

        host.write(&source);
        let on_device = |work, wanted: &[u8], queue_it: &dyn Fn() -> Call| {
            device.write(to.address, &background)?;
            queue_it()?;
            queue.sync()?;
            expect_bytes(&to.read()?, wanted, what(work))
        };
        on_device("an upload", &wanted, &|| queue.upload(target, host.span(shifted.clone())))?;
        on_device("a copy", &wanted, &|| queue.copy(target, origin, range.len()))?;
        wanted[range.clone()].copy_from_slice(&vec![0xc3; range.len()]);
        on_device("a fill", &wanted, &|| queue.fill(target, 0xc3, range.len()))?;
    }
    Ok(())
}

fn exact_copies(plugin: &Subject) -> Checked {
    let ranges = [0..1, 1..3, 3..6, 8..15, 13..46, 64..128, 127..384, 5..4102, 4999..5000, 0..5000];
    expect_exact(plugin, &plugin.open(1)?, 5000, &ranges)
}

fn large_copies(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let size = device.affordable((2 << 20) + 4096).max(64);
    expect_exact(plugin, &device, size, std::slice::from_ref(&(7..size - 10)))
}

fn blocking_work_has_finished(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    // Drivers stage small uploads and large ones in different ways.
    for size in [256, device.affordable(1 << 20).max(256)] {
        let bytes = noise(plugin.setup().seed, size);
        let (source, buffer) = (device.buffer(&bytes)?, device.buffer(&vec![0; size])?);
        let (seen, stream) = (device.pinned(&vec![0; size])?, device.acquire()?);
        let expect_seen = |wanted: &[u8], work: &str| {
            stream.download(seen.all(), buffer.address)?;
            stream.sync()?;
            expect_bytes(
                &seen.read(),
                wanted,
                format_args!("read on a stream after a blocking {work}"),
            )
        };
        device.write(buffer.address, &bytes)?;
        expect_seen(&bytes, "upload")?;
        device.blocking().fill(buffer.address, 0x11, size)?;
        expect_seen(&vec![0x11; size], "fill")?;
        device.blocking().copy(buffer.address, source.address, size)?;
        expect_seen(&bytes, "copy")?;
    }
    Ok(())
}

fn live_pinned(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    if !device.has(CAP_LIVE_PINNED) {
        return Err(Stop::not_applicable("the device does not claim CAP_LIVE_PINNED"));
    }
    let (kit, stream) = (device.kit()?, device.acquire()?);
    let hold = kit.hold(&stream)?;
    // The query lets a driver that defers its work start it.
    let seen = eventually(|| stream.is_done().and_then(|_| hold.has_started()))?;
    expect(seen, "the host to see a kernel's write to pinned memory", "none in half a minute")?;
    hold.release();
    let ended = eventually(|| stream.is_done())?;
    expect(ended, "a running kernel to see the host's write", "no end to it in half a minute")
}

fn host_pointers(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    if !device.has(CAP_HOST_POINTERS) {
        return Err(Stop::not_applicable("the device does not claim CAP_HOST_POINTERS"));
    }
    let bytes = noise(plugin.setup().seed, 256);
    let (kit, host) = (device.kit()?, device.pageable(&bytes));
    let launched = kit.mix_words(&device.blocking(), host.address(), 64, STEPS[0]);
    expect_ok(launched, "a launch with a pointer to ordinary host memory")?;
    expect_bytes(&host.read(), &mixed(&bytes, &STEPS[..1]), "of host memory after a kernel")
}

/// Other processes allocate and free meanwhile, so two answers are never compared.
fn free_and_total(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let expect_taken = |taken: u64| {
        let (info, size) = (device.memory_info()?, device.info.memory_size);
        let (free, total) = (info.free_size, info.total_size);
        expect((1..=size).contains(&total), format_args!("a total from 1 to {size} bytes"), total)?;
        let most = total.saturating_sub(taken);
        let expected = format!("at most {most} of {total} bytes free, with {taken} allocated");
        expect(free <= most, expected, free)
    };
    expect_taken(0)?;
    let buffer = device.alloc(device.affordable(16 << 20))?;
    device.blocking().fill(buffer.address, 1, buffer.length)?;
    expect_taken(buffer.length as u64)
}
