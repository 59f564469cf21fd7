//! The platform, and what its devices are.

use std::fmt::{Display, Write};
use std::num::NonZero;
use std::sync::Arc;

use tenon_formats::machine::Machine;
use tenon_sdk::{DeviceInfo, Extensions, Host, Manifest, Platform, Result, abi};

use crate::device::Device;
use crate::errors::no_memory;
use crate::settings::Settings;
use crate::{extensions, function, kernel, memory, module, processor};

/// The CPU plugin.
#[derive(Debug)]
pub struct Cpu {
    cores: usize,
    memory_size: u64,
    settings: Arc<Settings>,
}

impl Platform for Cpu {
    const MANIFEST: Manifest = crate::MANIFEST;
    const DRIVERLESS: bool = true;
    type Device = Device;

    fn init(_: Host) -> Result<Self> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        Ok(Self { cores, memory_size: memory::installed(), settings: Settings::read().into() })
    }

    fn driver(&self) -> String {
        "none (the host's own processors)".into()
    }

    /// They share the cores and the memory, and let one machine run programs written for several.
    fn device_count(&self) -> u32 {
        4
    }

    fn device_info(&self, index: u32) -> Result<DeviceInfo> {
        let (name, architecture) =
            (text(format_args!("Host CPU {index}"))?, text(Machine::NATIVE)?);
        let mut info = DeviceInfo::new(name, architecture, self.memory_size);
        info.kind = abi::DEVICE_CPU;
        info.capabilities = abi::CAP_GLOBALS
            | abi::CAP_LIVE_PINNED
            | abi::CAP_HOST_POINTERS
            | abi::CAP_FOREIGN_RANGES;
        info.max_grid = [1 << 32; 3];
        info.max_block = [kernel::MAX_BLOCK_THREADS; 3];
        info.max_block_threads = kernel::MAX_BLOCK_THREADS;
        info.max_shared_size = kernel::MAX_SHARED_SIZE as u32;
        info.max_args_size = (function::MAX_ARGS * size_of::<u64>()) as u32;
        info.alignment = memory::ALIGNMENT as u32;
        info.compute_units = self.cores as u32;
        info.max_allocation_size = self.memory_size;
        // A core runs one block at a time, and that block's threads one after another.
        info.warp_size = 1;
        info.max_resident_threads = kernel::MAX_BLOCK_THREADS;
        info.clock_mhz = processor::clock_mhz().unwrap_or(0);
        if let Some((id, name)) = processor::vendor() {
            (info.vendor_id, info.vendor) = (id, text(name)?);
        }
        Ok(info)
    }

    fn standard_extensions(&self) -> Extensions<Device> {
        extensions::offered()
    }

    fn check_image(&self, _: u32, image: &[u8]) -> Result<u32> {
        module::parse(image).map(|_| 1)
    }

    fn open(&self, _: u32) -> Result<Device> {
        Device::new(self.cores, self.memory_size, Arc::clone(&self.settings))
    }
}

/// As `to_string` for a short name, with a status when the heap is full.
fn text(name: impl Display) -> Result<String> {
    let mut text = String::new();
    text.try_reserve(64).map_err(|_| no_memory("a device's description"))?;
    let _ = write!(text, "{name}");
    Ok(text)
}
