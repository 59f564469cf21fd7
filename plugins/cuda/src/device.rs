//! An open device, and the handles that an application may borrow from it.

use std::sync::Arc;

use tenon_formats::image;
use tenon_plugin_support::Registrations;
use tenon_sdk::{Device, Result};

use crate::context::Context;
use crate::stream::Stream;

pub struct Gpu {
    /// Shared with each stream, event and module, whose destructors need it.
    pub context: Arc<Context>,
    pub architecture: image::Device,
    pub shared_memory: SharedMemory,
    /// The instance's. A registration lasts only as long as the context in which it was made.
    pub registrations: Arc<Registrations<Arc<Context>>>,
}

/// The bytes of shared memory that a block may have, static and dynamic together.
pub struct SharedMemory {
    pub default: u32,
    /// For a kernel that has opted in.
    pub most: u32,
}

impl Device for Gpu {
    fn native_handles(&self) -> Result<(u64, u64)> {
        Ok((self.context.device as u64, self.context.handle.0 as u64))
    }

    fn native_stream(&self, stream: &Stream) -> Result<u64> {
        Ok(stream.lend() as u64)
    }
}
