//! The three words of pinned memory through which the host and a running `kit_wait` signal.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Mutex, OnceLock};
use std::thread;

use super::poll::{NAP, within};
use super::{Handle, Notes, lock};
use crate::trace;

pub(super) const GO: usize = 0;
pub(super) const STARTED: usize = 1;
pub(super) const FINISHED: usize = 2;

/// How long any call may wait for a held stream, and a released kernel may take to end.
pub(super) const NAPS_FOR_ANY_CALL: u32 = 1500;

pub(super) struct LiveFlags {
    words: Handle<AtomicU32>,
    released: Mutex<bool>,
    /// When the timer releases the kernel.
    pub naps_left: AtomicU32,
    /// Whether the check has asked the timer to.
    pub ending: AtomicBool,
    /// Set if the timer released the kernel unasked, to the call that had not returned by then.
    pub expired_in: OnceLock<String>,
    finished_unreleased: AtomicBool,
}

impl LiveFlags {
    /// The words at `address` are zero, and last until the device closes.
    pub fn new(address: u64) -> Self {
        Self {
            words: Handle(std::ptr::with_exposed_provenance_mut(address as usize)),
            released: false.into(),
            naps_left: NAPS_FOR_ANY_CALL.into(),
            ending: false.into(),
            expired_in: OnceLock::new(),
            finished_unreleased: false.into(),
        }
    }

    fn word(&self, index: usize) -> &AtomicU32 {
        // SAFETY: the words last until the device closes. Only the timer may outlast that, and it
        // touches them only while the kernel runs, for which the close waits.
        unsafe { &*self.words.0.add(index) }
    }

    pub fn is_set(&self, flag: usize) -> bool {
        self.word(flag).load(SeqCst) != 0
    }

    pub fn is_released(&self) -> bool {
        *lock(&self.released)
    }

    pub fn release(&self) {
        let mut released = lock(&self.released);
        if !std::mem::replace(&mut *released, true) {
            self.finished_unreleased.store(self.is_set(FINISHED), SeqCst);
            self.word(GO).store(1, SeqCst);
        }
    }

    /// The body of the thread that releases the kernel when its naps run out.
    pub fn run_timer(&self) {
        let nap = |left: u32| left.checked_sub(1);
        while !self.is_released() && self.naps_left.fetch_update(SeqCst, SeqCst, nap).is_ok() {
            thread::sleep(NAP);
        }
        if !self.is_released() && !self.ending.load(SeqCst) {
            self.expired_in.get_or_init(|| trace::unfinished_call().unwrap_or("a call".into()));
        }
        self.release();
    }

    /// Releases the kernel, and says whether it had started and yet does not end: so the driver has
    /// killed it.
    pub fn was_killed(&self, notes: &Notes) -> bool {
        self.release();
        // Once is enough to know the driver, and a check may have a hundred holds.
        let naps = if notes.kernel_was_killed.load(SeqCst) { 0 } else { NAPS_FOR_ANY_CALL };
        let killed =
            self.is_set(STARTED) && !within(naps, || Ok(self.is_set(FINISHED))).unwrap_or(true);
        if killed {
            notes.kernel_was_killed.store(true, SeqCst);
            notes.best_effort(ENDED_EARLY);
        }
        killed
    }

    /// Notes whatever kept this from being a firm hold. The device is about to close.
    pub fn conclude(&self, notes: &Notes) {
        if let Some(call) = self.expired_in.get() {
            notes.best_effort(format!("{call} waited for a busy stream, which the kit then freed"));
        }
        // A kernel that has ended, or that the driver may have killed, will not hold up the close,
        // and the timer must not outlast the words.
        let may_be_killed =
            notes.kernel_was_killed.load(SeqCst) || notes.device_was_lost.load(SeqCst);
        if self.is_set(FINISHED) || may_be_killed {
            self.release();
        }
        if self.is_released() {
            self.was_killed(notes);
        }
        if self.finished_unreleased.load(SeqCst) {
            notes.best_effort(ENDED_EARLY);
        }
    }

    /// Stops the timer from touching the words, which the close has freed.
    pub fn forget(&self) {
        *lock(&self.released) = true;
    }
}

const ENDED_EARLY: &str =
    "the driver ended a launch of kit_wait early, as a watchdog does, so its stream was not held";
