//! The global allocator of a library that names this crate: `malloc`, with a small reserve for when
//! that fails. Internal to Tenon.
//!
//! Rust aborts when an allocation fails. A call that makes an object checks for room first, but
//! another thread may take that room, and messages, traces and a new thread's record are allocated
//! without a check. The reserve lets those through. It takes no lock, so a fork cannot harm it.

use std::alloc::{GlobalAlloc, Layout, System};
use std::cell::UnsafeCell;
use std::ptr;
use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

const ALIGNMENT: usize = 128;

/// `WORDS * 64` blocks of `SIZE` bytes. They cost only addresses until they are used.
#[repr(C, align(128))]
struct Blocks<const SIZE: usize, const WORDS: usize> {
    memory: UnsafeCell<[[[u8; SIZE]; 64]; WORDS]>,
    /// A bit for each block.
    taken: [AtomicU64; WORDS],
}

// SAFETY: a block is used only by whoever set its bit.
unsafe impl<const SIZE: usize, const WORDS: usize> Sync for Blocks<SIZE, WORDS> {}

impl<const SIZE: usize, const WORDS: usize> Blocks<SIZE, WORDS> {
    const fn new() -> Self {
        let memory = UnsafeCell::new([[[0; SIZE]; 64]; WORDS]);
        Self { memory, taken: [const { AtomicU64::new(0) }; WORDS] }
    }

    fn take(&self, layout: Layout) -> Option<*mut u8> {
        (layout.size() <= SIZE && layout.align() <= ALIGNMENT).then_some(())?;
        self.taken.iter().enumerate().find_map(|(index, word)| {
            let set_lowest_clear = |bits: u64| bits.checked_add(1).map(|next| bits | next);
            let bit = word.fetch_update(Acquire, Relaxed, set_lowest_clear).ok()?.trailing_ones();
            Some(self.memory.get().cast::<u8>().wrapping_add((index * 64 + bit as usize) * SIZE))
        })
    }

    /// False if the block is not one of these.
    fn give_back(&self, block: *mut u8) -> bool {
        let index = block.addr().wrapping_sub(self.memory.get().addr()) / SIZE;
        let clear = |word: &AtomicU64| word.fetch_and(!(1 << (index % 64)), Release);
        self.taken.get(index / 64).map(clear).is_some()
    }
}

#[repr(C)]
struct Reserve {
    small: Blocks<128, 16>,
    medium: Blocks<2048, 2>,
    large: Blocks<32768, 1>,
}

#[global_allocator]
static RESERVE: Reserve =
    Reserve { small: Blocks::new(), medium: Blocks::new(), large: Blocks::new() };

impl Reserve {
    #[cold]
    fn take(&self, layout: Layout) -> *mut u8 {
        (self.small.take(layout))
            .or_else(|| self.medium.take(layout))
            .or_else(|| self.large.take(layout))
            .unwrap_or(ptr::null_mut())
    }

    #[inline]
    fn holds(&self, block: *mut u8) -> bool {
        block.addr().wrapping_sub(ptr::from_ref(self).addr()) < size_of::<Self>()
    }
}

// SAFETY: each block is the system's, or one of the reserve's that is large and aligned enough.
unsafe impl GlobalAlloc for Reserve {
    #[inline]
    unsafe fn alloc(&self, layout: Layout) -> *mut u8 {
        // SAFETY: the caller's promises are passed on.
        let block = unsafe { System.alloc(layout) };
        if block.is_null() { self.take(layout) } else { block }
    }

    #[inline]
    unsafe fn dealloc(&self, block: *mut u8, layout: Layout) {
        if self.holds(block) {
            _ = self.small.give_back(block)
                || self.medium.give_back(block)
                || self.large.give_back(block);
        } else {
            // SAFETY: the block is the system's.
            unsafe { System.dealloc(block, layout) };
        }
    }
}
