//! Why a call failed.

use std::fmt;

use tenon_abi::{Status, status};

/// The result of a call to the runtime.
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// A failure: a [`status`] to act on, and a message that names the cause.
#[derive(Clone)]
pub struct Error(Box<Details>);

#[derive(Clone)]
struct Details {
    status: Status,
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
        Self(Box::new(Details { status, vendor_code, message: message.to_string() }))
    }

    /// One of the constants in [`status`], never `OK`.
    pub fn status(&self) -> Status {
        self.0.status
    }

    /// The driver's own code for the failure, or 0.
    pub fn vendor_code(&self) -> i64 {
        self.0.vendor_code
    }

    /// One error for several: the first one's status and all of their messages.
    pub(crate) fn join(errors: impl IntoIterator<Item = Self>) -> Option<Self> {
        errors.into_iter().reduce(|mut all, next| {
            all.0.message = format!("{all}\n{next}");
            all
        })
    }
}

impl fmt::Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

// Readable, since this is what `main` prints when it returns an error.
impl fmt::Debug for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {self}", status::name(self.status()).unwrap_or("UNKNOWN"))
    }
}

impl std::error::Error for Error {}
