//! Holds back Ctrl-C and its like until every process of the run is gone.

use std::io;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicI32, Ordering};

use tenon_conformance::runner::StopSignal;

const SIGNALS: [libc::c_int; 3] = [libc::SIGHUP, libc::SIGINT, libc::SIGTERM];

static STOP: OnceLock<StopSignal> = OnceLock::new();
static CAUGHT: AtomicI32 = AtomicI32::new(0);

extern "C" fn on_signal(signal: libc::c_int) {
    CAUGHT.store(signal, Ordering::SeqCst);
    if let Some(stop) = STOP.get() {
        stop.raise();
    }
}

fn handle_with(handler: libc::sighandler_t) {
    for signal in SIGNALS {
        // SAFETY: `on_signal` does only what a signal handler may.
        unsafe {
            // One that was ignored, as under `nohup`, stays so.
            if libc::signal(signal, handler) == libc::SIG_IGN {
                libc::signal(signal, libc::SIG_IGN);
            }
        }
    }
}

/// Gives the signal that stops a run, which these raise.
pub fn catch() -> io::Result<&'static StopSignal> {
    let stop = StopSignal::new()?;
    let stop = STOP.get_or_init(|| stop);
    handle_with(on_signal as *const () as libc::sighandler_t);
    Ok(stop)
}

/// Dies of the signal that was caught, if any, which tells a shell to stop its script too.
pub fn release() {
    handle_with(libc::SIG_DFL);
    if let signal @ 1.. = CAUGHT.load(Ordering::SeqCst) {
        // SAFETY: `raise` has no preconditions.
        unsafe { libc::raise(signal) };
    }
}
