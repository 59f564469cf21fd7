//! EXT, and what the checks of the standard extensions share. Each is skipped unless the plugin
//! offers its extension.
//!
//! Memory that they allocate through an extension is left for `device_close` on an early return.

/// `call_in!(device, table.slot(arguments))` calls a slot of an extension's table, adding the device
/// before its arguments and `error` after them, and gives a `Call`. It needs `unsafe`.
macro_rules! call_in {
    ($device:expr, $table:ident . $slot:ident ( $($argument:expr),* $(,)? )) => {{
        let slot = $table.$slot.expect("`offered` checks the slots");
        $device.table().call(stringify!($slot), slot, ($device.raw(), $($argument,)*))
    }};
}

pub(super) mod callback;
pub(super) mod fill;
pub(super) mod host_memory;
pub(super) mod leaks;
pub(super) mod limits;
pub(super) mod managed;
pub(super) mod peer;
pub(super) mod strided;

use std::ffi::CString;
use std::fmt::Debug;

use tenon_abi::extension::*;
use tenon_abi::{DeviceOptions, Extension};

use super::expect::{Blame, expect};
use crate::check::{Check, Checked, Stop};
use crate::subject::{Device, Instance, Subject};

checks! {
    "ver.unknown-revisions" ["VER-05"] unknown_revisions:
        "Another revision of a standard extension that is offered gives null.";
    "ext.whole-tables" ["EXT-01"] whole_tables:
        "Each standard extension that is offered has every slot, and is the same when asked again.";
}

/// The plugin's table of an extension, if it offers one.
fn find<T: Extension>(instance: &Instance) -> Checked<Option<T>> {
    let (name, found) = (T::NAME.to_string_lossy(), instance.extension(T::NAME));
    if found.is_null() {
        return Ok(None);
    }
    // SAFETY: the ABI says that the table is as long as it states.
    let table = unsafe { T::read_from(found.cast()) };
    let fault = match table.as_ref().map(T::first_missing) {
        Some(None) => return Ok(table),
        Some(Some(slot)) => format!("a table without `{slot}`"),
        None => format!("a table that states fewer than {} bytes", T::MIN_SIZE),
    };
    Err(Stop::broken(format_args!("every slot of {name}"), fault)).blame("EXT-01")
}

/// A new instance and its table of an extension. Skips the check if the plugin offers none.
fn offered<T: Extension>(plugin: &Subject) -> Checked<(Instance, T)> {
    let (instance, name) = (plugin.init()?, T::NAME.to_string_lossy());
    let absent = || Stop::not_applicable(format_args!("the plugin does not offer {name}"));
    find(&instance)?.ok_or_else(absent).map(|table| (instance, table))
}

/// The device under test, with one stream, and the table of an extension.
fn open_with<T: Extension>(plugin: &Subject) -> Checked<(Device, T)> {
    let (instance, table) = offered(plugin)?;
    Ok((instance.open(1)?, table))
}

/// A second handle of the device under test and, unless that is tested alone, the next device if it
/// opens.
fn other_devices(instance: &Instance) -> Checked<Vec<Device>> {
    let (index, mut others) = (instance.index(), vec![instance.open(1)?]);
    let next = (index + 1) % instance.device_count()?;
    if next != index && !instance.table().setup().is_alone {
        let options = DeviceOptions { stream_limit: 1, ..DeviceOptions::default() };
        // SAFETY: the struct is whole.
        others.extend(unsafe { instance.open_with(next, &options) });
    }
    Ok(others)
}

fn unknown_revisions(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    let names = [
        HOST_MEMORY,
        PEER_COPY,
        HOST_CALLBACK,
        MANAGED_MEMORY,
        STRIDED_COPY,
        PATTERN_FILL,
        DEVICE_LIMITS,
    ];
    for name in names.into_iter().filter(|name| !instance.extension(name).is_null()) {
        let stem = &name.to_bytes()[..name.count_bytes() - "/1".len()];
        for ending in ["", "/0", "/1000"] {
            let other = CString::new([stem, ending.as_bytes()].concat()).expect("it has no NUL");
            expect(
                instance.extension(&other).is_null(),
                format_args!("null for {other:?}"),
                "a table",
            )?;
        }
    }
    Ok(())
}

fn whole_tables(plugin: &Subject) -> Checked {
    fn is_offered<T: Extension + Debug>(instance: &Instance) -> Checked<bool> {
        let (first, second) = (find::<T>(instance)?, find::<T>(instance)?);
        let expected = format!("the same answer twice for {}", T::NAME.to_string_lossy());
        expect(format!("{first:?}") == format!("{second:?}"), expected, "two different ones")?;
        Ok(first.is_some())
    }
    let instance = plugin.init()?;
    let offers = [
        is_offered::<HostMemory>(&instance)?,
        is_offered::<PeerCopy>(&instance)?,
        is_offered::<HostCallback>(&instance)?,
        is_offered::<ManagedMemory>(&instance)?,
        is_offered::<StridedCopy>(&instance)?,
        is_offered::<PatternFill>(&instance)?,
        is_offered::<DeviceLimits>(&instance)?,
    ];
    if offers.contains(&true) {
        return Ok(());
    }
    Err(Stop::not_applicable("the plugin offers none of the extensions of ABI 1.2"))
}
