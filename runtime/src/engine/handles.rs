//! Handles: numbers that name a slot in a table, and that go stale when its object ends.
//!
//! Slots never move and are never freed, so any number at all can be checked, with no lock.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use super::device::Device;
use super::sync::{Mutex, lock};
use super::thread::{LANES, Thread};
use crate::Result;
use crate::error::error;

const INDEX_BITS: u32 = 22;
const LANE_SHIFT: u32 = 56;
const KIND_SHIFT: u32 = 60;
const CHUNK: usize = 256;
const CHUNKS: usize = (1 << INDEX_BITS) / CHUNK;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    Device = 1,
    Stream,
    Event,
    Module,
    Kernel,
    Program,
    Subscriber,
}

/// From the top bit down: a kind, its platform's lane, a generation, and a slot's index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u64);

impl Handle {
    /// No object. As a stream, it makes work blocking.
    pub const NULL: Self = Self(0);

    /// A handle that has no slot, for an object that belongs to no platform.
    pub(super) fn numbered(kind: Kind) -> Self {
        Self((kind as u64) << KIND_SHIFT | serial())
    }

    #[inline(always)]
    pub(super) fn lane(self) -> usize {
        (self.0 >> LANE_SHIFT) as usize % LANES
    }

    #[inline(always)]
    pub(super) fn is(self, kind: Kind) -> bool {
        self.0 >> KIND_SHIFT == kind as u64
    }

    #[inline(always)]
    fn slot(self) -> Option<&'static Slot> {
        let index = self.0 as usize % (1 << INDEX_BITS);
        // SAFETY: a chunk that is not null was leaked by `grow`.
        let chunk = unsafe { TABLE[index / CHUNK].load(Acquire).as_ref() }?;
        Some(&chunk[index % CHUNK])
    }
}

/// A number above 0 that has not been given before.
pub fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

#[derive(Default)]
#[repr(align(64))]
pub struct Slot {
    /// The handle that names this slot now, or 0.
    handle: AtomicU64,
    /// The index, under the generation that was used last.
    stamp: AtomicU64,
    device: AtomicPtr<Device>,
    target: AtomicPtr<c_void>,
    /// How many threads that do not own the object are looking at it.
    visitors: AtomicU32,
}

impl Slot {
    /// How many free slots a thread keeps, so that taking one needs no lock.
    pub const SPARES: usize = 64;
}

/// What a live handle stands for. The pointers are valid while the thread is in the handle's lane.
#[derive(Clone, Copy)]
pub struct Object {
    pub device: *const Device,
    /// The plugin's own handle; for a kernel, our record of it.
    pub target: *mut c_void,
}

static TABLE: [AtomicPtr<[Slot; CHUNK]>; CHUNKS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; CHUNKS];

pub struct FreeSlots {
    slots: Vec<&'static Slot>,
    chunks: usize,
}

pub static FREE: Mutex<FreeSlots> = Mutex::new(FreeSlots { slots: Vec::new(), chunks: 0 });

impl FreeSlots {
    fn grow(&mut self) -> Option<()> {
        let place = TABLE.get(self.chunks)?;
        let first = self.chunks * CHUNK;
        let slot = |index| Slot { stamp: AtomicU64::new(index as u64), ..Slot::default() };
        let chunk: &'static [Slot] = (first..first + CHUNK).map(slot).collect::<Vec<_>>().leak();
        place.store(chunk.as_ptr().cast_mut().cast(), Release);
        self.slots.extend(chunk.iter().rev());
        self.chunks += 1;
        Some(())
    }
}

#[cold]
fn take_shared_slot() -> Result<&'static Slot> {
    let mut free = lock(&FREE);
    let slot = free.slots.pop().or_else(|| free.grow().and_then(|()| free.slots.pop()));
    slot.ok_or_else(|| error!(OUT_OF_MEMORY, "all {} handles are in use", CHUNKS * CHUNK))
}

#[inline]
pub fn issue(thread: &Thread, kind: Kind, device: &Device, target: *mut c_void) -> Result<Handle> {
    let spare = thread.spare_slots.borrow_mut().pop();
    let slot = spare.map_or_else(take_shared_slot, Ok)?;
    let stamp = (slot.stamp.load(Relaxed) + (1 << INDEX_BITS)) % (1 << LANE_SHIFT);
    slot.stamp.store(stamp, Relaxed);
    slot.device.store(ptr::from_ref(device).cast_mut(), Release);
    slot.target.store(target, Release);
    let handle = (kind as u64) << KIND_SHIFT | (device.instance.lane as u64) << LANE_SHIFT | stamp;
    slot.handle.store(handle, Release);
    Ok(Handle(handle))
}

#[inline(always)]
pub fn find(handle: Handle, kind: Kind) -> Option<Object> {
    let slot = handle.slot()?;
    let object = Object { device: slot.device.load(Acquire), target: slot.target.load(Acquire) };
    // Checked last, so that the fields cannot be those of the slot's next object.
    (handle.is(kind) && slot.handle.load(Acquire) == handle.0).then_some(object)
}

/// Makes a handle stale. Of threads that race to do so, one is told true.
#[inline]
pub fn retire(thread: &Thread, handle: Handle) -> bool {
    let Some(slot) = handle.slot().filter(|_| handle != Handle::NULL) else { return false };
    if slot.handle.compare_exchange(handle.0, 0, SeqCst, Relaxed).is_err() {
        return false;
    }
    while slot.visitors.load(SeqCst) != 0 {
        std::thread::yield_now();
    }
    let mut spares = thread.spare_slots.borrow_mut();
    if spares.len() < Slot::SPARES {
        spares.push(slot);
    } else {
        lock(&FREE).slots.push(slot);
    }
    true
}

/// Looks at an object whose owner may end it at any moment, and holds that off meanwhile. So
/// `look` must not block.
pub fn visit<T>(handle: Handle, look: impl FnOnce(*mut c_void) -> T) -> Option<T> {
    let slot = handle.slot()?;
    slot.visitors.fetch_add(1, SeqCst);
    let seen = (slot.handle.load(SeqCst) == handle.0).then(|| look(slot.target.load(Acquire)));
    slot.visitors.fetch_sub(1, SeqCst);
    seen
}

/// The live handles of a device and its objects.
pub fn of_device(device: &Device) -> impl Iterator<Item = Handle> {
    // SAFETY: a chunk that is not null was leaked by `grow`.
    let chunks = TABLE.iter().map_while(|chunk| unsafe { chunk.load(Acquire).as_ref() });
    chunks.flatten().filter_map(move |slot| {
        let handle = Handle(slot.handle.load(Acquire));
        (handle != Handle::NULL && ptr::eq(slot.device.load(Acquire), device)).then_some(handle)
    })
}
