//! Threads that the program cannot notice.
//!
//! They take none of its signals. They are not the standard library's, which need the dynamic
//! loader's lock to start: a library's constructor may hold that while it waits for the GPU.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use crate::unsupported;

type Body = Box<dyn FnOnce() + Send>;

pub struct Thread(libc::pthread_t);

impl Thread {
    pub fn spawn(name: &CStr, body: impl FnOnce() + Send + 'static) -> Self {
        extern "C" fn start(body: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` leaked this box for this thread alone.
            (unsafe { Box::<Body>::from_raw(body.cast()) })();
            ptr::null_mut()
        }
        let body = Box::<Body>::into_raw(Box::new(Box::new(body)));
        let [mut all, mut earlier] = [MaybeUninit::uninit(); 2];
        let mut thread = 0;
        // SAFETY: each signal set is filled before it is read, and `start` owns `body`.
        unsafe {
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), earlier.as_mut_ptr());
            if libc::pthread_create(&mut thread, ptr::null(), start, body.cast()) != 0 {
                unsupported("cannot start a thread");
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, earlier.as_ptr(), ptr::null_mut());
            libc::pthread_setname_np(thread, name.as_ptr());
        }
        Self(thread)
    }

    pub fn join(self) {
        // SAFETY: the thread is joinable, and `self` is consumed.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }
}
