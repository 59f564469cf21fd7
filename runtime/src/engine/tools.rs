//! Telling subscribers what happens. With none, each place that would tell costs one branch.

use std::collections::BTreeSet;
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;

use tenon_abi::{LaunchDesc, Status};

use super::call::not_live;
use super::handles::{Handle, Kind};
use super::sync::{Arc, Deadline, Mutex, lock};
use super::{Text, fork, replay};
use crate::Result;
use crate::error::error;

/// What an activity is: the life of an object, or a call.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum ActivityKind {
    /// A plugin's life, from its init to its shutdown.
    Plugin = 1,
    /// The time for which a device is open.
    Device,
    /// A stream's lease.
    Stream,
    /// The time for which a module is loaded.
    Module,
    /// An allocation's life.
    Memory,
    /// A call that copies to the device.
    CopyToDevice,
    /// A call that copies to the host.
    CopyToHost,
    /// A call that copies within the device.
    CopyOnDevice,
    /// A call that fills memory.
    Fill,
    /// A call that launches a kernel.
    Launch,
    /// A call that waits for a stream or an event.
    Sync,
}

/// Which end of an activity a subscriber is told of.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
#[non_exhaustive]
pub enum Phase {
    /// An object has been made, or a call is about to reach the plugin.
    Begin = 1,
    /// An object is ending, or a call has returned.
    End,
    /// In place of `Begin`: the object was there before the subscription.
    Existing,
}

#[derive(Clone, Copy, Debug)]
pub struct Activity<'a> {
    pub kind: ActivityKind,
    pub phase: Phase,
    pub status: Status,
    pub id: u64,
    pub time: u64,
    pub plugin: &'a Text,
    pub name: Option<&'a Text>,
    pub device: Handle,
    pub stream: Handle,
    pub module: Handle,
    pub to: u64,
    pub from: u64,
    pub length: u64,
    pub launch: Option<&'a LaunchDesc>,
}

impl<'a> Activity<'a> {
    pub(super) fn new(kind: ActivityKind, plugin: &'a Text) -> Self {
        let ([id, time, to, from, length], [device, stream, module]) = Default::default();
        let (phase, status, name, launch) = (Phase::Begin, tenon_abi::status::OK, None, None);
        Self {
            kind,
            phase,
            status,
            id,
            time,
            plugin,
            name,
            device,
            stream,
            module,
            to,
            from,
            length,
            launch,
        }
    }

    fn key(&self) -> (u32, Handle, u64) {
        (self.kind as u32, self.device, self.id)
    }
}

type Callback = Arc<dyn Fn(&Activity<'_>) + Send + Sync>;

pub(super) struct Subscriber {
    handle: Handle,
    /// `None` once the subscription has ended, until its last callback has returned.
    callback: Option<Callback>,
    /// The objects that it has been told of, so that a replay which races with an object's
    /// beginning or end tells of it once or not at all.
    knows: BTreeSet<(u32, Handle, u64)>,
    /// The threads that are in the callback now.
    running: Vec<libc::pthread_t>,
}

pub(super) static SUBSCRIBERS: Mutex<Vec<Subscriber>> = Mutex::new(Vec::new());
static ON: AtomicBool = AtomicBool::new(false);

#[inline(always)]
pub(super) fn on() -> bool {
    ON.load(Ordering::Relaxed)
}

/// Tells of a new object, which a replay could already find.
#[inline(always)]
pub(super) fn began<'a>(describe: impl FnOnce() -> Activity<'a>) {
    if on() {
        tell_of_object(Phase::Begin, describe());
    }
}

/// Tells of the end of an object, which a replay can no longer find.
#[inline(always)]
pub(super) fn ended<'a>(describe: impl FnOnce() -> Activity<'a>) {
    if on() {
        tell_of_object(Phase::End, describe());
    }
}

#[cold]
fn tell_of_object(phase: Phase, activity: Activity<'_>) {
    let key = activity.key();
    for handle in audience().0 {
        deliver(handle, Activity { phase, ..activity }, |subscriber| match phase {
            Phase::End => subscriber.knows.remove(&key),
            _ => subscriber.knows.insert(key),
        });
    }
}

/// Tells a new subscriber of an object that was found, and of its end if `exists` then denies it.
pub(super) fn tell_of_existing(to: Handle, activity: Activity<'_>, exists: impl FnOnce() -> bool) {
    let key = activity.key();
    deliver(to, Activity { phase: Phase::Existing, ..activity }, |it| it.knows.insert(key));
    if !exists() {
        deliver(to, Activity { phase: Phase::End, ..activity }, |it| it.knows.remove(&key));
    }
}

/// The subscribers at one moment.
pub(super) struct Audience(Vec<Handle>);

pub(super) fn audience() -> Audience {
    Audience(lock(&SUBSCRIBERS).iter().map(|subscriber| subscriber.handle).collect())
}

impl Audience {
    pub fn tell(&self, phase: Phase, activity: Activity<'_>) {
        self.0.iter().for_each(|&handle| deliver(handle, Activity { phase, ..activity }, |_| true));
    }
}

fn with<T>(handle: Handle, change: impl FnOnce(&mut Subscriber) -> Option<T>) -> Option<T> {
    lock(&SUBSCRIBERS).iter_mut().find(|subscriber| subscriber.handle == handle).and_then(change)
}

fn this_thread() -> libc::pthread_t {
    // SAFETY: it has no precondition.
    unsafe { libc::pthread_self() }
}

fn deliver(to: Handle, activity: Activity<'_>, is_news: impl FnOnce(&mut Subscriber) -> bool) {
    let us = this_thread();
    let Some(callback) = with(to, |subscriber| {
        is_news(subscriber).then_some(())?;
        let callback = subscriber.callback.clone()?;
        subscriber.running.push(us);
        Some(callback)
    }) else {
        return;
    };
    callback(&Activity { time: now(), ..activity });
    drop(callback);
    with(to, |it| Some(it.running.swap_remove(it.running.iter().position(|&id| id == us)?)));
}

fn now() -> u64 {
    let mut time = libc::timespec { tv_sec: 0, tv_nsec: 0 };
    // SAFETY: `time` is writable.
    unsafe { libc::clock_gettime(libc::CLOCK_MONOTONIC, &mut time) };
    time.tv_sec as u64 * 1_000_000_000 + time.tv_nsec as u64
}

/// Adds a subscriber, and tells it of all that exists. The callback must not unwind.
pub fn subscribe(callback: impl Fn(&Activity<'_>) + Send + Sync + 'static) -> Handle {
    fork::watch();
    let (handle, callback) = (Handle::numbered(Kind::Subscriber), Some(Arc::new(callback) as _));
    let mut subscribers = lock(&SUBSCRIBERS);
    subscribers.push(Subscriber { handle, callback, knows: BTreeSet::new(), running: Vec::new() });
    ON.store(true, Ordering::SeqCst);
    drop(subscribers);
    replay::existing(handle);
    handle
}

/// Ends a subscription, and waits a while for its callback to return on other threads.
pub fn unsubscribe(handle: Handle) -> Result<()> {
    // The callback is dropped here, with no lock held.
    with(handle, |it| it.callback.take()).ok_or_else(|| not_live(handle, Kind::Subscriber))?;
    let elsewhere =
        |it: &mut Subscriber| it.running.iter().copied().find(|&id| id != this_thread());
    let quiet = Deadline::after(Duration::from_secs(1)).wait(|| with(handle, elsewhere).is_none());
    let mut subscribers = lock(&SUBSCRIBERS);
    subscribers.retain(|subscriber| subscriber.handle != handle);
    ON.store(!subscribers.is_empty(), Ordering::SeqCst);
    quiet.then_some(()).ok_or_else(|| error!(WOULD_BLOCK, "the callback is still running"))
}
