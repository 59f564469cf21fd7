//! The order of work: which task may run next. No threads and no locks here.

use std::collections::VecDeque;

use crate::kernel::Call;
use crate::stamp::Stamp;
use crate::transfer::Transfer;

/// Names one of a device's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct QueueId(pub(super) usize);

/// The point in a queue after its first `tasks` tasks.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Mark {
    queue: QueueId,
    tasks: u64,
    /// A mark from before a `fork` has passed: the device was idle.
    forks: u32,
}

pub(crate) enum Task {
    Transfer(Transfer),
    Call(Call),
    Wait(Mark),
    Stamp(Stamp),
}

// SAFETY: whoever submits a task lends its memory and its kernel to any thread.
unsafe impl Send for Task {}

/// A task that a thread has taken, which holds up its queue until it is [finished](Queues::finish).
pub(super) struct Taken {
    queue: QueueId,
    pub(super) task: Task,
    pub(super) args: Vec<u8>,
}

#[derive(Default)]
struct Queue {
    /// Each task, and how many of `args` are its own.
    tasks: VecDeque<(Task, usize)>,
    args: VecDeque<u8>,
    /// Lent to the running task for its arguments, so that the steady state allocates nothing.
    scratch: Vec<u8>,
    running: bool,
    submitted: u64,
    finished: u64,
}

pub(super) struct Queues {
    forks: u32,
    queues: Vec<Queue>,
    /// The queues that have tasks and run none, the longest waiting first.
    pending: VecDeque<QueueId>,
}

impl Queues {
    pub(super) fn new(forks: u32) -> Self {
        Self { forks, queues: Vec::new(), pending: VecDeque::new() }
    }

    pub(super) fn push(&mut self, id: QueueId, task: Task, args: &[u8]) {
        if self.queues.len() <= id.0 {
            self.queues.resize_with(id.0 + 1, Queue::default);
        }
        let queue = &mut self.queues[id.0];
        if queue.submitted == queue.finished {
            self.pending.push_back(id);
        }
        queue.tasks.push_back((task, args.len()));
        queue.args.extend(args);
        queue.submitted += 1;
    }

    pub(super) fn end_of(&self, queue: QueueId) -> Mark {
        let tasks = self.queues.get(queue.0).map_or(0, |queue| queue.submitted);
        Mark { queue, tasks, forks: self.forks }
    }

    pub(super) fn has_passed(&self, mark: Mark) -> bool {
        let queue = self.queues.get(mark.queue.0).filter(|_| mark.forks == self.forks);
        queue.is_none_or(|queue| queue.finished >= mark.tasks)
    }

    pub(super) fn any_runnable(&self) -> bool {
        self.pending.iter().any(|&id| self.blocker(id).is_none())
    }

    /// Any task that may run.
    pub(super) fn take_any(&mut self) -> Option<Taken> {
        let place = self.pending.iter().position(|&id| self.blocker(id).is_none())?;
        self.take(place)
    }

    /// A task that may run and that the mark, which has not passed, waits for.
    pub(super) fn take_towards(&mut self, mut mark: Mark) -> Option<Taken> {
        // A wait is for tasks submitted before it, so this cannot go round in a circle.
        while !self.queues[mark.queue.0].running {
            match self.blocker(mark.queue) {
                Some(earlier) => mark = earlier,
                None => return self.take(self.pending.iter().position(|&id| id == mark.queue)?),
            }
        }
        None
    }

    pub(super) fn finish(&mut self, taken: Taken) {
        let queue = &mut self.queues[taken.queue.0];
        (queue.running, queue.scratch) = (false, taken.args);
        queue.finished += 1;
        if !queue.tasks.is_empty() {
            self.pending.push_back(taken.queue);
        }
    }

    /// The mark for which a queue's next task still waits.
    fn blocker(&self, id: QueueId) -> Option<Mark> {
        match self.queues[id.0].tasks.front() {
            Some(&(Task::Wait(mark), _)) if !self.has_passed(mark) => Some(mark),
            _ => None,
        }
    }

    fn take(&mut self, place: usize) -> Option<Taken> {
        let id = self.pending.remove(place)?;
        let queue = &mut self.queues[id.0];
        let (task, length) = queue.tasks.pop_front()?;
        let mut args = std::mem::take(&mut queue.scratch);
        args.clear();
        args.extend(queue.args.drain(..length));
        queue.running = true;
        Some(Taken { queue: id, task, args })
    }
}
