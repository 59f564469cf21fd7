//! Streams, the scope within which their work may borrow, and events.

use std::time::Duration;

use tenon_abi::{self as abi, status};

use crate::engine::Handle;
use crate::engine::stream::{self, SyncGuard};
use crate::{Device, Queue, Result};

/// A lease of one of a device's streams, which goes back to the pool on drop.
#[derive(Debug)]
pub struct Stream {
    handle: Handle,
    _device: Device,
}

impl Stream {
    pub(crate) fn new(device: &Device, flags: u32) -> Result<Self> {
        Ok(Self { handle: stream::acquire(device.handle, flags)?, _device: device.clone() })
    }

    /// Lets `work` queue copies and launches, then waits for them all, even if it fails or panics.
    /// The host runs alongside the device inside `work`. Nest scopes to use several streams.
    ///
    /// ```no_run
    /// # fn f(stream: tenon_runtime::Stream, buffer: tenon_runtime::Buffer<u8>) {
    /// let (input, mut output) = (vec![1; 64], vec![0; 64]);
    /// stream.scope(|queue| {
    ///     queue.write(&buffer, &input)?;
    ///     queue.read(&buffer, &mut output)
    /// });
    /// # }
    /// ```
    ///
    /// What the work uses must outlive the scope:
    ///
    /// ```compile_fail,E0597
    /// # fn f(stream: tenon_runtime::Stream, buffer: tenon_runtime::Buffer<u8>) {
    /// stream.scope(|queue| {
    ///     let input = vec![1; 64];
    ///     queue.write(&buffer, &input)
    /// });
    /// # }
    /// ```
    ///
    /// So a buffer cannot be dropped under a copy:
    ///
    /// ```compile_fail
    /// # fn f(stream: tenon_runtime::Stream, buffer: tenon_runtime::Buffer<u8>) {
    /// stream.scope(|queue| {
    ///     queue.fill_bytes(&buffer, 0)?;
    ///     Ok(drop(buffer))
    /// });
    /// # }
    /// ```
    ///
    /// Nor can the host look at memory that a copy is writing:
    ///
    /// ```compile_fail
    /// # fn f(stream: tenon_runtime::Stream, buffer: tenon_runtime::Buffer<u8>) {
    /// let mut output = vec![0; 64];
    /// stream.scope(|queue| {
    ///     queue.read(&buffer, &mut output)?;
    ///     Ok(output[0])
    /// });
    /// # }
    /// ```
    ///
    /// And the queue cannot leave its scope:
    ///
    /// ```compile_fail
    /// # fn f(stream: tenon_runtime::Stream) {
    /// let escaped = stream.scope(|queue| Ok(queue));
    /// # }
    /// ```
    ///
    /// # Aborts
    ///
    /// If the plugin again and again fails to wait, without saying that the device is lost, the
    /// work may still be using what it borrowed. The process then aborts rather than return.
    pub fn scope<'env, R>(&'env self, work: impl FnOnce(&Queue<'env>) -> Result<R>) -> Result<R> {
        let mut waiter = Waiter(Some(SyncGuard::new(self.handle)?));
        let result = work(&Queue::new(self.handle));
        let waited = waiter.wait();
        result.and_then(|value| waited.map(|()| value))
    }

    /// A queue that nothing waits for, for work that must outlast the function that queues it.
    ///
    /// # Safety
    ///
    /// All that is passed to the queue must be treated as still borrowed until the work is known
    /// to have finished, through [`Self::sync`], [`Self::is_idle`] or an event.
    pub unsafe fn unscoped(&self) -> Queue<'_> {
        Queue::new(self.handle)
    }

    /// Waits for all that has been queued.
    #[inline]
    pub fn sync(&self) -> Result<()> {
        stream::sync(self.handle)
    }

    /// Whether all that has been queued has finished. It never blocks.
    pub fn is_idle(&self) -> Result<bool> {
        stream::query(self.handle)
    }

    /// Makes an event stand for all that has been queued so far.
    pub fn record(&self, event: &Event) -> Result<()> {
        stream::record_event(event.handle, self.handle)
    }

    /// Makes later work wait for an event's latest record.
    pub fn wait_for(&self, event: &Event) -> Result<()> {
        stream::wait_event(self.handle, event.handle)
    }

    /// The vendor's stream, for as long as this lease lasts. See [`Device::native`].
    ///
    /// What is queued on it runs in order with this stream's work. [`Self::is_idle`] and the pool
    /// may overlook it until [`Self::sync`] or [`Self::record`], so call one before the drop.
    pub fn native(&self) -> Result<u64> {
        stream::native(self.handle)
    }

    /// The plugin's own handle, which is what the calls of a [`Device::extension`] take.
    pub fn plugin_handle(&self) -> Result<*mut abi::Stream> {
        stream::plugin_handle(self.handle)
    }
}

impl Drop for Stream {
    fn drop(&mut self) {
        // SAFETY: nothing else can be using it.
        drop(unsafe { stream::release(self.handle) });
    }
}

/// Waits for a scope's work, at the latest when it is dropped by a panic.
struct Waiter(Option<SyncGuard>);

impl Waiter {
    const ATTEMPTS: usize = 8;

    fn wait(&mut self) -> Result<()> {
        let Some(stream) = &self.0 else { return Ok(()) };
        let mut first = Ok(());
        for _ in 0..Self::ATTEMPTS {
            match stream.sync() {
                Err(error) if error.status() != status::DEVICE_LOST => {
                    first = first.and(Err(error))
                }
                finished => {
                    // Only now, so that a panic on the way here leaves the drop to wait.
                    self.0 = None;
                    return first.and(finished);
                }
            }
        }
        std::process::abort()
    }
}

impl Drop for Waiter {
    fn drop(&mut self) {
        drop(self.wait());
    }
}

/// A point in a stream, which the host or another stream of the device can wait for.
#[derive(Debug)]
pub struct Event {
    handle: Handle,
    _device: Device,
}

impl Event {
    pub(crate) fn new(device: &Device, flags: u32) -> Result<Self> {
        Ok(Self { handle: stream::create_event(device.handle, flags)?, _device: device.clone() })
    }

    /// Waits for its latest record.
    pub fn sync(&self) -> Result<()> {
        stream::sync_event(self.handle)
    }

    /// Whether its latest record has finished. It never blocks.
    pub fn is_complete(&self) -> Result<bool> {
        stream::query_event(self.handle)
    }

    /// The time from when `earlier` finished to when this did, or zero if this came first. It never
    /// blocks.
    ///
    /// Both are from [`Device::timed_event`] and have been recorded, or it gives
    /// `INVALID_ARGUMENT`. While either is pending it gives `WOULD_BLOCK`.
    pub fn duration_since(&self, earlier: &Self) -> Result<Duration> {
        let nanoseconds = stream::elapsed(earlier.handle, self.handle)?;
        Ok(Duration::from_nanos(nanoseconds.try_into().unwrap_or(0)))
    }
}

impl Drop for Event {
    fn drop(&mut self) {
        // SAFETY: nothing else can be using it, and the ABI lets it be pending.
        drop(unsafe { stream::destroy_event(self.handle) });
    }
}
