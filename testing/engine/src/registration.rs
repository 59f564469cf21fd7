//! Registered host memory.
//!
//! Kernels run in another process, so the device's address is that of a mirror among the simulator's
//! allocations. The two exchange their changes before and after each piece of work.

use std::slice;

use crate::code::{self, Result, require};
use crate::{Handle, Memory, State, Vendor, misuse};

#[derive(Debug)]
pub(crate) struct Registration {
    pub device_address: u64,
    /// What both sides held when they last agreed.
    agreed: Vec<u8>,
}

impl State {
    /// Registers a range of host memory for all contexts.
    ///
    /// # Safety
    ///
    /// The range is readable and writable until it is unregistered.
    pub unsafe fn register(&mut self, context: Handle, start: u64, length: u64) -> Result {
        require(start != 0 && length > 0, code::INVALID_VALUE)?;
        if self.is_in_arena(start) || self.overlaps_registration(start, length) {
            if self.vendor == Vendor::Hip {
                misuse!("HIP holds this memory already, and loses track of one of the two");
            }
            return Err(code::ALREADY_REGISTERED);
        }
        let device_address = self.allocate(context, Memory::Registered, length)?;
        // SAFETY: the caller vouches for the range, and the mirror is as long and visible here.
        let agreed = unsafe {
            (device_address as *mut u8).copy_from(start as *const u8, length as usize);
            slice::from_raw_parts(device_address as *const u8, length as usize).to_vec()
        };
        self.registrations.insert(start, Registration { device_address, agreed });
        Ok(())
    }

    /// The context in which the range at `start` was registered.
    pub fn registrar(&self, start: u64) -> Result<Handle> {
        let registration = self.registrations.get(&start).ok_or(code::NOT_REGISTERED)?;
        Ok(self.owner_of(Memory::Registered, registration.device_address))
    }

    /// Ends a registration, without waiting for anything.
    pub fn unregister(&mut self, start: u64) -> Result {
        let registration = self.registrations.remove(&start).ok_or(code::NOT_REGISTERED)?;
        let range = start..start + registration.agreed.len() as u64;
        if self.unfinished(|_, work| work.addresses().any(|used| range.contains(&used))) {
            misuse!("{start:#x} is unregistered while unfinished work uses it");
        }
        self.free(Memory::Registered, registration.device_address)
    }

    /// The device's address of pinned or registered memory.
    pub fn device_address(&self, host: u64) -> Result<u64> {
        if self.is_host_visible(host) {
            return Ok(host);
        }
        let found = self.registrations.range(..=host).next_back();
        let found = found.filter(|&(start, it)| host - start < it.agreed.len() as u64);
        found.map(|(start, it)| it.device_address + (host - start)).ok_or(code::INVALID_VALUE)
    }

    /// Whether a range lies partly in a registration and partly outside it.
    pub(crate) fn straddles_registration(&self, start: u64, length: u64) -> bool {
        let last = self.registrations.range(..=start).next_back();
        let inside = last.is_some_and(|(from, it)| start + length <= from + it.agreed.len() as u64);
        !inside && self.overlaps_registration(start, length)
    }

    fn overlaps_registration(&self, start: u64, length: u64) -> bool {
        let last = self.registrations.range(..start + length).next_back();
        last.is_some_and(|(from, it)| start < from + it.agreed.len() as u64)
    }

    /// Carries each changed byte from the side that changed it to the other.
    pub(crate) fn reconcile_registrations(&mut self) {
        for (&start, Registration { device_address, agreed }) in &mut self.registrations {
            let sides = [start as *mut u8, *device_address as *mut u8];
            // SAFETY: both sides are valid while registered. Their owners may write meanwhile, but
            // not to a byte that the other side writes, and a change that is missed is found later.
            unsafe {
                if sides.iter().all(|&side| slice::from_raw_parts(side, agreed.len()) == agreed) {
                    continue;
                }
                for (index, byte) in agreed.iter_mut().enumerate() {
                    let [host, device] = sides.map(|side| side.add(index));
                    for (from, to) in [(host, device), (device, host)] {
                        let value = from.read_volatile();
                        if value != *byte {
                            to.write_volatile(value);
                            *byte = value;
                        }
                    }
                }
            }
        }
    }
}
