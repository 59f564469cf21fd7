//! Failures, and the results that C receives for them.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, c_char};
use std::ptr::NonNull;
use std::sync::Mutex;

use tenon_abi::status;
use tenon_capi_client as tenon;

use crate::api::*;

/// Boxed, so that a result fits in registers.
#[derive(Debug)]
pub struct Error(Box<(ol_errc_t, String)>);

pub type Result<T> = std::result::Result<T, Error>;

/// Makes an `Error` from a code and a format.
macro_rules! error {
    ($code:expr, $($format:tt)*) => {
        $crate::error::Error::new($code, format_args!($($format)*))
    };
}
pub(crate) use error;

impl Error {
    #[cold]
    pub fn new(code: ol_errc_t, details: std::fmt::Arguments<'_>) -> Self {
        Self(Box::new((code, details.to_string())))
    }

    /// The API has no way to free a result, so each lasts for good, and equal ones are shared.
    ///
    /// # Safety
    /// `location` is null or valid.
    #[cold]
    pub unsafe fn publish(
        self,
        function: &str,
        location: *const ol_code_location_t,
    ) -> ol_result_t {
        static PUBLISHED: Mutex<BTreeMap<(ol_errc_t, CString), usize>> =
            Mutex::new(BTreeMap::new());

        let (code, cause) = *self.0;
        // SAFETY: the caller's promise.
        let place = unsafe { location.as_ref().map(|location| describe(location)) };
        let details = format!("{function}: {cause}{}", place.unwrap_or_default());
        let details = CString::new(details.replace('\0', " ")).unwrap_or_default();
        let leak = |details: &CString| {
            let result = ol_error_struct_t { Code: code, Details: details.clone().into_raw() };
            Box::into_raw(Box::new(result)).expose_provenance()
        };
        // It does not wait, since in a forked child the lock's holder may no longer exist.
        let address = match PUBLISHED.try_lock() {
            Ok(mut all) => *all.entry((code, details)).or_insert_with_key(|key| leak(&key.1)),
            Err(_) => leak(&details),
        };
        std::ptr::with_exposed_provenance(address)
    }
}

/// # Safety
/// The location's strings are null or terminated.
unsafe fn describe(location: &ol_code_location_t) -> String {
    let text = |text: *const c_char| match text.is_null() {
        true => "?".into(),
        // SAFETY: the caller's promise.
        false => unsafe { CStr::from_ptr(text) }.to_string_lossy(),
    };
    let (function, file) = (text(location.FunctionName), text(location.SourceFile));
    format!(" (in {function} at {file}:{}:{})", location.LineNumber, location.ColumnNumber)
}

impl From<tenon::Error> for Error {
    #[cold]
    fn from(error: tenon::Error) -> Self {
        let code = match error.status {
            status::INVALID_ARGUMENT | status::INVALID_HANDLE => OL_ERRC_INVALID_ARGUMENT,
            status::UNSUPPORTED => OL_ERRC_UNSUPPORTED,
            status::OUT_OF_MEMORY | status::POOL_EXHAUSTED => OL_ERRC_OUT_OF_RESOURCES,
            status::NOT_FOUND => OL_ERRC_NOT_FOUND,
            status::INVALID_IMAGE | status::WRONG_ARCHITECTURE => OL_ERRC_INVALID_BINARY,
            status::INVALID_LAUNCH => OL_ERRC_INVALID_SIZE,
            status::UNINITIALIZED => OL_ERRC_UNINITIALIZED,
            // Among them a lost device, for which LLVM 22 documents a code but defines none.
            _ => OL_ERRC_BACKEND_FAILURE,
        };
        Self(Box::new((code, error.message)))
    }
}

/// Refuses a null pointer. `name` is the parameter's in LLVM's header.
#[inline(always)]
pub fn required<T>(pointer: *const T, name: &str) -> Result<NonNull<T>> {
    #[cold]
    fn null(name: &str) -> Error {
        error!(OL_ERRC_INVALID_NULL_POINTER, "{name} is null")
    }
    NonNull::new(pointer.cast_mut()).ok_or_else(|| null(name))
}
