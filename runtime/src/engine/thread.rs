//! What each thread has to itself, so that the steady paths write nothing that is shared.
//!
//! A Rust thread-local with a destructor takes the loader's lock at its first use. So the
//! thread-local here is a bare pointer, and a pthread key recycles the record.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::c_void;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, fence};
use std::{iter, ptr};

use super::handles::Slot;
use super::hazard::{Hazard, Use};
use super::memory::ranges::RangeCache;
use super::registry::KernelCache;
use super::sync;

/// Room for a plugin's message, which may be a compiler's log.
pub const MESSAGE_SIZE: usize = 8192;

/// A thread's record. It is never freed. Other threads use only its atomic fields.
#[repr(align(128))]
pub struct Thread {
    pub hazards: Hazard,
    pub spare_slots: RefCell<Vec<&'static Slot>>,
    pub ranges: RangeCache,
    pub kernels: KernelCache,
    /// All zero between failures, so that whatever a plugin leaves in it can be read.
    pub message: UnsafeCell<[u8; MESSAGE_SIZE]>,
    /// Whether it is running a host callback.
    pub in_callback: Cell<bool>,
    in_use: AtomicBool,
    next: AtomicPtr<Thread>,
}

/// The head of the list of all records.
static NEWEST: AtomicPtr<Thread> = AtomicPtr::new(ptr::null_mut());

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn current() -> &'static Thread {
    CURRENT.get().unwrap_or_else(claim)
}

fn all() -> impl Iterator<Item = &'static Thread> {
    // SAFETY: a record in the list is never freed.
    let follow = |link: &AtomicPtr<Thread>| unsafe { link.load(Acquire).as_ref() };
    iter::successors(follow(&NEWEST), move |thread| follow(&thread.next))
}

fn others() -> impl Iterator<Item = &'static Thread> {
    let us = CURRENT.get().map_or(ptr::null(), ptr::from_ref);
    all().filter(move |&thread| !ptr::eq(thread, us))
}

#[cold]
fn claim() -> &'static Thread {
    let key = recycling_key();
    let thread = all().find(|thread| !thread.in_use.swap(true, Acquire)).unwrap_or_else(add);
    if let Some(key) = key {
        // SAFETY: the key is live. If this fails, the record is merely not recycled.
        unsafe { libc::pthread_setspecific(key, ptr::from_ref(thread).cast()) };
    }
    CURRENT.set(Some(thread));
    // Pairs with the fence in `fence_all`, which may find that there is no other thread.
    fence(SeqCst);
    thread
}

fn add() -> &'static Thread {
    let thread: &Thread = Box::leak(Box::new(Thread {
        hazards: Hazard::default(),
        spare_slots: RefCell::new(Vec::with_capacity(Slot::SPARES)),
        ranges: RangeCache::default(),
        kernels: KernelCache::default(),
        message: UnsafeCell::new([0; MESSAGE_SIZE]),
        in_callback: Cell::new(false),
        in_use: AtomicBool::new(true),
        next: AtomicPtr::default(),
    }));
    let _ = NEWEST.fetch_update(Release, Acquire, |newest| {
        thread.next.store(newest, Relaxed);
        Some(ptr::from_ref(thread).cast_mut())
    });
    thread
}

/// The key whose destructor recycles a record, unless the process has run out of keys.
fn recycling_key() -> Option<libc::pthread_key_t> {
    const NONE: libc::pthread_key_t = libc::pthread_key_t::MAX;
    static KEY: AtomicU32 = AtomicU32::new(NONE);
    static mut ONCE: libc::pthread_once_t = libc::PTHREAD_ONCE_INIT;

    extern "C" fn set_up() {
        sync::choose_fences();
        let mut key = 0;
        // SAFETY: `key` is writable, and `recycle` takes what `claim` stores.
        if unsafe { libc::pthread_key_create(&mut key, Some(recycle)) } == 0 {
            KEY.store(key, Relaxed);
        }
    }
    // Not the standard library's `Once`, on which a forked child could wait for ever.
    // SAFETY: only glibc touches `ONCE`.
    unsafe { libc::pthread_once(&raw mut ONCE, set_up) };
    Some(KEY.load(Relaxed)).filter(|&key| key != NONE)
}

unsafe extern "C" fn recycle(thread: *mut c_void) {
    CURRENT.set(None);
    // SAFETY: `claim` stored this, and records are never freed.
    unsafe { &*thread.cast::<Thread>() }.in_use.store(false, Release);
}

/// Makes the heavy fence. After it, each call either shows in [`uses`] or sees what this thread
/// wrote before. False if the system refuses it.
pub fn fence_all() -> bool {
    fence(SeqCst);
    !others().any(|thread| thread.in_use.load(Acquire)) || sync::heavy_fence()
}

/// What every thread's calls are using, this thread's included.
pub fn uses() -> impl Iterator<Item = Use> {
    all().flat_map(|thread| thread.hazards.uses())
}

pub fn uses_by_others() -> impl Iterator<Item = Use> {
    others().flat_map(|thread| thread.hazards.uses())
}

/// Forgets the threads that did not come along. Their records may be half changed.
pub fn after_fork_in_child() {
    let us = CURRENT.get();
    us.inspect(|us| us.next.store(ptr::null_mut(), Relaxed));
    NEWEST.store(us.map_or(ptr::null(), ptr::from_ref).cast_mut(), Release);
}
