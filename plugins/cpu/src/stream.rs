//! Streams and events, on the scheduler's queues and marks.

use std::sync::{Mutex, MutexGuard, OnceLock, PoisonError};
use std::time::Instant;

use tenon_sdk::{Result, Streams};

use crate::device::Device;
use crate::errors::no_memory;
use crate::scheduler::{Mark, QueueId, Task};
use crate::stamp::{self, Stamp, Time};

/// Where work goes.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// It runs inside the call, on the caller's thread.
    Immediate,
    /// It joins a queue.
    Queued(QueueId),
}

/// A point in a queue.
#[derive(Debug, Default)]
pub struct Event {
    timed: bool,
    latest: Mutex<Record>,
}

#[derive(Clone, Debug, Default)]
struct Record {
    mark: Option<Mark>,
    time: Option<Time>,
}

impl Event {
    fn record(&self) -> MutexGuard<'_, Record> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn mark(&self) -> Option<Mark> {
        self.record().mark
    }
}

impl Device {
    /// Runs a task now or queues it, as the stream demands.
    ///
    /// # Safety
    ///
    /// The task may be run once, on any thread, until the stream has passed it.
    #[inline(always)]
    pub(crate) unsafe fn submit(&self, stream: &Stream, task: Task, args: &[u8]) -> Result<()> {
        // SAFETY: passed on to the caller.
        unsafe {
            match *stream {
                Stream::Immediate => task.run(args, |grid| self.scheduler.spread(grid)),
                Stream::Queued(queue) => self.scheduler.submit(queue, task, args)?,
            }
        }
        Ok(())
    }

    fn end_of(&self, stream: &Stream) -> Option<Mark> {
        match *stream {
            Stream::Immediate => None,
            Stream::Queued(queue) => Some(self.scheduler.end_of(queue)),
        }
    }

    fn has_passed(&self, mark: Option<Mark>) -> Result<bool> {
        mark.map_or(Ok(true), |mark| self.scheduler.has_passed(mark))
    }

    fn wait_for(&self, mark: Option<Mark>) -> Result<()> {
        mark.map_or(Ok(()), |mark| self.scheduler.wait_for(mark))
    }

    fn stamp(&self, stream: &Stream) -> Result<Time> {
        let time = Time::try_new(OnceLock::new()).map_err(|_| no_memory("an event's time"))?;
        let stamp = Stamp::new(&time);
        // SAFETY: a stamp owns what it touches. It runs once: on the stream, or else here.
        unsafe { self.submit(stream, Task::Stamp(stamp), &[]).inspect_err(|_| stamp.run()) }?;
        Ok(time)
    }

    /// When a timed event's latest record finished, if it has.
    fn time_of(&self, event: &Event) -> Result<Option<Instant>> {
        let Record { mark, time } = event.record().clone();
        let passed = self.has_passed(mark)?;
        Ok(time.filter(|_| passed).and_then(|time| time.get().copied()))
    }
}

impl Streams for Device {
    type Stream = Stream;
    type Event = Event;

    fn create_stream(&self) -> Result<Stream> {
        self.scheduler.new_queue().map(Stream::Queued)
    }

    #[inline]
    fn immediate_stream(&self) -> Option<&Stream> {
        Some(&Stream::Immediate)
    }

    fn query_stream(&self, stream: &Stream) -> Result<bool> {
        self.has_passed(self.end_of(stream))
    }

    fn sync_stream(&self, stream: &Stream) -> Result<()> {
        self.wait_for(self.end_of(stream))
    }

    fn create_event(&self) -> Result<Event> {
        Ok(Event::default())
    }

    fn record_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        let time = event.timed.then(|| self.stamp(stream)).transpose()?;
        // Locked first, or a racing record could put an earlier point in place of a later one.
        let mut record = event.record();
        *record = Record { mark: self.end_of(stream), time };
        Ok(())
    }

    fn wait_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        match (*stream, event.mark()) {
            (Stream::Queued(queue), Some(mark)) => {
                // SAFETY: a wait touches no memory.
                unsafe { self.scheduler.submit(queue, Task::Wait(mark), &[]) }
            }
            (_, mark) => self.wait_for(mark),
        }
    }

    fn query_event(&self, event: &Event) -> Result<bool> {
        self.has_passed(event.mark())
    }

    fn sync_event(&self, event: &Event) -> Result<()> {
        self.wait_for(event.mark())
    }

    fn create_timed_event(&self) -> Result<Event> {
        Ok(Event { timed: true, ..Event::default() })
    }

    fn elapsed(&self, start: &Event, end: &Event) -> Result<Option<i64>> {
        let times = self.time_of(start)?.zip(self.time_of(end)?);
        Ok(times.map(|(start, end)| stamp::nanoseconds(start, end)))
    }
}
