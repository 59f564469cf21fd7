//! The places and names that clang passes for a program built with debug information.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_char};
use std::fmt::{self, Display};
use std::sync::Mutex;

use crate::clang::{self, Ident};
use crate::once::lock;

/// Where a construct is. It displays as `file:line:column: `, or as nothing if that is unknown.
#[derive(Clone, Copy, Debug)]
pub struct Place<'a>(pub Option<&'a Ident>);

impl Display for Place<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // SAFETY: an `Ident` holds null or one of the compiler's constants.
        match self.0.and_then(|ident| fields(unsafe { clang::text(ident.source) })) {
            Some([file, _, line, column]) => write!(f, "{file}:{line}:{column}: "),
            None => Ok(()),
        }
    }
}

/// What a list item or a mapping is called. It displays as `` `a[0:n]` (file:line) ``.
#[derive(Debug)]
pub struct Name {
    pub expression: Option<String>,
    /// The file and line of the variable's declaration.
    pub declared: Option<String>,
}

impl Name {
    /// Reads the name of an item or a mapping.
    pub fn of(name: usize) -> Self {
        // SAFETY: a name is 0, a constant of an open library, a symbol of one, or from `keep`.
        let text = unsafe { clang::text(name as *const c_char) };
        let (expression, declared) = match fields(text) {
            Some([name, file, line, _]) => (Some(name), Some(format!("{file}:{line}"))),
            None if matches!(text.to_bytes(), [] | [b';', ..]) => (None, None),
            None => (Some(text.to_string_lossy().into_owned()), None),
        };
        Self { expression, declared }
    }

    /// The same name, in storage that outlasts the library that it came from.
    pub fn keep(name: usize) -> usize {
        static KEPT: Mutex<BTreeSet<Box<CStr>>> = Mutex::new(BTreeSet::new());
        if name == 0 {
            return 0;
        }
        // SAFETY: as in `of`.
        let text = unsafe { clang::text(name as *const c_char) };
        let mut kept = lock(&KEPT);
        if !kept.contains(text) {
            kept.insert(text.into());
        }
        kept.get(text).map_or(0, |copy| copy.as_ptr() as usize)
    }
}

impl Display for Name {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.expression, &self.declared) {
            (Some(expression), Some(declared)) => write!(f, "`{expression}` ({declared})"),
            (Some(expression), None) => write!(f, "`{expression}`"),
            (None, _) => f.write_str("an unnamed item"),
        }
    }
}

/// Splits `;a;b;line;column;;`, unless the compiler did not know the line.
fn fields(text: &CStr) -> Option<[String; 4]> {
    let text = text.to_string_lossy();
    let mut parts = text.strip_prefix(';')?.strip_suffix(";;")?.rsplitn(4, ';').map(str::to_owned);
    let (column, line, second, first) =
        (parts.next()?, parts.next()?, parts.next()?, parts.next()?);
    (line != "0").then_some([first, second, line, column])
}
