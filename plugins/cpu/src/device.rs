//! An open device.

use crate::scheduler::Scheduler;

/// One logical device, with workers of its own.
pub struct Device {
    pub(crate) scheduler: Scheduler,
    pub(crate) memory_size: u64,
}

impl Device {
    pub(crate) fn new(cores: usize, memory_size: u64) -> Self {
        Self { scheduler: Scheduler::new(cores), memory_size }
    }
}

impl tenon_sdk::Device for Device {}
