//! The simulated devices and their limits.

/// Whose driver is simulated.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// NVIDIA's driver API.
    Cuda,
    /// AMD's HIP.
    Hip,
}

/// One simulated device.
#[derive(Clone, Debug)]
pub struct Hardware {
    /// Its product name, which says that it is simulated.
    pub name: String,
    /// Such as `sm_90` or `gfx90a:xnack-`.
    pub architecture: String,
    /// Its UUID.
    pub uuid: [u8; 16],
    /// Its PCI bus. The domain, device and function are 0.
    pub pci_bus: u32,
    /// Its multiprocessors.
    pub units: u32,
    /// The threads that run in lockstep.
    pub warp: u32,
    /// The most blocks on each axis.
    pub max_grid: [u32; 3],
    /// The most threads on each axis of a block.
    pub max_block: [u32; 3],
    /// The dynamic shared memory that any kernel may use.
    pub shared: u32,
    /// The dynamic shared memory that a kernel may opt in to.
    pub shared_opt_in: u32,
}

impl Hardware {
    /// The bytes of memory on a device.
    pub const MEMORY: u64 = 2 << 30;
    /// The most threads in a block.
    pub const BLOCK_THREADS: u32 = 1024;
    /// The most threads on a multiprocessor at once.
    pub const UNIT_THREADS: u32 = 2048;
    /// The rate of the multiprocessors' clock, in kHz.
    pub const CLOCK: u32 = 1_700_000;
    /// The rate of the memory's clock, in kHz.
    pub const MEMORY_CLOCK: u32 = 1_200_000;

    /// Devices differ, so that one device's answer cannot serve for another.
    pub(crate) fn new(vendor: Vendor, index: usize, architecture: &str) -> Self {
        // HIP's is 16 hexadecimal digits, as text.
        let mut uuid =
            if vendor == Vendor::Cuda { *b"simulated-gpu-00" } else { *b"51a1a7ed00000000" };
        uuid[15] += index as u8;
        let api = if vendor == Vendor::Cuda { "CUDA" } else { "HIP" };
        let common = Self {
            name: format!("Simulated {api} device {index}"),
            architecture: architecture.into(),
            uuid,
            pci_bus: 0x3b + index as u32,
            units: 8 + 4 * index as u32,
            warp: 32,
            max_grid: [i32::MAX as u32, 65535, 65535],
            max_block: [1024, 1024, 64],
            shared: 48 << 10,
            shared_opt_in: if architecture == "sm_90" { 227 << 10 } else { 99 << 10 },
        };
        match vendor {
            Vendor::Cuda => common,
            Vendor::Hip => Self {
                warp: if architecture.starts_with("gfx9") { 64 } else { 32 },
                max_grid: [i32::MAX as u32, 65536, 65536],
                max_block: [1024; 3],
                shared: 64 << 10,
                shared_opt_in: 64 << 10,
                ..common
            },
        }
    }

    /// The PCI address, as both vendors print it. CUDA's digits are upper case.
    pub fn pci_address(&self, vendor: Vendor) -> String {
        let address = format!("0000:{:02x}:00.0", self.pci_bus);
        if vendor == Vendor::Cuda { address.to_uppercase() } else { address }
    }

    /// How many blocks of this shape fit on a multiprocessor at once.
    pub fn resident_blocks(&self, threads: u32, shared: u64) -> u32 {
        let by_threads = Self::UNIT_THREADS / threads.max(1).next_multiple_of(self.warp);
        let by_memory = u64::from(self.shared_opt_in).checked_div(shared).unwrap_or(32);
        by_threads.min(by_memory.min(32) as u32)
    }
}
