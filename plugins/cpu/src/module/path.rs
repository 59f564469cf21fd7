//! A path for C functions, which reports a full heap instead of aborting.

use std::ffi::{CStr, c_char};
use std::io::{self, Write};

/// Its bytes end in a NUL.
pub(super) struct CPath(Vec<u8>);

impl CPath {
    pub(super) fn new(start: &[u8]) -> io::Result<Self> {
        let mut path = Self(Vec::new());
        path.write(start).map(|_| path)
    }

    pub(super) fn as_c_str(&self) -> &CStr {
        CStr::from_bytes_until_nul(&self.0).unwrap_or_default()
    }

    pub(super) fn as_ptr(&self) -> *const c_char {
        self.0.as_ptr().cast()
    }

    /// For a call that fills in a template, and so keeps its length.
    pub(super) fn as_mut_ptr(&mut self) -> *mut c_char {
        self.0.as_mut_ptr().cast()
    }

    /// Drops the last component and its slash.
    pub(super) fn pop(&mut self) {
        let slash = self.0.iter().rposition(|&byte| byte == b'/').unwrap_or(0);
        self.0.truncate(slash);
        self.0.push(0);
    }
}

impl Write for CPath {
    fn write(&mut self, text: &[u8]) -> io::Result<usize> {
        self.0.try_reserve(text.len() + 1)?;
        self.0.pop();
        self.0.extend(text);
        self.0.push(0);
        Ok(text.len())
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
