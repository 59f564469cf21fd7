//! What a device is.

use std::ffi::c_char;

use tenon_abi as abi;

use crate::error::write_text;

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
            ..Default::default()
        }
    }
}

pub(crate) fn text_field<const N: usize>(text: &str) -> [c_char; N] {
    let mut field = [0; N];
    // SAFETY: the field has `N` bytes.
    unsafe { write_text(text, field.as_mut_ptr(), N) };
    field
}
