//! From a device number to a device, or to the host.

use std::ffi::c_int;

use crate::device::Device;
use crate::policy::{self, Offload};
use crate::report::{Place, fatal};
use crate::{libomp, registry};

/// What clang passes when there is no `device` clause. To a routine it is `omp_initial_device`.
const UNSTATED: i64 = -1;
/// `omp_invalid_device`
const INVALID: i64 = -2;

pub const ON_THE_HOST: &str = "the construct runs on the host";

/// The number of devices, which is also the host's number.
pub fn count() -> c_int {
    registry::devices().len() as c_int
}

#[inline]
fn ready(number: i64) -> Option<&'static Device> {
    registry::devices().get(number as usize).inspect(|device| registry::prepare(device))
}

/// The device for a construct, or `None` if the construct is for the host.
#[inline]
pub fn for_construct(clause: i64, place: Place<'_>) -> Option<&'static Device> {
    let number = if clause == UNSTATED { libomp::default_device().into() } else { clause };
    let device = ready(number);
    if device.is_none() {
        construct_has_no_device(number, place);
    }
    device
}

#[cold]
fn construct_has_no_device(number: i64, place: Place<'_>) {
    if count() == 0 && policy::offload() == Offload::Mandatory {
        // The reason was given when it was found.
        policy::cannot_offload(format_args!("{place}there is no device"), ON_THE_HOST);
    }
    if let Err(why) = host_or_missing(number, place) {
        policy::cannot_offload(format_args!("{place}{why}"), ON_THE_HOST);
    }
}

/// The device for a routine; `Ok(None)` is the host.
pub fn for_routine(number: c_int) -> Result<Option<&'static Device>, String> {
    match ready(number.into()) {
        None => host_or_missing(number.into(), Place(None)).map(|()| None),
        device => Ok(device),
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
