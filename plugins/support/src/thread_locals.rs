//! Gives a library's thread-local variables their initial values again, as the process exits.
//!
//! `exit` destroys the calling thread's thread-local objects, and then runs the exit handlers, the
//! latest first. A handler that is registered after a library was loaded therefore runs between
//! those objects' destructors and the library's static ones, when the variables hold nothing alive.

use std::ffi::{c_int, c_void};
use std::{ptr, slice};

unsafe extern "C" {
    fn __cxa_atexit(
        handler: unsafe extern "C" fn(*mut c_void),
        data: *mut c_void,
        owner: *mut c_void,
    ) -> c_int;
}

struct Renewal {
    library: *mut c_void,
    /// The dynamic loader's number for the library's block of variables.
    module: usize,
    /// The block as a new thread has it.
    initial: Vec<u8>,
    process: libc::pid_t,
    loading_thread: libc::pid_t,
}

/// # Safety
///
/// `library` is a handle from `dlopen` that is never closed.
pub(crate) unsafe fn renew_at_exit(library: *mut c_void) {
    // SAFETY: the handle is live, and each pointer is to what its callee expects. The handler's
    // data is never freed, and a host never unmaps a plugin.
    unsafe {
        let (process, loading_thread) = (libc::getpid(), libc::gettid());
        let mut renewal =
            Renewal { library, module: 0, initial: Vec::new(), process, loading_thread };
        libc::dlinfo(library, libc::RTLD_DI_TLS_MODID, (&raw mut renewal.module).cast());
        // Now and not at exit: this takes a lock that a forked child may find held for ever.
        if renewal.module != 0 && libc::dl_iterate_phdr(Some(read), (&raw mut renewal).cast()) != 0
        {
            __cxa_atexit(renew, Box::into_raw(renewal.into()).cast(), ptr::null_mut());
        }
    }
}

/// Copies the initial values, if this is the library.
unsafe extern "C" fn read(info: *mut libc::dl_phdr_info, _: usize, data: *mut c_void) -> c_int {
    // SAFETY: the loader describes a mapped object, and `data` is the caller's `Renewal`.
    unsafe {
        let (info, renewal) = (&*info, &mut *data.cast::<Renewal>());
        let segments = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into());
        let segment = segments.iter().find(|segment| segment.p_type == libc::PT_TLS);
        let Some(segment) = segment.filter(|_| info.dlpi_tls_modid == renewal.module) else {
            return 0;
        };
        let start = info.dlpi_addr.wrapping_add(segment.p_vaddr) as *const u8;
        renewal.initial = slice::from_raw_parts(start, segment.p_filesz as usize).to_vec();
        renewal.initial.resize(segment.p_memsz as usize, 0);
        1
    }
}

unsafe extern "C" fn renew(data: *mut c_void) {
    // SAFETY: `data` is the leaked `Renewal`. The block is this thread's own, as long as `initial`,
    // and null if the thread has never used it.
    unsafe {
        let renewal = &*data.cast::<Renewal>();
        let mut block = ptr::null_mut::<u8>();
        if libc::getpid() == renewal.process && libc::gettid() != renewal.loading_thread {
            libc::dlinfo(renewal.library, libc::RTLD_DI_TLS_DATA, (&raw mut block).cast());
        }
        if !block.is_null() {
            block.copy_from_nonoverlapping(renewal.initial.as_ptr(), renewal.initial.len());
        }
    }
}
