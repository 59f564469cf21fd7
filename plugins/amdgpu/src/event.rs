//! Events. Recording a pending HIP event again is undefined, so each record gets one of its own.

use std::ptr;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::thread;
use std::time::Duration;

use tenon_plugin_support::Handle;
use tenon_sdk::Result;

use crate::context::Context;
use crate::driver::api::Api;
use crate::query_guard::QueryGuard;
use crate::queue::Queue;

/// How often a record is asked about, when HIP refuses to wait for it.
const POLL_INTERVAL: Duration = Duration::from_micros(100);

pub struct Event {
    /// What each record's HIP event is made with.
    flags: u32,
    /// A thread that waits for a record shares it, so that another may replace it meanwhile.
    latest: Mutex<Option<Arc<Record>>>,
}

/// A HIP event that is recorded once.
pub struct Record {
    pub handle: Handle,
    /// HIP locks an event for the whole of a wait for it, and while it queues a stream's wait.
    pub guard: QueryGuard,
    context: Arc<Context>,
    queue: Arc<Queue>,
    /// Its number among the queue's calls.
    number: u64,
    /// The calls up to this number have finished when it has.
    covers: u64,
    seen_finished: AtomicBool,
}

impl Event {
    pub fn new(flags: u32) -> Self {
        Self { flags, latest: Mutex::default() }
    }

    pub fn record(&self, context: &Arc<Context>, queue: &Arc<Queue>) -> Result<()> {
        let record = Record::new(context, queue, self.flags)?;
        let earlier = self.slot().replace(Arc::new(record));
        // Only now, with the lock released, may this call HIP.
        drop(earlier);
        Ok(())
    }

    pub fn latest(&self) -> Option<Arc<Record>> {
        self.slot().clone()
    }

    fn slot(&self) -> MutexGuard<'_, Option<Arc<Record>>> {
        self.latest.lock().unwrap_or_else(PoisonError::into_inner)
    }
}

impl Record {
    pub fn new(context: &Arc<Context>, queue: &Arc<Queue>, flags: u32) -> Result<Self> {
        let mut handle = ptr::null_mut();
        // SAFETY: the pointer is to a local.
        let create = |hip: &Api| unsafe { hip.hipEventCreateWithFlags(&mut handle, flags) };
        context.check(context.enter(create)?)?;
        let before = queue.progress.latest();
        let mut record = Self {
            handle: Handle(handle),
            guard: QueryGuard::new(),
            context: context.clone(),
            queue: queue.clone(),
            number: 0,
            covers: before,
            seen_finished: AtomicBool::new(false),
        };
        // SAFETY: both are live, and of this device.
        let (returned, number) = context
            .enter(|hip| queue.submit_marker(|on| unsafe { hip.hipEventRecord(handle, on) }))?;
        record.number = number;
        // Another thread's call that was counted in between may have come after the record.
        if number == before + 1 {
            record.covers = number;
        }
        context.check(returned).map(|()| record)
    }

    /// Whether a wait or a query, of the record or of its stream, has seen it finish.
    pub fn is_known_finished(&self) -> bool {
        if self.queue.progress.has_finished(self.number) {
            self.seen_finished.store(true, Ordering::Release);
        }
        self.seen_finished.load(Ordering::Acquire)
    }

    pub fn query(&self) -> Result<bool> {
        if self.is_known_finished() {
            return Ok(true);
        }
        // SAFETY: the record is live.
        let ask = || self.context.ask(|hip| unsafe { hip.hipEventQuery(self.handle.0) });
        let done = self.guard.try_query(ask).map_or(Ok(false), |it| self.context.is_done(it))?;
        Ok(self.note(done))
    }

    pub fn wait(&self) -> Result<()> {
        // SAFETY: the record is live.
        let wait = || self.context.ask(|hip| unsafe { hip.hipEventSynchronize(self.handle.0) });
        while !self.is_known_finished()
            && !self.note(self.context.is_done(self.guard.blocking(wait))?)
            && !self.query()?
        {
            thread::sleep(POLL_INTERVAL);
        }
        Ok(())
    }

    fn note(&self, done: bool) -> bool {
        if done {
            self.seen_finished.store(true, Ordering::Release);
            self.queue.progress.finish(self.covers);
        }
        done
    }
}

impl Drop for Record {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use. HIP keeps what queued waits still need.
        self.context.release_or_warn(|hip| unsafe { hip.hipEventDestroy(self.handle.0) });
    }
}
