//! Registering images, and launching by host address.

use core::ffi::c_void;

use tenon_abi::{Device, Error, LaunchDesc, Module, Status, Stream};

use crate::{Program, ProgramDesc};

unsafe extern "C" {
    /// Records a program's images and entries. It needs no init and touches no plugin.
    ///
    /// The tables and names are copied; the images' bytes stay borrowed until the program is
    /// unregistered. If two programs register the same address, the first one is used.
    pub fn tenon_program_register(
        desc: *const ProgramDesc,
        program: *mut *mut Program,
        error: *mut Error,
    ) -> Status;

    /// Forgets a program. It needs no init, and waits for no kernel.
    ///
    /// Each of its modules is unloaded once that module's own work has ended: now, or by a later
    /// sync, blocking launch, load or unregistration on its device.
    pub fn tenon_program_unregister(program: *mut Program, error: *mut Error) -> Status;

    /// As `tenon_image_devices`, for the devices that can load any of a program's images.
    pub fn tenon_program_devices(
        program: *mut Program,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Loads the image that suits the device best, unless that has been done. Using an entry does
    /// this too. Threads that race all get the same module, which the program owns: it and its
    /// kernels last until the program is unregistered or the last shutdown.
    ///
    /// `*image` receives the image's index. Either output may be null.
    pub fn tenon_program_load(
        program: *mut Program,
        device: *mut Device,
        module: *mut *mut Module,
        image: *mut u32,
        error: *mut Error,
    ) -> Status;

    /// Launches the kernel that is registered at a host address, as `tenon_launch` does. After a
    /// thread's first launch of it, this takes no lock.
    ///
    /// `NOT_FOUND` if no kernel is registered there, or the image lacks it.
    pub fn tenon_entry_launch(
        device: *mut Device,
        stream: *mut Stream,
        address: *const c_void,
        desc: *const LaunchDesc,
        error: *mut Error,
    ) -> Status;

    /// Gives the device's address of the global that is registered at a host address.
    ///
    /// `NOT_FOUND` if no global is registered there, or the image lacks it; `INVALID_IMAGE` if its
    /// size there is not the entry's.
    pub fn tenon_entry_global(
        device: *mut Device,
        address: *const c_void,
        device_address: *mut u64,
        error: *mut Error,
    ) -> Status;
}
