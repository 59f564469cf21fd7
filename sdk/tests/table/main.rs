//! What the SDK does around a plugin, seen through the table of one that only takes notes.

/// Calls a slot of the core, or of another table, and gives its status and message.
macro_rules! call {
    ($slot:ident $args:tt) => { call!(crate::host::table::<crate::plugin::Extended>(), $slot $args) };
    ($table:expr, $slot:ident($($arg:expr),*)) => {{
        let slot = $table.$slot.unwrap();
        // SAFETY: the tests pass live handles and valid pointers.
        crate::host::reporting(|error| unsafe { slot($($arg,)* error) })
    }};
}

mod core_slots;
mod extensions;
mod heap;
mod host;
mod plugin;
mod streams;
