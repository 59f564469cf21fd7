//! When workers start, sleep, wake and end.
//!
//! Waking a thread costs more than a small launch. So one worker is woken at a time, and it wakes
//! the next if it leaves work behind. While tasks keep coming, one idle worker polls for them
//! instead of sleeping: a caller that launches and syncs in a loop then makes no system call.

use std::sync::PoisonError;
use std::time::Duration;

use triomphe::Arc;

use super::thread::{Main, Thread};
use super::{Locked, Scheduler, Shared, State};

/// The longest that queued work waits for a worker when nobody asks about it.
const POLL_INTERVAL: Duration = Duration::from_micros(100);
/// A worker that has slept this long ends. Otherwise it would keep a process alive whose own
/// threads have all ended.
const IDLE_TIMEOUT: Duration = Duration::from_secs(1);
/// Workers beyond the number of cores, so that a few long kernels do not stall every other stream.
const SPARE_WORKERS: usize = 6;

#[derive(Default)]
pub(super) struct Workers {
    threads: Vec<Thread>,
    /// `threads`, and those being started.
    count: usize,
    /// The workers that will look for work soon without being woken.
    searching: usize,
    /// Whether one of those is waiting for `POLL_INTERVAL` to pass.
    polling: bool,
    /// The workers that sleep, and for which no wake-up is on its way.
    sleeping: usize,
    /// The wake-ups that no sleeper has taken yet.
    wakeups: usize,
    /// Whether a task has been submitted since a worker last began to poll.
    new_work: bool,
    stopping: bool,
}

impl Workers {
    pub(super) fn note_new_work(&mut self) {
        self.new_work = true;
    }

    pub(super) fn none_started(&self) -> bool {
        self.threads.is_empty()
    }
}

impl Scheduler {
    /// Unlocks, making sure that a worker will soon see whatever work may run.
    #[inline]
    pub(super) fn notify_worker(&self, state: Locked<'_>) {
        if state.workers.searching == 0 && !state.workers.stopping && self.has_work(&state) {
            self.wake_or_start_worker(state);
        }
    }

    /// As [`notify_worker`](Self::notify_worker), without waiting for a worker's next poll.
    pub(super) fn notify_worker_now(&self, mut state: Locked<'_>) {
        if state.workers.polling && self.has_work(&state) {
            state.workers.polling = false;
            drop(state);
            self.monitor().wake_poller.notify_one();
        } else {
            self.notify_worker(state);
        }
    }

    /// Whether a task may run, and no worker exists or is being started.
    pub(super) fn has_work_but_no_worker(&self) -> bool {
        let state = self.lock();
        state.workers.count == 0 && state.queues.any_ready()
    }

    /// Ends the workers. No work is left, and no other call is under way.
    pub(crate) fn stop(&self) {
        let mut state = self.lock();
        state.workers.stopping = true;
        // A worker may be starting another, which it adds to the list before it ends itself.
        while let Some(thread) = state.workers.threads.pop() {
            drop(state);
            self.monitor().wake_sleeper.notify_all();
            self.monitor().wake_poller.notify_all();
            thread.join();
            state = self.lock();
        }
    }

    /// If no worker can be started, threads that wait or poll do the work, and the next call tries
    /// again.
    fn wake_or_start_worker(&self, mut state: Locked<'_>) {
        let workers = &mut state.workers;
        if workers.sleeping > 0 {
            workers.sleeping -= 1;
            workers.wakeups += 1;
            workers.searching += 1;
            drop(state);
            self.monitor().wake_sleeper.notify_one();
        } else if workers.count < self.0.cores + SPARE_WORKERS
            && workers.threads.try_reserve(workers.count + 1 - workers.threads.len()).is_ok()
        {
            workers.count += 1;
            workers.searching += 1;
            drop(state);
            let thread = Thread::start(self.0.clone());
            let workers = &mut self.lock().workers;
            if let Some(thread) = thread {
                workers.threads.push(thread);
            } else {
                workers.count -= 1;
                workers.searching -= 1;
            }
        }
    }

    /// A worker's main loop. Whoever started the worker has counted it as searching.
    fn work(&self) {
        let mut state = self.lock();
        while !state.workers.stopping {
            if let Some(index) = self.grid_needing_help(&state) {
                state.workers.searching -= 1;
                state = self.help_with_grid(state, index);
                state.workers.searching += 1;
            } else if let Some(started) = state.queues.start_any() {
                state.workers.searching -= 1;
                state = self.run(state, started);
                state.workers.searching += 1;
            } else if state.workers.searching == 1 && std::mem::take(&mut state.workers.new_work) {
                state.workers.polling = true;
                let woken = self.monitor().wake_poller.wait_timeout(state, POLL_INTERVAL);
                state = woken.unwrap_or_else(PoisonError::into_inner).0;
                state.workers.polling = false;
            } else {
                let Some(woken) = self.sleep(state) else { return };
                state = woken;
            }
        }
    }

    /// Sleeps until this worker is needed. Gives `None` if it is to end instead.
    fn sleep<'a>(&self, mut state: Locked<'a>) -> Option<Locked<'a>> {
        state.workers.searching -= 1;
        state.workers.sleeping += 1;
        let unneeded = |state: &mut State| state.workers.wakeups == 0 && !state.workers.stopping;
        while unneeded(&mut state) {
            let woken =
                self.monitor().wake_sleeper.wait_timeout_while(state, IDLE_TIMEOUT, unneeded);
            let timeout;
            (state, timeout) = woken.unwrap_or_else(PoisonError::into_inner);
            let workers = &mut state.workers;
            // It is not listed yet if the thread that started it has been held up.
            if timeout.timed_out()
                && let Some(own) = workers.threads.iter().position(Thread::is_current)
            {
                workers.threads.swap_remove(own).detach();
                workers.sleeping -= 1;
                workers.count -= 1;
                return None;
            }
        }
        state.workers.wakeups = state.workers.wakeups.saturating_sub(1);
        Some(state)
    }
}

impl Main for Shared {
    fn main(this: Arc<Self>) {
        Scheduler(this).work();
    }
}
