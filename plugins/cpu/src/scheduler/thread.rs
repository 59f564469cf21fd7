//! Threads that can start while the dynamic loader's lock is held.
//!
//! One of `std`'s registers a thread-local destructor first, which takes that lock. Started from a
//! library's constructor, it would not run until the constructor had returned.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

use triomphe::Arc;

/// What a thread runs. It is a trait and not a closure, so that starting one allocates nothing.
pub(super) trait Main: Send + Sync + Sized + 'static {
    fn main(this: Arc<Self>);
}

pub(super) struct Thread(libc::pthread_t);

impl Thread {
    /// Gives `None` if the system refuses the thread.
    pub(super) fn start<T: Main>(shared: Arc<T>) -> Option<Self> {
        extern "C" fn begin<T: Main>(shared: *mut c_void) -> *mut c_void {
            // SAFETY: the name is terminated, and `start` gave up this reference to this thread.
            T::main(unsafe {
                libc::prctl(libc::PR_SET_NAME, c"tenon-cpu".as_ptr());
                Arc::from_raw(shared.cast::<T>())
            });
            ptr::null_mut()
        }

        let shared = Arc::into_raw(shared).cast_mut();
        let mut thread = 0;
        // SAFETY: the new thread takes the reference, or else nobody has.
        unsafe {
            let create =
                || libc::pthread_create(&mut thread, ptr::null(), begin::<T>, shared.cast());
            if with_signals_blocked(create) == 0 {
                return Some(Self(thread));
            }
            drop(Arc::from_raw(shared));
        }
        None
    }

    pub(super) fn is_current(&self) -> bool {
        // SAFETY: `pthread_self` has no preconditions.
        self.0 == unsafe { libc::pthread_self() }
    }

    pub(super) fn join(self) {
        // SAFETY: the thread is joinable, and `self` is its only handle.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
    }

    pub(super) fn detach(self) {
        // SAFETY: as for `join`.
        unsafe { libc::pthread_detach(self.0) };
    }
}

/// A new thread inherits the mask, so the program's signals keep going to the program's threads.
/// Those that a kernel itself raises stay open.
fn with_signals_blocked<T>(call: impl FnOnce() -> T) -> T {
    let [mut blocked, mut before] = [MaybeUninit::<libc::sigset_t>::uninit(); 2];
    // SAFETY: each set is filled before it is read.
    unsafe {
        libc::sigfillset(blocked.as_mut_ptr());
        for fault in [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGTRAP] {
            libc::sigdelset(blocked.as_mut_ptr(), fault);
        }
        libc::pthread_sigmask(libc::SIG_BLOCK, blocked.as_ptr(), before.as_mut_ptr());
        let result = call();
        libc::pthread_sigmask(libc::SIG_SETMASK, before.as_ptr(), ptr::null_mut());
        result
    }
}
