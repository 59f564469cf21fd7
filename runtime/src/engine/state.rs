//! Whether a plugin's instance may be called. `tests/model.rs` checks this file under loom.

use std::sync::atomic::Ordering::{Acquire, SeqCst};

use super::sync::AtomicU32;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum State {
    Running,
    ShutDown,
    /// The exit handler has shut it down, or has found it busy and left it.
    Exiting,
    /// It belongs to the parent of this process, and is never called.
    Forked,
    /// It is driverless, and may have had work queued when this process was forked. It runs again
    /// if the child uses it. Releasing, shutting down and exiting do not count as using it.
    Inherited,
}

/// A [`State`], which is `Running` at first.
#[derive(Default)]
pub struct AtomicState(AtomicU32);

impl AtomicState {
    #[inline(always)]
    pub fn get(&self) -> State {
        match self.0.load(Acquire) {
            0 => State::Running,
            1 => State::ShutDown,
            2 => State::Exiting,
            3 => State::Forked,
            _ => State::Inherited,
        }
    }

    /// Changes the state if it is `from`. Of threads that race to do so, one is told true.
    pub fn change(&self, from: State, to: State) -> bool {
        self.0.compare_exchange(from as u32, to as u32, SeqCst, SeqCst).is_ok()
    }
}
