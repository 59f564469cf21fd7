//! Messages on standard error. Nothing here takes a lock, so a forked child can use it.

use std::fmt::Display;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::{io, process, ptr};

pub const PREFIX: &str = "libomptarget (Tenon):";

/// After this many different warnings, repeats are no longer held back.
const REMEMBERED: usize = 1024;

pub fn print(text: &str) {
    let mut rest = text.as_bytes();
    while !rest.is_empty() {
        // SAFETY: the bytes are readable.
        match unsafe { libc::write(libc::STDERR_FILENO, rest.as_ptr().cast(), rest.len()) } {
            written @ 1.. => rest = &rest[written as usize..],
            -1 if io::Error::last_os_error().kind() == io::ErrorKind::Interrupted => {}
            // There is nowhere else to report that standard error is closed.
            _ => return,
        }
    }
}

/// Prints a warning, once: the construct may be in a loop.
#[cold]
pub fn warn(message: impl Display) {
    let line = format!("{PREFIX} warning: {message}\n");
    if is_new(&line) {
        print(&line);
    }
}

fn is_new(line: &str) -> bool {
    static SEEN: [AtomicU64; REMEMBERED] = [const { AtomicU64::new(0) }; REMEMBERED];
    let mut hasher = DefaultHasher::new();
    line.hash(&mut hasher);
    let hash = hasher.finish() | 1;
    let decide = |slot: &AtomicU64| match slot.compare_exchange(0, hash, Relaxed, Relaxed) {
        Ok(_) => Some(true),
        Err(earlier) => (earlier == hash).then_some(false),
    };
    SEEN.iter().find_map(decide).unwrap_or(true)
}

/// OpenMP's "runtime error termination". It aborts, so that a debugger stops at the construct and
/// no exit handler offloads again.
#[cold]
pub fn fatal(message: impl Display) -> ! {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
    print(&format!("{PREFIX} error: {message}\n"));
    process::abort()
}
