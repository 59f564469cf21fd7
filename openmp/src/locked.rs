//! Host memory that the program has locked for a device. A lock of a part of it only counts.

use std::collections::BTreeMap;
use std::sync::Mutex;

use tenon_abi::status;
use tenon_capi_client::Device;

use crate::once::lock;

/// By start: the end, and how many locks there are.
#[derive(Debug, Default)]
pub struct LockedMemory(Mutex<BTreeMap<usize, (usize, usize)>>);

impl LockedMemory {
    /// Gives the device's address of the memory, or the host's if the device has none for it.
    ///
    /// # Safety
    /// The range is readable and writable until it is unlocked.
    pub unsafe fn lock(&self, device: Device, start: usize, size: usize) -> Result<u64, String> {
        let end = start.checked_add(size).ok_or("the size is too large")?;
        let mut locked = lock(&self.0);
        match locked.range_mut(..=start).next_back() {
            Some((_, (locked_end, count))) if end <= *locked_end => *count += 1,
            _ => {
                // SAFETY: the caller's promise. The runtime refuses a partial overlap.
                unsafe { device.register_host(start as _, size) }?;
                locked.insert(start, (end, 1));
            }
        }
        match device.address_of(start as u64) {
            Err(error) if error.status == status::UNSUPPORTED => Ok(start as u64),
            address => Ok(address?),
        }
    }

    /// # Safety
    /// If it is the last lock, no unfinished work uses the memory.
    pub unsafe fn unlock(&self, device: Device, address: usize) -> Result<(), String> {
        let mut locked = lock(&self.0);
        let found = locked.range_mut(..=address).next_back().filter(|(_, (end, _))| address < *end);
        let (&start, (_, count)) = found.ok_or_else(|| format!("{address:#x} is not locked"))?;
        *count -= 1;
        if *count == 0 {
            locked.remove(&start);
            // SAFETY: the caller's promise.
            unsafe { device.unregister_host(start as _) }?;
        }
        Ok(())
    }
}
