//! Contexts, which own every other object and share its fate. HIP has one for each device.

use std::iter::repeat_n;

use crate::code::{self, Code, Result};
use crate::process::Process;
use crate::{Handle, Hardware, Kind, Memory, State, Vendor, abort, misuse, note};

const FIRST_PRIMARY: Handle = 0x51a0_0000_0000_0000;

#[derive(Debug)]
pub(crate) struct Context {
    pub device: usize,
    pub references: usize,
    pub fault: Option<Code>,
    pub default_stream: Handle,
    /// The bytes of stack for each thread, and of the heap behind the device's `malloc`.
    limits: [u64; 2],
    /// It runs while the context has a module.
    pub process: Option<Process>,
}

impl State {
    /// The handle of a device's primary context, which is the same after a reset.
    pub fn primary_context(&self, device: i32) -> Result<Handle> {
        self.hardware(device).map(|_| FIRST_PRIMARY + 16 * device as u64)
    }

    /// Takes a reference to a device's primary context, which is made if need be.
    pub fn retain_primary_context(&mut self, device: i32) -> Result<Handle> {
        let handle = self.primary_context(device)?;
        match self.contexts.get_mut(&handle) {
            Some(context) => context.references += 1,
            None => self.insert_context(handle, device),
        }
        Ok(handle)
    }

    /// Makes a context that is not the primary one.
    pub fn create_context(&mut self, device: i32) -> Result<Handle> {
        self.hardware(device)?;
        let handle = self.new_handle();
        self.insert_context(handle, device);
        Ok(handle)
    }

    fn insert_context(&mut self, handle: Handle, device: i32) {
        let default_stream = self.insert_stream(handle, false);
        let device = device as usize;
        let context = Context {
            device,
            references: 1,
            fault: None,
            default_stream,
            limits: [1 << 10, 8 << 20],
            process: None,
        };
        self.contexts.insert(handle, context);
    }

    /// Gives up a reference. The last one takes with it all that the context still holds.
    pub fn release_context(&mut self, handle: Handle) {
        let Some(context) = self.contexts.get_mut(&handle) else {
            misuse!("context {handle:#x} is released more often than it was retained or created");
        };
        context.references -= 1;
        if context.references > 0 {
            return;
        }
        if context.fault.is_none() {
            if self.unfinished(|owner, work| owner == handle && !work.is_marker()) {
                misuse!("the context is destroyed with work that nobody has waited for");
            }
            for (_, kind) in self.objects().filter(|&(owner, _)| owner == handle) {
                note(&format!("the context still held a {kind:?}"));
            }
        }
        self.contexts.remove(&handle);
        self.streams.retain(|_, stream| stream.context != handle);
        self.events.retain(|_, event| event.context != handle);
        self.modules.retain(|_, module| module.context != handle);
        self.functions.retain(|_, function| function.context != handle);
        self.discard_memory(|_, allocation| allocation.context == handle);
        self.registrations.retain(|_, it| self.allocations.contains_key(&it.device_address));
    }

    /// The ordinal of a context's device, unless the context has been destroyed.
    pub fn device_of(&self, context: Handle) -> Result<i32> {
        Ok(self.contexts.get(&context).ok_or(code::CONTEXT_IS_DESTROYED)?.device as i32)
    }

    /// A live context's device.
    pub fn hardware_of(&self, context: Handle) -> &Hardware {
        &self.hardware[self.contexts[&context].device]
    }

    /// Gives the context back, unless it has been destroyed or has faulted.
    pub fn usable(&self, context: Handle) -> Result<Handle> {
        let fault = self.contexts.get(&context).ok_or(code::CONTEXT_IS_DESTROYED)?.fault;
        self.queue_error.or(fault).map_or(Ok(context), Err)
    }

    /// A live context's limit, and the most that it can be. The vendors number these alike.
    pub fn limit(&mut self, context: Handle, which: i32) -> Result<(&mut u64, u64)> {
        let [stack, heap] = &mut self.contexts.get_mut(&context).expect("a live context").limits;
        match which {
            0 => Ok((stack, 128 << 10)),
            2 => Ok((heap, Hardware::MEMORY / 2)),
            _ => Err(code::UNSUPPORTED_LIMIT),
        }
    }

    /// A kernel has faulted: the context's work is dropped, and the context stays ruined. HIP 7
    /// fails every later call on any device, though the other devices' work goes on.
    pub(crate) fn fault(&mut self, handle: Handle, code: Code) {
        if self.vendor == Vendor::Hip {
            if self.settings.hip_release() < (7, 0) {
                abort(format_args!("a kernel faulted ({code}), and HIP ends the process for that"));
            }
            self.queue_error.get_or_insert(code);
        }
        if let Some(context) = self.contexts.get_mut(&handle) {
            (context.fault, context.process) = (Some(code), None);
        }
        // CUDA still calls the callbacks, with the error.
        let status = (self.vendor == Vendor::Cuda).then_some(code);
        for stream in self.streams.values_mut().filter(|it| it.context == handle) {
            stream.drop_work(status);
        }
    }

    /// The context and kind of each object that a caller has yet to release.
    pub(crate) fn objects(&self) -> impl Iterator<Item = (Handle, Kind)> {
        let contexts = self.contexts.iter().filter(|_| self.vendor == Vendor::Cuda);
        let references = contexts.flat_map(|(&handle, it)| repeat_n(handle, it.references));
        let memory = self.allocations.values().filter_map(|it| match it.memory {
            Memory::Device => Some((it.context, Kind::DeviceMemory)),
            Memory::Pinned => Some((it.context, Kind::PinnedMemory)),
            Memory::Managed => Some((it.context, Kind::ManagedMemory)),
            Memory::Registered => Some((it.context, Kind::Registration)),
            Memory::Globals => None,
        });
        (references.map(|context| (context, Kind::Context)))
            .chain(memory)
            .chain(self.modules.values().map(|it| (it.context, Kind::Module)))
            .chain(self.streams.values().filter(|it| it.owned).map(|it| (it.context, Kind::Stream)))
            .chain(self.events.values().map(|it| (it.context, Kind::Event)))
    }
}
