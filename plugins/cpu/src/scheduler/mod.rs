//! A device's queues, and the threads that run them.

mod fork;
mod queues;
mod task;
mod thread;
mod workers;

use std::sync::atomic::{Ordering, fence};
use std::sync::{Condvar, Mutex, MutexGuard, PoisonError};

use fork::RepairedAfterFork;
use queues::{Dependencies, Queues, Started};
pub(crate) use queues::{Mark, QueueId};
pub(crate) use task::Task;
use tenon_sdk::Result;
use triomphe::Arc;
use workers::Workers;

use crate::errors::no_memory;
use crate::kernel::Grid;

/// Runs a device's queued work, on its workers and on the threads that wait for that work.
///
/// Only making a queue and submitting a task need memory. Waiting and stopping work without any.
#[derive(Clone)]
pub(crate) struct Scheduler(Arc<Shared>);

struct Shared {
    cores: usize,
    monitor: RepairedAfterFork<Monitor>,
}

#[derive(Default)]
struct Monitor {
    state: Mutex<State>,
    /// Wakes a worker that sleeps.
    wake_sleeper: Condvar,
    /// Wakes the worker that pauses between two looks at the queues.
    wake_poller: Condvar,
    /// A task or a share of a grid has finished.
    progress: Condvar,
}

#[derive(Default)]
struct State {
    queues: Queues,
    grids: Vec<SharedGrid>,
    workers: Workers,
    /// The threads that wait for `progress`.
    waiting: usize,
}

type Locked<'a> = MutexGuard<'a, State>;

/// A grid on the stack of the thread that began it, which keeps it there until it has no helpers.
struct SharedGrid {
    grid: *const Grid<'static>,
    helpers: usize,
}

// SAFETY: a grid is made for many threads to work on.
unsafe impl Send for SharedGrid {}

impl Monitor {
    /// The parent's workers do not exist here, and may have held the lock or been changing what it
    /// guards. So all that they can change is replaced, and leaked rather than dropped.
    fn repair(&mut self) {
        let state = self.state.get_mut().unwrap_or_else(PoisonError::into_inner);
        let mut queues = std::mem::take(&mut state.queues);
        queues.abandon_unfinished();
        let state = Mutex::new(State { queues, ..State::default() });
        std::mem::forget(std::mem::replace(self, Self { state, ..Self::default() }));
    }
}

impl Scheduler {
    pub(crate) fn new(cores: usize) -> Result<Self> {
        let monitor =
            RepairedAfterFork::new(Monitor::default()).ok_or_else(|| no_memory("a device"))?;
        Arc::try_new(Shared { cores, monitor }).map(Self).map_err(|_| no_memory("a device"))
    }

    pub(crate) fn new_queue(&self) -> Result<QueueId> {
        self.lock().queues.add()
    }

    /// Queues a task, with a copy of its arguments.
    ///
    /// # Safety
    ///
    /// The task may be run, on any thread, from now until its queue has passed it.
    pub(crate) unsafe fn submit(&self, queue: QueueId, task: Task, args: &[u8]) -> Result<()> {
        let mut state = self.lock();
        state.queues.push(queue, task, args)?;
        state.workers.note_new_work();
        self.notify_worker(state);
        Ok(())
    }

    /// The point after all that is in the queue now.
    pub(crate) fn end_of(&self, queue: QueueId) -> Mark {
        self.lock().queues.end_of(queue)
    }

    /// Whether all before the mark has finished. If the system refuses every thread, this runs the
    /// work itself, which would otherwise never finish for a caller that only polls.
    pub(crate) fn has_passed(&self, mark: Mark) -> Result<bool> {
        let state = self.lock();
        state.queues.check_not_abandoned(mark)?;
        if state.queues.has_passed(mark) {
            return Ok(true);
        }
        let had_no_worker = state.workers.none_started();
        self.notify_worker_now(state);
        if had_no_worker && self.has_work_but_no_worker() {
            return self.wait_for(mark).map(|()| true);
        }
        Ok(false)
    }

    /// Runs the tasks that the mark depends on, and waits for those that another thread has begun.
    pub(crate) fn wait_for(&self, mark: Mark) -> Result<()> {
        let mut state = self.lock();
        state.queues.check_not_abandoned(mark)?;
        let mut dependencies = Dependencies::new();
        let mut has_run = false;
        while !state.queues.has_passed(mark) {
            state = match state.queues.start_needed_by(mark, &mut dependencies) {
                Some(started) => {
                    has_run = true;
                    self.run(state, started)
                }
                // What it ran may have unblocked other queues, and no worker has seen that.
                None if std::mem::take(&mut has_run) => {
                    self.notify_worker(state);
                    self.lock()
                }
                None => self.await_progress(state),
            };
        }
        self.notify_worker(state);
        Ok(())
    }

    /// Runs the rest of a grid on this thread and on the workers.
    pub(crate) fn spread(&self, grid: &Grid<'_>) {
        let (cores, mut state) = (self.0.cores, self.lock());
        if cores == 1 || state.grids.try_reserve(1).is_err() {
            drop(state);
            return grid.work(1);
        }
        let address = std::ptr::from_ref(grid).cast();
        state.grids.push(SharedGrid { grid: address, helpers: 0 });
        self.notify_worker_now(state);
        grid.work(cores);

        let mut state = self.lock();
        while state.grids.iter().any(|shared| shared.grid == address && shared.helpers > 0) {
            state = self.await_progress(state);
        }
        state.grids.retain(|shared| shared.grid != address);
    }

    fn run<'a>(&'a self, state: Locked<'a>, started: Started) -> Locked<'a> {
        self.notify_worker(state);
        // SAFETY: whoever submitted the task vouched for it, and a queue starts each task once.
        unsafe { started.task.run(&started.args, |grid| self.spread(grid)) };
        // A host that signals with a running kernel through pinned memory relies on the queue's
        // order. Locking and then unlocking does not keep the next task's accesses after this one's.
        fence(Ordering::AcqRel);
        let mut state = self.lock();
        state.queues.finish(started);
        self.report_progress(state)
    }

    fn help_with_grid<'a>(&'a self, mut state: Locked<'a>, index: usize) -> Locked<'a> {
        state.grids[index].helpers += 1;
        let grid = state.grids[index].grid;
        self.notify_worker_now(state);
        // SAFETY: the grid is kept for as long as it has helpers.
        unsafe { (*grid).work(self.0.cores) };
        let mut state = self.lock();
        state.grids.iter_mut().filter(|shared| shared.grid == grid).for_each(|it| it.helpers -= 1);
        self.report_progress(state)
    }

    fn grid_needing_help(&self, state: &State) -> Option<usize> {
        // SAFETY: a grid is kept for as long as it is listed.
        let unfinished = |shared: &SharedGrid| unsafe { (*shared.grid).remaining() > 0 };
        state.grids.iter().position(|it| it.helpers + 1 < self.0.cores && unfinished(it))
    }

    fn has_work(&self, state: &State) -> bool {
        state.queues.any_ready() || self.grid_needing_help(state).is_some()
    }

    fn await_progress<'a>(&self, mut state: Locked<'a>) -> Locked<'a> {
        state.waiting += 1;
        state = self.monitor().progress.wait(state).unwrap_or_else(PoisonError::into_inner);
        state.waiting -= 1;
        state
    }

    fn report_progress<'a>(&self, state: Locked<'a>) -> Locked<'a> {
        if state.waiting > 0 {
            self.monitor().progress.notify_all();
        }
        state
    }

    #[inline]
    fn monitor(&self) -> &Monitor {
        self.0.monitor.get(Monitor::repair)
    }

    #[inline]
    fn lock(&self) -> Locked<'_> {
        self.monitor().state.lock().unwrap_or_else(PoisonError::into_inner)
    }
}
