//! Lines on standard error: the runtime's choices, for `TENON_LOG`, and its calls into plugins, for
//! `TENON_TRACE_CALLS`.

use std::fmt;
use std::sync::atomic::{AtomicBool, AtomicU32, Ordering};

use tenon_abi::{LOG_DEBUG, LOG_ERROR, LOG_INFO, LOG_WARN};

static LEVEL: AtomicU32 = AtomicU32::new(0);
static TRACES_CALLS: AtomicBool = AtomicBool::new(false);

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
    let word = tenon_loader::secure_var(c"TENON_LOG").unwrap_or_default();
    let level = match word.to_ascii_lowercase().as_encoded_bytes() {
        b"" | b"0" | b"off" => 0,
        b"error" => LOG_ERROR,
        b"warn" => LOG_WARN,
        b"info" | b"1" => LOG_INFO,
        b"debug" => LOG_DEBUG,
        _ => {
            let levels = "off, error, warn, info or debug";
            write(LOG_WARN, format_args!("TENON_LOG is {word:?}, not {levels}; using info"));
            LOG_INFO
        }
    };
    LEVEL.store(level, Ordering::Relaxed);
    let calls = tenon_loader::secure_var(c"TENON_TRACE_CALLS");
    TRACES_CALLS.store(calls.is_some_and(|word| word != "0" && word != "off"), Ordering::Relaxed);
}

#[inline(always)]
pub fn traces_calls() -> bool {
    TRACES_CALLS.load(Ordering::Relaxed)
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
    write_line(level, message);
}

pub fn write_line(tag: &str, message: fmt::Arguments<'_>) {
    let line = format!("tenon: {tag}: {message}\n");
    // One write, and not `Stderr`, whose lock another thread may have held at a fork.
    // SAFETY: `line` is readable for its length.
    unsafe { libc::write(libc::STDERR_FILENO, line.as_ptr().cast(), line.len()) };
}
