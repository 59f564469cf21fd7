//! One device's registered host memory. The runtime registers a range once, and this API counts
//! each registration that lies within an earlier one.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;

use tenon_abi::status;
use tenon_capi_client as tenon;

use crate::api::*;
use crate::error::{Result, error};
use crate::handle::lock;

pub struct Registrations {
    device: Option<tenon::Device>,
    /// Held for a whole change. A driver may wait for queued work in one, so copies avoid it.
    changing: Mutex<()>,
    ranges: Mutex<Ranges>,
}

#[derive(Default)]
struct Ranges {
    by_host: BTreeMap<u64, Registration>,
    /// The host's address of each range that the device has another address for.
    by_device: BTreeMap<u64, u64>,
}

#[derive(Clone, Copy)]
struct Registration {
    host: u64,
    size: u64,
    /// What kernels use.
    address: u64,
    users: u64,
    /// False if the runtime knew the memory already, and so must go on knowing it.
    is_ours: bool,
}

impl Ranges {
    /// The last registration that overlaps a range of the host's.
    fn overlapping(&self, range: Range<u64>) -> Option<Registration> {
        let last = self.by_host.range(..range.end).next_back().map(|(_, it)| *it);
        last.filter(|it| range.start < it.host + it.size)
    }

    fn at_device_address(&self, address: u64) -> Option<Registration> {
        let (_, host) = self.by_device.range(..=address).next_back()?;
        self.by_host.get(host).copied().filter(|it| address - it.address < it.size)
    }
}

impl Registrations {
    pub fn new(device: Option<tenon::Device>) -> Self {
        Self { device, changing: Mutex::default(), ranges: Mutex::default() }
    }

    /// Gives the device's address for the start of the range.
    ///
    /// # Safety
    /// The range is readable and writable until it is removed.
    pub unsafe fn add(&self, range: Range<u64>) -> Result<u64> {
        // Opening may call the dynamic loader, so it is done before any lock is held.
        self.device.map(tenon::Device::open).transpose()?;
        let _changing = lock(&self.changing);
        let earlier = lock(&self.ranges).overlapping(range.clone());
        let mut it = match earlier {
            Some(it) if it.host <= range.start && range.end <= it.host + it.size => it,
            Some(Registration { host, size, .. }) => {
                return Err(error!(
                    OL_ERRC_INVALID_ARGUMENT,
                    "the range partly overlaps the {size} bytes that are registered at {host:#x}"
                ));
            }
            // SAFETY: the caller's promise.
            None => unsafe { self.pin(range.clone()) }?,
        };
        it.users += 1;
        let mut ranges = lock(&self.ranges);
        ranges.by_host.insert(it.host, it);
        if it.address != it.host {
            ranges.by_device.insert(it.address, it.host);
        }
        Ok(it.address + (range.start - it.host))
    }

    /// # Safety
    /// As for `add`.
    unsafe fn pin(&self, Range { start: host, end }: Range<u64>) -> tenon::Result<Registration> {
        let size = end - host;
        let mut it = Registration { host, size, address: host, users: 0, is_ours: false };
        let Some(device) = self.device else { return Ok(it) };
        it.is_ours = device.find(host, size as usize).is_none();
        if it.is_ours {
            // SAFETY: the caller's promise.
            unsafe { device.register_host(host as _, size as usize) }?;
        }
        match device.address_of(host) {
            Ok(address) => it.address = address,
            // Kernels cannot reach it or need no other address, and copies take the host's.
            Err(error) if error.status == status::UNSUPPORTED || !it.is_ours => {}
            Err(error) => {
                // SAFETY: nothing has used it.
                let _ = unsafe { self.unpin(&it) };
                return Err(error);
            }
        }
        Ok(it)
    }

    /// # Safety
    /// No unfinished work uses the range.
    unsafe fn unpin(&self, it: &Registration) -> tenon::Result<()> {
        let device = self.device.filter(|_| it.is_ours);
        // SAFETY: the caller's promise.
        device.map_or(Ok(()), |device| unsafe { device.unregister_host(it.host as _) })
    }

    /// Balances one `add`, given any address in the range, the host's or the device's.
    ///
    /// # Safety
    /// If it is the last, no unfinished work uses the range.
    pub unsafe fn remove(&self, address: u64) -> Result<()> {
        let _changing = lock(&self.changing);
        let mut ranges = lock(&self.ranges);
        let found = ranges.overlapping(address..address.saturating_add(1));
        let mut it = found.or_else(|| ranges.at_device_address(address)).ok_or_else(|| {
            error!(OL_ERRC_INVALID_ARGUMENT, "{address:#x} is not registered with this device")
        })?;
        it.users -= 1;
        if it.users != 0 {
            ranges.by_host.insert(it.host, it);
            return Ok(());
        }
        ranges.by_host.remove(&it.host);
        ranges.by_device.remove(&it.address);
        drop(ranges);
        // SAFETY: the caller's promise.
        Ok(unsafe { self.unpin(&it) }?)
    }

    /// # Safety
    /// No unfinished work uses any range.
    pub unsafe fn remove_all(&self) -> tenon::Result<()> {
        let all = std::mem::take(&mut *lock(&self.ranges)).by_host;
        // SAFETY: the caller's promise.
        all.values().map(|it| unsafe { self.unpin(it) }).fold(Ok(()), tenon::Result::and)
    }

    /// For an address that `add` gave and that differs from the host's: the host's addresses, from
    /// there to the end of the registration.
    pub fn host_range(&self, address: u64) -> Option<Range<u64>> {
        let it = lock(&self.ranges).at_device_address(address)?;
        Some(it.host + (address - it.address)..it.host + it.size)
    }
}
