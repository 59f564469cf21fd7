//! The workers of one device in one process, and how they and waiting threads share its work.
//!
//! Waking a thread costs more than a small launch. So at most one worker is roused at a time, and
//! it rouses the next if it leaves work behind. After its last task a worker naps briefly before it
//! sleeps: a caller that launches and syncs in a loop then makes no system call.

use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use super::queues::{Mark, QueueId, Queues, Taken, Task};
use super::thread::Thread;
use crate::kernel::Grid;

/// The longest that queued work waits for a worker when nobody asks about it.
const NAP: Duration = Duration::from_micros(100);
/// Workers beyond the number of cores, so that a few long kernels do not stall every other stream.
const SPARE_WORKERS: usize = 6;

pub(super) struct Crew {
    pub(super) forks: u32,
    cores: usize,
    state: Mutex<State>,
    /// Ends a worker's sleep.
    alarm: Condvar,
    /// Ends a worker's nap.
    nudge: Condvar,
    /// A task or a share of a grid has finished.
    progress: Condvar,
}

struct State {
    queues: Queues,
    grids: Vec<Shared>,
    threads: Vec<Thread>,
    /// `threads`, and those being started.
    workers: usize,
    /// The workers that will look for work soon without being told to.
    watching: usize,
    napping: bool,
    asleep: usize,
    /// Calls to wake up that no sleeper has answered yet.
    alarms: usize,
    /// The threads that wait for `progress`.
    waiting: usize,
    /// Whether work has come since the last nap began.
    lively: bool,
    stopping: bool,
}

impl State {
    /// Whether work may run, and no worker exists or is being started.
    fn is_stranded(&self) -> bool {
        self.workers == 0 && self.queues.any_runnable()
    }
}

/// A grid that lies on its owner's stack, which waits there until it has no helpers.
struct Shared {
    grid: *const Grid<'static>,
    helpers: usize,
}

// SAFETY: a grid is made for many threads to work on.
unsafe impl Send for Shared {}

type Locked<'a> = MutexGuard<'a, State>;

impl Crew {
    pub(super) fn new(cores: usize, forks: u32) -> Self {
        let state = Mutex::new(State {
            queues: Queues::new(forks),
            grids: Vec::new(),
            threads: Vec::new(),
            workers: 0,
            watching: 0,
            napping: false,
            asleep: 0,
            alarms: 0,
            waiting: 0,
            lively: false,
            stopping: false,
        });
        let [alarm, nudge, progress] = Default::default();
        Self { forks, cores, state, alarm, nudge, progress }
    }

    pub(super) fn submit(&self, queue: QueueId, task: Task, args: &[u8]) {
        let mut state = self.lock();
        state.queues.push(queue, task, args);
        state.lively = true;
        self.hand_over(state);
    }

    pub(super) fn end_of(&self, queue: QueueId) -> Mark {
        self.lock().queues.end_of(queue)
    }

    pub(super) fn has_passed(&self, mark: Mark) -> bool {
        let state = self.lock();
        if state.queues.has_passed(mark) {
            return true;
        }
        let unstaffed = state.threads.is_empty();
        self.hand_over_now(state);
        // The system gives no thread. Better to block than to be polled for ever.
        let stranded = unstaffed && self.lock().is_stranded();
        if stranded {
            self.wait_for(mark);
        }
        stranded
    }

    pub(super) fn wait_for(&self, mark: Mark) {
        let mut state = self.lock();
        let mut has_run = false;
        while !state.queues.has_passed(mark) {
            state = match state.queues.take_towards(mark) {
                Some(taken) => {
                    has_run = true;
                    self.run(state, taken)
                }
                // What it ran may have freed other queues, and no worker has seen that.
                None if std::mem::take(&mut has_run) => {
                    self.hand_over(state);
                    self.lock()
                }
                None => self.await_progress(state),
            };
        }
        self.hand_over(state);
    }

    pub(super) fn spread(&self, grid: &Grid<'_>) {
        if self.cores == 1 {
            return grid.work(1);
        }
        let address = std::ptr::from_ref(grid).cast();
        let mut state = self.lock();
        state.grids.push(Shared { grid: address, helpers: 0 });
        self.hand_over_now(state);
        grid.work(self.cores);

        let mut state = self.lock();
        while state.grids.iter().any(|shared| shared.grid == address && shared.helpers > 0) {
            state = self.await_progress(state);
        }
        state.grids.retain(|shared| shared.grid != address);
    }

    /// Ends the workers. No work is left, and no other call is under way.
    pub(super) fn stop(&self) {
        let mut state = self.lock();
        state.stopping = true;
        // A worker may be starting another, which it adds to the list before it ends itself.
        while let Some(thread) = state.threads.pop() {
            drop(state);
            self.alarm.notify_all();
            self.nudge.notify_all();
            thread.join();
            state = self.lock();
        }
    }

    /// A worker's life. It starts out counted as watching.
    fn serve(&self) {
        let mut state = self.lock();
        while !state.stopping {
            if let Some(index) = self.grid_in_need(&state) {
                state.watching -= 1;
                state = self.help(state, index);
                state.watching += 1;
            } else if let Some(taken) = state.queues.take_any() {
                state.watching -= 1;
                state = self.run(state, taken);
                state.watching += 1;
            } else if state.watching == 1 && std::mem::take(&mut state.lively) {
                state.napping = true;
                state =
                    self.nudge.wait_timeout(state, NAP).unwrap_or_else(PoisonError::into_inner).0;
                state.napping = false;
            } else {
                state.watching -= 1;
                state.asleep += 1;
                let asleep = |state: &mut State| state.alarms == 0 && !state.stopping;
                state =
                    self.alarm.wait_while(state, asleep).unwrap_or_else(PoisonError::into_inner);
                state.alarms = state.alarms.saturating_sub(1);
            }
        }
    }

    fn run<'a>(&'a self, state: Locked<'a>, taken: Taken) -> Locked<'a> {
        self.hand_over(state);
        // SAFETY: whoever submitted the task vouched for it, and its queue has not passed it.
        unsafe {
            match &taken.task {
                Task::Transfer(transfer) => transfer.run(),
                Task::Call(call) => call.run(&taken.args, |grid| self.spread(grid)),
                Task::Wait(_) => {}
                Task::Stamp(stamp) => stamp.run(),
            }
        }
        let mut state = self.lock();
        state.queues.finish(taken);
        self.report_progress(state)
    }

    fn help<'a>(&'a self, mut state: Locked<'a>, index: usize) -> Locked<'a> {
        state.grids[index].helpers += 1;
        let grid = state.grids[index].grid;
        self.hand_over_now(state);
        // SAFETY: the owner keeps the grid for as long as it has helpers.
        unsafe { (*grid).work(self.cores) };
        let mut state = self.lock();
        state.grids.iter_mut().filter(|shared| shared.grid == grid).for_each(|it| it.helpers -= 1);
        self.report_progress(state)
    }

    fn grid_in_need(&self, state: &State) -> Option<usize> {
        // SAFETY: the owner keeps the grid for as long as it is listed.
        let unfinished = |shared: &Shared| unsafe { (*shared.grid).remaining() > 0 };
        state.grids.iter().position(|shared| shared.helpers + 1 < self.cores && unfinished(shared))
    }

    fn has_work(&self, state: &State) -> bool {
        state.queues.any_runnable() || self.grid_in_need(state).is_some()
    }

    /// Unlocks, making sure that a worker will soon see whatever work may run.
    fn hand_over(&self, mut state: Locked<'_>) {
        if state.watching > 0 || state.stopping || !self.has_work(&state) {
            return;
        }
        if state.asleep > 0 {
            state.asleep -= 1;
            state.alarms += 1;
            state.watching += 1;
            drop(state);
            self.alarm.notify_one();
        } else if state.workers < self.cores + SPARE_WORKERS {
            state.workers += 1;
            state.watching += 1;
            drop(state);
            // SAFETY: `stop` joins the thread before the crew is dropped.
            let thread = unsafe { Thread::start(self, Self::serve) };
            let mut state = self.lock();
            match thread {
                Some(thread) => state.threads.push(thread),
                // Threads that wait or poll still do the work, and the next call tries again.
                None => (state.workers, state.watching) = (state.workers - 1, state.watching - 1),
            }
        }
    }

    /// As [`hand_over`](Self::hand_over), without letting a worker finish its nap.
    fn hand_over_now(&self, mut state: Locked<'_>) {
        if state.napping && self.has_work(&state) {
            state.napping = false;
            drop(state);
            self.nudge.notify_one();
        } else {
            self.hand_over(state);
        }
    }

    fn await_progress<'a>(&self, mut state: Locked<'a>) -> Locked<'a> {
        state.waiting += 1;
        state = self.progress.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state
    }

    fn report_progress<'a>(&self, state: Locked<'a>) -> Locked<'a> {
        if state.waiting > 0 {
            self.progress.notify_all();
        }
        state
    }

    fn lock(&self) -> Locked<'_> {
        self.state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
