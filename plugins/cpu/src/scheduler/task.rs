//! The kinds of work that wait in a queue.

use tenon_sdk::Callback;

use super::Mark;
use crate::kernel::{Call, Grid};
use crate::stamp::Stamp;
use crate::transfer::Transfer;

pub(crate) enum Task {
    Transfer(Transfer),
    Call(Call),
    Wait(Mark),
    Stamp(Stamp),
    Callback(Callback),
}

// SAFETY: whoever submits a task lends its memory and its kernel to any thread.
unsafe impl Send for Task {}

impl Task {
    /// `spread` is as for [`Call::run`].
    ///
    /// # Safety
    ///
    /// All that the task uses is still valid, and it is run once.
    #[inline(always)]
    pub(crate) unsafe fn run(&self, args: &[u8], spread: impl FnOnce(&Grid<'_>)) {
        // SAFETY: passed on to the caller.
        unsafe {
            match self {
                Self::Transfer(transfer) => transfer.run(args),
                Self::Call(call) => call.run(args, spread),
                Self::Wait(_) => {}
                Self::Stamp(stamp) => stamp.run(),
                Self::Callback(callback) => callback.run(),
            }
        }
    }
}
