//! Allocations that fail with `OUT_OF_MEMORY`, where the standard library's would abort.

use std::alloc::{self, Layout};
use std::fmt::{self, Write};

use tenon_abi::status;

use crate::{Error, Result};

/// Boxes `value`, or drops it if there is no room.
pub(crate) fn try_box<T>(value: T) -> Option<Box<T>> {
    const { assert!(size_of::<T>() > 0) };
    // SAFETY: the layout is not empty, and is the one with which a `Box<T>` frees its memory.
    unsafe {
        let place = alloc::alloc(Layout::new::<T>()).cast::<T>();
        (!place.is_null()).then(|| {
            place.write(value);
            Box::from_raw(place)
        })
    }
}

pub(crate) fn boxed<T>(value: T) -> Result<Box<T>> {
    try_box(value).ok_or_else(exhausted)
}

/// The text of `value`, unless there is no room for it.
pub(crate) fn try_format(value: impl fmt::Display) -> Option<String> {
    struct Fallible(String);

    impl Write for Fallible {
        fn write_str(&mut self, text: &str) -> fmt::Result {
            self.0.try_reserve(text.len()).map_err(|_| fmt::Error)?;
            self.0.write_str(text)
        }
    }

    let mut text = Fallible(String::new());
    write!(text, "{value}").ok().map(|()| text.0)
}

/// Makes room for `total` items in all.
pub(crate) fn make_room<T>(items: &mut Vec<T>, total: usize) -> Result<()> {
    items.try_reserve(total.saturating_sub(items.len())).map_err(|_| exhausted())
}

#[cold]
pub(crate) fn exhausted() -> Error {
    Error::new(status::OUT_OF_MEMORY, "the host is out of memory")
}
