//! LAUNCH: the shapes that are refused, and shared memory.

use tenon_abi::status::INVALID_LAUNCH;

use super::expect::{expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::pace::Pace;
use super::shapes::{along, shape};
use super::work::{STEPS, mixed, noise};
use crate::check::{Check, Checked};
use crate::kernels::{Part, calls};
use crate::subject::{Device, Shape, Subject};

checks! {
    "launch.zero-dimension" ["LAUNCH-02"] zero_dimension:
        "A zero on any axis gives INVALID_LAUNCH.";
    "launch.past-the-limits" ["LAUNCH-02"] past_the_limits:
        "A shape past any limit gives INVALID_LAUNCH, also where it would wrap to a small one.";
    "launch.shared-memory" ["LAUNCH-04"] shared_memory:
        "Dynamic shared memory works up to the limit, and is refused past it.";
    "launch.refusal-is-harmless" ["LAUNCH-05"] refusal_is_harmless:
        "Work before and after a refused launch runs as if it had not been made.";
}

/// Each shape must be refused, blocking or not, and none may run.
fn expect_refused(device: &Device, shapes: &[Shape]) -> Checked {
    let (kit, out, stream) = (device.kit()?, device.buffer(&[0; 4])?, device.acquire()?);
    let args = calls::store(out.address, 1).args;
    for &shape in shapes {
        expect_status(stream.launch(&kit.store, shape, &args), INVALID_LAUNCH, shape)?;
        expect_status(device.blocking().launch(&kit.store, shape, &args), INVALID_LAUNCH, shape)?;
    }
    stream.sync()?;
    let ran = device.read_word(out.address)? != 0;
    expect(!ran, "nothing of a refused launch to run", "a write by its kernel")
}

fn zero_dimension(plugin: &Subject) -> Checked {
    let zeros = |axis| [shape(along(axis, 0), [1; 3]), shape([1; 3], along(axis, 0))];
    expect_refused(&plugin.open(1)?, &(0..3).flat_map(zeros).collect::<Vec<_>>())
}

fn past_the_limits(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (info, mut shapes) = (&device.info, Vec::new());
    for axis in 0..3 {
        let (most_blocks, most_threads) = (info.max_grid[axis], info.max_block[axis]);
        // Narrowed to 32 bits, the second is 1; as a signed number, the third is negative.
        let blocks = [most_blocks.saturating_add(1), (1 << 32) + 1, u64::MAX];
        let blocks = blocks.into_iter().filter(|&blocks| blocks > most_blocks);
        shapes.extend(blocks.map(|blocks| shape(along(axis, blocks), [1; 3])));
        let threads = [most_threads.saturating_add(1), u32::MAX];
        let threads = threads.into_iter().filter(|&threads| threads > most_threads);
        shapes.extend(threads.map(|threads| shape([1; 3], along(axis, threads))));

        let block = device.fit(shape([1; 3], along(axis, u32::MAX))).block;
        let one_too_many = (info.max_axis_threads[axis] / u64::from(block[axis])).checked_add(1);
        shapes.extend(one_too_many.map(|blocks| shape(along(axis, blocks), block)));
    }
    let threads = |block: [u32; 3]| block.map(u128::from).iter().product::<u128>();
    if threads(info.max_block) > info.max_block_threads.into() {
        shapes.push(shape([1; 3], info.max_block));
    }
    // Only just too many threads in all, over each pair of axes.
    for (long, other) in [(0, 1), (1, 2), (2, 0)] {
        let mut block = device.fit(shape([1; 3], along(long, u32::MAX))).block;
        block[other] = info.max_block_threads / block[long] + 1;
        shapes.push(shape([1; 3], block));
    }
    // Each axis is within its limits and a power of two, so 2^64 threads or more wrap to none.
    let vast = device.fit(shape([u64::MAX; 3], [1 << 6, 1, 1]));
    let vast = shape(vast.grid.map(|n| 1 << n.ilog2()), vast.block.map(|n| 1 << n.ilog2()));
    if vast.grid.map(u64::ilog2).iter().sum::<u32>() + vast.block[0].ilog2() >= 64 {
        shapes.push(vast);
    }
    // Each axis is within its limits, and only the block's threads take the grid to 2^64.
    let wide = device.fit(shape([1 << 31, 1 << 31, 1], [4, 1, 1]));
    if wide == shape([1 << 31, 1 << 31, 1], [4, 1, 1]) {
        shapes.push(wide);
    }
    expect_refused(&device, &shapes)
}

fn shared_memory(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, most) = (device.load(Part::Main)?, device.info.max_shared_size);
    let (kept, stream) = (device.alloc(4 * 8)?, device.acquire()?);
    let kernel = module.kernel(&calls::shared(0, 0))?;
    // A CPU may allow gigabytes, which would take too long to fill.
    let sizes = [0, 1, 1000, most / 2 + 1, most, 4096, 3].map(|size| size.min(most).min(16 << 20));
    let (blocking, pace) = (device.blocking(), Pace::new(plugin));
    let ways = [
        (&*stream, [32, 1, 1]),
        (&blocking, [32, 1, 1]),
        (&stream, [8, 2, 2]),
        (&blocking, [8, 2, 2]),
    ];
    for ((queue, block), size) in ways.into_iter().flat_map(|way| sizes.map(|size| (way, size))) {
        let blocks = if size > 4096 { 2 } else { 8 };
        let shape = device.fit(Shape { grid: [blocks, 1, 1], block, shared: size });
        let what = format!("a {} launch of {shape}", queue.how());
        if !pace.has_time_for(&what) {
            break;
        }
        queue.fill(kept.address, 0, kept.length)?;
        expect_ok(queue.launch(&kernel, shape, &calls::shared(kept.address, size).args), &what)?;
        queue.sync()?;
        for block in 0..shape.grid[0] {
            // Each row of the block writes the same bytes, and counts them.
            let rows = shape.block[1] * shape.block[2];
            let what = format!("the bytes that kept their value in block {block} of {what}");
            expect_eq(device.read_word(kept.address + 4 * block)? / rows, size, what)?;
        }
    }
    let args = calls::shared(kept.address, 0).args;
    for shared in [most.saturating_add(1), u32::MAX].into_iter().filter(|&size| size > most) {
        let shape = Shape { shared, ..Shape::ONE };
        for queue in [&blocking, &stream] {
            expect_status(queue.launch(&kernel, shape, &args), INVALID_LAUNCH, shape)?;
        }
    }
    Ok(())
}

fn refusal_is_harmless(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let input = noise(plugin.setup().seed, 256);
    let (kit, buffer, stream) = (device.kit()?, device.buffer(&input)?, device.acquire()?);
    let hold = kit.hold(&stream)?;
    kit.mix(&stream, &buffer, STEPS[0])?;
    let (empty, args) = (shape([0, 1, 1], [1; 3]), calls::store(buffer.address, 1).args);
    // Whether it is refused is LAUNCH-02's concern. It has no thread to run either way.
    let _ = stream.launch(&kit.store, empty, &args);
    expect_ok(kit.mix(&stream, &buffer, STEPS[1]), "a launch after a refused one")?;
    hold.release();
    expect_ok(stream.sync(), "the sync after a refused launch")?;
    expect_bytes(&buffer.read()?, &mixed(&input, &STEPS[..2]), "after work around a refused launch")
}
