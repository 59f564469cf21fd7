//! The slots of the tables, by name.

use core::ffi::CStr;

use crate::Growable;
use crate::layouts::SLOTS;

/// The bytes of a table before its first pointer: its `size`, and four more.
const HEAD: usize = 8;

/// The table of an extension.
#[doc(hidden)]
pub trait Extension: Growable {
    /// What `get_extension` knows it by: `name/revision`.
    const NAME: &'static CStr;

    /// The name of the first slot that the extension requires and that is null or lies past `size`.
    fn first_missing(&self) -> Option<&'static str>;
}

/// The name of the first pointer within `required` bytes that is null or lies past `stated` bytes.
/// It looks at the table's memory, so no slot can be overlooked; only the name comes from a list.
///
/// # Safety
///
/// After its first 8 bytes, `T` has nothing but pointers.
pub(crate) unsafe fn first_missing<T>(
    table: &T,
    table_name: &str,
    stated: u32,
    required: u32,
) -> Option<&'static str> {
    let count =
        |bytes: u32| (bytes as usize).min(size_of::<T>()).saturating_sub(HEAD) / size_of::<usize>();
    // SAFETY: these pointers lie within the table.
    let present: &[*const ()] = unsafe {
        core::slice::from_raw_parts(core::ptr::from_ref(table).byte_add(HEAD).cast(), count(stated))
    };
    let index = (0..count(required)).find(|&at| present.get(at).is_none_or(|it| it.is_null()))?;
    let lines = SLOTS.iter().find(|(name, _)| *name == table_name).map_or("", |(_, lines)| lines);
    Some(lines.lines().nth(index).and_then(|line| line.split_whitespace().next()).unwrap_or("?"))
}

/// The names of a slot's parameters, for call traces. A slot of no standard table has none.
#[doc(hidden)]
pub fn parameter_names(slot: &str) -> impl Iterator<Item = &'static str> + use<> {
    let lines = SLOTS.iter().flat_map(|(_, lines)| lines.lines());
    let found =
        lines.map(str::split_whitespace).find_map(|mut it| (it.next()? == slot).then_some(it));
    found.into_iter().flatten()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::extension::ManagedMemory;
    use crate::{PLUGIN_SIZE_1_0, Plugin};

    /// A table in which no pointer is null. None of them is called.
    fn filled<T: Growable>() -> T {
        let mut table = T::default();
        // SAFETY: any pointer other than null is a valid slot.
        unsafe { (&raw mut table).cast::<u8>().add(HEAD).write_bytes(1, size_of::<T>() - HEAD) };
        table
    }

    #[test]
    fn a_plugin_needs_the_slots_of_its_minor_and_no_later_ones() {
        let whole = Plugin { abi_minor: 0, ..filled() };
        assert_eq!(whole.first_missing(), None);
        assert_eq!(Plugin { name: core::ptr::null(), ..whole }.first_missing(), Some("name"));
        assert_eq!(Plugin { event_sync: None, ..whole }.first_missing(), Some("event_sync"));
        assert_eq!(Plugin { kernel_info: None, ..whole }.first_missing(), None);
        for abi_minor in [1, 2, 99] {
            let later = Plugin { abi_minor, ..whole };
            assert_eq!(Plugin { kernel_info: None, ..later }.first_missing(), Some("kernel_info"));
            let short = Plugin { size: PLUGIN_SIZE_1_0 + 7, ..later };
            assert_eq!(short.first_missing(), Some("event_elapsed"));
        }
    }

    #[test]
    fn an_extension_needs_every_slot() {
        let whole: ManagedMemory = filled();
        assert_eq!(whole.first_missing(), None);
        let null = ManagedMemory { managed_alloc: None, ..whole };
        assert_eq!(null.first_missing(), Some("managed_alloc"));
        assert_eq!(ManagedMemory { size: 16, ..whole }.first_missing(), Some("managed_free"));
    }
}
