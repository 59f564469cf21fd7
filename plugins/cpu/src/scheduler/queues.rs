//! The order of work: which task may run next. No threads and no locks here.
//!
//! Nothing searches the queues, so the cost of a task does not grow with their number. All memory
//! is reserved when a queue is added or a task is pushed.

use std::cmp::Reverse;
use std::collections::{BinaryHeap, TryReserveError, VecDeque};
use std::mem;

use smallvec::SmallVec;
use tenon_sdk::{Error, Result, status};

use super::Task;
use crate::errors::no_memory;

/// Names one of a device's queues.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct QueueId(usize);

/// The point in a queue after its first `tasks` tasks.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Mark {
    queue: QueueId,
    tasks: u64,
}

/// A chain of marks, each of which waits for the next. A waiting thread keeps it between tasks, so
/// that it walks a long chain of streams once and not once for each task.
pub(super) type Dependencies = SmallVec<[Mark; 4]>;

/// A task that a thread has begun, which holds up its queue until it is [finished](Queues::finish).
pub(super) struct Started {
    queue: QueueId,
    pub(super) task: Task,
    pub(super) args: Vec<u8>,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Status {
    #[default]
    Empty,
    /// Its next task waits for a mark that has not passed.
    Blocked(Mark),
    Ready,
    Running,
}

#[derive(Default)]
struct Queue {
    status: Status,
    submitted: u64,
    finished: u64,
    /// In a forked child: how many tasks had finished, if some had not. The rest never will.
    abandoned_after: Option<u64>,
    /// Each task, and how many of `args` are its own.
    tasks: VecDeque<(Task, usize)>,
    args: VecDeque<u8>,
    /// Lent to the running task, to hold its arguments in one piece.
    scratch: Vec<u8>,
    /// The most arguments that any task has had, for which `scratch` has room when it is back.
    longest_args: usize,
    /// The queues that have a wait for this one, each with the count of tasks that it waits for.
    waiters: BinaryHeap<Reverse<(u64, QueueId)>>,
    in_ready_list: bool,
}

impl Queue {
    #[inline]
    fn reserve_task(&mut self, args: usize) -> Result<(), TryReserveError> {
        if args > self.longest_args {
            self.scratch.try_reserve(args)?;
            self.longest_args = args;
        }
        self.args.try_reserve(args)?;
        self.tasks.try_reserve(1)
    }
}

#[derive(Default)]
pub(super) struct Queues {
    queues: Vec<Queue>,
    /// Every ready queue, the longest waiting first. One that a waiting thread has started stays
    /// here until it reaches the front. No queue is listed twice, and there is room for all.
    ready_list: VecDeque<QueueId>,
    ready_count: usize,
}

impl Queues {
    pub(super) fn add(&mut self) -> Result<QueueId> {
        let count = self.queues.len();
        let reserved = self.ready_list.try_reserve(count + 1 - self.ready_list.len());
        reserved.and(self.queues.try_reserve(1)).map_err(|_| no_memory("a stream"))?;
        self.queues.push(Queue::default());
        Ok(QueueId(count))
    }

    #[inline]
    pub(super) fn push(&mut self, id: QueueId, task: Task, args: &[u8]) -> Result<()> {
        self.check_not_abandoned(self.end_of(id))?;
        self.queues[id.0].reserve_task(args.len()).map_err(|_| no_memory("queued work"))?;
        if let Task::Wait(mark) = task {
            self.check_not_abandoned(mark)?;
            if self.has_passed(mark) {
                return Ok(());
            }
            let waiters = &mut self.queues[mark.queue.0].waiters;
            waiters.try_reserve(1).map_err(|_| no_memory("queued work"))?;
            waiters.push(Reverse((mark.tasks, id)));
        }
        let queue = &mut self.queues[id.0];
        queue.tasks.push_back((task, args.len()));
        queue.args.extend(args);
        queue.submitted += 1;
        if queue.status == Status::Empty {
            self.update_status(id);
        }
        Ok(())
    }

    pub(super) fn end_of(&self, queue: QueueId) -> Mark {
        Mark { queue, tasks: self.queues[queue.0].submitted }
    }

    pub(super) fn has_passed(&self, mark: Mark) -> bool {
        self.queues[mark.queue.0].finished >= mark.tasks
    }

    #[inline]
    pub(super) fn check_not_abandoned(&self, mark: Mark) -> Result<()> {
        match self.queues[mark.queue.0].abandoned_after {
            Some(finished) if mark.tasks > finished => Err(Error::new(
                status::DEVICE_LOST,
                "work was unfinished when this process was forked, and goes on only in its parent",
            )),
            _ => Ok(()),
        }
    }

    pub(super) fn any_ready(&self) -> bool {
        self.ready_count > 0
    }

    /// Begins any task that may run.
    pub(super) fn start_any(&mut self) -> Option<Started> {
        loop {
            let id = self.ready_list.pop_front()?;
            let queue = &mut self.queues[id.0];
            queue.in_ready_list = false;
            if queue.status == Status::Ready {
                return self.start(id);
            }
        }
    }

    /// Begins a task that must finish before `target` can pass, which it has not yet.
    #[inline]
    pub(super) fn start_needed_by(
        &mut self,
        target: Mark,
        dependencies: &mut Dependencies,
    ) -> Option<Started> {
        while dependencies.last().is_some_and(|&mark| self.has_passed(mark)) {
            dependencies.pop();
        }
        let mut id = dependencies.last().unwrap_or(&target).queue;
        // A wait is for tasks submitted before it, so this cannot go round in a circle.
        while let Status::Blocked(mark) = self.queues[id.0].status {
            // Without memory the chain is walked again next time, which is only slower.
            if dependencies.try_reserve(1).is_ok() {
                dependencies.push(mark);
            }
            id = mark.queue;
        }
        if self.queues[id.0].status == Status::Ready { self.start(id) } else { None }
    }

    #[inline]
    pub(super) fn finish(&mut self, Started { queue: id, mut args, .. }: Started) {
        let queue = &mut self.queues[id.0];
        // A task that was pushed meanwhile may have made a longer one.
        if args.capacity() > queue.scratch.capacity() {
            args.clear();
            queue.scratch = args;
        }
        queue.finished += 1;
        self.update_status(id);
        while let Some(waiter) = self.pop_satisfied_waiter(id) {
            if matches!(self.queues[waiter.0].status, Status::Blocked(_)) {
                self.update_status(waiter);
            }
        }
    }

    /// Gives up all unfinished work, in the child of a fork. A worker may have been changing any
    /// queue, so only their counts are trusted, and what they held is leaked.
    pub(super) fn abandon_unfinished(&mut self) {
        for queue in &mut self.queues {
            let Queue { submitted, finished, .. } = *queue;
            let abandoned_after = (finished < submitted).then_some(finished);
            let emptied = Queue { submitted, finished, abandoned_after, ..Queue::default() };
            mem::forget(mem::replace(queue, emptied));
        }
        // Its buffer is whole, since only `add` moves it.
        self.ready_list.clear();
        self.ready_count = 0;
    }

    #[inline]
    fn pop_satisfied_waiter(&mut self, id: QueueId) -> Option<QueueId> {
        let queue = &mut self.queues[id.0];
        let &Reverse((tasks, waiter)) = queue.waiters.peek()?;
        (tasks <= queue.finished).then(|| queue.waiters.pop())?;
        Some(waiter)
    }

    /// Looks at the next task of a queue that is neither ready nor running one.
    #[inline]
    fn update_status(&mut self, id: QueueId) {
        let status = match self.queues[id.0].tasks.front() {
            None => Status::Empty,
            Some(&(Task::Wait(mark), _)) if !self.has_passed(mark) => Status::Blocked(mark),
            Some(_) => Status::Ready,
        };
        let queue = &mut self.queues[id.0];
        queue.status = status;
        if status == Status::Ready {
            self.ready_count += 1;
            if !mem::replace(&mut queue.in_ready_list, true) {
                self.ready_list.push_back(id);
            }
        }
    }

    #[inline]
    fn start(&mut self, id: QueueId) -> Option<Started> {
        let queue = &mut self.queues[id.0];
        let (task, length) = queue.tasks.pop_front()?;
        let mut args = mem::take(&mut queue.scratch);
        args.extend(queue.args.drain(..length));
        queue.status = Status::Running;
        self.ready_count -= 1;
        Some(Started { queue: id, task, args })
    }
}
