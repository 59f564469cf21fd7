//! Waits for something by asking again and again.
//!
//! Time is counted in naps and not by the clock, so that a process which is stopped or starved does
//! not run out of it.

use std::thread;
use std::time::Duration;

use super::Call;

pub(super) const NAP: Duration = Duration::from_millis(1);

/// Polls until `holds` does, for half a minute at most, and says whether it did.
pub(crate) fn eventually(holds: impl FnMut() -> Call<bool>) -> Call<bool> {
    within(30_000, holds)
}

pub(super) fn within(naps: u32, mut holds: impl FnMut() -> Call<bool>) -> Call<bool> {
    // Small work is done in far less than a nap.
    const SHORT_NAPS: u32 = 8;
    for nap in 0..SHORT_NAPS + naps {
        if holds()? {
            return Ok(true);
        }
        thread::sleep(if nap < SHORT_NAPS { NAP / 50 } else { NAP });
    }
    Ok(false)
}
