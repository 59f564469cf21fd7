//! Text that both C and Rust can borrow.

use std::ffi::c_char;
use std::fmt;

use crate::error::prefix;

/// UTF-8 with one NUL, at its end.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Text(Box<str>);

impl Text {
    /// Takes the bytes up to the first NUL, or all if there is none, and replaces what is not UTF-8.
    pub fn new(bytes: impl AsRef<[u8]>) -> Self {
        let before_nul = bytes.as_ref().split(|&byte| byte == 0).next().unwrap_or_default();
        Self(format!("{}\0", String::from_utf8_lossy(before_nul)).into())
    }

    /// Reads a field that a plugin filled, and leaves it terminated and UTF-8 whatever it held.
    pub(super) fn sanitize(field: &mut [c_char]) -> Self {
        let text = Self::new(field.iter().map(|byte| byte.to_ne_bytes()[0]).collect::<Vec<_>>());
        let kept = prefix(text.as_str(), field.len() - 1);
        field.fill(0);
        for (to, from) in field.iter_mut().zip(kept.bytes()) {
            *to = c_char::from_ne_bytes([from]);
        }
        Self::new(kept)
    }

    pub fn as_str(&self) -> &str {
        &self.0[..self.0.len() - 1]
    }

    pub fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr().cast()
    }
}

impl fmt::Display for Text {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.as_str())
    }
}
