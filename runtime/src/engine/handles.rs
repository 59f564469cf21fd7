//! Handles: numbers that name a slot in a table, and that go stale when its object ends.
//!
//! Slots never move and are never freed, so any number at all can be checked, with no lock.

use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicPtr, AtomicU32, AtomicU64};

use super::device::Device;
use super::heap;
use super::module::ModuleId;
use super::stream::pending::PendingWork;
use super::sync::{Mutex, lock};
use super::thread::Thread;
use crate::Result;
use crate::error::error;

const INDEX_BITS: u32 = 22;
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

impl Kind {
    pub fn noun(self) -> &'static str {
        match self {
            Self::Device => "device",
            Self::Stream => "stream",
            Self::Event => "event",
            Self::Module => "module",
            Self::Kernel => "kernel",
            Self::Program => "program",
            Self::Subscriber => "subscriber",
        }
    }
}

/// From the top bit down: a kind, a generation, and a slot's index.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash, PartialOrd, Ord)]
pub struct Handle(pub u64);

impl Handle {
    /// No object. As a stream, it makes work blocking.
    pub const NULL: Self = Self(0);

    /// A handle that has no slot, for an object that belongs to no platform. Later ones are greater.
    pub(super) fn numbered(kind: Kind) -> Self {
        Self((kind as u64) << KIND_SHIFT | serial())
    }

    #[inline(always)]
    pub(super) fn is(self, kind: Kind) -> bool {
        self.0 >> KIND_SHIFT == kind as u64
    }

    /// The slot that it names, whatever is in that now.
    #[inline(always)]
    pub(super) fn slot(self) -> Option<&'static Slot> {
        let index = self.0 as usize % (1 << INDEX_BITS);
        // SAFETY: a chunk that is not null was leaked by `grow`.
        let chunk = unsafe { TABLE[index / CHUNK].load(Acquire).as_ref() }?;
        Some(&chunk[index % CHUNK])
    }

    pub(super) fn is_live(self) -> bool {
        self != Self::NULL && self.slot().is_some_and(|slot| slot.handle() == self)
    }
}

/// A number above 0 that has not been given before.
pub fn serial() -> u64 {
    static NEXT: AtomicU64 = AtomicU64::new(1);
    NEXT.fetch_add(1, Relaxed)
}

/// Read a slot's fields first and its handle last, so that they cannot be those of its next object.
/// Each field is stored with `Release` and loaded with `Acquire`, so whoever reads the next object's
/// also sees that the old handle is stale.
#[derive(Default)]
#[repr(align(64))]
pub struct Slot {
    /// The handle that names this slot now, or 0.
    handle: AtomicU64,
    /// The generation and the index of the last handle that was issued for it.
    last_issued: AtomicU64,
    device: AtomicPtr<Device>,
    target: AtomicPtr<c_void>,
    module: AtomicU64,
    /// How many threads are in `while_pinned`.
    pins: AtomicU32,
    /// For a stream: what has been queued on it.
    pub pending: PendingWork,
}

impl Slot {
    /// How many free slots a thread keeps, so that taking one needs no lock.
    pub const SPARES: usize = 64;

    #[inline(always)]
    pub fn handle(&self) -> Handle {
        Handle(self.handle.load(Acquire))
    }

    #[inline(always)]
    pub fn device(&self) -> *const Device {
        self.device.load(Acquire)
    }

    /// The plugin's own handle; for a kernel, our record of it.
    #[inline(always)]
    pub fn target(&self) -> *mut c_void {
        self.target.load(Acquire)
    }

    /// For a module or a kernel: the module.
    #[inline(always)]
    pub fn module(&self) -> ModuleId {
        ModuleId(self.module.load(Acquire))
    }
}

static TABLE: [AtomicPtr<[Slot; CHUNK]>; CHUNKS] =
    [const { AtomicPtr::new(ptr::null_mut()) }; CHUNKS];

pub struct FreeSlots {
    /// It has room for every slot, so that giving one back never allocates.
    slots: Vec<&'static Slot>,
    chunks: usize,
}

pub static FREE: Mutex<FreeSlots> = Mutex::new(FreeSlots { slots: Vec::new(), chunks: 0 });

impl FreeSlots {
    /// Adds a chunk to the table, and gives its first slot.
    fn grow(&mut self) -> Result<&'static Slot> {
        let full = || error!(OUT_OF_MEMORY, "all {} handles are in use", CHUNKS * CHUNK);
        let (place, first) = (TABLE.get(self.chunks).ok_or_else(full)?, self.chunks * CHUNK);
        let mut chunk = Vec::new();
        heap::require(size_of::<[Slot; CHUNK]>())?;
        (self.slots.try_reserve(first + CHUNK).and_then(|()| chunk.try_reserve_exact(CHUNK)))
            .map_err(|_| heap::exhausted())?;
        let slot = |index| Slot { last_issued: AtomicU64::new(index as u64), ..Slot::default() };
        chunk.extend((first..first + CHUNK).map(slot));
        let chunk: &'static [Slot] = chunk.leak();
        place.store(chunk.as_ptr().cast_mut().cast(), Release);
        self.slots.extend(chunk[1..].iter().rev());
        self.chunks += 1;
        Ok(&chunk[0])
    }
}

#[cold]
fn take_shared_slot() -> Result<&'static Slot> {
    let mut free = lock(&FREE);
    free.slots.pop().map_or_else(|| free.grow(), Ok)
}

#[inline]
pub fn issue(
    thread: &Thread,
    kind: Kind,
    device: &Device,
    module: ModuleId,
    target: *mut c_void,
) -> Result<Handle> {
    let spare = thread.spare_slots.borrow_mut().pop();
    let slot = spare.map_or_else(take_shared_slot, Ok)?;
    let issued = (slot.last_issued.load(Relaxed) + (1 << INDEX_BITS)) % (1 << KIND_SHIFT);
    slot.last_issued.store(issued, Relaxed);
    slot.pending.reset();
    slot.device.store(ptr::from_ref(device).cast_mut(), Release);
    slot.module.store(module.0, Release);
    slot.target.store(target, Release);
    let handle = (kind as u64) << KIND_SHIFT | issued;
    slot.handle.store(handle, Release);
    Ok(Handle(handle))
}

/// Makes a handle stale, and gives its slot to the one thread that did. That thread then recycles
/// the slot.
#[inline]
pub fn invalidate(handle: Handle) -> Option<&'static Slot> {
    let slot = handle.slot().filter(|_| handle != Handle::NULL)?;
    slot.handle.compare_exchange(handle.0, 0, SeqCst, Relaxed).ok().map(|_| slot)
}

impl Slot {
    /// Waits until no thread that pinned the slot's last object is still using it.
    #[inline]
    pub fn wait_until_unpinned(&self) {
        while self.pins.load(SeqCst) != 0 {
            std::thread::yield_now();
        }
    }

    #[inline]
    pub fn recycle(&'static self, thread: &Thread) {
        let mut spares = thread.spare_slots.borrow_mut();
        if spares.len() < Self::SPARES {
            spares.push(self);
        } else {
            lock(&FREE).slots.push(self);
        }
    }

    /// Uses a stream that another thread holds, and delays the end of its lease meanwhile. So `work`
    /// must not wait for anything. Gives `None` if the lease has ended already.
    pub fn while_pinned<T>(&self, handle: Handle, work: impl FnOnce() -> T) -> Option<T> {
        // Pairs with `invalidate` and `wait_until_unpinned`. Each side writes one word and then reads
        // the other, so only `SeqCst` makes sure that one of them sees the other's write.
        self.pins.fetch_add(1, SeqCst);
        let result = (handle != Handle::NULL && self.handle.load(SeqCst) == handle.0).then(work);
        self.pins.fetch_sub(1, SeqCst);
        result
    }
}

/// Makes a handle stale and recycles its slot. Of threads that race to do so, one is told true.
#[inline]
pub fn retire(thread: &Thread, handle: Handle) -> bool {
    invalidate(handle).map(|slot| slot.recycle(thread)).is_some()
}

/// Every slot, in use or not.
pub fn slots() -> impl Iterator<Item = &'static Slot> {
    // SAFETY: a chunk that is not null was leaked by `grow`.
    TABLE.iter().map_while(|chunk| unsafe { chunk.load(Acquire).as_ref() }).flatten()
}

/// The live handles of a device and its objects, with their slots.
pub fn of_device(device: &Device) -> impl Iterator<Item = (Handle, &'static Slot)> {
    slots().filter_map(move |slot| {
        let handle = slot.handle();
        (handle != Handle::NULL && ptr::eq(slot.device(), device)).then_some((handle, slot))
    })
}

/// As [`of_device`], for the streams alone.
pub fn streams_of(device: &Device) -> impl Iterator<Item = (Handle, &'static Slot)> {
    of_device(device).filter(|(handle, _)| handle.is(Kind::Stream))
}
