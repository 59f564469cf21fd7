//! Subscribing to what the runtime does.

use std::num::NonZeroU64;
use std::time::Duration;

use tenon_abi::Status;

use crate::engine::{Handle, tools};
use crate::unwind::{Contained, contain};
use crate::{ActivityKind, Phase, Shape};

/// Tells `callback` of every activity of every [`Runtime`](crate::Runtime), until the subscription
/// is dropped. Before this returns, it is told of all that exists already.
///
/// It runs on the thread where the activity happens, with no lock held, and may use the runtime.
/// A panic in it is reported as usual, and goes no further.
pub fn subscribe(callback: impl Fn(Activity<'_>) + Send + Sync + 'static) -> Subscription {
    let callback = Contained(Some(callback));
    Subscription(tools::subscribe(move |activity| {
        contain(|| callback.get().into_iter().for_each(|callback| callback(Activity(activity))));
    }))
}

/// Ends on drop.
#[derive(Debug)]
#[must_use = "dropping a subscription ends it"]
pub struct Subscription(Handle);

impl Drop for Subscription {
    fn drop(&mut self) {
        // A callback that is still running owns all that it needs.
        drop(tools::unsubscribe(self.0));
    }
}

/// One end of an object's life or of a call.
#[derive(Clone, Copy, Debug)]
pub struct Activity<'a>(&'a tools::Activity<'a>);

impl<'a> Activity<'a> {
    /// What it is.
    pub fn kind(&self) -> ActivityKind {
        self.0.kind
    }

    /// Which end this is.
    pub fn phase(&self) -> Phase {
        self.0.phase
    }

    /// The same at both ends, and different from any other of its kind on the device in between.
    pub fn id(&self) -> u64 {
        self.0.id
    }

    /// The time on `CLOCK_MONOTONIC`.
    pub fn time(&self) -> Duration {
        Duration::from_nanos(self.0.time)
    }

    /// At the end of a call, its result; otherwise `OK`.
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// The plugin's name.
    pub fn plugin(&self) -> &'a str {
        self.0.plugin.as_str()
    }

    /// The name of the plugin, device or kernel.
    pub fn name(&self) -> Option<&'a str> {
        self.0.name.map(|name| name.as_str())
    }

    /// The `id` of the device.
    pub fn device(&self) -> Option<u64> {
        id_of(self.0.device)
    }

    /// The `id` of the stream. Blocking work has none.
    pub fn stream(&self) -> Option<u64> {
        id_of(self.0.stream)
    }

    /// The `id` of the device that a peer copy reads.
    pub fn peer(&self) -> Option<u64> {
        id_of(self.0.peer)
    }

    /// A number for the event that is recorded or waited for, which no other event has.
    pub fn event(&self) -> Option<u64> {
        id_of(self.0.event)
    }

    /// The bytes allocated, copied, filled or loaded.
    pub fn bytes(&self) -> u64 {
        self.0.length
    }

    /// The shape of a launch.
    pub fn shape(&self) -> Option<Shape> {
        self.0.launch.map(|desc| Shape::new(desc.grid, desc.block).with_shared(desc.shared_size))
    }
}

fn id_of(handle: Handle) -> Option<u64> {
    NonZeroU64::new(handle.0).map(u64::from)
}
