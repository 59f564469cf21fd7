//! From a device number to a device, or to the host.

use std::ffi::c_int;

use crate::device::Device;
use crate::library::Purpose;
use crate::policy::{self, Offload};
use crate::report::{fatal, warn};
use crate::source::Place;
use crate::{fork, libomp, registry};

/// What clang passes when there is no `device` clause. To a routine it is `omp_initial_device`.
const UNSTATED: i64 = -1;
/// `omp_invalid_device`
const INVALID: i64 = -2;

pub const ON_THE_HOST: &str = "the construct runs on the host";

/// The number of devices, which is also the host's number.
pub fn count() -> c_int {
    registry::devices().len() as c_int
}

/// The device for a construct that runs no code, or `None` if the construct is for the host.
#[inline]
pub fn for_construct(clause: i64, place: Place<'_>) -> Option<&'static Device> {
    choose(clause, place, false)
}

/// The device for a region, or `None` if the region is for the host.
#[inline]
pub fn for_region(clause: i64, place: Place<'_>) -> Option<&'static Device> {
    choose(clause, place, true)
}

#[inline]
fn choose(clause: i64, place: Place<'_>, is_region: bool) -> Option<&'static Device> {
    let number = if clause == UNSTATED { libomp::default_device().into() } else { clause };
    match registry::devices().get(number as usize) {
        Some(device) if !fork::is_torn() => {
            registry::prepare(device, Purpose::Construct);
            Some(device)
        }
        // No child can use a GPU, and this one cannot look at what is present there.
        Some(device) if is_region && device.has_driver => fatal(format_args!(
            "{place}cannot offload a region: {}; nor can it run on the host, since data that it \
             may use may be on device {number}",
            fork::TORN_REASON
        )),
        found => {
            construct_has_no_device(number, found.is_some(), place);
            None
        }
    }
}

#[cold]
fn construct_has_no_device(number: i64, torn: bool, place: Place<'_>) {
    if torn {
        // Not an error even if offloading is mandatory, since the child must be able to exit.
        let why = fork::TORN_REASON;
        return warn(format_args!(
            "{place}{why}, so it has no use of device {number} or of the data there; {ON_THE_HOST}"
        ));
    }
    if count() == 0 && policy::offload() == Offload::Mandatory {
        // The reason was given when it was found.
        policy::cannot_offload(format_args!("{place}there is no device"), ON_THE_HOST);
    }
    if let Err(why) = host_or_missing(number, place) {
        policy::cannot_offload(format_args!("{place}{why}"), ON_THE_HOST);
    }
}

/// The device for a routine; the inner `None` is the host. For a number that means neither, the
/// offload policy applies.
pub fn for_routine(routine: &str, number: c_int) -> Option<Option<&'static Device>> {
    match registry::devices().get(number as usize) {
        Some(_) if fork::is_torn() => {
            warn(format_args!("{routine}: {}; the call fails", fork::TORN_REASON));
            None
        }
        Some(device) => {
            registry::prepare(device, Purpose::Routine);
            Some(Some(device))
        }
        None => host_or_missing(number.into(), Place(None))
            .map_err(|why| {
                policy::cannot_offload(format_args!("{routine}: {why}"), "the call fails")
            })
            .ok()
            .map(|()| None),
    }
}

fn host_or_missing(number: i64, place: Place<'_>) -> Result<(), String> {
    let count = i64::from(count());
    match number {
        INVALID => fatal(format_args!("{place}the device is omp_invalid_device")),
        _ if number == UNSTATED || number == count => Ok(()),
        _ => Err(format!("there is no device {number} among the {count} available")),
    }
}
