//! The main image on a device, with the kernels that most checks use.

use super::{Buffer, Call, Device, Kernel, Module, Queue, Shape};
use crate::check::Checked;
use crate::kernels::Part;
use crate::kernels::calls::{self, Step};

/// Its kernels are opened in advance, since a driver may wait for the whole device to open one.
pub(crate) struct Kit<'d> {
    pub store: Kernel<'d>,
    pub mix: Kernel<'d>,
    pub(super) wait: Kernel<'d>,
    /// After the kernels, so that it is dropped after them.
    pub module: Module<'d>,
    pub device: &'d Device,
}

impl Device {
    /// Skips the check if the kit has no image for this device.
    pub fn kit(&self) -> Checked<Kit<'_>> {
        let module = self.load(Part::Main)?;
        let store = module.kernel(&calls::store(0, 0))?;
        let mix = module.kernel(&calls::mix(0, 0, Step { factor: 0, term: 0 }, 0))?;
        let wait = module.kernel(&calls::wait(0, 0))?;
        Ok(Kit { store, mix, wait, module, device: self })
    }
}

impl Kit<'_> {
    /// Queues a kernel that sets the 32-bit word at `out` to `value`.
    pub fn store(&self, queue: &Queue, out: u64, value: u16) -> Call {
        queue.launch(&self.store, Shape::ONE, &calls::store(out, value).args)
    }

    /// Queues a kernel that applies `step` to the whole of a buffer.
    pub fn mix(&self, queue: &Queue, buffer: &Buffer, step: Step) -> Call {
        self.mix_words(queue, buffer.address, buffer.length as u64 / 4, step)
    }

    /// Queues a kernel that applies `step` to the 32-bit words at `address`.
    pub fn mix_words(&self, queue: &Queue, address: u64, words: u64, step: Step) -> Call {
        let shape = self.device.fit(Shape { grid: [3, 1, 1], block: [32, 1, 1], shared: 0 });
        queue.launch(&self.mix, shape, &calls::mix(address, address, step, words).args)
    }
}
