//! STRIDED: `strided-copy/1`.

use tenon_abi::extension::{
    COPY_ON_DEVICE, COPY_TO_DEVICE, COPY_TO_HOST, StridedCopy, StridedDesc,
};
use tenon_abi::status::UNSUPPORTED;

use super::open_with;
use crate::check::{Check, Checked};
use crate::checks::expect::{Blame, expect_bytes, expect_ok, expect_status};
use crate::checks::guard::Guarded;
use crate::checks::version::UNKNOWN;
use crate::checks::work::noise;
use crate::subject::{Call, Device, Queue, Subject};

checks! {
    "strided.exact" ["STRIDED-01"] exact:
        "Copies at odd extents and pitches, in each direction, change their rows and nothing else.";
    "strided.large" ["STRIDED-01"] large:
        "Pitches, rows and slices past the limits that drivers commonly have are copied exactly.";
    "strided.interleaved" ["STRIDED-01"] interleaved:
        "The rows of a copy within the device may lie between those that it reads.";
    "strided.in-order" ["STRIDED-01", "STREAM-01"] in_order:
        "A strided copy runs between its stream's earlier and later work.";
    "strided.descriptions" ["STRIDED-02", "VER-02"] descriptions:
        "An empty extent succeeds, what is unknown is refused, and the struct may have any size.";
}

const SIZE: usize = 4096;

/// An extent, and the pitches of the destination and of the source.
const SHAPES: [([u64; 3], [u64; 2], [u64; 2]); 6] = [
    ([1, 1, 1], [1, 1], [1, 1]),
    ([7, 5, 1], [9, 45], [16, 128]),
    ([64, 4, 3], [64, 256], [256, 1280]),
    // The rows have no gaps, but the slices do.
    ([8, 4, 3], [8, 48], [8, 40]),
    // Neither slice pitch is a whole number of rows.
    ([13, 3, 4], [17, 59], [13, 41]),
    ([5, 1, 6], [5, 11], [8, 8]),
];

/// `desc` is as long as it states.
fn copy(device: &Device, table: StridedCopy, queue: &Queue, desc: *const StridedDesc) -> Call {
    // SAFETY: the handles are live, and the check keeps the memory until the work has finished.
    unsafe { call_in!(device, table.copy_strided(queue.raw(), desc)) }
}

/// `background` after a copy from `source`, with addresses counted from the start of each.
fn copied(desc: &StridedDesc, source: &[u8], background: &[u8]) -> Vec<u8> {
    let (mut bytes, [width, rows, slices]) = (background.to_vec(), desc.extent);
    for (y, z) in (0..slices).flat_map(|z| (0..rows).map(move |y| (y, z))) {
        let row = |start: u64, pitch: [u64; 2]| {
            let start = start + y * pitch[0] + z * pitch[1];
            start as usize..(start + width) as usize
        };
        bytes[row(desc.to, desc.to_pitch)]
            .copy_from_slice(&source[row(desc.from, desc.from_pitch)]);
    }
    bytes
}

fn exact(plugin: &Subject) -> Checked {
    let ((device, table), seed) = (open_with(plugin)?, plugin.setup().seed);
    let (source, background) = (noise(seed, SIZE), noise(!seed, SIZE));
    let (to, from) = (device.alloc(SIZE)?, device.buffer(&source)?);
    let (pageable, pinned) = (device.pageable(&source), device.pinned(&source)?);
    let (blocking, stream) = (device.blocking(), device.acquire()?);
    let ways = [
        (&blocking, &pinned, "blocking, with pinned memory"),
        (&stream, &pageable, "on a stream, with ordinary memory"),
        (&stream, &pinned, "on a stream, with pinned memory"),
    ];
    for (queue, host, way) in ways {
        for (extent, to_pitch, from_pitch) in SHAPES {
            let shape =
                StridedDesc { to: 3, from: 6, extent, to_pitch, from_pitch, ..Default::default() };
            let wanted = copied(&shape, &source, &background);
            let what = |work| {
                format!(
                    "after {work} of {extent:?} from pitches {from_pitch:?} to {to_pitch:?}, {way}"
                )
            };
            let run = |direction, to: u64, from: u64| {
                let desc =
                    StridedDesc { direction, to: to + shape.to, from: from + shape.from, ..shape };
                let queued = copy(&device, table, queue, &desc);
                expect_ok(queued.and_then(|()| queue.sync()), format_args!("a copy of {extent:?}"))
            };
            host.write(&background);
            run(COPY_TO_HOST, host.address(), from.address)?;
            expect_bytes(&host.read(), &wanted, what("a download"))?;

            host.write(&source);
            for (direction, origin, work) in [
                (COPY_TO_DEVICE, host.address(), "an upload"),
                (COPY_ON_DEVICE, from.address, "a copy"),
            ] {
                device.write(to.address, &background)?;
                run(direction, to.address, origin)?;
                expect_bytes(&to.read()?, &wanted, what(work))?;
            }
        }
    }
    Ok(())
}

/// Copies within one buffer of noise, and compares all of it.
fn expect_exact_within(
    plugin: &Subject,
    device: &Device,
    table: StridedCopy,
    size: usize,
    shape: StridedDesc,
) -> Checked {
    let (bytes, StridedDesc { extent, to_pitch, from_pitch, .. }) =
        (noise(plugin.setup().seed, size), shape);
    let (buffer, what) = (
        device.buffer(&bytes)?,
        format!("a copy of {extent:?} from pitches {from_pitch:?} to {to_pitch:?}"),
    );
    let (to, from) = (buffer.address + shape.to, buffer.address + shape.from);
    let desc = StridedDesc { direction: COPY_ON_DEVICE, to, from, ..shape };
    expect_ok(copy(device, table, &device.blocking(), &desc), &what)?;
    expect_bytes(&buffer.read()?, &copied(&shape, &bytes, &bytes), format_args!("after {what}"))
}

fn large(plugin: &Subject) -> Checked {
    const WIDE: u64 = (2 << 20) + 68;
    let (device, table) = open_with(plugin)?;
    for (extent, to_pitch, from_pitch) in [
        ([16, 2, 1], [WIDE, 2 * WIDE], [32, 64]),
        ([16, 2, 1], [32, 64], [WIDE, 2 * WIDE]),
        ([4, 65_600, 1], [8, 8 * 65_600], [4, 4 * 65_600]),
        ([4, 1, 2100], [8, 8], [4, 12]),
    ] {
        // Where a side's last row ends.
        let end =
            |pitch: [u64; 2]| extent[0] + (extent[1] - 1) * pitch[0] + (extent[2] - 1) * pitch[1];
        let (to, size) = (end(from_pitch), (end(from_pitch) + end(to_pitch)) as usize);
        if device.affordable(size + 8) < size {
            plugin.best_effort("the device has too little memory for the largest strided copies");
            continue;
        }
        let shape = StridedDesc { to, extent, to_pitch, from_pitch, ..Default::default() };
        expect_exact_within(plugin, &device, table, size, shape)?;
    }
    Ok(())
}

fn interleaved(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let (extent, pitch) = ([8, 5, 2], [24, 128]);
    let shape =
        StridedDesc { to: 12, extent, to_pitch: pitch, from_pitch: pitch, ..Default::default() };
    expect_exact_within(plugin, &device, table, 256, shape)
}

/// Two rows of 4 bytes, 8 apart, from the first half of 32 bytes to the second.
fn two_rows(address: u64) -> StridedDesc {
    StridedDesc {
        direction: COPY_ON_DEVICE,
        to: address + 16,
        from: address,
        extent: [4, 2, 1],
        to_pitch: [8, 16],
        from_pitch: [8, 16],
        ..StridedDesc::default()
    }
}

/// What [`two_rows`] leaves in a second half of zeros, when the first holds ones.
fn rows_of_ones() -> Vec<u8> {
    [[1; 4], [0; 4]].concat().repeat(2)
}

fn in_order(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let (kit, buffer, stream) = (device.kit()?, device.buffer(&[0; 32])?, device.acquire()?);
    let hold = kit.hold(&stream)?;
    stream.fill(buffer.address, 1, 16)?;
    copy(&device, table, &stream, &two_rows(buffer.address))?;
    stream.fill(buffer.address, 2, 16)?;
    hold.release();
    stream.sync()?;
    expect_bytes(&buffer.read()?[16..], &rows_of_ones(), "copied between two fills of the source")
}

fn descriptions(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let start = [[1; 16], [0; 16]].concat();
    let (buffer, stream) = (device.buffer(&start)?, device.acquire()?);
    let (good, run) =
        (two_rows(buffer.address), |desc: *const _| copy(&device, table, &stream, desc));
    for extent in [[0, 2, 1], [4, 0, 1], [4, 2, 0]] {
        let nowhere = StridedDesc { direction: good.direction, extent, ..StridedDesc::default() };
        for desc in [StridedDesc { extent, ..good }, nowhere] {
            expect_ok(run(&desc), format_args!("a strided copy of {extent:?} to {:#x}", desc.to))?;
        }
    }
    let (flagged, lost) =
        (StridedDesc { flags: UNKNOWN, ..good }, StridedDesc { direction: UNKNOWN, ..good });
    expect_status(run(&flagged), UNSUPPORTED, "an unknown flag of copy_strided")?;
    expect_status(run(&lost), UNSUPPORTED, "an unknown direction")?;
    // No version is this short, so the plugin may refuse it in any way, but must not overrun it.
    drop(run(Guarded::sized(&good, 8)?.pointer()));
    stream.sync()?;
    expect_bytes(&buffer.read()?, &start, "after strided copies that were empty or refused")?;

    let longer = Guarded::sized(&good, good.size + 1024)?;
    expect_ok(run(longer.pointer()), "a newer host's longer description").blame("VER-01")?;
    longer.revoke();
    stream.sync()?;
    expect_bytes(&buffer.read()?[16..], &rows_of_ones(), "copied by a longer description")
}
