//! Streams, the work that is queued on them, and events.

use std::mem::ManuallyDrop;
use std::ops::Deref;
use std::ptr;

use tenon_abi as abi;

use super::{Call, Device, Handle, Span, call};

/// Where work goes: a leased stream, or the null stream of blocking calls.
pub(crate) struct Queue<'d> {
    pub(super) device: &'d Device,
    raw: Handle<abi::Stream>,
}

/// A lease. Dropping it syncs and then releases; [`Stream::release`] does not sync.
pub(crate) struct Stream<'d>(Queue<'d>);

/// Destroyed when dropped.
pub(crate) struct Event<'d> {
    device: &'d Device,
    raw: Handle<abi::Event>,
}

impl Device {
    pub fn blocking(&self) -> Queue<'_> {
        Queue { device: self, raw: Handle(ptr::null_mut()) }
    }

    pub fn acquire_with(&self, flags: u32) -> Call<Stream<'_>> {
        let (table, mut raw) = (self.table(), ptr::null_mut());
        // SAFETY: the device is open.
        unsafe { call!(table.stream_acquire(self.raw(), flags, &mut raw)) }?;
        Ok(Stream(Queue { device: self, raw: Handle(raw) }))
    }

    pub fn acquire(&self) -> Call<Stream<'_>> {
        self.acquire_with(0)
    }

    pub fn acquire_many(&self, count: u32) -> Call<Vec<Stream<'_>>> {
        (0..count).map(|_| self.acquire()).collect()
    }

    pub fn event_with(&self, flags: u32) -> Call<Event<'_>> {
        let (table, mut raw) = (self.table(), ptr::null_mut());
        // SAFETY: the device is open.
        unsafe { call!(table.event_create(self.raw(), flags, &mut raw)) }?;
        Ok(Event { device: self, raw: Handle(raw) })
    }

    pub fn event(&self) -> Call<Event<'_>> {
        self.event_with(0)
    }

    pub fn timed_event(&self) -> Call<Event<'_>> {
        self.event_with(abi::EVENT_TIMING)
    }
}

impl Queue<'_> {
    pub fn raw(&self) -> *mut abi::Stream {
        self.raw.0
    }

    /// `blocking` or `queued`.
    pub fn how(&self) -> &'static str {
        if self.raw().is_null() { "blocking" } else { "queued" }
    }

    pub fn upload(&self, to: u64, from: Span) -> Call {
        let (table, device, length) = (self.device.table(), self.device.raw(), from.length as u64);
        // SAFETY: the handles are live, and the check keeps the memory until the work has finished.
        unsafe { call!(table.copy_to_device(device, self.raw(), to, from.start.cast(), length)) }
    }

    pub fn download(&self, to: Span, from: u64) -> Call {
        let (table, device, length) = (self.device.table(), self.device.raw(), to.length as u64);
        // SAFETY: as in `upload`.
        unsafe { call!(table.copy_to_host(device, self.raw(), to.start.cast(), from, length)) }
    }

    pub fn copy(&self, to: u64, from: u64, length: usize) -> Call {
        let (table, device) = (self.device.table(), self.device.raw());
        // SAFETY: as in `upload`.
        unsafe { call!(table.copy_on_device(device, self.raw(), to, from, length as u64)) }
    }

    pub fn fill(&self, to: u64, value: u8, length: usize) -> Call {
        let (table, device) = (self.device.table(), self.device.raw());
        // SAFETY: as in `upload`.
        unsafe { call!(table.fill(device, self.raw(), to, value, length as u64)) }
    }

    /// Waits for what was queued. Blocking work has finished already, so that calls nothing.
    pub fn sync(&self) -> Call {
        if self.raw().is_null() {
            return Ok(());
        }
        let table = self.device.table();
        // SAFETY: the handles are live.
        unsafe { call!(table.stream_sync(self.device.raw(), self.raw())) }
    }
}

impl Stream<'_> {
    /// The handle as a number, which is the same for each lease of one stream.
    pub fn id(&self) -> usize {
        self.raw().addr()
    }

    pub fn is_done(&self) -> Call<bool> {
        let (table, mut done) = (self.device.table(), 0);
        // SAFETY: the handles are live.
        unsafe { call!(table.stream_query(self.device.raw(), self.raw(), &mut done)) }?;
        Ok(done != 0)
    }

    pub fn record(&self, event: &Event) -> Call {
        let table = self.device.table();
        // SAFETY: the handles are live.
        unsafe { call!(table.event_record(self.device.raw(), self.raw(), event.raw.0)) }
    }

    pub fn wait_for(&self, event: &Event) -> Call {
        let table = self.device.table();
        // SAFETY: the handles are live.
        unsafe { call!(table.stream_wait_event(self.device.raw(), self.raw(), event.raw.0)) }
    }

    /// Ends the lease with whatever is still in flight.
    pub fn release(self) -> Call {
        ManuallyDrop::new(self).end_lease()
    }

    fn end_lease(&mut self) -> Call {
        let table = self.device.table();
        // SAFETY: both callers are the lease's last use.
        unsafe { call!(table.stream_release(self.device.raw(), self.raw())) }
    }
}

impl<'d> Deref for Stream<'d> {
    type Target = Queue<'d>;

    fn deref(&self) -> &Queue<'d> {
        &self.0
    }
}

impl Drop for Stream<'_> {
    fn drop(&mut self) {
        let notes = &self.device.table().notes;
        notes.released(self.sync());
        notes.released(self.end_lease());
    }
}

impl Event<'_> {
    pub fn is_done(&self) -> Call<bool> {
        let (table, mut done) = (self.device.table(), 0);
        // SAFETY: the handles are live.
        unsafe { call!(table.event_query(self.device.raw(), self.raw.0, &mut done)) }?;
        Ok(done != 0)
    }

    pub fn sync(&self) -> Call {
        let table = self.device.table();
        // SAFETY: the handles are live.
        unsafe { call!(table.event_sync(self.device.raw(), self.raw.0)) }
    }

    /// The nanoseconds from this event to `end`.
    pub fn until(&self, end: &Event) -> Call<i64> {
        // Not 0, so that a plugin which does not write it is noticed.
        let (table, device, mut time) = (self.device.table(), self.device.raw(), i64::MAX);
        // SAFETY: the handles are live.
        unsafe { call!(table.event_elapsed(device, self.raw.0, end.raw.0, &mut time)) }?;
        Ok(time)
    }
}

impl Drop for Event<'_> {
    fn drop(&mut self) {
        let table = self.device.table();
        // SAFETY: this is the event's last use.
        table.notes.released(unsafe { call!(table.event_destroy(self.device.raw(), self.raw.0)) });
    }
}
