//! Telling subscribers what happens. With none, each place that would tell costs one branch.

mod activity;
pub(super) mod replay;
pub(super) mod trace;
pub(super) mod trace_file;

use std::cell::Cell;
use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::sync::atomic::{AtomicU32, Ordering};
use std::time::Duration;
use std::{iter, ptr};

use tenon_abi::Status;

pub use self::activity::{Activity, ActivityKind, Phase};
use super::call::not_live;
use super::handles::{self, Handle, Kind};
use super::heap;
use super::sync::{Arc, Deadline, Mutex, lock};
use crate::Result;
use crate::error::error;

type Callback = Arc<dyn Fn(&Activity<'_>) + Send + Sync>;
/// What tells one object from any other: its kind, its device and its id.
type ObjectKey = (u32, Handle, u64);

pub(super) struct Subscriber {
    handle: Handle,
    /// `None` once the subscription has ended, until its last callback has returned.
    callback: Option<Callback>,
    /// The objects that it has been told of. A replay can race with an object's beginning or end,
    /// and this makes sure that each is told of once or not at all.
    knows: BTreeSet<ObjectKey>,
    /// The threads that are in the callback now.
    running: Vec<libc::pthread_t>,
}

impl Subscriber {
    pub fn after_fork_in_child(&mut self) {
        self.running.retain(|&thread| thread == this_thread());
    }
}

/// In order of subscription, which is that of their handles.
pub(super) static SUBSCRIBERS: Mutex<Vec<Subscriber>> = Mutex::new(Vec::new());
static COUNT: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static LABEL: Cell<*const c_char> = const { Cell::new(ptr::null()) };
}

#[inline(always)]
pub fn subscriber_count() -> u32 {
    COUNT.load(Ordering::Relaxed)
}

#[inline(always)]
pub(super) fn has_subscribers() -> bool {
    subscriber_count() != 0
}

/// Sets the text that this thread's activities carry. Null means none.
///
/// # Safety
///
/// The text is terminated, and lasts until the next call.
pub unsafe fn set_label(text: *const c_char) {
    LABEL.set(text);
}

/// Pairs with the fence in [`replay::existing`]: either this finds the new subscriber, or the replay
/// sees the object's beginning or end. So that must have been written under a lock that the replay
/// takes, or with `SeqCst`, or before a light fence.
#[inline(always)]
fn has_subscribers_after_change() -> bool {
    COUNT.load(Ordering::SeqCst) != 0
}

/// Tells of a new object. Call it once a replay can find the object.
#[inline(always)]
pub(super) fn began<'a>(describe: impl FnOnce() -> Activity<'a>) {
    if has_subscribers_after_change() {
        tell_of_object(Phase::Begin, describe());
    }
}

/// Tells of the end of an object. Call it once a replay can no longer find the object.
#[inline(always)]
pub(super) fn ended<'a>(describe: impl FnOnce() -> Activity<'a>) {
    if has_subscribers_after_change() {
        tell_of_object(Phase::End, describe());
    }
}

#[cold]
fn tell_of_object(phase: Phase, activity: Activity<'_>) {
    subscribers_up_to(newest()).for_each(|to| tell_once(to, phase, activity));
}

/// Tells of an object's beginning unless the subscriber knows of it, or of its end if it does.
fn tell_once(to: Handle, phase: Phase, activity: Activity<'_>) {
    let key = (activity.kind as u32, activity.device, activity.id);
    deliver(to, Activity { phase, ..activity }, |subscriber| match phase {
        Phase::End => subscriber.knows.remove(&key),
        _ => subscriber.knows.insert(key),
    });
}

/// A call whose beginning has been told of. The same subscribers hear of its end.
pub(super) struct Begun<'a> {
    activity: Activity<'a>,
    newest: Handle,
}

impl<'a> Begun<'a> {
    #[cold]
    #[inline(never)]
    pub fn tell(activity: Activity<'a>) -> Self {
        let begun =
            Self { activity: Activity { id: handles::serial(), ..activity }, newest: newest() };
        begun.deliver(begun.activity);
        begun
    }

    #[cold]
    #[inline(never)]
    pub fn tell_of_end(&self, status: Status) {
        self.deliver(Activity { phase: Phase::End, status, ..self.activity });
    }

    fn deliver(&self, activity: Activity<'_>) {
        subscribers_up_to(self.newest).for_each(|to| deliver(to, activity, |_| true));
    }
}

fn newest() -> Handle {
    lock(&SUBSCRIBERS).last().map_or(Handle::NULL, |subscriber| subscriber.handle)
}

/// It allocates nothing, and holds no lock between subscribers.
fn subscribers_up_to(last: Handle) -> impl Iterator<Item = Handle> {
    let after = |&previous: &Handle| {
        lock(&SUBSCRIBERS).iter().map(|it| it.handle).find(|&handle| handle > previous)
    };
    iter::successors(after(&Handle::NULL), after).take_while(move |&handle| handle <= last)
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
    let label =
        Some(LABEL.get()).filter(|text| !text.is_null() && activity.phase != Phase::Existing);
    // SAFETY: whoever set the label vouched for it.
    let label = label.map(|text| unsafe { CStr::from_ptr(text) });
    callback(&Activity { time: now(), label, ..activity });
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
    let (callback, running) = (Some(Arc::new(callback) as _), Vec::with_capacity(8));
    let mut subscribers = lock(&SUBSCRIBERS);
    let handle = Handle::numbered(Kind::Subscriber);
    subscribers.push(Subscriber { handle, callback, knows: BTreeSet::new(), running });
    COUNT.store(subscribers.len() as u32, Ordering::SeqCst);
    drop(subscribers);
    replay::existing(handle);
    handle
}

/// As [`subscribe`], but gives `OUT_OF_MEMORY` where that would abort.
pub fn try_subscribe(callback: impl Fn(&Activity<'_>) + Send + Sync + 'static) -> Result<Handle> {
    heap::require(heap::ONE_RECORD).map(|()| subscribe(callback))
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
    COUNT.store(subscribers.len() as u32, Ordering::SeqCst);
    quiet.then_some(()).ok_or_else(|| error!(WOULD_BLOCK, "the callback is still running"))
}
