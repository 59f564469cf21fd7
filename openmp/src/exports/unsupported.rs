//! The rest of what LLVM's library exports, so that a program which names it still starts.

use std::ffi::{c_int, c_void};
use std::ptr;

use crate::report::warn;

/// Each warns, and returns failure. The caller owns the arguments, so none need be declared.
macro_rules! unsupported {
    ($what:literal: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> c_int {
            warn(concat!(stringify!($name), ": ", $what, " is not supported; the call fails"));
            -1
        }
    )*};
}

unsupported!("recording and replaying kernels":
    __tgt_activate_record_replay __tgt_target_kernel_replay);
unsupported!("launching CUDA kernels through this library":
    llvmLaunchKernel __llvmPushCallConfiguration __llvmPopCallConfiguration);

/// Only device code has team-private memory. On the host LLVM gives null too.
#[unsafe(no_mangle)]
extern "C" fn llvm_omp_target_dynamic_shared_alloc() -> *mut c_void {
    ptr::null_mut()
}

/// Libomp calls this for a task in which a construct has left work unfinished. None here does.
#[unsafe(no_mangle)]
extern "C" fn __tgt_target_nowait_query(work: Option<&mut *mut c_void>) {
    if let Some(work) = work {
        *work = ptr::null_mut();
    }
}

/// Libomp calls this at each barrier, for the implicit interop objects. None is ever made here.
#[unsafe(no_mangle)]
extern "C" fn __tgt_target_sync() {}
