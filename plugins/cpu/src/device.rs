//! An open device.

use std::sync::Arc;

use tenon_sdk::Result;

use crate::scheduler::Scheduler;
use crate::settings::Settings;

/// One logical device, with workers of its own.
pub struct Device {
    pub(crate) scheduler: Scheduler,
    pub(crate) memory_size: u64,
    pub(crate) settings: Arc<Settings>,
}

impl Device {
    pub(crate) fn new(cores: usize, memory_size: u64, settings: Arc<Settings>) -> Result<Self> {
        Ok(Self { scheduler: Scheduler::new(cores)?, memory_size, settings })
    }
}

impl Drop for Device {
    fn drop(&mut self) {
        self.scheduler.stop();
    }
}

impl tenon_sdk::Device for Device {}
