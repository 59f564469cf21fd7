//! The routines that allocate memory for a device, or pin the host's.

use std::ffi::{c_int, c_void};
use std::ptr;

use tenon_abi::{CAP_HOST_POINTERS, CAP_LIVE_PINNED, MEMORY_DEVICE, MEMORY_PINNED};
use tenon_capi_sys::MEMORY_MANAGED;

use super::status;
use crate::device::Allocation;
use crate::memory::watched;
use crate::once::lock;
use crate::report::warn;
use crate::{fork, select};

fn allocate(routine: &str, kind: u32, size: usize, number: c_int) -> *mut c_void {
    match select::for_routine(routine, number).filter(|_| size != 0) {
        None => ptr::null_mut(),
        // SAFETY: it has no preconditions.
        Some(None) => unsafe { libc::malloc(size) },
        Some(Some(device)) => {
            let _busy = fork::busy();
            let allocate = || match device.pool.allocate_apart(kind, size) {
                // Pinned memory is slower for the device, and is shared just as well.
                Err(error)
                    if kind == MEMORY_MANAGED
                        && error.status == tenon_abi::status::UNSUPPORTED
                        && device.info.capabilities & (CAP_LIVE_PINNED | CAP_HOST_POINTERS)
                            != 0 =>
                {
                    device.pool.allocate_apart(MEMORY_PINNED, size)
                }
                outcome => outcome,
            };
            // SAFETY: no host memory is touched.
            let address =
                unsafe { watched(device, |it| it.observed_allocation(0..size, allocate)) };
            if let Ok(address) = address {
                lock(&device.allocations).insert(address, Allocation { kind, size });
            }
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
        match select::for_routine(routine, number) {
            None => {}
            Some(None) => libc::free(pointer),
            Some(Some(device)) => {
                let _busy = fork::busy();
                if lock(&device.allocations).remove(&address).is_none() {
                    return warn(format_args!(
                        "{routine}: no live allocation of a routine's on device {number} starts at {address:#x}"
                    ));
                }
                let free = || device.handle.free(address);
                let freed = watched(device, |it| it.observed_deletion(address, free));
                status(routine, freed.map_err(|fault| fault.to_string()));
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
    llvm_omp_target_alloc_shared, llvm_omp_target_free_shared: MEMORY_MANAGED;
}

/// Pins host memory, and gives the device's address for it.
#[unsafe(no_mangle)]
unsafe extern "C" fn llvm_omp_target_lock_mem(start: usize, size: usize, number: c_int) -> u64 {
    const ROUTINE: &str = "llvm_omp_target_lock_mem";
    let _busy = fork::busy();
    let locked = match select::for_routine(ROUTINE, number).filter(|_| size != 0) {
        None => Ok(0),
        Some(None) => Ok(start as u64),
        // SAFETY: the caller passes memory that lasts until it is unlocked.
        Some(Some(device)) => unsafe { device.locked.lock(device.handle, start, size) },
    };
    locked.map_err(|why| warn(format_args!("{ROUTINE}: {why}"))).unwrap_or(0)
}

#[unsafe(no_mangle)]
unsafe extern "C" fn llvm_omp_target_unlock_mem(address: usize, number: c_int) {
    const ROUTINE: &str = "llvm_omp_target_unlock_mem";
    let _busy = fork::busy();
    if let Some(Some(device)) = select::for_routine(ROUTINE, number) {
        // SAFETY: the caller has finished with the memory.
        status(ROUTINE, unsafe { device.locked.unlock(device.handle, address) });
    }
}
