//! Where a piece of work goes: on a stream, or nowhere if it is blocking.

use std::ptr;

use tenon_abi as abi;

use crate::Result;
use crate::engine::call::Call;
use crate::engine::handles::{Handle, Kind, Slot};
use crate::engine::module::{ModuleId, unload};

#[derive(Clone, Copy)]
pub struct Destination {
    /// The plugin's stream, which is null for blocking work.
    pub raw: *mut abi::Stream,
    slot: Option<&'static Slot>,
}

impl Destination {
    /// Checks a stream's handle, which may be null.
    #[inline(always)]
    pub fn new(call: &Call, stream: Handle) -> Result<Self> {
        if stream == Handle::NULL {
            return Ok(Self { raw: ptr::null_mut(), slot: None });
        }
        call.other_handle(stream, Kind::Stream).map(|(slot, raw)| Self { raw, slot: Some(slot) })
    }

    /// The stream whose handle began the call.
    pub fn of(call: &Call) -> Self {
        Self { raw: call.target(), slot: Some(call.slot) }
    }

    /// Before a launch, a callback or a wait, which may take any length of time: makes sure that
    /// another module's work on this stream can be seen to end without waiting for it.
    #[inline(always)]
    pub fn before_long_work(self, call: &Call, module: ModuleId) {
        if let Some(slot) = self.slot {
            let earlier = slot.pending.module();
            if earlier != ModuleId::NONE && earlier != module {
                unload::mark_end_of_work(call, slot, earlier);
            }
        }
    }

    /// Notes that work has been queued. `module` is the program's module that it uses, if any.
    #[inline(always)]
    pub fn queued(self, call: &Call, module: ModuleId) {
        if let Some(slot) = self.slot
            && (module != ModuleId::NONE || call.device().driverless)
        {
            while let Err(earlier) = slot.pending.add(module) {
                unload::mark_end_of_work(call, slot, earlier);
            }
        }
    }
}
