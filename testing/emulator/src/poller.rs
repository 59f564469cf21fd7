//! Lets queues sleep until memory changes.
//!
//! The host submits work and sets signals with plain stores, which wake nobody. So one thread
//! checks what every queue is waiting for, less often the longer nothing happens. A thread that has
//! just changed something, or is about to wait for the GPU, checks at once.

use std::sync::{Arc, Condvar, Mutex};
use std::thread;
use std::time::{Duration, Instant};

const SHORTEST_PAUSE: Duration = Duration::from_micros(50);
const LONGEST_PAUSE: Duration = Duration::from_millis(2);

struct Waiter {
    ready: Box<dyn Fn() -> bool + Send>,
    wake: Arc<Condvar>,
}

struct State {
    waiters: Vec<Waiter>,
    last_activity: Instant,
}

pub struct Poller(Mutex<State>);

impl Poller {
    pub fn new() -> Self {
        Self(Mutex::new(State { waiters: Vec::new(), last_activity: Instant::now() }))
    }

    /// Sleeps until `ready` has been seen to hold.
    pub fn wait_until(&self, ready: impl Fn() -> bool + Send + 'static) {
        if ready() {
            return;
        }
        let wake = Arc::new(Condvar::new());
        let mut state = self.0.lock().unwrap();
        state.last_activity = Instant::now();
        state.waiters.push(Waiter { ready: Box::new(ready), wake: wake.clone() });
        let listed = |it: &mut State| it.waiters.iter().any(|it| Arc::ptr_eq(&it.wake, &wake));
        drop(wake.wait_while(state, listed).unwrap());
    }

    /// Wakes the waiters that are ready, and gives the time since anything happened.
    pub fn poll(&self) -> Duration {
        let mut state = self.0.lock().unwrap();
        let ready: Vec<_> = state.waiters.extract_if(.., |waiter| (waiter.ready)()).collect();
        if !ready.is_empty() {
            state.last_activity = Instant::now();
        }
        let idle = state.last_activity.elapsed();
        drop(state);
        ready.iter().for_each(|waiter| waiter.wake.notify_one());
        idle
    }

    pub fn run(&self) -> ! {
        loop {
            thread::sleep((self.poll() / 4).clamp(SHORTEST_PAUSE, LONGEST_PAUSE));
        }
    }
}
