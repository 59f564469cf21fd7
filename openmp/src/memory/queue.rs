//! The stream that one construct's work goes on.

use std::cell::{Cell, RefCell};
use std::mem::MaybeUninit;
use std::sync::atomic::Ordering::Relaxed;

use tenon_abi::{ACQUIRE_NO_WAIT, status};
use tenon_capi_client::{Event, Result, Stream};
use tenon_openmp_mapping::Marker;

use crate::context::Context;
use crate::device::Device;
use crate::once::lock;

/// This many words can be staged with no allocation.
const INLINE_WORDS: usize = 32;

#[derive(Debug)]
pub struct Queue<'a> {
    device: &'a Device,
    /// Whether work may be left unfinished.
    queues: Cell<bool>,
    /// Nothing until the first work needs it. [`Stream::BLOCKING`] if none was to be had.
    stream: Cell<Option<Stream>>,
    /// Other constructs are likely to run beside this one.
    nowait: bool,
    unfinished: Cell<bool>,
    marker: Cell<Option<Event>>,
    /// The context that was made current with the lease.
    entered: Cell<Option<&'static Context>>,
    /// Values of ours that queued copies read.
    inline: [Cell<MaybeUninit<u64>>; INLINE_WORDS],
    inline_count: Cell<usize>,
    spilled: RefCell<Vec<Box<[u64]>>>,
}

impl<'a> Queue<'a> {
    #[inline]
    pub fn blocking(device: &'a Device) -> Self {
        Self {
            device,
            queues: Cell::new(false),
            stream: Cell::new(None),
            nowait: false,
            unfinished: Cell::new(false),
            marker: Cell::new(None),
            entered: Cell::new(None),
            inline: [const { Cell::new(MaybeUninit::uninit()) }; INLINE_WORDS],
            inline_count: Cell::new(0),
            spilled: RefCell::new(Vec::new()),
        }
    }

    /// Has the work go on one stream, if the device uses them.
    #[inline]
    pub fn start_queueing(&mut self, nowait: bool) {
        self.nowait = nowait;
        self.queues.set(self.device.uses_streams());
    }

    /// Goes back to blocking work, unless there is a stream already or one would help to overlap.
    #[inline]
    pub fn block_if_unused(&self) {
        if self.stream.get().is_none() && !self.expects_others() {
            self.queues.set(false);
        }
    }

    #[inline]
    fn expects_others(&self) -> bool {
        self.nowait || self.device.contended.load(Relaxed)
    }

    #[inline]
    pub fn is_queueing(&self) -> bool {
        self.queues.get()
    }

    /// The stream for work that is about to be submitted.
    #[inline]
    pub fn for_work(&self) -> Result<Stream> {
        let stream = match self.stream.get() {
            Some(stream) => stream,
            None if self.queues.get() => self.lease()?,
            None => return Ok(Stream::BLOCKING),
        };
        self.unfinished.set(stream != Stream::BLOCKING);
        Ok(stream)
    }

    /// If every stream is taken, the work is blocking after all.
    #[inline(never)]
    fn lease(&self) -> Result<Stream> {
        let stream = match self.device.handle.acquire(ACQUIRE_NO_WAIT) {
            Ok(stream) => {
                let context = self.device.context.get().and_then(Option::as_ref);
                // SAFETY: a forked child gets no lease of a driver's stream.
                self.entered.set(context.filter(|context| unsafe { context.enter() }));
                stream
            }
            Err(it) if matches!(it.status, status::POOL_EXHAUSTED | status::WOULD_BLOCK) => {
                Stream::BLOCKING
            }
            Err(error) => return Err(error),
        };
        self.stream.set(Some(stream));
        Ok(stream)
    }

    #[inline]
    pub fn finish(&self) -> Result<()> {
        self.stream.get().filter(|_| self.unfinished.replace(false)).map_or(Ok(()), Stream::sync)
    }

    /// Copies words to where they stay for as long as the queue does, and gives their address.
    #[inline]
    pub fn stage(&self, words: &[u64]) -> usize {
        let used = self.inline_count.get();
        if let Some(slots) = self.inline.get(used..used + words.len()) {
            slots.iter().zip(words).for_each(|(slot, &word)| slot.set(MaybeUninit::new(word)));
            self.inline_count.set(used + words.len());
            return slots.as_ptr() as usize;
        }
        let mut spilled = self.spilled.borrow_mut();
        spilled.push(words.into());
        spilled[spilled.len() - 1].as_ptr() as usize
    }

    /// Records an event after what is queued so far, but only if some thread is likely to wait for it.
    #[inline]
    pub fn mark(&self) -> Result<Option<Marker>> {
        let stream = if self.expects_others() { self.for_work()? } else { Stream::BLOCKING };
        if stream == Stream::BLOCKING {
            return Ok(None);
        }
        let spare = lock(&self.device.spare_events).pop();
        let event = spare.map_or_else(|| self.device.handle.create_event(), Ok)?;
        self.marker.set(Some(event));
        event.record(stream)?;
        Ok(Marker::new(event.0 as u64))
    }

    /// Waits for another construct's marker. If that construct has ended and a third has recorded
    /// the event again, this merely waits for the third's copies too.
    pub fn wait_for(&self, marker: Option<Marker>) -> Result<()> {
        self.device.note_contention();
        marker.map_or(Ok(()), |marker| Event(marker.get() as *mut _).sync())
    }
}

impl Drop for Queue<'_> {
    #[inline]
    fn drop(&mut self) {
        if let Some(stream) = self.stream.get().filter(|&stream| stream != Stream::BLOCKING) {
            // Work is left only after a failure, which has been reported.
            _ = self.finish();
            if let Some(context) = self.entered.get() {
                // SAFETY: this thread entered it.
                unsafe { context.leave() };
            }
            // SAFETY: the lease is ours alone.
            _ = unsafe { stream.release() };
            if let Some(event) = self.marker.get() {
                lock(&self.device.spare_events).push(event);
            }
        }
    }
}
