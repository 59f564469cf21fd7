//! LAUNCH: every thread of a grid runs once, whatever its shape and size.

use std::time::Duration;

use tenon_abi::status::INVALID_LAUNCH;

use super::expect::{expect, expect_ok};
use super::pace::Pace;
use crate::check::{Check, Checked, Stop};
use crate::kernels::Part;
use crate::kernels::calls::{self, SAMPLES};
use crate::subject::{Buffer, Call, Device, Kernel, Module, Queue, Shape, Subject};

checks! {
    "launch.every-thread-once" ["LAUNCH-01"] every_thread_once:
        "Every thread of grids of one, two and three dimensions runs once.";
    "launch.shapes-of-equal-size" ["LAUNCH-01"] shapes_of_equal_size:
        "One kernel is launched with many shapes of equal size in a row, and sees each.";
    "launch.largest-blocks" ["LAUNCH-01"] largest_blocks:
        "Blocks of one to three dimensions that are as large as the limits allow run in full.";
    "launch.large-grids" ["LAUNCH-01"] large_grids:
        "Grids past 2^16 and 2^21 blocks run in full, as far as the limits allow.";
    "launch.longest-axes" ["LAUNCH-01"] longest_axes:
        "Each axis of a grid runs to its end, past 2^24 blocks and on towards its limit.";
}

pub(super) fn shape(grid: [u64; 3], block: [u32; 3]) -> Shape {
    Shape { grid, block, shared: 0 }
}

/// `value` on one axis, and 1 on the others.
pub(super) fn along<T: From<u8> + Copy>(axis: usize, value: T) -> [T; 3] {
    std::array::from_fn(|at| if at == axis { value } else { 1.into() })
}

fn threads(shape: Shape) -> u64 {
    shape.grid.into_iter().chain(shape.block.map(u64::from)).product()
}

/// `kit_count`, opened once for all of its launches.
pub(super) struct Counter<'d> {
    device: &'d Device,
    kernel: Kernel<'d>,
}

impl<'d> Counter<'d> {
    pub fn new(device: &'d Device, module: &Module<'d>) -> Call<Self> {
        Ok(Self { device, kernel: module.kernel(&calls::count(0, 0, [0; 3], [0; 3]))? })
    }

    /// A word of zero for each thread, and one for the strays.
    fn counts(&self, shape: Shape) -> Call<Buffer<'d>> {
        let counts = self.device.alloc(4 * (threads(shape) as usize + 1))?;
        self.device.blocking().fill(counts.address, 0, counts.length).map(|()| counts)
    }

    /// Adds 1 to each thread's word at `counts`.
    pub fn launch(&self, queue: &Queue, shape: Shape, counts: u64) -> Call {
        let call = calls::count(counts, threads(shape), shape.grid, shape.block);
        queue.launch(&self.kernel, shape, &call.args)
    }

    fn run(&self, queue: &Queue, shape: Shape) -> Call<Vec<u8>> {
        let counts = self.counts(shape)?;
        self.launch(queue, shape, counts.address)?;
        queue.sync()?;
        counts.read()
    }

    pub fn expect_each_once(&self, queue: &Queue, shape: Shape) -> Checked {
        expect_each_once(self.run(queue, shape), queue, shape)
    }
}

fn word(bytes: &[u8], index: usize) -> u32 {
    u32::from_le_bytes(std::array::from_fn(|byte| bytes[4 * index + byte]))
}

fn expect_each_once(counts: Call<Vec<u8>>, queue: &Queue, shape: Shape) -> Checked {
    let what = format!("a {} launch of {shape}", queue.how());
    let counts = expect_ok(counts, &what)?;
    let threads = counts.len() / 4 - 1;
    if counts == [1u32.to_le_bytes().repeat(threads), vec![0; 4]].concat() {
        return Ok(());
    }
    let runs = |thread| word(&counts, thread);
    let actual = match (runs(threads), (0..threads).find(|&thread| runs(thread) != 1)) {
        (0, Some(thread)) => format!("{} runs of thread {thread} of {threads}", runs(thread)),
        (strays, _) => format!("{strays} threads that saw another shape or lay outside it"),
    };
    Err(Stop::broken(format_args!("each thread of {what} to run once"), actual))
}

fn every_thread_once(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    let (counter, stream) = (Counter::new(&device, &module)?, device.acquire()?);
    let wanted = [
        Shape::ONE,
        shape([37, 1, 1], [33, 1, 1]),
        shape([5, 7, 1], [3, 4, 1]),
        shape([3, 5, 7], [4, 3, 2]),
    ];
    for shape in wanted.map(|wanted| device.fit(wanted)) {
        for queue in [&device.blocking(), &stream] {
            counter.expect_each_once(queue, shape)?;
        }
    }
    Ok(())
}

fn shapes_of_equal_size(plugin: &Subject) -> Checked {
    const GRIDS: [[u64; 3]; 6] = [[6, 1, 1], [1, 6, 1], [1, 1, 6], [2, 3, 1], [3, 2, 1], [1, 2, 3]];
    const BLOCKS: [[u32; 3]; 7] =
        [[12, 1, 1], [1, 12, 1], [1, 1, 12], [3, 4, 1], [4, 3, 1], [2, 3, 2], [2, 2, 3]];
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    let (counter, pace) = (Counter::new(&device, &module)?, Pace::new(plugin));
    // In turn the block alone changes, the grid alone, and then how they share the threads.
    let blocks = BLOCKS.map(|block| shape(GRIDS[0], block));
    let grids = GRIDS.map(|grid| shape(grid, BLOCKS[0]));
    let shares =
        [(12, 6), (72, 1), (6, 12)].map(|(grid, block)| shape([grid, 1, 1], [block, 1, 1]));
    let shapes: Vec<_> = [&blocks[..], &grids, &shares].concat();
    let shapes: Vec<_> = shapes.into_iter().map(|wanted| device.fit(wanted)).collect();
    let counts = shapes.iter().map(|&shape| counter.counts(shape)).collect::<Call<Vec<_>>>()?;
    let stream = device.acquire()?;

    // One at a time first, since a driver may compile the kernel anew for each block.
    for &shape in &shapes {
        if !pace.has_time_for("a launch with each of 9 blocks") {
            return Ok(());
        }
        counter.expect_each_once(&device.blocking(), shape)?;
    }
    let cases = || shapes.iter().copied().zip(&counts);
    cases().try_for_each(|(shape, counts)| counter.launch(&stream, shape, counts.address))?;
    stream.sync()?;
    cases().try_for_each(|(shape, counts)| expect_each_once(counts.read(), &stream, shape))
}

fn largest_blocks(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    let (counter, stream) = (Counter::new(&device, &module)?, device.acquire()?);
    let most = (device.affordable(1 << 20) / 8) as u32;
    let blocks = (0..3).map(|axis| along(axis, most)).chain([[16, most, 1], [4, 4, most]]);
    for block in blocks {
        let mut shape = device.fit(shape([2, 1, 1], block));
        let counts = loop {
            let size = threads(shape) / shape.grid[0];
            match counter.run(&device.blocking(), shape) {
                Err(refusal) if refusal.status == INVALID_LAUNCH && size > 64 => {
                    let most = device.info.max_block_threads;
                    plugin.best_effort(format!(
                        "launch holds kit_count to fewer threads than max_block_threads, {most}"
                    ));
                    shape.block.iter_mut().max().into_iter().for_each(|longest| *longest /= 2);
                }
                counts => break counts,
            }
        };
        expect_each_once(counts, &device.blocking(), shape)?;
        counter.expect_each_once(&stream, shape)?;
    }
    Ok(())
}

fn large_grids(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    let (counter, stream) = (Counter::new(&device, &module)?, device.acquire()?);
    let mut pace = Pace::new(plugin);
    let to_learn_the_speed = [[1; 3], [1 << 12, 1, 1]];
    let on_each_axis = (0..3).map(|axis| along(axis, (1 << 16) + 3));
    let beside_others = (0..3).map(|axis| along(axis, (1 << 16) + 3).map(|it: u64| it.max(2)));
    let on_each_axis = on_each_axis.chain(beside_others);
    let largest = [[67, 61, 71], [(1 << 21) + 3, 1, 1], [1031, 2039, 1]];
    for (index, grid) in
        to_learn_the_speed.into_iter().chain(on_each_axis).chain(largest).enumerate()
    {
        let shape = device.fit(shape(grid, [1; 3]));
        let (threads, bytes) = (threads(shape), 4 * threads(shape) as usize);
        if device.affordable(bytes) < bytes {
            plugin.best_effort(format!("memory_size has no room to count {shape}"));
        } else if index >= 2 && threads > pace.share(1) {
            pace.left_out(format_args!("a launch of {shape}"));
        } else {
            pace.time(threads, || counter.expect_each_once(&stream, shape))?;
        }
    }
    Ok(())
}

fn longest_axes(plugin: &Subject) -> Checked {
    /// Past what is demanded, a grid is tried only if it should take no longer than this.
    const QUICK: Duration = Duration::from_millis(250);
    let device = plugin.open(1)?;
    let (module, counts) = (device.load(Part::Main)?, device.alloc(4 * (SAMPLES as usize + 1))?);
    let Some(kernel) = module.optional_kernel(&calls::sample(0, 0, 0))? else { return Ok(()) };
    let (blocking, stream, mut pace) = (device.blocking(), device.acquire()?, Pace::new(plugin));
    let run = |queue: &Queue, shape: Shape| {
        let blocks: u64 = shape.grid.iter().product();
        let shift = (blocks / SAMPLES + 1).next_power_of_two().ilog2();
        let what = format!("a {} launch of {shape}", queue.how());
        queue.fill(counts.address, 0, counts.length)?;
        let launched =
            queue.launch(&kernel, shape, &calls::sample(counts.address, blocks, shift).args);
        expect_ok(launched.and_then(|()| queue.sync()), &what)?;
        let counts = counts.read()?;
        let strays = word(&counts, SAMPLES as usize);
        let actual = "blocks that saw another grid or lay outside it";
        expect(strays == 0, format_args!("each block of {what} to see it"), actual)?;
        (0..=(blocks - 1) >> shift).try_for_each(|sample| {
            let (block, runs) = (blocks - 1 - (sample << shift), word(&counts, sample as usize));
            expect(
                runs == 1,
                format_args!("block {block} of {what} to run once"),
                format_args!("{runs} runs"),
            )
        })
    };

    // Each axis with blocks of one thread, and the first with wide ones, by its number of threads.
    let cases = [(0, 1, 26), (1, 1, 24), (2, 1, 24), (0, 64, 26)];
    for (index, (axis, block, demanded)) in cases.into_iter().enumerate() {
        let mut last = Shape::ONE;
        for exponent in [8, 12, 16].into_iter().chain((18..=34).step_by(2)) {
            let blocks = (1 << exponent) / u64::from(block) + 3;
            let shape = device.fit(shape(along(axis, blocks), along(axis, block)));
            let threads = threads(shape);
            if shape == last || exponent > demanded && threads > pace.units_in(QUICK) {
                break;
            }
            if exponent > 12 && threads > pace.share(cases.len() - index) {
                pace.left_out(format_args!("a launch of {shape}"));
                break;
            }
            let mut queues = [&*stream, &blocking];
            queues.rotate_left(exponent / 2 % 2);
            // Each of the longest is launched in only one way.
            for queue in queues.into_iter().take(if exponent <= 22 { 2 } else { 1 }) {
                pace.time(threads, || run(queue, shape))?;
            }
            last = shape;
        }
    }
    Ok(())
}
