//! LAUNCH: the shapes that run, and those that are refused.

use tenon_abi::status::INVALID_LAUNCH;

use super::expect::{expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::work::{STEPS, mixed, noise};
use crate::check::{Check, Checked, Stop};
use crate::kernels::{Part, calls};
use crate::subject::{Call, Device, Module, Queue, Shape, Subject};

checks! {
    "launch.every-thread-once" ["LAUNCH-01"] every_thread_once:
        "Every thread of grids of one, two and three dimensions runs once.";
    "launch.largest-blocks" ["LAUNCH-01"] largest_blocks:
        "Blocks as large as the limits allow run in full.";
    "launch.large-grids" ["LAUNCH-01"] large_grids:
        "Grids past 2^16 and 2^21 blocks run in full, as far as the limits allow.";
    "launch.zero-dimension" ["LAUNCH-02"] zero_dimension:
        "A zero on any axis gives INVALID_LAUNCH.";
    "launch.past-the-limits" ["LAUNCH-02"] past_the_limits:
        "A shape past any limit gives INVALID_LAUNCH, also where it would wrap to a small one.";
    "launch.shared-memory" ["LAUNCH-04"] shared_memory:
        "Dynamic shared memory works up to the limit, and is refused past it.";
    "launch.refusal-is-harmless" ["LAUNCH-05"] refusal_is_harmless:
        "Work before and after a refused launch runs as if it had not been made.";
}

fn shape(grid: [u64; 3], block: [u32; 3]) -> Shape {
    Shape { grid, block, shared: 0 }
}

/// `value` on one axis, and 1 on the others.
fn along<T: From<u8> + Copy>(axis: usize, value: T) -> [T; 3] {
    std::array::from_fn(|at| if at == axis { value } else { 1.into() })
}

/// Runs `kit_count`, and gives how often each thread ran and then the strays, as bytes.
fn count(device: &Device, module: &Module, queue: &Queue, shape: Shape) -> Call<Vec<u8>> {
    let threads: u64 = shape.grid.into_iter().chain(shape.block.map(u64::from)).product();
    let counts = device.alloc(4 * (threads as usize + 1))?;
    device.blocking().fill(counts.address, 0, counts.length)?;
    let call = calls::count(counts.address, threads, shape.grid, shape.block);
    let kernel = module.kernel(&call)?;
    queue.launch(&kernel, shape, &call.args)?;
    queue.sync()?;
    counts.read()
}

fn expect_each_once(counts: Call<Vec<u8>>, shape: Shape) -> Checked {
    let counts = expect_ok(counts, format_args!("a launch of {shape}"))?;
    let threads = counts.len() / 4 - 1;
    if counts == [1u32.to_le_bytes().repeat(threads), vec![0; 4]].concat() {
        return Ok(());
    }
    let runs = |at: usize| u32::from_le_bytes(std::array::from_fn(|byte| counts[4 * at + byte]));
    let actual = match (runs(threads), (0..threads).find(|&thread| runs(thread) != 1)) {
        (0, Some(thread)) => format!("{} runs of thread {thread} of {threads}", runs(thread)),
        (strays, _) => format!("{strays} threads that saw another shape or lay outside it"),
    };
    Err(Stop::broken(format_args!("each thread of {shape} to run once"), actual))
}

fn every_thread_once(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, stream) = (device.load(Part::Main)?, device.acquire()?);
    let wanted = [
        Shape::ONE,
        shape([37, 1, 1], [33, 1, 1]),
        shape([5, 7, 1], [3, 4, 1]),
        shape([3, 5, 7], [4, 3, 2]),
    ];
    for shape in wanted.map(|wanted| device.fit(wanted)) {
        for queue in [&device.blocking(), &stream] {
            expect_each_once(count(&device, &module, queue, shape), shape)?;
        }
    }
    Ok(())
}

fn largest_blocks(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    let most = (device.affordable(1 << 20) / 8) as u32;
    for axis in 0..3 {
        let mut shape = device.fit(shape([2, 1, 1], along(axis, most)));
        let counts = loop {
            match count(&device, &module, &device.blocking(), shape) {
                Err(refusal) if refusal.status == INVALID_LAUNCH && shape.block[axis] > 64 => {
                    plugin.best_effort(
                        "the kit's kernel has a lower limit of threads than the device",
                    );
                    shape.block[axis] /= 2;
                }
                counts => break counts,
            }
        };
        expect_each_once(counts, shape)?;
    }
    Ok(())
}

fn large_grids(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, stream) = (device.load(Part::Main)?, device.acquire()?);
    let on_each_axis = (0..3).map(|axis| along(axis, (1 << 16) + 3));
    for grid in on_each_axis.chain([[(1 << 21) + 3, 1, 1], [1031, 2039, 1]]) {
        let shape = device.fit(shape(grid, [1; 3]));
        let bytes = 4 * shape.grid.iter().product::<u64>() as usize;
        if device.affordable(bytes) < bytes {
            plugin.best_effort("the device has too little memory to count the largest grids");
            continue;
        }
        expect_each_once(count(&device, &module, &stream, shape), shape)?;
    }
    Ok(())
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
    // Each axis is within its limits and a power of two, so 2^64 threads or more wrap to none.
    let vast = device.fit(shape([u64::MAX; 3], [1 << 6, 1, 1]));
    let vast = shape(vast.grid.map(|n| 1 << n.ilog2()), vast.block.map(|n| 1 << n.ilog2()));
    if vast.grid.map(u64::ilog2).iter().sum::<u32>() + vast.block[0].ilog2() >= 64 {
        shapes.push(vast);
    }
    expect_refused(&device, &shapes)
}

fn shared_memory(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, most) = (device.load(Part::Main)?, device.info.max_shared_size);
    let (kept, stream) = (device.alloc(4 * 8)?, device.acquire()?);
    let kernel = module.kernel(&calls::shared(0, 0))?;
    // A CPU may allow gigabytes, which would take too long to fill.
    for size in [0, 1, 1000, most / 2 + 1, most].map(|size| size.min(most).min(16 << 20)) {
        let shape = device.fit(Shape { grid: [8, 1, 1], block: [32, 1, 1], shared: size });
        stream.fill(kept.address, 0, kept.length)?;
        let launched = stream.launch(&kernel, shape, &calls::shared(kept.address, size).args);
        expect_ok(launched, format_args!("a launch of {shape}"))?;
        stream.sync()?;
        for block in 0..shape.grid[0] {
            let what = format!("the bytes of shared memory that kept their value in block {block}");
            expect_eq(device.read_word(kept.address + 4 * block)?, size, what)?;
        }
    }
    let args = calls::shared(kept.address, 0).args;
    for shared in [most.saturating_add(1), u32::MAX].into_iter().filter(|&size| size > most) {
        let shape = Shape { shared, ..Shape::ONE };
        expect_status(device.blocking().launch(&kernel, shape, &args), INVALID_LAUNCH, shape)?;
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
