//! Locks, fences and deadlines. `tests/model.rs` puts loom's in their place.

use std::sync::atomic::{AtomicBool, Ordering, compiler_fence, fence};
pub use std::sync::atomic::{AtomicU32, AtomicU64, AtomicUsize};
pub use std::sync::{Arc, Mutex};
use std::sync::{MutexGuard, PoisonError};
use std::time::{Duration, Instant};

/// Locks a mutex. No code under one of ours leaves its data half changed, so poison is ignored.
pub fn lock<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

/// Whether the kernel can fence every thread on request, so that calls need not fence themselves.
static ASYMMETRIC: AtomicBool = AtomicBool::new(false);

fn membarrier(command: libc::c_int) -> libc::c_long {
    // SAFETY: `membarrier` takes only integers.
    unsafe { libc::syscall(libc::SYS_membarrier, command, 0, 0) }
}

/// Finds out whether [`light_fence`] can be free. It must precede a thread's first fence.
pub fn choose_fences() {
    let commands = membarrier(libc::MEMBARRIER_CMD_QUERY);
    if commands > 0 && commands & libc::c_long::from(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) != 0 {
        ASYMMETRIC.store(true, Ordering::SeqCst);
    }
}

/// The half of a full fence that every call pays.
#[inline(always)]
pub fn light_fence() {
    if ASYMMETRIC.load(Ordering::Relaxed) {
        compiler_fence(Ordering::SeqCst);
    } else {
        full_fence();
    }
}

#[cold]
fn full_fence() {
    fence(Ordering::SeqCst);
}

/// The other half, paid by whoever tears something down. False if the kernel refuses it.
pub fn heavy_fence() -> bool {
    fence(Ordering::SeqCst);
    let expedite = || membarrier(libc::MEMBARRIER_CMD_PRIVATE_EXPEDITED) == 0;
    // Registering takes milliseconds once there are threads, so it waits until it is needed.
    !ASYMMETRIC.load(Ordering::SeqCst)
        || expedite()
        || membarrier(libc::MEMBARRIER_CMD_REGISTER_PRIVATE_EXPEDITED) == 0 && expedite()
}

/// The end of a bounded wait.
#[derive(Clone, Copy)]
pub struct Deadline(Instant);

impl Deadline {
    pub fn after(timeout: Duration) -> Self {
        Self(Instant::now() + timeout)
    }

    /// Polls until `ready`, and gives false if the time runs out first. It polls at least twice.
    pub fn wait(self, mut ready: impl FnMut() -> bool) -> bool {
        let mut late = false;
        while !ready() {
            if late {
                return false;
            }
            std::thread::sleep(Duration::from_micros(100));
            late = Instant::now() >= self.0;
        }
        true
    }
}
