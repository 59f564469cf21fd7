//! What becomes of a region whose kernel did not start.

use tenon_abi::MEMORY_DEVICE;
use tenon_openmp_mapping::{Item, Summary};

use crate::device::{self, Device};
use crate::once::lock;
use crate::report::{fatal, warn};
use crate::select::ON_THE_HOST;
use crate::source::Place;
use crate::{fork, kernel, policy};

/// Says whether the region is to run on the host. Ends the program if it would there miss what the
/// device holds, or a later copy would undo it.
#[cold]
pub fn runs_on_host(
    device: &Device,
    entry: usize,
    items: &[Item],
    place: Place<'_>,
    why: &str,
) -> bool {
    let (_busy, number) = (fork::busy(), device.number);
    let pointer = device_pointer(device, items);
    let say_gone = |instead| {
        warn(format_args!("{place}device {number} is gone, with the data there: {why}; {instead}"));
    };
    match pointer {
        Some(_) if device.is_gone_at_exit() => {
            say_gone("the region points into that data, and is skipped");
            return false;
        }
        None if device.always_falls_back() => {
            say_gone(ON_THE_HOST);
            return true;
        }
        _ => {}
    }
    if let Some(address) = pointer.or_else(|| present_data(device, entry, items)) {
        fatal(format_args!(
            "{place}cannot offload a region: {why}; nor can it run on the host, since data that \
             it may use, at {address:#x}, is on device {number}"
        ));
    }
    refuse(place, why);
    true
}

/// Applies the offload policy to a region that can run on the host.
#[cold]
pub fn refuse(place: Place<'_>, why: &str) {
    policy::cannot_offload(format_args!("{place}cannot offload a region: {why}"), ON_THE_HOST);
}

/// An item, as of `is_device_ptr`, that points into device memory which the host cannot use.
fn device_pointer(device: &Device, items: &[Item]) -> Option<usize> {
    if !device.has_driver && device::reaches_host(&device.info) {
        return None;
    }
    let item_within = |start: u64, size: usize| {
        items.iter().map(|item| item.begin).find(|&at| at.wrapping_sub(start as usize) < size)
    };
    let allocated = lock(&device.allocations)
        .iter()
        // Pinned and managed memory go with their device.
        .filter(|(_, it)| it.kind == MEMORY_DEVICE || device.gone().is_some())
        .find_map(|(&start, it)| item_within(start, it.size));
    allocated
        .or_else(|| device.table.summaries().find_map(|it| item_within(it.device, it.host.len())))
}

/// The host address of some present storage that the region may use.
fn present_data(device: &Device, entry: usize, items: &[Item]) -> Option<usize> {
    if let Some(item) = items.iter().find(|item| device.table.holds(item)) {
        return Some(item.begin);
    }
    // A region does not list the `declare target` variables that it uses, nor where they lead.
    let libraries = kernel::libraries_with(entry);
    let library = libraries.iter().find(|library| library.has_variables())?;
    let at_risk = |it: &Summary| it.origin.is_counted() || library.declares(it.host.start);
    device.table.summaries().find(at_risk).map(|it| it.host.start)
}
