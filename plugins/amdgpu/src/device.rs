//! An open device, and the handles that an application may borrow from it.

use std::sync::{Arc, Mutex};

use tenon_formats::image;
use tenon_sdk::{Device, Result};

use crate::context::Context;
use crate::stream::Stream;

pub struct Gpu {
    /// Shared with each stream, event and module, whose destructors need it.
    pub context: Arc<Context>,
    pub architecture: image::Device,
    /// The bytes of shared memory that a block may have, static and dynamic together.
    pub shared_size: u32,
    /// Held while HIP gives the time between two events. It locks the first and then the second, so
    /// two calls in opposite orders could deadlock.
    pub timing: Mutex<()>,
}

impl Device for Gpu {
    fn native_handles(&self) -> Result<(u64, u64)> {
        Ok((self.context.ordinal as u64, 0))
    }

    fn native_stream(&self, stream: &Stream) -> Result<u64> {
        stream.queue.progress.set_lent(true);
        Ok(stream.queue.handle.0 as u64)
    }
}
