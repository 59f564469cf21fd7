//! The kernel driver: what ROCr asks of `/dev/kfd`.

mod allocations;
mod args;
mod storage;

use std::collections::BTreeMap;
use std::ffi::{c_int, c_void};
use std::fs::File;
use std::sync::Mutex;
use std::time::Duration;
use std::{io, process, slice};

use libc::{EBADF, EFAULT, EINVAL, EIO, ENOMEM};

use crate::events::{self, Awaited, Events, Wait};
use crate::memory::{ADDRESS_LIMIT, APERTURE_SIZE, PRIVATE_APERTURE, PageTable, SHARED_APERTURE};
use crate::poller::Poller;
use crate::queue::{self, Gpu, Queue};
use crate::thread::Thread;
use crate::{clock, unsupported};
use allocations::Allocations;
use storage::DeviceFile;

/// The same as in `topology/`.
const GPU_IDS: [u32; 2] = [1101, 1102];
const DOORBELL_PAGE: u64 = 8192;

/// An error is an `errno`.
type Outcome = Result<(), c_int>;

/// The driver's state for one process.
pub struct Driver {
    pub process: u32,
    pub poller: &'static Poller,
    events: &'static Events,
    gpus: [Gpu; 2],
    file: DeviceFile,
    /// Where doorbells are in the file. Nothing reads them: a queue watches its write pointer.
    doorbells: u64,
    allocations: Mutex<Allocations>,
    queues: Mutex<BTreeMap<u32, Queue>>,
}

impl Driver {
    pub fn start() -> io::Result<&'static Self> {
        let file = DeviceFile::new()?;
        let (events, poller) = (&*Box::leak(Box::default()), &*Box::leak(Box::new(Poller::new())));
        Thread::spawn(c"gfx1100 poller", || poller.run());
        Ok(Box::leak(Box::new(Self {
            process: process::id(),
            poller,
            events,
            gpus: GPU_IDS.map(|id| Gpu { id, memory: PageTable::default(), events, poller }),
            doorbells: file.reserve(DOORBELL_PAGE),
            file,
            allocations: Mutex::default(),
            queues: Mutex::default(),
        })))
    }

    /// Opens `/dev/kfd` or a render node.
    pub fn open(&self) -> io::Result<File> {
        self.file.open()
    }

    /// # Safety
    ///
    /// `args` points to what the ioctl of that number takes.
    pub unsafe fn ioctl(&'static self, number: u8, args: *mut c_void) -> Outcome {
        if process::id() != self.process {
            return Err(EBADF);
        }
        macro_rules! args {
            () => {
                // SAFETY: the caller's promise.
                *unsafe { &mut *args.cast() }
            };
        }
        match number {
            0x01 => args!() = args::Version { major: 1, minor: 14 },
            0x02 => self.create_queue(&mut args!())?,
            0x03 => self.destroy_queue(args!())?,
            0x05 => args!() = clock_counters(),
            0x08 => self.create_event(&mut args!())?,
            0x09 => self.events.destroy(args!()).ok_or(EINVAL)?,
            0x0a => self.events.set(args!()).ok_or(EINVAL)?,
            0x0b => self.events.reset(args!()).ok_or(EINVAL)?,
            0x0c => self.wait_events(&mut args!())?,
            0x14 => apertures(&mut args!()),
            0x16 => self.allocate(&mut args!())?,
            0x17 => self.free(args!())?,
            0x18 => self.remap(&mut args!(), PageTable::map)?,
            0x19 => self.remap(&mut args!(), |table, allocation| table.unmap(allocation))?,
            // XNACK is off, and cannot be turned on.
            0x21 => args!() = 0_i32,
            0x23 => self.available_memory(&mut args!())?,
            // These have nothing to configure: memory policy, update queue, scratch backing, tile
            // configuration, trap handler, acquire VM, CU mask, and runtime enable.
            0x04 | 0x07 | 0x11 | 0x12 | 0x13 | 0x15 | 0x1a | 0x25 => {}
            // Shared virtual memory, which the topology does not offer.
            0x20 => return Err(EINVAL),
            _ => unsupported(format_args!("unknown ioctl {number:#04x} of /dev/kfd")),
        }
        Ok(())
    }

    fn gpu(&self, id: u32) -> Result<&Gpu, c_int> {
        self.gpus.iter().find(|gpu| gpu.id == id).ok_or(EINVAL)
    }

    fn available_memory(&self, args: &mut args::AvailableMemory) -> Outcome {
        args.bytes = self.allocations.lock().unwrap().available(Some(self.gpu(args.gpu_id)?.id));
        Ok(())
    }

    fn create_queue(&'static self, args: &mut args::CreateQueue) -> Outcome {
        let kind = match args.kind {
            2 => queue::Kind::Compute { context_save_area: args.context_save_area },
            1 | 4 => queue::Kind::Copy,
            other => unsupported(format_args!("unknown queue type {other}")),
        };
        let layout = queue::Layout {
            ring: args.ring,
            size: args.ring_size.into(),
            read_pointer: args.read_pointer,
            write_pointer: args.write_pointer,
        };
        let queue = Queue::start(self.gpu(args.gpu_id)?, kind, layout).or(Err(EFAULT))?;
        let mut queues = self.queues.lock().unwrap();
        args.queue_id = (0..).find(|id| !queues.contains_key(id)).unwrap();
        args.doorbell_offset = self.doorbells + u64::from(args.queue_id) * 8 % DOORBELL_PAGE;
        queues.insert(args.queue_id, queue);
        Ok(())
    }

    fn destroy_queue(&self, id: u32) -> Outcome {
        let queue = self.queues.lock().unwrap().remove(&id);
        queue.map(Queue::destroy).ok_or(EINVAL)
    }

    fn create_event(&self, args: &mut args::CreateEvent) -> Outcome {
        let id = self.events.create(args.kind, args.auto_reset != 0).ok_or(ENOMEM)?;
        (args.id, args.slot, args.trigger_data) = (id, id, id);
        // ROCr has allocated the page of mailboxes, and uses it if this is not zero.
        args.page_offset = u64::from(args.kind == events::SIGNAL);
        Ok(())
    }

    fn wait_events(&self, args: &mut args::WaitEvents) -> Outcome {
        self.poller.poll();
        // SAFETY: the ioctl's caller gives an array of that length.
        let array = unsafe { slice::from_raw_parts_mut(args.array, args.count as usize) };
        let awaited = |data: &args::EventData| {
            // SAFETY: any bits are an age.
            Awaited { id: data.id, last_age: unsafe { data.details.age } }
        };
        let awaited: Vec<_> = array.iter().map(awaited).collect();
        let limit = Duration::from_millis(args.milliseconds.into());
        let set = match self.events.wait(&awaited, args.all != 0, limit) {
            Wait::Complete(set) => set,
            Wait::TimedOut => Vec::new(),
            Wait::NoSuchEvent => return Err(EIO),
        };
        args.result = u32::from(set.is_empty());
        for (data, event) in array.iter_mut().zip(set) {
            match event {
                Some(events::Event { fault: Some(fault), .. }) => {
                    data.details.fault = args::MemoryFault {
                        not_present: u32::from(!fault.read_only),
                        read_only: u32::from(fault.read_only),
                        address: fault.address,
                        gpu_id: fault.gpu_id,
                        ..Default::default()
                    }
                }
                Some(event) if event.kind == events::SIGNAL => data.details.age = event.age,
                _ => {}
            }
        }
        Ok(())
    }
}

fn clock_counters() -> args::ClockCounters {
    let now = clock::host();
    let (gpu, system_frequency) = (clock::ticks_at(now), clock::NANOSECONDS);
    args::ClockCounters { gpu, cpu: now, system: now, system_frequency }
}

fn apertures(args: &mut args::Apertures) {
    for (index, gpu_id) in GPU_IDS.into_iter().enumerate().take(args.count as usize) {
        let [shared, private] =
            [SHARED_APERTURE, PRIVATE_APERTURE].map(|base| [base, base + APERTURE_SIZE - 1]);
        let aperture =
            args::Aperture { shared, private, global: [1 << 16, ADDRESS_LIMIT - 1], gpu_id };
        // SAFETY: the ioctl's caller gives an array of `count`.
        unsafe { args.array.add(index).write(aperture) };
    }
    args.count = GPU_IDS.len() as u32;
}
