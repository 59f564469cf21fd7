//! FILL: `pattern-fill/1`.

use tenon_abi::extension::PatternFill;

use super::open_with;
use crate::check::{Check, Checked};
use crate::checks::expect::{expect_bytes, expect_ok};
use crate::checks::guard::Guarded;
use crate::checks::work::noise;
use crate::subject::{Call, Device, Queue, Subject};

checks! {
    "fill.exact" ["FILL-01"] exact:
        "Patterns of many lengths, at odd offsets, fill their range and nothing else.";
    "fill.large" ["FILL-01"] large:
        "A fill of megabytes, and a pattern of more than 64 KiB, are exact too.";
    "fill.captured-and-in-order" ["FILL-02"] captured_and_in_order:
        "A pattern may be overwritten while its fill still waits for the stream's earlier work.";
}

fn fill(table: PatternFill, on: (&Device, &Queue), to: u64, pattern: &[u8], count: usize) -> Call {
    let ((device, queue), start, size) = (on, pattern.as_ptr().cast(), pattern.len() as u64);
    // SAFETY: the handles are live, and the check keeps the range until the work has finished.
    unsafe {
        call_in!(device, table.fill_pattern(queue.raw(), to, start, size, size * count as u64))
    }
}

fn exact(plugin: &Subject) -> Checked {
    let ((device, table), seed) = (open_with(plugin)?, plugin.setup().seed);
    let background = noise(!seed, 2048);
    let (buffer, stream) = (device.alloc(2048)?, device.acquire()?);
    // A pattern's length, how many copies of it, and where they start.
    let cases = [
        (1, 7, 3),
        (2, 9, 2),
        (2, 9, 1),
        (3, 100, 0),
        (4, 33, 8),
        (4, 33, 6),
        (8, 5, 4),
        (12, 1, 7),
        (16, 100, 16),
        (257, 7, 5),
    ];
    for (queue, way) in [(&device.blocking(), "blocking"), (&stream, "on a stream")] {
        expect_ok(
            fill(table, (&device, queue), 0, &[1, 2], 0),
            "a fill of 0 bytes at the address 0",
        )?;
        for (size, count, start) in cases {
            let (bytes, mut wanted) = (noise(seed, size), background.clone());
            wanted[start..start + size * count].copy_from_slice(&bytes.repeat(count));
            device.write(buffer.address, &background)?;
            let mut pattern = Guarded::bytes(&bytes)?;
            let to = buffer.address + start as u64;
            let queued = fill(table, (&device, queue), to, pattern.as_mut_slice(), count);
            expect_ok(queued, format_args!("a fill with a pattern of {size} bytes"))?;
            queue.sync()?;
            let what = format!("after {count} copies of {size} bytes from byte {start}, {way}");
            expect_bytes(&buffer.read()?, &wanted, what)?;
        }
    }
    Ok(())
}

fn large(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let room = device.affordable((2 << 20) + 4096).max(64);
    let buffer = device.alloc(room)?;
    for size in [12, 70_004.min(room / 2)] {
        let (pattern, count) = (noise(plugin.setup().seed, size), room / size);
        let what = format!("{count} copies of a pattern of {size} bytes");
        expect_ok(
            fill(table, (&device, &device.blocking()), buffer.address, &pattern, count),
            &what,
        )?;
        expect_bytes(
            &device.read(buffer.address, size * count)?,
            &pattern.repeat(count),
            format_args!("after {what}"),
        )?;
    }
    Ok(())
}

fn captured_and_in_order(plugin: &Subject) -> Checked {
    // It outlives the device, so that a late read is a wrong result and not a crash.
    let mut pattern = [0; 12];
    let (device, table) = open_with(plugin)?;
    let (kit, buffer, stream) = (device.kit()?, device.buffer(&[0; 96])?, device.acquire()?);
    let (hold, mut wanted) = (kit.hold(&stream)?, Vec::new());
    stream.fill(buffer.address, 0xee, 96)?;
    for size in [4, 12] {
        pattern[..size].copy_from_slice(&noise(plugin.setup().seed ^ size as u64, size));
        fill(
            table,
            (&device, &stream),
            buffer.address + wanted.len() as u64,
            &pattern[..size],
            48 / size,
        )?;
        wanted.extend(pattern[..size].repeat(48 / size));
    }
    std::hint::black_box(&mut pattern).fill(0);
    hold.release();
    stream.sync()?;
    expect_bytes(&buffer.read()?, &wanted, "after two fills from one reused pattern")
}
