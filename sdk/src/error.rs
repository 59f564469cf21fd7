//! A plugin's errors, and how they and its panics cross the boundary.

use std::fmt;
use std::num::NonZero;
use std::panic::{self, AssertUnwindSafe};

use tenon_abi::{self as abi, Growable, Status, status};

use crate::heap::{try_box, try_format};

/// The result of a plugin's method.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure: a [`status`], a message for a person, and the driver's own code if it gave one.
#[derive(Clone, Debug)]
pub struct Error {
    status: NonZero<Status>,
    /// Absent if the heap had no room for them.
    details: Option<Box<Details>>,
}

#[derive(Clone, Debug)]
struct Details {
    vendor_code: i64,
    message: String,
}

impl Error {
    /// A failure with this status. `OK` is no failure, and becomes `FAILED`.
    ///
    /// If the heap is full, it keeps the status and loses the rest. Pass `format_args!`, since
    /// `format!` would abort then.
    #[cold]
    pub fn new(status: Status, message: impl fmt::Display) -> Self {
        let status =
            NonZero::new(status).unwrap_or(const { NonZero::new(status::FAILED).unwrap() });
        let details = try_format(message).map(|message| Details { vendor_code: 0, message });
        Self { status, details: details.and_then(try_box) }
    }

    /// Adds the driver's own code.
    #[must_use]
    pub fn with_vendor_code(mut self, code: i64) -> Self {
        if let Some(details) = &mut self.details {
            details.vendor_code = code;
        }
        self
    }

    /// The status that the host gets.
    pub fn status(&self) -> Status {
        self.status.get()
    }

    /// The driver's own code, or 0.
    pub fn vendor_code(&self) -> i64 {
        self.details.as_ref().map_or(0, |details| details.vendor_code)
    }

    fn message(&self) -> &str {
        let lost = "the host has no memory left, even for this message";
        self.details.as_ref().map_or(lost, |details| &details.message)
    }

    /// Hands the failure to the host, and gives the status to return. The SDK does this for the
    /// core calls; it is public for the calls of a plugin's own extensions.
    ///
    /// # Safety
    ///
    /// `to` is null, or the `error` argument of the call in progress.
    #[cold]
    pub unsafe fn report(self, to: *mut abi::Error) -> Status {
        // SAFETY: the host's struct is as long as it states, and so is its buffer.
        unsafe {
            if !to.is_null()
                && let Some(theirs) = abi::Error::read_from(to)
            {
                (*to).vendor_code = self.vendor_code();
                if !theirs.message.is_null() {
                    write_text(self.message(), theirs.message, theirs.capacity as usize);
                }
            }
        }
        self.status()
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

impl std::error::Error for Error {}

/// Writes `text` and a NUL, cutting it between characters to fit.
///
/// # Safety
///
/// `to` is writable for `capacity` bytes.
pub(crate) unsafe fn write_text(text: &str, to: *mut std::ffi::c_char, capacity: usize) {
    let Some(room) = capacity.checked_sub(1) else { return };
    let length = (0..=room.min(text.len())).rfind(|&end| text.is_char_boundary(end)).unwrap_or(0);
    // SAFETY: `length` is less than `capacity`.
    unsafe {
        to.copy_from_nonoverlapping(text.as_ptr().cast(), length);
        to.add(length).write(0);
    }
}

/// Runs a plugin's code, and turns its panic into an error.
#[inline]
pub(crate) fn contain<T>(call: impl FnOnce() -> Result<T>) -> Result<T> {
    panic::catch_unwind(AssertUnwindSafe(call)).unwrap_or_else(|payload| Err(panicked(&*payload)))
}

#[cold]
fn panicked(payload: &(dyn std::any::Any + Send)) -> Error {
    let literal = payload.downcast_ref::<&str>().copied();
    let text = literal.or_else(|| payload.downcast_ref::<String>().map(String::as_str));
    Error::new(
        status::FAILED,
        format_args!("the plugin panicked: {}", text.unwrap_or("no message")),
    )
}

/// Refuses the bits of `flags` that are not among `known`.
#[inline]
pub(crate) fn known_flags(flags: u32, known: u32) -> Result<()> {
    match flags & !known {
        0 => Ok(()),
        rest => Err(Error::new(status::UNSUPPORTED, format_args!("unknown flags {rest:#x}"))),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn reported(message: &str, capacity: u32) -> ([u8; 6], i64) {
        let mut buffer = [b'#'; 6];
        let mut to =
            abi::Error { capacity, message: buffer.as_mut_ptr().cast(), ..Default::default() };
        let error = Error::new(status::NOT_FOUND, message).with_vendor_code(500);
        // SAFETY: `capacity` is within the buffer.
        assert_eq!(unsafe { error.report(&mut to) }, status::NOT_FOUND);
        (buffer, to.vendor_code)
    }

    #[test]
    fn a_message_is_cut_between_characters_and_terminated() {
        assert_eq!(reported("ab", 5), (*b"ab\0###", 500));
        assert_eq!(reported("abcé", 5), (*b"abc\0##", 500));
        assert_eq!(reported("ab", 1), (*b"\0#####", 500));
        assert_eq!(reported("ab", 0), (*b"######", 500));
    }

    #[test]
    fn an_error_is_never_ok() {
        assert_eq!(Error::new(status::OK, "oops").status(), status::FAILED);
    }
}
