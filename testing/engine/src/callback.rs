//! Host callbacks. Each runs on a thread of its own, so that one may block and hold up its stream.

use std::cell::Cell;
use std::thread::{self, JoinHandle};

use crate::Handle;
use crate::code::Code;

thread_local! {
    static RUNNING: Cell<bool> = const { Cell::new(false) };
}

/// What `cuStreamAddCallback` or `hipStreamAddCallback` was given.
#[derive(Clone, Copy, Debug)]
pub struct Callback {
    /// It takes the two fields below, and between them the stream's status.
    pub function: extern "C" fn(Handle, Code, u64),
    /// The stream, as the caller named it.
    pub stream: Handle,
    /// The caller's pointer.
    pub data: u64,
}

impl Callback {
    pub(crate) fn start(self, status: Code) -> JoinHandle<()> {
        thread::spawn(move || {
            RUNNING.set(true);
            (self.function)(self.stream, status, self.data);
        })
    }
}

/// Whether this thread is in a callback.
pub(crate) fn is_running() -> bool {
    RUNNING.get()
}
