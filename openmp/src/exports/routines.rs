//! Device queries, and the routines that allocate and associate device memory.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::fmt::Write;
use std::ptr;

use tenon_abi::{MEMORY_DEVICE, MEMORY_PINNED};
use tenon_openmp_mapping::{Origin, Summary};

use crate::device::Device;
use crate::memory::Access;
use crate::ompt::{Operation, Scope};
use crate::report::{self, warn};
use crate::{clang, policy, registry, select};

pub(super) const SUCCESS: c_int = 0;
pub(super) const FAILURE: c_int = -1;

const HOST_UID: &CStr = c"host";
const INVALID_DEVICE: c_int = -2;

/// The device with a number; the inner `None` is the host. For a number that means neither, the
/// offload policy applies.
pub(super) fn device(routine: &str, number: c_int) -> Option<Option<&'static Device>> {
    let refuse = |why| policy::cannot_offload(format_args!("{routine}: {why}"), "the call fails");
    select::for_routine(number).map_err(refuse).ok()
}

/// What a routine returns, with a warning that says why if it fails.
pub(super) fn status(routine: &str, outcome: Result<(), String>) -> c_int {
    outcome.map_err(|why| warn(format_args!("{routine}: {why}"))).map_or(FAILURE, |()| SUCCESS)
}

/// Runs `work` with a tool watching, if there is one.
///
/// # Safety
/// As for [`Access::new`].
pub(super) unsafe fn watched<R>(device: &Device, work: impl FnOnce(&Access<'_>) -> R) -> R {
    let scope = Scope::routine();
    // SAFETY: the caller's promise.
    work(&unsafe { Access::new(device, scope.as_deref()) })
}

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

fn allocate(routine: &str, kind: u32, size: usize, number: c_int) -> *mut c_void {
    match device(routine, number).filter(|_| size != 0) {
        None => ptr::null_mut(),
        // SAFETY: it has no preconditions.
        Some(None) => unsafe { libc::malloc(size) },
        Some(Some(device)) => {
            let allocate = || device.handle.allocate(kind, size);
            // SAFETY: no host memory is touched.
            let address =
                unsafe { watched(device, |it| it.observed_allocation(&(0..size), allocate)) };
            address.map_err(|why| warn(format_args!("{routine}: {why}"))).unwrap_or(0) as _
        }
    }
}

/// # Safety
/// The pointer is null, or came from `allocate` for this device and is no longer in use.
unsafe fn free(routine: &str, pointer: *mut c_void, number: c_int) {
    if pointer.is_null() {
        return;
    }
    let address = pointer as u64;
    // SAFETY: the caller's promise.
    unsafe {
        match device(routine, number) {
            None => {}
            Some(None) => libc::free(pointer),
            Some(Some(device)) => {
                let free = || device.handle.free(address);
                status(routine, watched(device, |it| it.observed_deletion(address, free)));
            }
        }
    }
}

macro_rules! allocators {
    ($($allocate:ident, $free:ident: $kind:expr;)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $allocate(size: usize, number: c_int) -> *mut c_void {
            allocate(stringify!($allocate), $kind, size, number)
        }

        #[unsafe(no_mangle)]
        unsafe extern "C" fn $free(pointer: *mut c_void, number: c_int) {
            // SAFETY: the specification demands the same of the caller.
            unsafe { free(stringify!($free), pointer, number) }
        }
    )*};
}

// Libomp looks for the `llvm_` ones, which stand behind its allocators for target memory.
allocators! {
    omp_target_alloc, omp_target_free: MEMORY_DEVICE;
    llvm_omp_target_alloc_device, llvm_omp_target_free_device: MEMORY_DEVICE;
    llvm_omp_target_alloc_host, llvm_omp_target_free_host: MEMORY_PINNED;
    llvm_omp_target_alloc_shared, llvm_omp_target_free_shared: MEMORY_PINNED;
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_present(host: usize, number: c_int) -> c_int {
    let present = |device: &Device| device.table.device_address(host).is_some();
    let device = device("omp_target_is_present", number);
    (host != 0 && device.is_some_and(|device| device.is_none_or(present))).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_target_is_accessible(start: u64, size: usize, number: c_int) -> c_int {
    let reaches =
        |it: &Device| policy::memory_is_shared() || it.handle.kind_of(start, size).is_some();
    let device = device("omp_target_is_accessible", number);
    (start != 0 && device.is_some_and(|device| device.is_none_or(reaches))).into()
}

#[unsafe(no_mangle)]
extern "C" fn omp_get_mapped_ptr(host: usize, number: c_int) -> u64 {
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
    let associate = || {
        let device = device.ok_or("the device is the host")?;
        let end = host.checked_add(size).filter(|_| host != 0 && storage != 0 && size != 0);
        let end = end.ok_or("a pointer is null, or the size is 0 or too large")?;
        let address = storage.wrapping_add(offset);
        let bind = || device.table.bind(host..end, address, Origin::Associated);
        let observe = |access: &Access<'_>| {
            let sides = (access.on_host(host), access.on_device(address));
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
    let disassociate = || {
        let device = device.ok_or("the device is the host")?;
        let unbind = || match device.table.unbind(host, |origin, _| origin == Origin::Associated) {
            Some(_) => Ok(()),
            None => Err(format!("{host:#x} was not associated by omp_target_associate_ptr")),
        };
        let observe = |access: &Access<'_>| {
            let sides = (access.on_host(host), access.on_device(0));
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
    let mut text = String::new();
    for Device { number, table, .. } in registry::devices() {
        for Summary { host, device, origin, references: [count, held] } in table.summaries() {
            let why = match origin {
                Origin::Declared => "declare target".into(),
                Origin::Associated => "associated".into(),
                Origin::Mapped | Origin::BasePointer => format!("{count} references, {held} held"),
            };
            let (start, size) = (host.start, host.len());
            let _ =
                writeln!(text, "device {number}: {start:#x} -> {device:#x}, {size} bytes, {why}");
        }
    }
    report::print(&text);
}
