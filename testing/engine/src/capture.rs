//! Graph capture, as far as it bears on other streams. Only the global mode is simulated, and no
//! work is captured.

use std::cell::Cell;

use crate::code::{self, Result, require};
use crate::{Handle, State, Vendor, abort};

const GLOBAL: i32 = 0;
const RELAXED: i32 = 2;

/// A call with one of these in its name is not allowed during a capture.
const UNSAFE: [&str; 7] = ["Synchronize", "Query", "lloc", "Free", "egister", "Load", "Unload"];

thread_local! {
    static MODE: Cell<i32> = const { Cell::new(GLOBAL) };
}

/// Sets how captures restrict this thread's calls, and gives the mode that it had.
pub fn exchange_capture_mode(mode: i32) -> Result<i32> {
    require((GLOBAL..=RELAXED).contains(&mode), code::INVALID_VALUE).map(|()| MODE.replace(mode))
}

impl State {
    /// Starts a capture on a resolved stream.
    pub fn begin_capture(&mut self, stream: Handle, mode: i32) -> Result {
        if mode != GLOBAL {
            abort(format_args!("cannot simulate the capture mode {mode}"));
        }
        self.captures.insert(stream, true);
        Ok(())
    }

    /// Ends a capture, which fails if a call has ruined it.
    pub fn end_capture(&mut self, stream: Handle) -> Result {
        let valid = self.captures.remove(&stream).ok_or(code::INVALID_VALUE)?;
        require(valid, code::CAPTURE_INVALIDATED)
    }

    /// Refuses a call that a capture forbids, which also ruins every capture.
    pub(crate) fn check_capture(&mut self, call: &str) -> Result {
        if self.captures.is_empty() || !UNSAFE.iter().any(|word| call.contains(word)) {
            return Ok(());
        }
        if self.vendor == Vendor::Hip {
            let release = self.settings.hip_release();
            match call {
                "hipEventQuery" if release < (7, 0) => return Ok(()),
                // These ignore the thread's mode before 6.1, and leave the capture whole.
                "hipStreamQuery" | "hipStreamSynchronize" | "hipEventSynchronize"
                    if release < (6, 1) =>
                {
                    return Err(code::CAPTURE_UNSUPPORTED);
                }
                _ => {}
            }
        }
        if MODE.get() != GLOBAL {
            return Ok(());
        }
        self.captures.values_mut().for_each(|valid| *valid = false);
        Err(code::CAPTURE_UNSUPPORTED)
    }
}
