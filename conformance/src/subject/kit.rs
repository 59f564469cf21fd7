//! The main image on a device, with the kernels that most checks use.

use std::sync::OnceLock;
use std::time::{Duration, Instant};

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
    /// Whether `launch` returns while its kernel runs, once a hold has shown that.
    pub(super) queues_launches: OnceLock<bool>,
    looks_per_second: OnceLock<f64>,
}

impl Device {
    /// Skips the check if the kit has no image for this device.
    pub fn kit(&self) -> Checked<Kit<'_>> {
        let module = self.load(Part::Main)?;
        let store = module.kernel(&calls::store(0, 0))?;
        let mix = module.kernel(&calls::mix(0, 0, Step { factor: 0, term: 0 }, 0))?;
        let wait = module.kernel(&calls::wait(0, 0))?;
        let (queues_launches, looks_per_second) = (OnceLock::new(), OnceLock::new());
        Ok(Kit { store, mix, wait, module, device: self, queues_launches, looks_per_second })
    }
}

impl Kit<'_> {
    /// Queues a kernel that sets the 32-bit word at `out` to `value`.
    pub fn store(&self, queue: &Queue, out: u64, value: u16) -> Call {
        queue.launch(&self.store, Shape::ONE, &calls::store(out, value).args)
    }

    /// Queues a kernel that runs for about `time` if the word at `flags` is 0, and sets the next
    /// two words to 1.
    pub fn delay(&self, queue: &Queue, flags: u64, time: Duration) -> Call {
        queue.launch(&self.wait, Shape::ONE, &calls::wait(flags, self.looks_for(time)?).args)
    }

    /// How often `kit_wait` looks at its flag in `time`. The first call measures that, and so is
    /// made on an idle device.
    pub fn looks_for(&self, time: Duration) -> Call<u64> {
        let speed = match self.looks_per_second.get() {
            Some(&speed) => speed,
            None => {
                self.measure_looks().map(|speed| *self.looks_per_second.get_or_init(|| speed))?
            }
        };
        Ok((speed * time.as_secs_f64()) as u64 + 1)
    }

    fn measure_looks(&self) -> Call<f64> {
        let flags = self.device.buffer(&[0; 12])?;
        // Load can only make a run longer, so the shortest is the truest.
        let shortest = |looks| {
            let args = calls::wait(flags.address, looks).args;
            (0..3).try_fold(Duration::MAX, |shortest, _| {
                let started = Instant::now();
                self.device.blocking().launch(&self.wait, Shape::ONE, &args)?;
                Call::Ok(shortest.min(started.elapsed()))
            })
        };
        let (overhead, mut looks) = (shortest(1)?, 1 << 8);
        loop {
            let time = shortest(looks)?.saturating_sub(overhead);
            // A driver that cuts long loops short takes no longer for more.
            if time >= overhead.max(Duration::from_millis(1)) || looks >= 1 << 30 {
                return Ok(looks as f64 / time.as_secs_f64().max(1e-3));
            }
            looks *= 4;
        }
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
