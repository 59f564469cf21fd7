//! An open device. The SDK frees all that it still holds before dropping it (INIT-08).

use std::sync::Mutex;

pub struct Device {
    pub memory_size: u64,
    /// Held by each copy and fill, since two threads may name the same bytes.
    pub transfers: Mutex<()>,
}

impl tenon_sdk::Device for Device {}
