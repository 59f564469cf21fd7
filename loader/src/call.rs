//! Calls a slot of a plugin's table, and reads the text that a plugin wrote.

use std::ffi::c_char;
use std::fmt;
use std::mem::MaybeUninit;

use tenon_abi::{Error, Status, status};

/// A platform that counts more devices than this is taken to be lying.
pub const MAX_DEVICES: u32 = 4096;

/// What a slot reported when it did not return `OK`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Failure {
    /// As the plugin gave it, so perhaps unknown.
    pub status: Status,
    /// The driver's own code, or 0.
    pub vendor_code: i64,
    /// May be empty, and may hold control characters.
    pub message: String,
}

impl fmt::Display for Failure {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match status::name(self.status) {
            Some(name) => f.write_str(name)?,
            None => write!(f, "unknown status {}", self.status)?,
        }
        if !self.message.is_empty() {
            write!(f, ": {}", self.message)?;
        }
        if self.vendor_code != 0 {
            write!(f, " (vendor code {})", self.vendor_code)?;
        }
        Ok(())
    }
}

impl std::error::Error for Failure {}

/// Gives `slot` an error with room for 1 KiB of text. Success allocates and clears nothing.
#[inline]
pub fn call(slot: impl FnOnce(*mut Error) -> Status) -> Result<(), Failure> {
    call_with_capacity::<1024>(slot)
}

/// [`call`] with `N` bytes of the stack for the text, for a slot that may return a compiler's log.
#[inline]
pub fn call_with_capacity<const N: usize>(
    slot: impl FnOnce(*mut Error) -> Status,
) -> Result<(), Failure> {
    let mut buffer = [const { MaybeUninit::<c_char>::uninit() }; N];
    buffer[0].write(0);
    let message = buffer.as_mut_ptr().cast();
    let mut error = Error { capacity: N as u32, message, ..Error::default() };
    match slot(&raw mut error) {
        status::OK => Ok(()),
        status => Err(Failure {
            status,
            vendor_code: error.vendor_code,
            // SAFETY: this is our own buffer, whatever the plugin did to `error`.
            message: unsafe { text_at(message, N) },
        }),
    }
}

/// The text in an array that a plugin filled. It ends at the first NUL or with the array, and
/// bytes that are not UTF-8 are replaced.
pub fn text(array: &[c_char]) -> String {
    // SAFETY: the whole slice is readable.
    unsafe { text_at(array.as_ptr(), array.len()) }
}

/// # Safety
///
/// `start` is readable up to its first NUL, or for `limit` bytes.
#[cold]
pub(crate) unsafe fn text_at(start: *const c_char, limit: usize) -> String {
    // SAFETY: `strnlen` stays within what the caller vouches for.
    let bytes = unsafe { std::slice::from_raw_parts(start.cast(), libc::strnlen(start, limit)) };
    String::from_utf8_lossy(bytes).into_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn unterminated_text_ends_with_its_buffer_and_bad_bytes_are_replaced() {
        let failure = call_with_capacity::<4>(|error| {
            // SAFETY: `error` and its 4 bytes of text are live.
            unsafe {
                (*error).message.cast::<[u8; 4]>().write(*b"ab\xffd");
                *error = Error { capacity: u32::MAX, vendor_code: 7, ..Error::default() };
            }
            -5
        });
        assert_eq!(
            failure.unwrap_err().to_string(),
            "unknown status -5: ab\u{fffd}d (vendor code 7)"
        );
    }

    #[test]
    fn a_failure_with_no_text_shows_its_status() {
        assert_eq!(call(|_| status::NO_DRIVER).unwrap_err().to_string(), "NO_DRIVER");
        assert_eq!(call(|_| status::OK), Ok(()));
    }
}
