//! Giving `OUT_OF_MEMORY` where Rust's collections would abort.
//!
//! A call that makes an object first checks that the heap has room for its records. A call that
//! ends one allocates nothing.

use std::hint::black_box;

use crate::Result;
use crate::error::error;

/// Enough to insert one record into a map.
pub const ONE_RECORD: usize = 2 << 10;
/// Enough to start a session or a plugin, or to open a device.
pub const START_UP: usize = 64 << 10;

/// Enough to map a plugin and its driver.
pub const LIBRARY: usize = 64 << 20;

/// Fails unless the heap has `bytes` free just now.
pub fn require(bytes: usize) -> Result<()> {
    // Not Rust's allocator, which in `libtenon` falls back on a reserve.
    // SAFETY: the block is freed once, and never used.
    let has_room = unsafe {
        let block = black_box(libc::malloc(bytes));
        libc::free(block);
        !block.is_null()
    };
    if has_room { Ok(()) } else { Err(exhausted()) }
}

#[cold]
pub fn exhausted() -> crate::Error {
    error!(OUT_OF_MEMORY, "the host is out of memory")
}
