//! Streams and events. All work finishes inside its call, so they have nothing to wait for
//! (STREAM-05).

use tenon_sdk::{Result, Streams};

use crate::device::Device;

pub struct Stream;

pub struct Event;

impl Streams for Device {
    type Stream = Stream;
    type Event = Event;

    fn create_stream(&self) -> Result<Stream> {
        Ok(Stream)
    }

    fn immediate_stream(&self) -> Option<&Stream> {
        Some(&Stream)
    }

    fn query_stream(&self, _stream: &Stream) -> Result<bool> {
        Ok(true)
    }

    fn sync_stream(&self, _stream: &Stream) -> Result<()> {
        Ok(())
    }

    fn create_event(&self) -> Result<Event> {
        Ok(Event)
    }

    fn record_event(&self, _stream: &Stream, _event: &Event) -> Result<()> {
        Ok(())
    }

    // With real queues, hold on to the event's record as it is now: it may be replaced (STREAM-02).
    fn wait_event(&self, _stream: &Stream, _event: &Event) -> Result<()> {
        Ok(())
    }

    fn query_event(&self, _event: &Event) -> Result<bool> {
        Ok(true)
    }

    fn sync_event(&self, _event: &Event) -> Result<()> {
        Ok(())
    }
}
