//! Threads that the program cannot notice.
//!
//! They take none of its signals. They are not the standard library's, which need the dynamic
//! loader's lock to start: a library's constructor may hold that while it waits for the GPU.
//! Their stacks stay out of glibc's cache: at exit HIP 6.3 uses a thread that has ended, which
//! crashes if ours have pushed that thread's stack out of the cache.

use std::ffi::{CStr, c_void};
use std::mem::MaybeUninit;
use std::ptr;

use libc::{PROT_READ, PROT_WRITE};

use crate::unsupported;

type Body = Box<dyn FnOnce() + Send>;

const STACK_SIZE: usize = 8 << 20;

/// Dropping it leaves the thread running.
pub struct Thread {
    id: libc::pthread_t,
    stack: usize,
}

impl Thread {
    pub fn spawn(name: &CStr, body: impl FnOnce() + Send + 'static) -> Self {
        extern "C" fn start(body: *mut c_void) -> *mut c_void {
            // SAFETY: `spawn` leaked this box for this thread alone.
            (unsafe { Box::<Body>::from_raw(body.cast()) })();
            ptr::null_mut()
        }
        let body = Box::<Body>::into_raw(Box::new(Box::new(body)));
        let [mut all, mut earlier] = [MaybeUninit::uninit(); 2];
        let (mut id, mut attributes) = (0, MaybeUninit::uninit());
        let flags = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_STACK;
        // SAFETY: each struct is filled before it is read, and the thread owns `stack` and `body`.
        unsafe {
            let stack =
                libc::mmap(ptr::null_mut(), STACK_SIZE, PROT_READ | PROT_WRITE, flags, -1, 0);
            libc::pthread_attr_init(attributes.as_mut_ptr());
            libc::pthread_attr_setstack(attributes.as_mut_ptr(), stack, STACK_SIZE);
            libc::sigfillset(all.as_mut_ptr());
            libc::pthread_sigmask(libc::SIG_SETMASK, all.as_ptr(), earlier.as_mut_ptr());
            if stack == libc::MAP_FAILED
                || libc::pthread_create(&mut id, attributes.as_ptr(), start, body.cast()) != 0
            {
                unsupported("cannot start a thread");
            }
            libc::pthread_sigmask(libc::SIG_SETMASK, earlier.as_ptr(), ptr::null_mut());
            libc::pthread_attr_destroy(attributes.as_mut_ptr());
            libc::pthread_setname_np(id, name.as_ptr());
            Self { id, stack: stack as usize }
        }
    }

    pub fn join(self) {
        // SAFETY: the thread is joinable, and has left its stack once it is joined.
        unsafe {
            libc::pthread_join(self.id, ptr::null_mut());
            libc::munmap(self.stack as _, STACK_SIZE);
        }
    }
}
