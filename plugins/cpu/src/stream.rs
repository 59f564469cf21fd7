//! Streams and events, on the scheduler's queues and marks.

use std::sync::{Mutex, MutexGuard, PoisonError};

use tenon_sdk::{Result, Streams};

use crate::device::Device;
use crate::scheduler::{Mark, QueueId, Task};

/// Where work goes.
#[derive(Clone, Copy, Debug)]
pub enum Stream {
    /// It runs inside the call, on the caller's thread.
    Immediate,
    /// It joins a queue.
    Queued(QueueId),
}

/// The latest record, if there is one.
#[derive(Debug, Default)]
pub struct Event(Mutex<Option<Mark>>);

impl Event {
    fn record(&self) -> MutexGuard<'_, Option<Mark>> {
        self.0.lock().unwrap_or_else(PoisonError::into_inner)
    }

    fn mark(&self) -> Option<Mark> {
        *self.record()
    }
}

impl Device {
    fn end_of(&self, stream: &Stream) -> Option<Mark> {
        match *stream {
            Stream::Immediate => None,
            Stream::Queued(queue) => Some(self.scheduler.end_of(queue)),
        }
    }

    fn has_passed(&self, mark: Option<Mark>) -> Result<bool> {
        Ok(mark.is_none_or(|mark| self.scheduler.has_passed(mark)))
    }

    fn wait_for(&self, mark: Option<Mark>) -> Result<()> {
        if let Some(mark) = mark {
            self.scheduler.wait_for(mark);
        }
        Ok(())
    }
}

impl Streams for Device {
    type Stream = Stream;
    type Event = Event;

    fn create_stream(&self) -> Result<Stream> {
        Ok(Stream::Queued(self.scheduler.new_queue()))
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
        // Locked first, or a racing record could put an earlier point in place of a later one.
        let mut record = event.record();
        *record = self.end_of(stream);
        Ok(())
    }

    fn wait_event(&self, stream: &Stream, event: &Event) -> Result<()> {
        match (*stream, event.mark()) {
            (Stream::Queued(queue), Some(mark)) => {
                // SAFETY: a wait touches no memory.
                unsafe { self.scheduler.submit(queue, Task::Wait(mark), &[]) };
                Ok(())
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
}
