//! Launching a kernel by its host address.

use std::cell::{Cell, RefCell};
use std::sync::atomic::{AtomicU64, Ordering};

use rustc_hash::FxHashMap;
use tenon_abi::{LaunchDesc, PARAM_VALUE, Param};

use super::load::load_in;
use super::{Entry, EntryKind, entry_at};
use crate::Result;
use crate::engine::call::Call;
use crate::engine::handles::{Handle, Kind};
use crate::engine::launch::launch_in;
use crate::engine::module::{self, Signature};
use crate::engine::sync::lock;
use crate::engine::{heap, thread};
use crate::error::error;

/// # Safety
///
/// As for [`crate::engine::launch::launch`].
#[inline]
pub unsafe fn launch(
    device: Handle,
    stream: Handle,
    address: usize,
    desc: &LaunchDesc,
) -> Result<()> {
    let (thread, key) = (thread::current(), (device, address, desc.args_size));
    let begin = |kernel| Call::begin_work(thread, kernel, Kind::Kernel);
    let call = match thread.kernels.get(key).and_then(|kernel| begin(kernel).ok()) {
        Some(call) => call,
        None => begin(find_kernel(key)?)?,
    };
    // SAFETY: the caller's promises are passed on.
    unsafe { launch_in(&call, stream, desc) }
}

#[cold]
fn find_kernel(key: KernelKey) -> Result<Handle> {
    let (device, address, launched_size) = key;
    let epoch = EPOCH.load(Ordering::Acquire);
    let call = Call::begin(device, Kind::Device)?;
    let (program, index) = entry_at(address)?;
    let Entry { name, kind, .. } = &program.entries[index];
    let words;
    let signature = match kind {
        EntryKind::Kernel { params, args_size } => Signature { params, args_size: *args_size },
        EntryKind::WordKernel => {
            let limit = call.device().about.info.max_args_size;
            if launched_size % 8 != 0 || launched_size > limit {
                return Err(error!(
                    INVALID_LAUNCH,
                    "{name:?} takes 8-byte arguments, {limit} bytes at most, not {launched_size}"
                ));
            }
            words = word_params(launched_size)?;
            Signature { params: &words, args_size: launched_size }
        }
        EntryKind::Global { .. } => {
            return Err(error!(NOT_FOUND, "the entry at {address:#x} is the global {name:?}"));
        }
    };
    let ((load, module), place) = (load_in(&call, &program)?, (index, signature.args_size));
    let opened = || lock(&load.kernels).get(&place).copied();
    let kernel = load.opening_kernel.run(place, opened, || {
        let ours = module::open_kernel(module.handle, name, signature, 0)?;
        let winner = *lock(&load.kernels).entry(place).or_insert(ours);
        if winner != ours {
            // SAFETY: nothing has used it.
            unsafe { module::close_kernel(ours) }?;
        }
        Ok(winner)
    })?;
    call.thread.kernels.put(epoch, key, kernel);
    Ok(kernel)
}

fn word_params(args_size: u32) -> Result<Vec<Param>> {
    let mut params = Vec::new();
    params.try_reserve_exact(args_size as usize / 8).map_err(|_| heap::exhausted())?;
    let word = |offset| Param { kind: PARAM_VALUE, offset, length: 8 };
    params.extend((0..args_size).step_by(8).map(word));
    Ok(params)
}

/// A device, a host address and a size of arguments.
type KernelKey = (Handle, usize, u32);

/// A cache that was filled in an earlier epoch counts as empty.
static EPOCH: AtomicU64 = AtomicU64::new(0);

pub fn clear_kernel_caches() {
    EPOCH.fetch_add(1, Ordering::Release);
}

/// The kernels that one thread has launched by host address.
#[derive(Default)]
pub struct KernelCache {
    epoch: Cell<u64>,
    kernels: RefCell<FxHashMap<KernelKey, Handle>>,
}

impl KernelCache {
    #[inline(always)]
    fn get(&self, key: KernelKey) -> Option<Handle> {
        (self.epoch.get() == EPOCH.load(Ordering::Acquire)).then_some(())?;
        self.kernels.borrow().get(&key).copied()
    }

    fn put(&self, epoch: u64, key: KernelKey, kernel: Handle) {
        let mut kernels = self.kernels.borrow_mut();
        if self.epoch.replace(epoch) != epoch {
            kernels.clear();
        }
        if kernels.try_reserve(1).is_ok() {
            kernels.insert(key, kernel);
        }
    }
}
