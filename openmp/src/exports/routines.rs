//! Device queries, and the routines that look into a data environment or associate memory with it.

use std::ffi::{CStr, c_char, c_int};
use std::ptr;

use tenon_openmp_mapping::Origin;

use super::{FAILURE, status};
use crate::device::Device;
use crate::memory::{Access, watched};
use crate::ompt::Operation;
use crate::report::{self, PREFIX};
use crate::select::{self, for_routine as device};
use crate::{clang, fork, info, location, registry};

const HOST_UID: &CStr = c"host";
const INVALID_DEVICE: c_int = -2;

/// Programs call libomp's device queries. It answers by calling this or, failing that, the next
/// `omp_get_num_devices`, which is ours only if we were loaded after it.
#[unsafe(no_mangle)]
extern "C" fn __tgt_get_num_devices() -> c_int {
    select::count()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_num_devices() -> c_int {
    select::count()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_initial_device() -> c_int {
    select::count()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_device_num() -> c_int {
    select::count()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_uid_from_device(number: c_int) -> *const c_char {
    let device = device("omp_get_uid_from_device", number);
    device.map_or(ptr::null(), |device| device.map_or(HOST_UID, |it| &it.uid).as_ptr())
}

#[unsafe(no_mangle)]
unsafe extern "C" fn omp_get_device_from_uid(uid: *const c_char) -> c_int {
    // SAFETY: the caller passes a string.
    let uid = unsafe { clang::text(uid) };
    let mut uids = registry::devices().iter().map(|device| &*device.uid).chain([HOST_UID]);
    uids.position(|known| known == uid).map_or(INVALID_DEVICE, |number| number as c_int)
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_present(host: usize, number: c_int) -> c_int {
    let _busy = fork::busy();
    let present = |device: &Device| device.table.device_address(host).is_some();
    let device = device("omp_target_is_present", number);
    (host != 0 && device.is_some_and(|device| device.is_none_or(present))).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_accessible(start: u64, size: usize, number: c_int) -> c_int {
    let reaches = |it: &Device| it.shares_memory() || it.handle.find(start, size).is_some();
    let device = device("omp_target_is_accessible", number);
    (start != 0 && device.is_some_and(|device| device.is_none_or(reaches))).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_mapped_ptr(host: usize, number: c_int) -> u64 {
    let _busy = fork::busy();
    match device("omp_get_mapped_ptr", number) {
        None => 0,
        Some(None) => host as u64,
        Some(Some(device)) => device.table.device_address(host).unwrap_or(0),
    }
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_associate_ptr(
    host: usize,
    storage: u64,
    size: usize,
    offset: u64,
    number: c_int,
) -> c_int {
    const ROUTINE: &str = "omp_target_associate_ptr";
    let Some(device) = device(ROUTINE, number) else { return FAILURE };
    let _busy = fork::busy();
    let associate = || {
        let device = device.ok_or("the device is the host")?;
        let end = host.checked_add(size).filter(|_| host != 0 && storage != 0 && size != 0);
        let end = end.ok_or("a pointer is null, or the size is 0 or too large")?;
        let address = storage.wrapping_add(offset);
        location::check_bounds(device, storage, address, size)?;
        let bind = || device.table.bind(host..end, address, Origin::Associated, 0);
        let observe = |access: &Access<'_>| {
            let sides = || (access.on_host(host), access.on_device(address));
            access.observed(Operation::Associate, sides, size, bind)
        };
        // SAFETY: no host memory is touched.
        unsafe { watched(device, observe) }.map_err(|_| {
            format!("{size} bytes at {host:#x} overlap storage that is already present")
        })
    };
    status(ROUTINE, associate())
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_disassociate_ptr(host: usize, number: c_int) -> c_int {
    const ROUTINE: &str = "omp_target_disassociate_ptr";
    let Some(device) = device(ROUTINE, number) else { return FAILURE };
    let _busy = fork::busy();
    let disassociate = || {
        let device = device.ok_or("the device is the host")?;
        let unbind = || match device.table.unbind(host, |it| it.origin == Origin::Associated) {
            Ok(true) => Ok(()),
            Err(fault) => Err(format!("{host:#x} stays associated: {fault}")),
            Ok(false) => Err(format!("{host:#x} was not associated by omp_target_associate_ptr")),
        };
        let observe = |access: &Access<'_>| {
            let sides = || (access.on_host(host), access.on_device(0));
            access.observed(Operation::Disassociate, sides, 0, unbind)
        };
        // SAFETY: no host memory is touched.
        unsafe { watched(device, observe) }
    };
    status(ROUTINE, disassociate())
}

/// Prints what is present on each device.
#[unsafe(no_mangle)]
extern "C" fn ompx_dump_mapping_tables() {
    let _busy = fork::busy();
    for device in registry::devices().iter().filter(|_| !fork::is_torn()) {
        report::print(&format!("{PREFIX} device {}: {}\n", device.number, info::table(device)));
    }
}

/// Replaces the value of `LIBOMPTARGET_INFO`.
#[unsafe(no_mangle)]
extern "C" fn __tgt_set_info_flag(bits: u32) {
    registry::connect();
    info::set(bits);
}

/// Describes a device on standard output, and says whether there is one.
#[unsafe(no_mangle)]
extern "C" fn __tgt_print_device_info(number: i64) -> c_int {
    let number = c_int::try_from(number).unwrap_or(c_int::MAX);
    let Some(Some(device)) = device("__tgt_print_device_info", number) else { return 0 };
    let text = info::description(device);
    // Through the C library, so that it keeps its place among the program's own output.
    // SAFETY: the format takes a length and that many bytes.
    unsafe { libc::printf(c"%.*s".as_ptr(), text.len() as c_int, text.as_ptr()) };
    1
}
