//! Runs a kernel's code: a function once, or a grid a run of blocks at a time.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ops::Range;
use std::ptr::{self, NonNull};
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::time::{Duration, Instant};

use tenon_sdk::{Error, Launch, Result, status};

use crate::function;

/// It lies on the stack of the thread that runs the block.
pub(crate) const MAX_SHARED_SIZE: usize = 64 << 10;
pub(crate) const MAX_BLOCK_THREADS: u32 = 1024;

/// A grid with more threads than this is spread over the cores from the start.
const MANY_THREADS: u64 = 1 << 15;
/// A smaller grid is spread once it has run for this long, which is many times what waking a
/// worker costs.
const LONG: Duration = Duration::from_micros(500);

/// `tenon_cpu_blocks` in `tenon/kernel.h`.
#[repr(C)]
struct Blocks {
    grid: [u64; 3],
    first: [u64; 3],
    count: u64,
    shared: *mut c_void,
    block: [u32; 3],
    reserved: u32,
}

type RunBlocks = unsafe extern "C" fn(*const Blocks, *const u8);

/// `tenon_cpu_kernel` in `tenon/kernel.h`. It exists only inside a loaded module.
#[repr(C)]
pub(crate) struct GridKernel {
    run: RunBlocks,
    params: *const [u32; 2],
}

impl GridKernel {
    /// The offset and length of each parameter.
    pub(crate) fn layout(&self) -> impl Iterator<Item = (u32, u32)> {
        // SAFETY: the list ends in a pair of zeros, and nothing past that is read.
        let pairs = (0..).map(|index| unsafe { self.params.add(index).read() });
        pairs.map_while(|[offset, length]| (length > 0).then_some((offset, length)))
    }
}

/// An open kernel.
#[derive(Debug)]
pub struct Kernel(Code);

#[derive(Debug)]
enum Code {
    Function { function: *const c_void, args_size: usize },
    Grid { run: RunBlocks, was_long: AtomicBool },
}

// SAFETY: the only pointers are to code.
unsafe impl Send for Kernel {}
// SAFETY: as for `Send`.
unsafe impl Sync for Kernel {}

impl Kernel {
    pub(crate) fn function(function: *const c_void, args_size: u32) -> Self {
        Self(Code::Function { function, args_size: args_size as usize })
    }

    pub(crate) fn grid(kernel: &GridKernel) -> Self {
        Self(Code::Grid { run: kernel.run, was_long: AtomicBool::new(false) })
    }

    pub(crate) fn max_block_threads(&self) -> u32 {
        match self.0 {
            Code::Function { .. } => 1,
            Code::Grid { .. } => MAX_BLOCK_THREADS,
        }
    }
}

/// A launch, but for its arguments.
pub(crate) struct Call {
    kernel: NonNull<Kernel>,
    grid: [u64; 3],
    block: [u32; 3],
    needs_shared: bool,
}

impl Call {
    #[inline]
    pub(crate) fn new(kernel: &Kernel, launch: &Launch<'_>) -> Result<Self> {
        let Launch { grid, block, shared_size, .. } = *launch;
        if matches!(kernel.0, Code::Function { .. }) && (grid, block) != ([1; 3], [1; 3]) {
            let why = "a cpu-function kernel is called once, so its grid and block are 1";
            return Err(Error::new(status::INVALID_LAUNCH, why));
        }
        Ok(Self { kernel: kernel.into(), grid, block, needs_shared: shared_size > 0 })
    }

    /// Runs the launch to its end. If it is worth more than one core, `spread` is given the rest of
    /// the grid, to call [`Grid::work`] on from as many threads as it likes.
    ///
    /// # Safety
    ///
    /// The kernel is still open, and is sound for these arguments.
    #[inline]
    pub(crate) unsafe fn run(&self, args: &[u8], spread: impl FnOnce(&Grid<'_>)) {
        // SAFETY: the caller vouches for the kernel.
        match unsafe { &self.kernel.as_ref().0 } {
            // SAFETY: the caller vouches for the arguments.
            Code::Function { function, args_size } => unsafe {
                function::call(*function, &args[..*args_size])
            },
            Code::Grid { run, was_long } => {
                let blocks = self.grid.iter().product();
                let grid = Grid { call: self, run: *run, args, blocks, next: AtomicU64::new(0) };
                if blocks == 1 { grid.run_blocks(0..1) } else { grid.run_timed(was_long, spread) }
            }
        }
    }
}

/// A running grid, whose blocks are numbered along axis 0 first.
pub(crate) struct Grid<'a> {
    call: &'a Call,
    run: RunBlocks,
    args: &'a [u8],
    blocks: u64,
    /// The first block that no thread has taken.
    next: AtomicU64,
}

impl Grid<'_> {
    /// How many blocks no thread has taken.
    pub(crate) fn remaining(&self) -> u64 {
        self.blocks - self.next.load(Relaxed)
    }

    /// Runs blocks until none is left. Shares shrink towards the end, so that `threads` threads
    /// finish together.
    pub(crate) fn work(&self, threads: usize) {
        while let Some(blocks) = self.take(|left| left / (4 * threads as u64)) {
            self.run_blocks(blocks);
        }
    }

    /// A grid's size does not tell how long it runs, so a small one starts here against the clock.
    fn run_timed(&self, was_long: &AtomicBool, spread: impl FnOnce(&Self)) {
        let threads = self.blocks * u64::from(self.call.block.iter().product::<u32>());
        let (start, expect_long) = (Instant::now(), was_long.load(Relaxed));
        let mut share = 1;
        while threads <= MANY_THREADS && !expect_long && (share == 1 || start.elapsed() < LONG) {
            let Some(blocks) = self.take(|_| share) else { break };
            self.run_blocks(blocks);
            share *= 2;
        }
        if self.remaining() > 0 {
            spread(self);
        }
        if (start.elapsed() >= LONG) != expect_long {
            was_long.store(!expect_long, Relaxed);
        }
    }

    fn take(&self, share: impl Fn(u64) -> u64) -> Option<Range<u64>> {
        let end = |first| first + share(self.blocks - first).clamp(1, self.blocks - first);
        let step = |first| (first < self.blocks).then(|| end(first));
        self.next.fetch_update(Relaxed, Relaxed, step).ok().map(|first| first..end(first))
    }

    #[inline]
    fn run_blocks(&self, blocks: Range<u64>) {
        if self.call.needs_shared {
            self.run_with_shared(blocks);
        } else {
            self.run_rows(blocks, ptr::null_mut());
        }
    }

    /// Not inlined, so that other launches do not pay for its stack.
    #[inline(never)]
    fn run_with_shared(&self, blocks: Range<u64>) {
        #[repr(align(64))]
        struct Shared(MaybeUninit<[u8; MAX_SHARED_SIZE]>);
        let mut shared = Shared(MaybeUninit::uninit());
        self.run_rows(blocks, shared.0.as_mut_ptr().cast());
    }

    #[inline]
    fn run_rows(&self, mut blocks: Range<u64>, shared: *mut c_void) {
        let Call { grid, block, .. } = *self.call;
        while !blocks.is_empty() {
            let (row, x) = (blocks.start / grid[0], blocks.start % grid[0]);
            let first = [x, row % grid[1], row / grid[1]];
            let count = (blocks.end - blocks.start).min(grid[0] - x);
            let run = Blocks { grid, first, count, shared, block, reserved: 0 };
            // SAFETY: a grid is made only in `Call::run`, whose caller vouches for the kernel.
            unsafe { (self.run)(&run, self.args.as_ptr()) };
            blocks.start += count;
        }
    }
}
