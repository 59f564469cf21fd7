//! Turning a status and its message into a `Result`.

use std::ffi::{CStr, c_char};
use std::fmt;
use std::mem::MaybeUninit;

use tenon_abi::{self as abi, Status};

/// Why a call failed.
#[derive(Clone, Debug)]
pub struct Error {
    /// Never `OK`.
    pub status: Status,
    /// The runtime's own words.
    pub message: String,
}

/// The result of a call.
pub type Result<T> = std::result::Result<T, Error>;

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

impl From<Error> for String {
    fn from(error: Error) -> Self {
        error.message
    }
}

/// Calls a function of the C API with an error to fill. Success allocates nothing.
#[inline]
pub fn call(function: impl FnOnce(*mut abi::Error) -> Status) -> Result<()> {
    const CAPACITY: usize = 1024;
    let mut buffer = [MaybeUninit::<c_char>::uninit(); CAPACITY];
    buffer[0].write(0);
    let message = buffer.as_mut_ptr().cast();
    let mut error = abi::Error { capacity: CAPACITY as u32, message, ..Default::default() };
    match function(&raw mut error) {
        abi::status::OK => Ok(()),
        // SAFETY: the buffer holds a NUL, ours or the runtime's, and nothing unwritten before it.
        status => Err(failure(status, unsafe { CStr::from_ptr(message) })),
    }
}

/// As [`call`], for a function with one output.
#[inline]
pub fn call_for<T: Default>(function: impl FnOnce(*mut T, *mut abi::Error) -> Status) -> Result<T> {
    let mut output = T::default();
    call(|error| function(&raw mut output, error))?;
    Ok(output)
}

#[cold]
fn failure(status: Status, message: &CStr) -> Error {
    Error { status, message: message.to_string_lossy().into_owned() }
}
