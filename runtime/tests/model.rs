//! Every interleaving of the lifecycle's protocols, by loom, over the source that the runtime uses.

use std::sync::atomic::{AtomicU32, Ordering};

use loom::cell::UnsafeCell;
use loom::sync::atomic::fence;
use loom::thread;

use self::lifecycle::{Counted, Door, Presence, Race, State};
use self::sync::{Arc, Mutex};

#[path = "../src/engine/lifecycle.rs"]
mod lifecycle;

mod sync {
    pub use loom::sync::atomic::{AtomicPtr, AtomicU32};
    // The standard `Arc` is not under test, and loom's would multiply the interleavings.
    pub use std::sync::Arc;

    pub use loom::sync::{Mutex, MutexGuard};

    pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
        mutex.lock().unwrap()
    }

    /// `membarrier` promises that a light and a heavy fence together act as two of these.
    pub fn light_fence() {
        super::fence(super::Ordering::SeqCst);
    }
}

/// Stands for a platform. Loom fails the test if its teardown can race with a use.
struct Resource {
    id: u32,
    alive: UnsafeCell<bool>,
    living: Arc<AtomicU32>,
}

// SAFETY: loom checks every access to the cell.
unsafe impl Sync for Resource {}

impl Resource {
    fn new(id: u32, living: &Arc<AtomicU32>) -> Self {
        living.fetch_add(1, Ordering::Relaxed);
        Self { id, alive: UnsafeCell::new(true), living: Arc::clone(living) }
    }

    fn use_it(&self) -> u32 {
        // SAFETY: loom checks the access.
        assert!(self.alive.with(|alive| unsafe { *alive }), "used after its teardown");
        self.id
    }

    fn tear_down(&self) {
        // SAFETY: loom checks the access.
        assert!(self.alive.with_mut(|alive| unsafe { alive.replace(false) }), "torn down twice");
    }
}

impl Drop for Resource {
    fn drop(&mut self) {
        self.living.fetch_sub(1, Ordering::Relaxed);
    }
}

/// Runs `each(0)` and `each(1)` on two threads.
fn both<T: 'static>(each: impl Fn(u32) -> T + Clone + 'static) -> [T; 2] {
    let other = each.clone();
    let other = thread::spawn(move || other(1));
    [each(0), other.join().unwrap()]
}

#[test]
fn racers_all_see_one_value_and_the_losers_is_released() {
    loom::model(|| {
        let (cell, living) = (Arc::new(Race::new()), Arc::new(AtomicU32::new(0)));
        let shared = (Arc::clone(&cell), Arc::clone(&living));
        let [one, other] = both(move |id| {
            let (cell, living) = &shared;
            cell.get().unwrap_or_else(|| cell.offer(Resource::new(id, living)).0).use_it()
        });
        assert_eq!((one, living.load(Ordering::Relaxed)), (other, 1));
        drop(cell);
        assert_eq!(living.load(Ordering::Relaxed), 0);
    });
}

#[test]
fn a_counted_value_lives_exactly_while_it_has_users() {
    loom::model(|| {
        let counted = Arc::new(Counted(Mutex::new(None)));
        let living = Arc::new(AtomicU32::new(0));
        let shared = (Arc::clone(&counted), Arc::clone(&living));
        both(move |id| {
            let (counted, living) = &shared;
            let ours = counted.acquire(|| Ok::<_, ()>(Resource::new(id, living))).unwrap().use_it();
            assert_eq!(counted.get().expect("gone while it has a user").use_it(), ours);
            assert!(counted.release());
        });
        assert!(!counted.release(), "a surplus release succeeded");
        assert_eq!(living.load(Ordering::Relaxed), 0);
    });
}

#[test]
fn a_failed_acquire_is_not_counted() {
    loom::model(|| {
        let counted = Arc::new(Counted(Mutex::new(None)));
        let shared = Arc::clone(&counted);
        let users =
            both(move |id| shared.acquire(|| if id == 0 { Err(()) } else { Ok(id) }).is_ok());
        assert!(users.into_iter().filter(|&ok| ok).all(|_| counted.release()));
        assert!(!counted.release());
    });
}

/// One caller, against shutdown and exit at once.
fn call_against_closers(fence_before_looking: bool) {
    loom::model(move || {
        let resource = Resource::new(0, &Arc::new(AtomicU32::new(0)));
        let shared = Arc::new((Door::default(), Presence::default(), resource));
        let closers = [State::ShutDown, State::Exiting].map(|why| {
            let shared = Arc::clone(&shared);
            thread::spawn(move || {
                let (door, presence, resource) = &*shared;
                let ours = door.shut(why);
                if fence_before_looking {
                    fence(Ordering::SeqCst);
                }
                if ours && presence.depth() == 0 {
                    resource.tear_down();
                }
            })
        });
        let (door, presence, resource) = &*shared;
        presence.enter();
        if door.state() == State::Open {
            resource.use_it();
        }
        presence.leave();
        closers.into_iter().for_each(|closer| closer.join().unwrap());
        assert!(!door.shut(State::Forked));
    });
}

#[test]
fn nothing_is_torn_down_under_a_call_or_twice() {
    call_against_closers(true);
}

#[test]
#[should_panic = "Causality violation"]
fn the_model_finds_the_race_when_the_heavy_fence_is_left_out() {
    call_against_closers(false);
}
