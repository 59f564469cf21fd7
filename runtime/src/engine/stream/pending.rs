//! What has been queued on a stream since it was last seen to be idle.
//!
//! Two things need to know: unloading a program's module, and a forked child that asks whether a
//! driverless plugin was idle. Other work is not noted, and costs nothing here.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use crate::engine::device::Device;
use crate::engine::handles;
use crate::engine::module::ModuleId;

const COUNT: u64 = (1 << 20) - 1;
const BUSY: u64 = COUNT + 1;
const MODULE_SHIFT: u32 = BUSY.ilog2() + 1;

/// From the top bit down: the module that queued work uses, whether there is any work, and a count
/// of additions that wraps.
///
/// Work is added after it has been queued. So whoever takes a module out, and then records an event
/// on the stream, has an event that follows all of that module's work.
#[derive(Default)]
pub struct PendingWork(AtomicU64);

/// A [`PendingWork`] at one moment.
#[derive(Clone, Copy)]
pub struct Snapshot(u64);

fn module_of(word: u64) -> ModuleId {
    ModuleId(word >> MODULE_SHIFT)
}

impl PendingWork {
    #[inline(always)]
    pub fn reset(&self) {
        // Pairs with `module`: whoever finds a module gone may unload it, so must see its work end.
        self.0.store(0, Release);
    }

    #[inline(always)]
    pub fn module(&self) -> ModuleId {
        module_of(self.0.load(Acquire))
    }

    #[inline(always)]
    pub fn is_busy(&self) -> bool {
        self.0.load(Acquire) & BUSY != 0
    }

    /// Notes work that uses `module`, which may be none. There is room for one module, so this fails
    /// with the module that has to be taken out first.
    #[inline]
    pub fn add(&self, module: ModuleId) -> Result<(), ModuleId> {
        let added = self.0.fetch_update(AcqRel, Acquire, |word| {
            let module = match (module_of(word), module) {
                (ModuleId::NONE, one) | (one, ModuleId::NONE) => one,
                (old, new) => (old == new).then_some(new)?,
            };
            Some(module.0 << MODULE_SHIFT | BUSY | (word + 1) & COUNT)
        });
        added.map(drop).map_err(module_of)
    }

    /// Takes `module` out. False if it is not there.
    pub fn take(&self, module: ModuleId) -> bool {
        let without = |word| (module_of(word) == module).then_some(word & (BUSY | COUNT));
        self.0.fetch_update(AcqRel, Acquire, without).is_ok()
    }

    #[inline(always)]
    pub fn snapshot(&self) -> Snapshot {
        Snapshot(self.0.load(Acquire))
    }

    /// Notes that the work in a snapshot has finished, unless more has been added since.
    #[inline(always)]
    pub fn finish(&self, Snapshot(word): Snapshot) {
        if word & BUSY != 0 {
            let _ = self.0.compare_exchange(word, word & COUNT, AcqRel, Relaxed);
        }
    }
}

/// False if all work on a driverless device is known to have finished. It does not call the plugin.
pub fn may_have_work(device: &Device) -> bool {
    device.open.get().is_some_and(|open| open.released_busy_stream.load(Acquire))
        || handles::streams_of(device).any(|(_, slot)| slot.pending.is_busy())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_sync_does_not_finish_work_that_was_added_during_it() {
        let (pending, module) = (PendingWork::default(), ModuleId(7));
        pending.add(module).unwrap();
        let before_sync = pending.snapshot();
        pending.add(module).unwrap();
        pending.finish(before_sync);
        assert_eq!(pending.module(), module);
        pending.finish(pending.snapshot());
        assert_eq!((pending.module(), pending.is_busy()), (ModuleId::NONE, false));
    }

    #[test]
    fn a_module_stays_until_it_is_taken_out() {
        let (pending, first, second) = (PendingWork::default(), ModuleId(7), ModuleId(8));
        pending.add(first).unwrap();
        pending.add(ModuleId::NONE).unwrap();
        assert_eq!(pending.add(second), Err(first));
        assert!(!pending.take(second) && pending.take(first) && pending.is_busy());
        assert_eq!(pending.add(second), Ok(()));
    }
}
