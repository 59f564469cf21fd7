//! An open device. The SDK frees all that it still holds before dropping it (INIT-08).

pub struct Device {
    pub memory_size: u64,
}

impl tenon_sdk::Device for Device {}
