//! Why a call failed.

use std::fmt::{self, Write};
use std::num::NonZero;
use std::ptr::NonNull;

use tenon_abi::{self as abi, Growable, Status, status};

/// The result of a call to the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure: a [`status`] to act on, and a message that names the cause.
#[derive(Clone)]
pub struct Error {
    /// Never `OK`, which lets a `Result<()>` be returned in two registers.
    status: NonZero<Status>,
    /// `None` if there was no memory for them. An array, because only that can be boxed fallibly.
    details: Option<Box<[Details; 1]>>,
}

#[derive(Clone)]
struct Details {
    vendor_code: i64,
    message: String,
}

/// Makes an [`Error`] from a status's name and a format.
macro_rules! error {
    ($status:ident, $($format:tt)*) => {
        $crate::Error::new(tenon_abi::status::$status, 0, format_args!($($format)*))
    };
}
pub(crate) use error;

impl Error {
    #[doc(hidden)]
    #[cold]
    #[inline(never)]
    pub fn new(status: Status, vendor_code: i64, message: fmt::Arguments<'_>) -> Self {
        let boxed = || {
            let (mut text, mut details) = (FallibleString(String::new()), Vec::new());
            text.write_fmt(message).ok()?;
            details.try_reserve_exact(1).ok()?;
            details.push(Details { vendor_code, message: text.0 });
            details.try_into().ok()
        };
        const FAILED: NonZero<Status> = NonZero::new(status::FAILED).unwrap();
        Self { status: NonZero::new(status).unwrap_or(FAILED), details: boxed() }
    }

    /// One of the constants in [`status`], never `OK`.
    pub fn status(&self) -> Status {
        self.status.get()
    }

    /// The driver's own code for the failure, or 0.
    pub fn vendor_code(&self) -> i64 {
        self.details.as_ref().map_or(0, |details| details[0].vendor_code)
    }

    fn message(&self) -> &str {
        match &self.details {
            Some(details) => &details[0].message,
            None => status::name(self.status()).unwrap_or_default(),
        }
    }

    /// As `clone`, but it does not abort when memory runs out.
    pub(crate) fn duplicate(&self) -> Self {
        Self::new(self.status(), self.vendor_code(), format_args!("{self}"))
    }

    /// One error for several: the first one's status and all of their messages.
    pub(crate) fn join(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        (errors.into_iter()).reduce(|all, next| {
            Self::new(all.status(), all.vendor_code(), format_args!("{all}\n{next}"))
        })
    }

    /// Reports it to a caller in C, with as many whole characters as fit, and gives its status.
    ///
    /// # Safety
    ///
    /// `to` is null or a valid `tenon_error`.
    #[doc(hidden)]
    #[cold]
    pub unsafe fn write_to(self, to: *mut abi::Error) -> Status {
        // SAFETY: the caller vouches for the struct and its buffer.
        unsafe {
            if let Some(sink) = NonNull::new(to).and_then(|to| abi::Error::read_from(to.as_ptr())) {
                (*to).vendor_code = self.vendor_code();
                if !sink.message.is_null() && sink.capacity != 0 {
                    let kept = prefix(self.message(), sink.capacity as usize - 1);
                    sink.message.copy_from_nonoverlapping(kept.as_ptr().cast(), kept.len());
                    sink.message.add(kept.len()).write(0);
                }
            }
        }
        self.status()
    }
}

/// As many whole characters of a text as fit in `limit` bytes.
pub(crate) fn prefix(text: &str, limit: usize) -> &str {
    (0..=limit.min(text.len())).rev().find_map(|end| text.get(..end)).unwrap_or_default()
}

/// A string whose writes fail when memory runs out.
struct FallibleString(String);

impl Write for FallibleString {
    fn write_str(&mut self, text: &str) -> fmt::Result {
        self.0.try_reserve(text.len()).map_err(|_| fmt::Error)?;
        self.0.push_str(text);
        Ok(())
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.message())
    }
}

// Readable, since this is what `main` prints when it returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", status::name(self.status()).unwrap_or("UNKNOWN"))
    }
}

impl std::error::Error for Error {}
