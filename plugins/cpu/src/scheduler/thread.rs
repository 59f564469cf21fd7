//! Threads that can start while the dynamic loader's lock is held.
//!
//! One of `std`'s registers a thread-local destructor first, which takes that lock. Started from a
//! library's constructor, it would not run until the constructor had returned.

use std::ffi::c_void;
use std::mem::MaybeUninit;
use std::ptr;

pub(super) struct Thread(libc::pthread_t);

impl Thread {
    /// Runs `body(shared)` on a new thread, or gives `None` if the system has none to give.
    ///
    /// # Safety
    ///
    /// `shared` outlives the thread.
    pub(super) unsafe fn start<T: Sync>(shared: &T, body: fn(&T)) -> Option<Self> {
        extern "C" fn begin<T>(start: *mut c_void) -> *mut c_void {
            // SAFETY: `start` made the box for this thread alone, and its caller keeps `shared`.
            unsafe {
                let (shared, body) = *Box::from_raw(start.cast::<(*const T, fn(&T))>());
                libc::prctl(libc::PR_SET_NAME, c"tenon-cpu".as_ptr());
                body(&*shared);
            }
            ptr::null_mut()
        }

        let start = Box::into_raw(Box::new((ptr::from_ref(shared), body)));
        let mut thread = 0;
        // SAFETY: the new thread takes the box, or else nobody has.
        unsafe {
            let create =
                || libc::pthread_create(&mut thread, ptr::null(), begin::<T>, start.cast());
            if with_signals_blocked(create) == 0 {
                return Some(Self(thread));
            }
            drop(Box::from_raw(start));
        }
        None
    }

    pub(super) fn join(self) {
        // SAFETY: the thread is joinable, and `self` is its only handle.
        unsafe { libc::pthread_join(self.0, ptr::null_mut()) };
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
