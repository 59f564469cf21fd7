//! What a plugin tells of a device, its memory and its kernels.

use std::ffi::c_char;

use tenon_abi::{self as abi, status};

use crate::error::write_text;
use crate::{Error, Result};

/// What a device is, and the limits to which the SDK holds its launches.
///
/// The fields mean what they do in [`abi::DeviceInfo`]. Text that is too long for the ABI is cut.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct DeviceInfo {
    /// The product's name.
    pub name: String,
    /// The instruction set, such as `sm_90`.
    pub architecture: String,
    /// One of the ABI's `DEVICE_*`.
    pub kind: u32,
    /// The ABI's `CAP_*` bits.
    pub capabilities: u64,
    /// The device's memory in bytes.
    pub memory_size: u64,
    /// The most blocks on each axis of a grid.
    pub max_grid: [u64; 3],
    /// The most threads on each axis of a grid: blocks times threads per block.
    pub max_axis_threads: [u64; 3],
    /// The most threads on each axis of a block.
    pub max_block: [u32; 3],
    /// The most threads in a block.
    pub max_block_threads: u32,
    /// The most dynamic shared memory for a block, in bytes.
    pub max_shared_size: u32,
    /// The most bytes of arguments for a kernel. At least 256.
    pub max_args_size: u32,
    /// Every allocation starts at a multiple of this: a power of two, at least 8.
    pub alignment: u32,
    /// How many multiprocessors or cores run blocks.
    pub compute_units: u32,
    /// The device's UUID.
    pub uuid: Option<[u8; 16]>,
    /// The PCI address, as in `0000:3b:00.0`.
    pub pci_address: Option<String>,
    /// The bytes of the largest single allocation, or 0 if unknown. The SDK holds it to
    /// `memory_size`.
    pub max_allocation_size: u64,
    /// The ticks in a second of the constant-rate clock that kernels can read, or 0 if unknown.
    pub timer_frequency: u64,
    /// How many threads run in lockstep, or 0 if unknown.
    pub warp_size: u32,
    /// The most threads that one compute unit holds at a time, or 0 if unknown.
    pub max_resident_threads: u32,
    /// The compute units' highest clock frequency in MHz, or 0 if unknown.
    pub clock_mhz: u32,
    /// The memory's highest clock frequency in MHz, or 0 if unknown.
    pub memory_clock_mhz: u32,
    /// The vendor's PCI-SIG number, or 0 if unknown.
    pub vendor_id: u32,
    /// The vendor's name, or empty if unknown.
    pub vendor: String,
}

impl DeviceInfo {
    /// The least that a device can be: no capability, and launches of one thread. Raise the rest.
    pub fn new(name: impl Into<String>, architecture: impl Into<String>, memory_size: u64) -> Self {
        Self {
            name: name.into(),
            architecture: architecture.into(),
            kind: abi::DEVICE_OTHER,
            capabilities: 0,
            memory_size,
            max_grid: [1; 3],
            max_axis_threads: [u64::MAX; 3],
            max_block: [1; 3],
            max_block_threads: 1,
            max_shared_size: 0,
            max_args_size: 256,
            alignment: 8,
            compute_units: 1,
            uuid: None,
            pci_address: None,
            max_allocation_size: 0,
            timer_frequency: 0,
            warp_size: 0,
            max_resident_threads: 0,
            clock_mhz: 0,
            memory_clock_mhz: 0,
            vendor_id: 0,
            vendor: String::new(),
        }
    }

    pub(crate) fn to_abi(&self) -> abi::DeviceInfo {
        abi::DeviceInfo {
            kind: self.kind,
            capabilities: self.capabilities,
            memory_size: self.memory_size,
            max_grid: self.max_grid,
            max_axis_threads: self.max_axis_threads,
            max_block: self.max_block,
            max_block_threads: self.max_block_threads,
            max_shared_size: self.max_shared_size,
            max_args_size: self.max_args_size,
            alignment: self.alignment,
            compute_units: self.compute_units,
            uuid: self.uuid.unwrap_or_default(),
            pci_address: text_field(self.pci_address.as_deref().unwrap_or_default()),
            architecture: text_field(&self.architecture),
            name: text_field(&self.name),
            max_allocation_size: self.max_allocation_size.min(self.memory_size),
            timer_frequency: self.timer_frequency,
            warp_size: self.warp_size,
            max_resident_threads: self.max_resident_threads,
            clock_mhz: self.clock_mhz,
            memory_clock_mhz: self.memory_clock_mhz,
            vendor_id: self.vendor_id,
            vendor: text_field(&self.vendor),
            ..Default::default()
        }
    }
}

/// How much device memory there is now. The fields mean what they do in [`abi::MemoryInfo`].
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct MemoryInfo {
    /// The bytes that no process is using. The SDK holds it to the total.
    pub free_size: u64,
    /// The bytes in use and free together. The SDK holds it to the device's `memory_size`.
    pub total_size: u64,
}

impl MemoryInfo {
    /// Both sizes are in bytes.
    pub fn new(free_size: u64, total_size: u64) -> Self {
        Self { free_size, total_size }
    }

    pub(crate) fn to_abi(self, device: &DeviceInfo) -> abi::MemoryInfo {
        let total_size = self.total_size.min(device.memory_size);
        let free_size = self.free_size.min(total_size);
        abi::MemoryInfo { free_size, total_size, ..Default::default() }
    }
}

/// A kernel's own limits. The SDK lowers each to the device's, if that is less.
#[derive(Clone, Copy, Debug)]
#[non_exhaustive]
pub struct KernelInfo {
    /// The most threads in a block. At least 1.
    pub max_block_threads: u32,
    /// The most dynamic shared memory for a block, in bytes.
    pub max_shared_size: u32,
    /// The one block that the plugin's `launch` takes for this kernel, if the image demands one.
    /// The SDK then suggests its threads.
    pub required_block: Option<[u32; 3]>,
}

impl KernelInfo {
    /// The limits past which the plugin's `launch` refuses this kernel.
    pub fn new(max_block_threads: u32, max_shared_size: u32) -> Self {
        Self { max_block_threads, max_shared_size, required_block: None }
    }

    /// `suggest` is called only if `shared_size` is within the limit.
    pub(crate) fn to_abi(
        self,
        device: &DeviceInfo,
        shared_size: u32,
        suggest: impl FnOnce() -> Result<u32>,
    ) -> Result<abi::KernelInfo> {
        let max_block_threads = self.max_block_threads.min(device.max_block_threads);
        let max_shared_size = self.max_shared_size.min(device.max_shared_size);
        if shared_size > max_shared_size {
            return Err(Error::new(
                status::INVALID_ARGUMENT,
                format_args!(
                    "{shared_size} bytes of shared memory; this kernel takes at most {max_shared_size}"
                ),
            ));
        }
        let along_axis = device.max_axis_threads[0].min(device.max_block[0].into()) as u32;
        let suggested_block_threads = match self.required_block {
            Some(block) => block.into_iter().fold(1, u32::saturating_mul),
            None => suggest()?.min(max_block_threads).min(along_axis).max(1),
        };
        Ok(abi::KernelInfo {
            max_block_threads,
            max_shared_size,
            suggested_block_threads,
            required_block: self.required_block.unwrap_or_default(),
            ..Default::default()
        })
    }
}

pub(crate) fn text_field<const N: usize>(text: &str) -> [c_char; N] {
    let mut field = [0; N];
    // SAFETY: the field has `N` bytes.
    unsafe { write_text(text, field.as_mut_ptr(), N) };
    field
}

#[cfg(test)]
mod tests {
    use super::*;

    fn device() -> DeviceInfo {
        let mut device = DeviceInfo::new("d", "a", 1000);
        (device.max_block, device.max_block_threads, device.max_shared_size) = ([32; 3], 64, 100);
        device
    }

    #[test]
    fn a_drivers_figures_of_memory_are_held_to_the_devices() {
        for (given, wanted) in
            [((5, 900), (5, 900)), ((950, 900), (900, 900)), ((5, 2000), (5, 1000))]
        {
            let info = MemoryInfo::new(given.0, given.1).to_abi(&device());
            assert_eq!((info.free_size, info.total_size), wanted);
        }
    }

    #[test]
    fn a_kernels_limits_and_suggestion_are_held_to_what_can_be_launched() {
        for (limit, suggested, wanted) in
            [(16, 8, (16, 8)), (16, 0, (16, 1)), (16, 24, (16, 16)), (128, 128, (64, 32))]
        {
            let info =
                KernelInfo::new(limit, 500).to_abi(&device(), 100, || Ok(suggested)).unwrap();
            assert_eq!((info.max_block_threads, info.suggested_block_threads), wanted);
            assert_eq!(info.max_shared_size, 100);
        }
    }

    #[test]
    fn a_required_block_is_the_suggestion() {
        let limits = KernelInfo { required_block: Some([16, 2, 2]), ..KernelInfo::new(64, 0) };
        let info = limits.to_abi(&device(), 0, || unreachable!()).unwrap();
        assert_eq!((info.required_block, info.suggested_block_threads), ([16, 2, 2], 64));
    }

    #[test]
    fn too_much_shared_memory_is_refused_before_the_driver_is_asked() {
        let error = KernelInfo::new(1, 50).to_abi(&device(), 51, || unreachable!()).unwrap_err();
        assert_eq!(error.status(), status::INVALID_ARGUMENT);
        assert!(error.to_string().contains("at most 50"), "{error}");
    }
}
