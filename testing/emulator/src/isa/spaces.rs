//! The memory that a wave can address: global, its workgroup's shared, and each lane's private.

use std::mem;

use super::wave::{LANES, Wave};
use crate::fault::Fault;
use crate::memory::{APERTURE_SIZE, Access, PRIVATE_APERTURE, PageTable, SHARED_APERTURE, Tlb};
use crate::unsupported;

/// Shared memory is allocated in multiples of this.
const SHARED_GRANULE: usize = 512;
/// A wave that reads one word of the host's memory this often in a turn is waiting for the host.
const POLLS: u32 = 32;

pub struct Memory {
    pub global: Tlb,
    /// Of a type that is aligned for any atomic.
    shared: Vec<u64>,
    /// Stands for shared memory past the end, which reads as zero and ignores writes.
    nowhere: [u64; 2],
    polled: u64,
    polls: u32,
}

impl Memory {
    pub fn new(table: &'static PageTable) -> Self {
        Self { global: Tlb::new(table), shared: Vec::new(), nowhere: [0; 2], polled: 0, polls: 0 }
    }

    pub fn resize_shared(&mut self, size: u32) {
        self.shared.resize((size as usize).next_multiple_of(SHARED_GRANULE) / 8, 0);
    }

    /// A pointer to `size` bytes at a lane's flat address, valid until the next call. Outside
    /// global memory, `size` is at most 16.
    #[inline]
    pub fn locate(
        &mut self,
        wave: &mut Wave,
        lane: usize,
        address: u64,
        size: usize,
        access: Access,
    ) -> Result<*mut u8, Fault> {
        let offset = (address % APERTURE_SIZE) as usize;
        match address - offset as u64 {
            SHARED_APERTURE if offset + size <= size_of_val(&self.shared[..]) => {
                Ok(self.shared.as_mut_ptr().cast::<u8>().wrapping_add(offset))
            }
            SHARED_APERTURE => {
                self.nowhere = [0; 2];
                Ok(self.nowhere.as_mut_ptr().cast())
            }
            PRIVATE_APERTURE if offset + size <= wave.private_size => {
                let start = (wave.half * LANES + lane) * wave.private_size;
                Ok(wave.private.as_mut_ptr().wrapping_add(start + offset))
            }
            // The hardware would silently use another wave's.
            PRIVATE_APERTURE => unsupported(format_args!(
                "a kernel used byte {offset} of its private memory, and was launched with {}",
                wave.private_size
            )),
            _ => self.global.translate(address, size as u64, access),
        }
    }

    /// Notes a load that bypasses the caches, as a volatile or atomic one does.
    pub fn note_coherent_load(&mut self, address: u64) {
        let repeated = mem::replace(&mut self.polled, address) == address;
        let of_the_host = address < SHARED_APERTURE && self.global.last_was_system();
        self.polls = if repeated && of_the_host { self.polls + 1 } else { 0 };
    }

    /// Whether the turn that has just ended was spent waiting for the host.
    pub fn take_polling(&mut self) -> bool {
        mem::take(&mut self.polls) >= POLLS
    }
}
