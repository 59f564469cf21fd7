//! Keeps a stream busy for as long as a check wants, so that work in flight needs no luck.
//!
//! `kit_wait` spins on a flag in pinned memory. A check never takes the stream to be busy because
//! time has not passed. It asks [`Hold::has_finished`] *after* the plugin has claimed that the work
//! is done, which cannot raise a false alarm on any device.
//!
//! While a stream is held, other streams need not progress, and any call may wait for it but those
//! that the rules say never do. So a watchdog ends a hold that lasts too long.

use std::fmt::Display;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicBool, AtomicU32};
use std::sync::{Arc, Mutex, OnceLock};
use std::thread;
use std::time::Duration;

use tenon_abi::{CAP_LIVE_PINNED, DEVICE_GPU};

use super::{Call, Handle, Kit, Shape, Stream, lock};
use crate::check::{Checked, Stop};
use crate::kernels::calls;

// Time is counted in naps and not by the clock, so that a process which is stopped or starved loses
// no patience.
const NAP: Duration = Duration::from_millis(1);
const NAPS_FOR_A_MOMENT: u32 = 40;
const NAPS_FOR_ANY_CALL: u32 = 1500;
const NAPS_FOR_A_PROMPT_CALL: u32 = 4000;
const NAPS_FOR_PROGRESS: u32 = 30_000;

const GO: usize = 0;
const STARTED: usize = 1;
const FINISHED: usize = 2;

/// A kernel that occupies a stream until it is released or dropped.
pub(crate) struct Hold<'k> {
    kit: &'k Kit<'k>,
    flags: u64,
    /// `None` where the flags are in device memory, and the kernel just runs for a short time.
    live: Option<Arc<Live>>,
}

struct Live {
    flags: Handle<AtomicU32>,
    released: Mutex<bool>,
    naps_left: AtomicU32,
    /// Whether the check has asked the watchdog to end the hold.
    ending: AtomicBool,
    expired: AtomicBool,
}

impl Live {
    fn flag(&self, index: usize) -> &AtomicU32 {
        // SAFETY: the three words last until the device closes, which waits for the kernel. The
        // watchdog, which may outlast that, writes only before the kernel ends.
        unsafe { &*self.flags.0.add(index) }
    }

    fn release(&self, expired: bool) {
        let mut released = lock(&self.released);
        if !std::mem::replace(&mut *released, true) {
            self.expired.store(expired, SeqCst);
            self.flag(GO).store(1, SeqCst);
        }
    }

    fn is_released(&self) -> bool {
        *lock(&self.released)
    }

    fn watch(&self) {
        let nap = |left: u32| left.checked_sub(1);
        while !self.is_released() && self.naps_left.fetch_update(SeqCst, SeqCst, nap).is_ok() {
            thread::sleep(NAP);
        }
        self.release(!self.ending.load(SeqCst));
    }
}

impl Kit<'_> {
    /// Makes `stream` busy. If the device allows no firm hold, the check becomes a best effort.
    pub fn hold(&self, stream: &Stream) -> Checked<Hold<'_>> {
        let [hold] = self.prepare_holds()?;
        hold.start(stream)?;
        Ok(hold)
    }

    /// Makes several holds to start later, since allocating for one could wait for another.
    pub fn prepare_holds<const N: usize>(&self) -> Checked<[Hold<'_>; N]> {
        let device = self.device;
        device.leave_to_close();
        let (live, zeros) = (device.has(CAP_LIVE_PINNED), vec![0; 64 * N]);
        let first =
            if live { device.pinned(&zeros)?.address() } else { device.buffer(&zeros)?.address };
        Ok(std::array::from_fn(|index| {
            let flags = first + 64 * index as u64;
            let live = live.then(|| Live {
                flags: Handle(std::ptr::with_exposed_provenance_mut(flags as usize)),
                released: false.into(),
                naps_left: NAPS_FOR_ANY_CALL.into(),
                ending: false.into(),
                expired: false.into(),
            });
            Hold { kit: self, flags, live: live.map(Arc::new) }
        }))
    }
}

impl Hold<'_> {
    fn best_effort(&self, why: &str) {
        self.kit.device.table().best_effort(why);
    }

    pub fn start(&self, stream: &Stream) -> Call {
        let launch = |looks| {
            // Never freed, so that reading arguments late fails only the check of that.
            stream.launch(&self.kit.wait, Shape::ONE, calls::wait(self.flags, looks).args.leak())
        };
        let Some(live) = &self.live else {
            self.best_effort("without CAP_LIVE_PINNED a stream cannot be held busy");
            // Some tens of milliseconds: a look at memory takes far longer on a GPU.
            return launch(if self.kit.device.info.kind == DEVICE_GPU { 1 << 17 } else { 1 << 23 });
        };

        let clock = OnceLock::new();
        thread::scope(|scope| {
            let helper = scope.spawn(|| {
                clock.get_or_init(ThreadClock::of_this_thread);
                launch(1 << 38)
            });
            // A call that burns processor time while its kernel runs is plainly waiting for it.
            let mut at_start = None;
            let settled = within(NAPS_FOR_ANY_CALL, || {
                let running = live.flag(STARTED).load(SeqCst) != 0;
                let now = clock.get().filter(|_| running).and_then(ThreadClock::read);
                let burnt = now.map(|now| now - *at_start.get_or_insert(now));
                Ok(helper.is_finished() || burnt > Some(Duration::from_millis(20)))
            });
            if helper.is_finished() {
                let live = Arc::clone(live);
                thread::spawn(move || live.watch());
            } else {
                self.best_effort("launches finish inside the call, so no work was ever in flight");
                live.release(false);
            }
            settled.and(helper.join().expect("a launch cannot unwind"))
        })
    }

    /// Whether the kernel cannot have ended yet.
    pub fn is_firm(&self) -> bool {
        self.live.as_ref().is_some_and(|live| !live.is_released())
    }

    fn is_set(&self, flag: usize) -> Call<bool> {
        match &self.live {
            Some(live) => Ok(live.flag(flag).load(SeqCst) != 0),
            None => Ok(self.kit.device.read_word(self.flags + 4 * flag as u64)? != 0),
        }
    }

    pub fn has_started(&self) -> Call<bool> {
        self.is_set(STARTED)
    }

    pub fn has_finished(&self) -> Call<bool> {
        self.is_set(FINISHED)
    }

    /// Fails if the kernel is still running although `claim`, which has happened, says it is not.
    pub fn expect_finished(&self, claim: impl Display) -> Checked {
        if self.has_finished()? {
            return Ok(());
        }
        let actual = "that while a kernel queued before was still unfinished";
        Err(Stop::broken(format_args!("{claim} only once the work has finished"), actual))
    }

    /// Makes a call that must not wait for the held work.
    pub fn promptly<T>(&self, what: impl Display, call: impl FnOnce() -> T) -> Checked<T> {
        let Some(live) = self.live.as_ref().filter(|_| self.is_firm()) else { return Ok(call()) };
        live.naps_left.store(NAPS_FOR_A_PROMPT_CALL, SeqCst);
        let result = call();
        // The count is still the long one unless the hold had expired just before it was set.
        if live.naps_left.swap(NAPS_FOR_ANY_CALL, SeqCst) == 0 && live.expired.load(SeqCst) {
            let expected = format!("{what} to return while a kernel is still running");
            return Err(Stop::broken(
                expected,
                "no return until the kernel was ended, seconds later",
            ));
        }
        Ok(result)
    }

    /// Polls for a moment, to give the plugin the chance to say too early that work is done.
    pub fn expect_pending(&self, what: &str, mut is_done: impl FnMut() -> Call<bool>) -> Checked {
        if within(NAPS_FOR_A_MOMENT, &mut is_done)? {
            self.expect_finished(format_args!("{what} to be reported as done"))?;
        }
        Ok(())
    }

    pub fn release(&self) {
        if let Some(live) = &self.live {
            live.release(false);
        }
    }

    /// Releases it in a moment, from another thread, so that this one can call what waits for it.
    pub fn release_soon(&self) {
        if let Some(live) = &self.live {
            live.ending.store(true, SeqCst);
            live.naps_left.store(NAPS_FOR_A_MOMENT, SeqCst);
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        let Some(live) = &self.live else { return };
        if live.expired.load(SeqCst) {
            self.best_effort("a call waited for the held stream, so the hold was ended early");
        }
        if !live.ending.load(SeqCst) {
            live.release(false);
        }
    }
}

/// Polls until `holds` does, for half a minute at most, and says whether it did.
pub(crate) fn eventually(holds: impl FnMut() -> Call<bool>) -> Call<bool> {
    within(NAPS_FOR_PROGRESS, holds)
}

fn within(naps: u32, mut holds: impl FnMut() -> Call<bool>) -> Call<bool> {
    for _ in 0..naps {
        if holds()? {
            return Ok(true);
        }
        thread::sleep(NAP);
    }
    Ok(false)
}

/// The processor time of one thread, which any thread can read.
struct ThreadClock(Option<libc::clockid_t>);

impl ThreadClock {
    fn of_this_thread() -> Self {
        let mut id = 0;
        // SAFETY: the thread is this one, and `id` is writable.
        let failed = unsafe { libc::pthread_getcpuclockid(libc::pthread_self(), &mut id) };
        Self((failed == 0).then_some(id))
    }

    /// `None` once the thread has ended.
    fn read(&self) -> Option<Duration> {
        let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
        // SAFETY: `time` is writable, and a stale id only gives an error.
        let failed = unsafe { libc::clock_gettime(self.0?, &mut time) };
        (failed == 0).then(|| Duration::new(time.tv_sec as u64, time.tv_nsec as u32))
    }
}
