//! `TENON_LOG`: lines on standard error that explain the runtime's choices.

use std::fmt;
use std::sync::atomic::{AtomicU32, Ordering};

use tenon_abi::{LOG_DEBUG, LOG_ERROR, LOG_INFO, LOG_WARN};

static LEVEL: AtomicU32 = AtomicU32::new(0);

/// Logs at a `LOG_*` level. The arguments are not evaluated when that level is off.
macro_rules! log {
    ($level:ident, $($format:tt)*) => {
        if $crate::engine::log::shows(tenon_abi::$level) {
            $crate::engine::log::write(tenon_abi::$level, format_args!($($format)*));
        }
    };
}
pub(super) use log;

pub fn configure() {
    let level =
        match tenon_loader::secure_var(c"TENON_LOG").as_deref().map(|it| it.as_encoded_bytes()) {
            None | Some(b"0" | b"off") => 0,
            Some(b"error") => LOG_ERROR,
            Some(b"warn") => LOG_WARN,
            Some(b"debug") => LOG_DEBUG,
            Some(_) => LOG_INFO,
        };
    LEVEL.store(level, Ordering::Relaxed);
}

pub fn shows(level: u32) -> bool {
    level.clamp(LOG_ERROR, LOG_DEBUG) <= LEVEL.load(Ordering::Relaxed)
}

#[cold]
pub fn write(level: u32, message: fmt::Arguments<'_>) {
    let level = match level {
        ..=LOG_ERROR => "error",
        LOG_WARN => "warn",
        LOG_INFO => "info",
        _ => "debug",
    };
    let line = format!("tenon: {level}: {message}\n");
    // One write, and not `Stderr`, whose lock another thread may have held at a fork.
    // SAFETY: `line` is readable for its length.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
