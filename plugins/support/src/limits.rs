//! Limits that the plugins check before a driver does.

use tenon_sdk::{Error, KernelInfo, Launch, Result, status};

/// What one kernel allows. The drivers' codes for exceeding it change between releases, and one of
/// HIP's is also that of a fault, so the plugins check first.
#[derive(Clone, Copy, Debug)]
pub struct KernelLimits {
    /// The most threads in a block, given the kernel's registers and launch bounds.
    pub block_threads: u32,
    /// The most dynamic shared memory: the device's, less what the kernel declares itself.
    pub shared_size: u32,
    /// The only block that the kernel was compiled for. HIP would launch it with any other.
    pub required_block: Option<[u32; 3]>,
}

impl KernelLimits {
    /// The same, as the SDK tells them to the host.
    pub fn info(&self) -> KernelInfo {
        let mut info = KernelInfo::new(self.block_threads, self.shared_size);
        info.required_block = self.required_block;
        info
    }

    /// Refuses a launch past these limits.
    #[inline]
    pub fn check(&self, launch: &Launch) -> Result<()> {
        // The SDK has held the product to the device's limit.
        let threads = launch.block.iter().product();
        if threads > self.block_threads {
            return Err(refused(threads, "threads in a block", self.block_threads));
        }
        if launch.shared_size > self.shared_size {
            return Err(refused(launch.shared_size, "bytes of shared memory", self.shared_size));
        }
        match self.required_block {
            Some(required) if required != launch.block => Err(wrong_block(launch.block, required)),
            _ => Ok(()),
        }
    }
}

#[cold]
fn wrong_block(asked: [u32; 3], required: [u32; 3]) -> Error {
    let message =
        format!("launch refused: a block of {asked:?}; this kernel requires {required:?}");
    Error::new(status::INVALID_LAUNCH, message)
}

#[cold]
fn refused(asked: u32, what: &str, limit: u32) -> Error {
    let message = format!("launch refused: {asked} {what}; this kernel takes at most {limit}");
    Error::new(status::INVALID_LAUNCH, message)
}

/// Refuses a length so large that a driver's rounding could wrap it round to a small one.
pub fn allocation_length(length: u64) -> Result<usize> {
    isize::try_from(length).map(isize::unsigned_abs).map_err(|_| {
        Error::new(status::OUT_OF_MEMORY, format_args!("no memory has room for {length} bytes"))
    })
}
