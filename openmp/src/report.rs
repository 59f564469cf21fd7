//! Messages on standard error.

use std::collections::BTreeSet;
use std::ffi::c_char;
use std::fmt::{self, Display};
use std::io::{self, Write};
use std::sync::Mutex;
use std::{process, ptr};

use tenon_openmp_mapping::Error;

use crate::clang::{self, Ident};
use crate::once::lock;

/// After this many different warnings, repeats are no longer held back.
const REMEMBERED: usize = 1024;

pub fn print(text: &str) {
    // There is nowhere else to report that standard error is closed.
    let _ = io::stderr().write_all(text.as_bytes());
}

/// Prints a warning, once: the construct may be in a loop.
#[cold]
pub fn warn(message: impl Display) {
    static SEEN: Mutex<BTreeSet<String>> = Mutex::new(BTreeSet::new());
    let line = format!("libomptarget (Tenon): warning: {message}\n");
    let mut seen = lock(&SEEN);
    if !seen.contains(&line) {
        print(&line);
        if seen.len() < REMEMBERED {
            seen.insert(line);
        }
    }
}

/// OpenMP's "runtime error termination". It aborts, so that a debugger stops at the construct and
/// no exit handler offloads again.
#[cold]
pub fn fatal(message: impl Display) -> ! {
    // SAFETY: a null stream means all of them.
    unsafe { libc::fflush(ptr::null_mut()) };
    print(&format!("libomptarget (Tenon): error: {message}\n"));
    process::abort()
}

/// Where a construct is. It displays as `file:line:column: `, or as nothing if that is unknown.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a>(pub Option<&'a Ident>);

impl Place<'_> {
    /// Ends the program over a list item, whose name is null or clang's text.
    #[cold]
    pub fn mapping_failed(self, device: i32, Error { item, fault }: Error) -> ! {
        let bytes = format!("{} bytes at {:#x}", item.size as isize, item.begin);
        // SAFETY: items get their names only from the compiler's constants.
        let (what, hint) = match unsafe { fields(item.name as *const c_char) } {
            Some([name, file, line, _]) => (format!("`{name}` ({bytes}, from {file}:{line})"), ""),
            None => (bytes, " (compile with -g or -gline-tables-only to see its name)"),
        };
        fatal(format_args!("{self}cannot map {what} on device {device}: {fault}{hint}"))
    }
}

impl Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: an `Ident` holds null or one of the compiler's constants.
        match self.0.and_then(|ident| unsafe { fields(ident.source) }) {
            Some([file, _, line, column]) => write!(f, "{file}:{line}:{column}: "),
            None => Ok(()),
        }
    }
}

/// Splits `;a;b;line;column;;`, unless the compiler did not know the line.
///
/// # Safety
/// As for [`clang::text`].
unsafe fn fields(text: *const c_char) -> Option<[String; 4]> {
    // SAFETY: the caller's promise.
    let text = unsafe { clang::text(text) }.to_string_lossy();
    let mut parts = text.strip_prefix(';')?.strip_suffix(";;")?.rsplitn(4, ';').map(str::to_owned);
    let (column, line, second, first) =
        (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    (line != "0").then_some([first, second, line, column])
}
