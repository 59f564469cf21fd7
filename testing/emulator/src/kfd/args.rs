//! The arguments of the ioctls, laid out as in Linux's `kfd_ioctl.h`. Unused tails are left out.

#[repr(C)]
pub struct Version {
    pub major: u32,
    pub minor: u32,
}

#[repr(C)]
pub struct CreateQueue {
    pub ring: u64,
    pub write_pointer: u64,
    pub read_pointer: u64,
    pub doorbell_offset: u64,
    pub ring_size: u32,
    pub gpu_id: u32,
    pub kind: u32,
    _percentage_and_priority: [u32; 2],
    pub queue_id: u32,
    _end_of_pipe_buffer: [u64; 2],
    pub context_save_area: u64,
}

#[repr(C)]
pub struct ClockCounters {
    pub gpu: u64,
    pub cpu: u64,
    pub system: u64,
    pub system_frequency: u64,
}

#[repr(C)]
pub struct Apertures {
    pub array: *mut Aperture,
    pub count: u32,
}

/// Each range is a base and an inclusive limit.
#[repr(C)]
pub struct Aperture {
    pub shared: [u64; 2],
    pub private: [u64; 2],
    pub global: [u64; 2],
    pub gpu_id: u32,
}

#[repr(C)]
pub struct AvailableMemory {
    pub bytes: u64,
    pub gpu_id: u32,
}

#[repr(C)]
pub struct Allocate {
    pub address: u64,
    pub size: u64,
    pub handle: u64,
    /// Given for user memory, as its address. Otherwise returned, as an offset to `mmap`.
    pub mmap_offset: u64,
    pub gpu_id: u32,
    pub flags: u32,
}

#[repr(C)]
pub struct Map {
    pub handle: u64,
    pub gpu_ids: *const u32,
    pub count: u32,
    pub done: u32,
}

#[repr(C)]
pub struct CreateEvent {
    pub page_offset: u64,
    pub trigger_data: u32,
    pub kind: u32,
    pub auto_reset: u32,
    _node: u32,
    pub id: u32,
    pub slot: u32,
}

#[repr(C)]
pub struct WaitEvents {
    pub array: *mut EventData,
    pub count: u32,
    pub all: u32,
    pub milliseconds: u32,
    pub result: u32,
}

#[repr(C)]
pub struct EventData {
    pub details: EventDetails,
    _extension: u64,
    pub id: u32,
}

#[repr(C)]
pub union EventDetails {
    pub age: u64,
    pub fault: MemoryFault,
}

#[repr(C)]
#[derive(Clone, Copy, Default)]
pub struct MemoryFault {
    pub not_present: u32,
    pub read_only: u32,
    pub no_execute: u32,
    pub imprecise: u32,
    pub address: u64,
    pub gpu_id: u32,
    pub error_type: u32,
}
