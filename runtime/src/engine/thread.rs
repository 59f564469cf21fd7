//! What each thread has to itself, so that the steady paths write nothing that is shared.
//!
//! A Rust thread-local with a destructor takes the loader's lock at its first use. So the
//! thread-local here is a bare pointer, and a pthread key recycles the record.

use std::cell::{Cell, RefCell, UnsafeCell};
use std::ffi::c_void;
use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};

use super::handles::Slot;
use super::lifecycle::Presence;
use super::ranges::RecentRanges;
use super::registry::RecentKernels;
use super::sync::{self, Deadline, Mutex, lock};

/// Platforms take turns at this many lanes. Two that share one only seem busier than they are.
pub const LANES: usize = 16;
/// Room for a plugin's message, which may be a compiler's log.
pub const MESSAGE_SIZE: usize = 8192;

#[repr(align(128))]
pub struct Thread {
    pub lanes: [Presence; LANES],
    pub spare_slots: RefCell<Vec<&'static Slot>>,
    pub ranges: RecentRanges,
    pub kernels: RecentKernels,
    /// All zero between failures, so that whatever a plugin leaves in it can be read.
    pub message: UnsafeCell<[u8; MESSAGE_SIZE]>,
    taken: AtomicBool,
}

/// Any thread's record, of which only the atomic fields may be used.
#[derive(Clone, Copy)]
struct Shared(&'static Thread);

// SAFETY: the other fields are used only by the thread that set `taken`.
unsafe impl Send for Shared {}

pub struct Threads {
    key: Option<libc::pthread_key_t>,
    records: Vec<Shared>,
}

pub static THREADS: Mutex<Threads> = Mutex::new(Threads { key: None, records: Vec::new() });

thread_local! {
    static CURRENT: Cell<Option<&'static Thread>> = const { Cell::new(None) };
}

#[inline(always)]
pub fn current() -> &'static Thread {
    CURRENT.get().unwrap_or_else(claim)
}

#[cold]
fn claim() -> &'static Thread {
    let mut threads = lock(&THREADS);
    if threads.records.is_empty() {
        sync::choose_fences();
        let mut key = 0;
        // SAFETY: `key` is writable, and `recycle` takes what `pthread_setspecific` is given below.
        let made = unsafe { libc::pthread_key_create(&mut key, Some(recycle)) } == 0;
        threads.key = made.then_some(key);
    }
    let free = threads.records.iter().find(|record| !record.0.taken.swap(true, Ordering::Acquire));
    let thread = free.map(|record| record.0).unwrap_or_else(|| {
        let thread = Box::leak(Box::new(Thread {
            lanes: Default::default(),
            spare_slots: RefCell::new(Vec::with_capacity(Slot::SPARES)),
            ranges: RecentRanges::default(),
            kernels: RecentKernels::default(),
            message: UnsafeCell::new([0; MESSAGE_SIZE]),
            taken: AtomicBool::new(true),
        }));
        threads.records.push(Shared(thread));
        thread
    });
    if let Some(key) = threads.key {
        // SAFETY: the key is live. If this fails, the record is merely not recycled.
        unsafe { libc::pthread_setspecific(key, ptr::from_ref(thread).cast()) };
    }
    drop(threads);
    CURRENT.set(Some(thread));
    thread
}

unsafe extern "C" fn recycle(thread: *mut c_void) {
    CURRENT.set(None);
    // SAFETY: `claim` stored this, and records are never freed.
    unsafe { &*thread.cast::<Thread>() }.taken.store(false, Ordering::Release);
}

/// Waits until every call that other threads had begun on `lane` has ended. A later call sees
/// whatever the caller wrote before this. False if the time ran out.
pub fn others_have_left(lane: usize, deadline: Deadline) -> bool {
    let us = current();
    let others: Vec<Shared> = (lock(&THREADS).records.iter().copied())
        .filter(|record| !ptr::eq(record.0, us) && record.0.taken.load(Ordering::Acquire))
        .collect();
    others.is_empty()
        || sync::heavy_fence()
            && others.iter().all(|other| deadline.wait(|| other.0.lanes[lane].depth() == 0))
}

/// As [`others_have_left`], and the calling thread is in no call on `lane` either.
pub fn all_have_left(lane: usize, deadline: Deadline) -> bool {
    current().lanes[lane].depth() == 0 && others_have_left(lane, deadline)
}

impl Threads {
    /// In the child of a fork, forgets the threads that did not come along. Their records may be
    /// half changed, so they are not reused.
    pub fn keep_only(&mut self, us: &Thread) {
        self.records.retain(|record| ptr::eq(record.0, us));
    }
}
