//! A device's queues, and the threads that run them.

mod crew;
mod queues;
mod thread;

use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};
use std::sync::atomic::{AtomicBool, AtomicPtr, AtomicU32, AtomicUsize};

use crew::Crew;
pub(crate) use queues::{Mark, QueueId, Task};

use crate::kernel::Grid;

/// Gives each process a [`Crew`] of its own. The child of a `fork` has none of its parent's
/// threads, and one of them may have held the crew's lock, so the child abandons that crew.
pub(crate) struct Scheduler {
    cores: usize,
    crew: AtomicPtr<Crew>,
    queues: AtomicUsize,
}

/// How many forks lie between this process and the one that first opened a device.
static FORKS: AtomicU32 = AtomicU32::new(0);

fn count_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    static COUNTING: AtomicBool = AtomicBool::new(false);
    // Racers both register, which does no harm; waiting for one another could.
    if !COUNTING.load(Acquire) {
        // SAFETY: the handler only touches an atomic, and glibc drops it if we are unloaded.
        unsafe { libc::pthread_atfork(None, None, Some(in_child)) };
        COUNTING.store(true, Release);
    }
}

impl Scheduler {
    pub(crate) fn new(cores: usize) -> Self {
        count_forks();
        let crew = Box::into_raw(Box::new(Crew::new(cores, FORKS.load(Relaxed))));
        Self { cores, crew: AtomicPtr::new(crew), queues: AtomicUsize::new(0) }
    }

    pub(crate) fn new_queue(&self) -> QueueId {
        QueueId(self.queues.fetch_add(1, Relaxed))
    }

    /// Queues a task, with a copy of its arguments.
    ///
    /// # Safety
    ///
    /// The task may be run, on any thread, from now until its queue has passed it.
    pub(crate) unsafe fn submit(&self, queue: QueueId, task: Task, args: &[u8]) {
        self.crew().submit(queue, task, args);
    }

    /// The point after all that is in the queue now.
    pub(crate) fn end_of(&self, queue: QueueId) -> Mark {
        self.crew().end_of(queue)
    }

    pub(crate) fn has_passed(&self, mark: Mark) -> bool {
        self.crew().has_passed(mark)
    }

    pub(crate) fn wait_for(&self, mark: Mark) {
        self.crew().wait_for(mark);
    }

    /// Runs the rest of a grid on this thread and on the workers.
    pub(crate) fn spread(&self, grid: &Grid<'_>) {
        self.crew().spread(grid);
    }

    fn crew(&self) -> &Crew {
        loop {
            let (current, forks) = (self.crew.load(Acquire), FORKS.load(Relaxed));
            // SAFETY: a published crew is freed only when `self` is dropped.
            let crew = unsafe { &*current };
            if crew.forks == forks {
                return crew;
            }
            let fresh = Box::into_raw(Box::new(Crew::new(self.cores, forks)));
            if self.crew.compare_exchange(current, fresh, AcqRel, Acquire).is_err() {
                // SAFETY: it was never published.
                drop(unsafe { Box::from_raw(fresh) });
            }
        }
    }
}

impl Drop for Scheduler {
    fn drop(&mut self) {
        self.crew().stop();
        // SAFETY: the crew is this process's own, and its workers have ended.
        drop(unsafe { Box::from_raw(*self.crew.get_mut()) });
    }
}
