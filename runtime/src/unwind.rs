//! Keeping the application's panics out of the engine, which may be about to wait for borrowed
//! memory, and out of a plugin's C frames.

use std::panic::{self, AssertUnwindSafe};

/// Runs code, and lets no panic out of it.
pub fn contain(code: impl FnOnce()) {
    if let Err(payload) = panic::catch_unwind(AssertUnwindSafe(code)) {
        // Dropping a panic's payload may panic in turn, and so on for ever.
        let again = panic::catch_unwind(AssertUnwindSafe(|| drop(payload)));
        std::mem::forget(again);
    }
}

/// A value whose destructor never unwinds, for a closure that the engine may be the one to drop.
pub struct Contained<F>(pub Option<F>);

impl<F> Contained<F> {
    pub fn get(&self) -> Option<&F> {
        self.0.as_ref()
    }

    pub fn take(&mut self) -> Option<F> {
        self.0.take()
    }
}

impl<F> Drop for Contained<F> {
    fn drop(&mut self) {
        contain(|| drop(self.take()));
    }
}
