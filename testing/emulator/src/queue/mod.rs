//! Queues: rings of packets that the host fills. Each has a thread, so they run concurrently.

mod compute;
mod copy;

use std::convert::Infallible;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering};

use crate::events::{Events, PageFault};
use crate::fault::{Exception, Fault};
use crate::isa;
use crate::memory::{Access, PageTable, Span};
use crate::poller::Poller;
use crate::thread::Thread;

pub struct Gpu {
    pub id: u32,
    pub memory: PageTable,
    pub events: &'static Events,
    pub poller: &'static Poller,
}

#[derive(Clone, Copy)]
pub enum Kind {
    /// AQL packets. The header of the context save area says where exceptions are reported.
    Compute { context_save_area: u64 },
    /// SDMA packets.
    Copy,
}

/// Where a queue is in the GPU's memory.
#[derive(Clone, Copy)]
pub struct Layout {
    pub ring: u64,
    pub size: u64,
    pub read_pointer: u64,
    pub write_pointer: u64,
}

/// The driver's handle on a running queue.
pub struct Queue {
    gpu: &'static Gpu,
    destroyed: Arc<AtomicBool>,
    thread: Thread,
}

impl Queue {
    pub fn start(gpu: &'static Gpu, kind: Kind, layout: Layout) -> Result<Self, Fault> {
        let ring = Ring {
            gpu,
            layout,
            packets: gpu.memory.span(layout.ring, layout.size, Access::Read)?,
            read: gpu.memory.span(layout.read_pointer, 8, Access::Write)?,
            write: gpu.memory.span(layout.write_pointer, 8, Access::Read)?,
            destroyed: Arc::default(),
        };
        let destroyed = ring.destroyed.clone();
        let thread = match kind {
            Kind::Compute { .. } => {
                // On this thread, which may be holding the dynamic loader's lock.
                isa::open_disassembler();
                Thread::spawn(c"gfx1100 compute", move || ring.serve(kind, compute::run))
            }
            Kind::Copy => Thread::spawn(c"gfx1100 copy", move || ring.serve(kind, copy::run)),
        };
        Ok(Self { gpu, destroyed, thread })
    }

    /// Abandons whatever it is running. Afterwards it touches no memory.
    pub fn destroy(self) {
        self.destroyed.store(true, Ordering::Relaxed);
        self.gpu.poller.poll();
        self.thread.join();
    }
}

/// A queue as its thread sees it.
struct Ring {
    gpu: &'static Gpu,
    layout: Layout,
    packets: Span,
    read: Span,
    write: Span,
    destroyed: Arc<AtomicBool>,
}

impl Ring {
    /// Runs packets until a fault, and reports that.
    fn serve(&self, kind: Kind, run: fn(&Self) -> Result<Infallible, Fault>) {
        let Err(fault) = run(self);
        match (fault, kind) {
            (Fault::Destroyed, _) => {}
            (Fault::Page { address, read_only }, _) => {
                self.gpu.events.report(PageFault { gpu_id: self.gpu.id, address, read_only });
            }
            (Fault::Exception(exception), Kind::Compute { context_save_area }) => {
                self.raise(exception, context_save_area).expect("the context save area is mapped");
            }
            (Fault::Exception(exception), Kind::Copy) => {
                crate::unsupported(format_args!("{exception:?} on a copy queue"))
            }
        }
    }

    fn raise(&self, exception: Exception, context_save_area: u64) -> Result<(), Fault> {
        let memory = &self.gpu.memory;
        let (reason, event) =
            (memory.read(context_save_area + 24)?, memory.read(context_save_area + 32)?);
        let bit = 1 << (exception as u32 - 1);
        memory.span(reason, 8, Access::Write)?.u64(0).fetch_or(bit, Ordering::Release);
        self.gpu.events.set(event);
        Ok(())
    }

    fn check_alive(&self) -> Result<(), Fault> {
        if self.destroyed.load(Ordering::Relaxed) { Err(Fault::Destroyed) } else { Ok(()) }
    }

    fn wait_until(&self, ready: impl Fn() -> bool + Send + 'static) -> Result<(), Fault> {
        let destroyed = self.destroyed.clone();
        self.gpu.poller.wait_until(move || destroyed.load(Ordering::Relaxed) || ready());
        self.check_alive()
    }

    /// Waits until the host has written past `position`.
    fn wait_for_packet(&self, position: u64) -> Result<(), Fault> {
        let write = self.write.clone();
        self.wait_until(move || write.u64(0).load(Ordering::Acquire) > position)
    }
}
