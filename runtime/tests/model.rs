//! Every interleaving of the lifecycle's protocols, by loom, over the source that the runtime uses.

use std::sync::atomic::{AtomicU32, Ordering};

use loom::cell::UnsafeCell;
use loom::sync::atomic::fence;
use loom::thread;

use self::counted::{Counted, Released};
use self::hazard::{Hazard, Use};
use self::state::{AtomicState, State};
use self::sync::{Arc, Mutex};

#[path = "../src/engine/counted.rs"]
mod counted;
#[path = "../src/engine/hazard.rs"]
mod hazard;
#[path = "../src/engine/state.rs"]
mod state;

mod sync {
    pub use loom::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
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
fn a_counted_value_lives_exactly_while_it_has_users() {
    loom::model(|| {
        let counted = Arc::new(Counted(Mutex::new(None)));
        let living = Arc::new(AtomicU32::new(0));
        let shared = (Arc::clone(&counted), Arc::clone(&living));
        both(move |id| {
            let (counted, living) = &shared;
            let start = || counted.acquire(Resource::new(id, living));
            let ours = counted.acquire_existing().unwrap_or_else(start).use_it();
            assert_eq!(counted.get().expect("gone while it has a user").use_it(), ours);
            match counted.release() {
                Released::Last(value) => value.tear_down(),
                Released::OthersRemain => {}
                Released::NoUser => panic!("a user was not counted"),
            }
        });
        assert!(matches!(counted.release(), Released::NoUser));
        assert_eq!(living.load(Ordering::Relaxed), 0);
    });
}

const LAUNCH: Use = Use { device: 8, module: 1, is_work: true };

/// One caller, against shutdown and exit at once.
fn call_against_closers(fence_before_looking: bool) {
    loom::model(move || {
        let resource = Resource::new(0, &Arc::new(AtomicU32::new(0)));
        let shared = Arc::new((AtomicState::default(), Hazard::default(), resource));
        let closers = [State::ShutDown, State::Exiting].map(|why| {
            let shared = Arc::clone(&shared);
            thread::spawn(move || {
                let (state, hazards, device) = &*shared;
                let ours = state.change(State::Running, why);
                if fence_before_looking {
                    fence(Ordering::SeqCst);
                }
                if ours && !hazards.uses().any(|it| it.device == LAUNCH.device && it.is_work) {
                    device.tear_down();
                }
            })
        });
        let (state, hazards, device) = &*shared;
        let hazard = hazards.publish(LAUNCH);
        if state.get() == State::Running {
            device.use_it();
        }
        drop(hazard);
        closers.into_iter().for_each(|closer| closer.join().unwrap());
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

/// A blocking launch against the retiring of its module. Either may be the one to unload it.
#[test]
fn a_retired_module_is_never_unloaded_under_a_launch_nor_forgotten() {
    loom::model(|| {
        let module = Resource::new(0, &Arc::new(AtomicU32::new(0)));
        let shared = Arc::new((sync::AtomicU32::new(0), Hazard::default(), module));
        let other = Arc::clone(&shared);
        let retirer = thread::spawn(move || {
            let (retired, hazards, module) = &*other;
            retired.store(1, Ordering::Relaxed);
            fence(Ordering::SeqCst);
            let is_unused = !hazards.uses().any(|it| it.module == LAUNCH.module);
            is_unused.then(|| module.tear_down()).is_some()
        });
        let (retired, hazards, module) = &*shared;
        let hazard = hazards.publish(LAUNCH);
        if retired.load(Ordering::Relaxed) == 0 {
            module.use_it();
        }
        hazard.release_module();
        let launcher_collects = retired.load(Ordering::Relaxed) == 1;
        drop(hazard);
        assert!(retirer.join().unwrap() || launcher_collects);
    });
}
