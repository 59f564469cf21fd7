//! Keeps a stream busy for as long as a check wants, so that work in flight needs no luck.
//!
//! `kit_wait` spins on a flag in pinned memory. A check never takes the stream to be busy because
//! time has not passed. It asks [`Hold::has_finished`] *after* the plugin has claimed that the work
//! is done, which cannot raise a false alarm on any device.
//!
//! While a stream is held, other streams need not progress, and any call may wait for it but those
//! that the rules say never do. So a timer ends a hold that lasts too long.

use std::fmt::Display;
use std::sync::atomic::Ordering::SeqCst;
use std::sync::{Arc, OnceLock};
use std::thread;
use std::time::{Duration, Instant};

use tenon_abi::CAP_LIVE_PINNED;

use super::flags::{FINISHED, LiveFlags, NAPS_FOR_ANY_CALL, STARTED};
use super::poll::within;
use super::{Call, Kit, Notes, Queue, Shape, Stream, keep_until_exit, lock};
use crate::check::{Checked, Stop};
use crate::kernels::calls;

const NAPS_FOR_AN_INSTANT: u32 = 5;
const NAPS_FOR_A_MOMENT: u32 = 40;
const NAPS_FOR_A_PROMPT_CALL: u32 = 4000;

/// As many looks as no check outlasts. With the second, a kernel on the host sleeps between them.
const SPINNING: u64 = 1 << 38;
const SLEEPING: u64 = 3 << 61;

/// How long a kernel runs that the host cannot signal.
const FIXED_HOLD: Duration = Duration::from_millis(15);

/// A kernel that occupies a stream until it is released or dropped.
pub(crate) struct Hold<'k> {
    kit: &'k Kit<'k>,
    flags: u64,
    /// `None` where the flags are in device memory, and the kernel just runs for a short time.
    live: Option<Arc<LiveFlags>>,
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
        let (is_live, zeros) = (device.has(CAP_LIVE_PINNED), vec![0; 64 * N]);
        let first = if is_live {
            device.pinned(&zeros)?.address()
        } else {
            device.table().best_effort("without CAP_LIVE_PINNED a stream cannot be held busy");
            self.looks_for(FIXED_HOLD)?;
            device.buffer(&zeros)?.address
        };
        Ok(std::array::from_fn(|index| {
            let flags = first + 64 * index as u64;
            let live = is_live.then(|| Arc::new(LiveFlags::new(flags)));
            lock(&device.holds).extend(live.clone());
            Hold { kit: self, flags, live }
        }))
    }
}

impl Hold<'_> {
    fn notes(&self) -> &Notes {
        &self.kit.device.table().notes
    }

    fn launch(&self, queue: &Queue, looks: u64) -> Call {
        // Never freed, so that reading arguments late fails only the check of that.
        let args = keep_until_exit(calls::wait(self.flags, looks).args.into_boxed_slice());
        queue.launch(&self.kit.wait, Shape::ONE, args)
    }

    pub fn start(&self, stream: &Stream) -> Call {
        let Some(live) = &self.live else {
            return self.launch(stream, self.kit.looks_for(FIXED_HOLD)?);
        };
        // The first hold learns whether the plugin queues its launches, by spinning.
        let queues = self.kit.queues_launches.get().copied();
        if queues == Some(false) {
            live.release();
            return self.launch(stream, SPINNING);
        }

        let clock = OnceLock::new();
        thread::scope(|scope| {
            let helper = scope.spawn(|| {
                clock.get_or_init(ThreadClock::of_this_thread);
                self.launch(stream, if queues.is_some() { SLEEPING } else { SPINNING })
            });
            // A call that burns processor time while its kernel runs is plainly waiting for it.
            let mut at_start = None;
            let settled = within(NAPS_FOR_ANY_CALL, || {
                let now = clock.get().filter(|_| live.is_set(STARTED)).and_then(ThreadClock::read);
                let burnt = now.map(|now| now - *at_start.get_or_insert(now));
                Ok(helper.is_finished() || burnt > Some(Duration::from_millis(20)))
            });
            let has_returned = helper.is_finished();
            self.kit.queues_launches.get_or_init(|| has_returned);
            if has_returned {
                let live = Arc::clone(live);
                thread::spawn(move || live.run_timer());
            } else {
                let why = "launch does not return until its kernel ends, so no work was in flight";
                self.notes().best_effort(why);
                live.release();
            }
            settled.and(helper.join().expect("a launch cannot unwind"))
        })
    }

    /// Starts a hold that should last for `time`, which is far longer than usual. Where the host
    /// cannot signal the kernel, it queues enough short ones before it.
    pub fn start_long(&self, stream: &Stream, time: Duration) -> Call {
        if self.live.is_none() {
            let (kit, piece) = (self.kit, Duration::from_millis(100));
            let (scratch, started) = (kit.device.buffer(&[0; 12])?, Instant::now());
            kit.delay(stream, scratch.address, piece)?;
            let queueing = started.elapsed();
            stream.sync()?;
            let each = started.elapsed();
            if queueing < each / 2 {
                let pieces = (1.2 * time.div_duration_f64(each)).min(1000.0) as u32;
                (0..=pieces).try_for_each(|_| kit.delay(stream, scratch.address, piece))?;
            }
        }
        self.start(stream)
    }

    /// Runs the kernel as a blocking call, which only another thread can end. Without
    /// `CAP_LIVE_PINNED` it is short.
    pub fn run_blocking(&self) -> Call {
        let looks = if self.live.is_some() { SLEEPING } else { self.kit.looks_for(FIXED_HOLD)? };
        self.launch(&self.kit.device.blocking(), looks)
    }

    /// The same, with a timer to end it.
    pub fn run_blocking_briefly(&self) -> Call {
        self.release_soon();
        if let Some(live) = self.live.clone() {
            thread::spawn(move || live.run_timer());
        }
        self.run_blocking()
    }

    /// From now on, the hold lasts until it is released, whatever waits for it.
    pub fn stop_timer(&self) {
        self.live.iter().for_each(|live| live.naps_left.store(u32::MAX, SeqCst));
    }

    /// Whether the kernel is still to end, unless the driver has killed it.
    pub fn is_firm(&self) -> bool {
        self.live.as_ref().is_some_and(|live| !live.is_released() && !live.is_set(FINISHED))
    }

    /// Releases the kernel, and says whether the driver had killed it, as a watchdog does.
    pub fn was_killed(&self) -> bool {
        self.live.as_ref().is_some_and(|live| live.was_killed(self.notes()))
    }

    fn is_set(&self, flag: usize) -> Call<bool> {
        match &self.live {
            Some(live) => Ok(live.is_set(flag)),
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
        if self.has_finished()? || self.was_killed() {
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
        if live.naps_left.swap(NAPS_FOR_ANY_CALL, SeqCst) == 0 && live.expired_in.get().is_some() {
            let expected = format!("{what} to return while a kernel is still running");
            let actual = "no return until the kernel was ended, seconds later";
            return Err(Stop::broken(expected, actual));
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
        self.live.iter().for_each(|live| live.release());
    }

    /// Releases it in a moment, from another thread, so that this one can call what waits for it.
    /// Each call starts the moment anew.
    pub fn release_soon(&self) {
        self.release_after(NAPS_FOR_A_MOMENT);
    }

    /// The same but sooner, for a check that has dozens of holds.
    pub fn release_very_soon(&self) {
        self.release_after(NAPS_FOR_AN_INSTANT);
    }

    fn release_after(&self, naps: u32) {
        if let Some(live) = &self.live {
            live.ending.store(true, SeqCst);
            live.naps_left.store(naps, SeqCst);
        }
    }
}

impl Drop for Hold<'_> {
    fn drop(&mut self) {
        if self.live.as_ref().is_some_and(|live| !live.ending.load(SeqCst)) {
            self.release();
        }
    }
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
