//! Hazard pointers: each thread publishes the device and the module that its calls are using.
//!
//! A caller publishes a hazard, makes a light fence, and then checks that its object is still live.
//! Whoever ends an object marks it as ended, makes a heavy fence, and then reads every thread's
//! hazards. At least one of the two sees the other. `tests/model.rs` checks this file under loom.

use std::iter;
use std::sync::atomic::Ordering::{Acquire, Relaxed, Release};

use once_cell::race::OnceBox;

use super::sync::{AtomicU64, AtomicUsize, light_fence};

/// What one call is using.
#[derive(Clone, Copy)]
pub struct Use {
    /// The device's address, which is even.
    pub device: usize,
    /// The module's id, or 0.
    pub module: u64,
    /// Whether the call is a copy, a fill or a launch.
    pub is_work: bool,
}

/// A list with one hazard for each call that a thread is in. Only that thread writes it.
#[derive(Default)]
pub struct Hazard {
    /// `Use::device`, with `is_work` in the lowest bit. 0 while this hazard is free.
    device: AtomicUsize,
    module: AtomicU64,
    /// Calls nest: a kernel or a subscriber may make one.
    next: OnceBox<Hazard>,
}

impl Hazard {
    #[inline(always)]
    pub fn publish(&self, used: Use) -> HazardGuard<'_> {
        let hazard = if self.device.load(Relaxed) == 0 { self } else { self.first_free() };
        hazard.module.store(used.module, Release);
        hazard.device.store(used.device | usize::from(used.is_work), Release);
        light_fence();
        HazardGuard(hazard)
    }

    #[cold]
    #[inline(never)]
    fn first_free(&self) -> &Self {
        let mut hazard = self;
        while hazard.device.load(Relaxed) != 0 {
            hazard = hazard.next.get_or_init(Box::default);
        }
        hazard
    }

    /// What the thread is using now. Any thread may ask.
    pub fn uses(&self) -> impl Iterator<Item = Use> {
        iter::successors(Some(self), |hazard| hazard.next.get()).filter_map(|hazard| {
            let (word, module) = (hazard.device.load(Acquire), hazard.module.load(Acquire));
            (word != 0).then_some(Use { device: word & !1, module, is_work: word & 1 != 0 })
        })
    }
}

/// Withdraws a hazard when it is dropped.
pub struct HazardGuard<'a>(&'a Hazard);

impl HazardGuard<'_> {
    /// Withdraws the module, and keeps the device.
    #[inline(always)]
    pub fn release_module(&self) {
        self.0.module.store(0, Release);
        light_fence();
    }
}

impl Drop for HazardGuard<'_> {
    #[inline(always)]
    fn drop(&mut self) {
        self.0.device.store(0, Release);
    }
}
