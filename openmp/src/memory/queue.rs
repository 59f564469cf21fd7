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
    /// [`Stream::BLOCKING`] if nothing is queued at all.
    stream: Stream,
    /// Other constructs are likely to run beside this one.
    nowait: bool,
    unfinished: Cell<bool>,
    marker: Cell<Option<Event>>,
    /// The context that the first work has made current.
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
            stream: Stream::BLOCKING,
            nowait: false,
            unfinished: Cell::new(false),
            marker: Cell::new(None),
            entered: Cell::new(None),
            inline: [const { Cell::new(MaybeUninit::uninit()) }; INLINE_WORDS],
            inline_count: Cell::new(0),
            spilled: RefCell::new(Vec::new()),
        }
    }

    /// Leases a stream, if the device uses them. If all are taken, the work stays blocking.
    #[inline]
    pub fn lease(&mut self, nowait: bool) -> Result<()> {
        if self.device.uses_streams() {
            match self.device.handle.acquire(ACQUIRE_NO_WAIT) {
                Ok(stream) => (self.stream, self.nowait) = (stream, nowait),
                Err(it) if matches!(it.status, status::POOL_EXHAUSTED | status::WOULD_BLOCK) => {}
                Err(error) => return Err(error),
            }
        }
        Ok(())
    }

    #[inline]
    pub fn has_stream(&self) -> bool {
        self.stream != Stream::BLOCKING
    }

    /// The stream, for work that is about to be queued.
    #[inline]
    pub fn for_work(&self) -> Stream {
        if self.has_stream() && !self.unfinished.replace(true) && self.entered.get().is_none() {
            let context = self.device.context.get().and_then(Option::as_ref);
            // SAFETY: a forked child gets no lease of a driver's stream.
            self.entered.set(context.filter(|context| unsafe { context.enter() }));
        }
        self.stream
    }

    #[inline]
    pub fn finish(&self) -> Result<()> {
        if self.unfinished.replace(false) { self.stream.sync() } else { Ok(()) }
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
        if !self.nowait && !self.device.contended.load(Relaxed) {
            return Ok(None);
        }
        let spare = lock(&self.device.spare_events).pop();
        let event = spare.map_or_else(|| self.device.handle.create_event(), Ok)?;
        self.marker.set(Some(event));
        event.record(self.for_work())?;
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
        if self.has_stream() {
            // Work is left only after a failure, which has been reported.
            _ = self.finish();
            if let Some(context) = self.entered.get() {
                // SAFETY: this thread entered it.
                unsafe { context.leave() };
            }
            // SAFETY: the lease is ours alone.
            _ = unsafe { self.stream.release() };
            if let Some(event) = self.marker.get() {
                lock(&self.device.spare_events).push(event);
            }
        }
    }
}
