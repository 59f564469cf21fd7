// A plugin that claims ABI 1.2, and implements what tenon-sdk 1.2 added. It never finds a driver.

use std::ffi::CStr;

use tenon_sdk::{
    Callback, Device, DeviceInfo, DeviceLimits, Direction, Error, Extensions, Host, HostCallback,
    HostMemory, KernelInfo, Kernels, Launch, Limit, ManagedMemory, Manifest, Memory, MemoryInfo,
    MemoryKind, Modules, PatternFill, PeerCopy, Platform, Result, Signature, Streams, Strided,
    StridedCopy, status,
};

pub enum Absent {}

impl Platform for Absent {
    const MANIFEST: Manifest = Manifest::new("absent", "1.2.0").abi(1, 2).formats(&["acme-binary"]);
    type Device = Self;

    fn init(host: Host) -> Result<Self> {
        Err(Error::new(status::NO_DRIVER, format_args!("agreed on {}", host.version())))
    }
    fn driver(&self) -> String { match *self {} }
    fn device_count(&self) -> u32 { match *self {} }
    fn device_info(&self, _: u32) -> Result<DeviceInfo> { match *self {} }
    fn check_image(&self, _: u32, _: &[u8]) -> Result<u32> { match *self {} }
    fn open(&self, _: u32) -> Result<Self> { match *self {} }

    fn standard_extensions(&self) -> Extensions<Self> {
        let memory = Extensions::new().host_memory(true).managed_memory(true);
        let work = memory.peer_copy(true).strided_copy(true).pattern_fill(true).host_callback(true);
        work.device_limits(true)
    }
}

impl Device for Absent {}

impl Streams for Absent {
    type Stream = u8;
    type Event = u16;

    fn create_stream(&self) -> Result<u8> { match *self {} }
    fn query_stream(&self, _: &u8) -> Result<bool> { match *self {} }
    fn sync_stream(&self, _: &u8) -> Result<()> { match *self {} }
    fn create_event(&self) -> Result<u16> { match *self {} }
    fn record_event(&self, _: &u8, _: &u16) -> Result<()> { match *self {} }
    fn wait_event(&self, _: &u8, _: &u16) -> Result<()> { match *self {} }
    fn query_event(&self, _: &u16) -> Result<bool> { match *self {} }
    fn sync_event(&self, _: &u16) -> Result<()> { match *self {} }

    fn create_timed_event(&self) -> Result<u16> { Ok(0) }
    fn elapsed(&self, _: &u16, _: &u16) -> Result<Option<i64>> { Ok(None) }

    fn reset_stream(&self, _: &u8) -> Result<()> { Ok(()) }
}

impl Memory for Absent {
    fn allocate(&self, kind: MemoryKind, _: u64) -> Result<u64> {
        match kind {
            MemoryKind::Device | MemoryKind::Pinned => match *self {},
        }
    }
    unsafe fn free(&self, _: MemoryKind, _: u64, _: u64) -> Result<()> { match *self {} }
    unsafe fn copy_to_device(&self, _: &u8, _: u64, _: *const u8, _: usize) -> Result<()> { match *self {} }
    unsafe fn copy_to_host(&self, _: &u8, _: *mut u8, _: u64, _: usize) -> Result<()> { match *self {} }
    unsafe fn copy_on_device(&self, _: &u8, _: u64, _: u64, _: usize) -> Result<()> { match *self {} }
    unsafe fn fill(&self, _: &u8, _: u64, _: u8, _: usize) -> Result<()> { match *self {} }

    fn memory_info(&self) -> Result<MemoryInfo> { Ok(MemoryInfo::new(1, 2)) }
}

impl Modules for Absent {
    type Module = u32;

    unsafe fn load_module(&self, _: &[u8]) -> Result<u32> { match *self {} }
}

impl Kernels for Absent {
    type Kernel = u64;

    fn open_kernel(&self, _: &u32, _: &Signature<'_>) -> Result<u64> { match *self {} }
    unsafe fn launch(&self, _: &u8, _: &u64, _: &Launch<'_>) -> Result<()> { match *self {} }

    fn kernel_info(&self, _: &u64) -> Result<KernelInfo> {
        let mut info = KernelInfo::new(1, 0);
        info.required_block = Some([1, 1, 1]);
        Ok(info)
    }
    fn suggest_block_threads(&self, _: &u64, _: u32) -> Result<u32> { Ok(1) }

    fn kernel_layout(&self, _: &u32, _: &CStr) -> Result<Vec<(u32, u32)>> { Ok(vec![(0, 8)]) }
}

impl HostMemory for Absent {
    unsafe fn register_host(&self, _: *mut u8, _: usize) -> Result<()> { match *self {} }
    unsafe fn unregister_host(&self, _: *mut u8, _: usize) -> Result<()> { match *self {} }
    fn device_address(&self, _: *const u8) -> Result<u64> { match *self {} }
}

impl PeerCopy for Absent {
    unsafe fn copy_peer(&self, _: &u8, _: (&Self, u64), _: (&Self, u64), _: usize) -> Result<()> { match *self {} }
}

impl HostCallback for Absent {
    unsafe fn enqueue_callback(&self, _: &u8, callback: Callback) -> Result<()> {
        let _: (unsafe extern "C" fn(*mut _), *mut _) = (callback.function, callback.data);
        Ok(unsafe { callback.run() })
    }
}

impl ManagedMemory for Absent {
    fn allocate_managed(&self, _: u64) -> Result<u64> { match *self {} }
    unsafe fn free_managed(&self, _: u64, _: u64) -> Result<()> { match *self {} }
}

impl StridedCopy for Absent {
    unsafe fn copy_strided(&self, _: &u8, copy: &Strided) -> Result<()> {
        let _: Option<(u64, u64)> = copy.slices().chain(copy.rows()).next();
        let _: (u64, u64, [u64; 3], [u64; 2], [u64; 2]) =
            (copy.to, copy.from, copy.extent, copy.to_pitch, copy.from_pitch);
        match copy.direction {
            Direction::ToDevice | Direction::ToHost | Direction::OnDevice => match *self {},
        }
    }
}

impl PatternFill for Absent {
    unsafe fn fill_pattern(&self, _: &u8, _: u64, _: &[u8], _: usize) -> Result<()> { match *self {} }
}

impl DeviceLimits for Absent {
    fn limit(&self, limit: Limit) -> Result<u64> {
        Ok(matches!(limit, Limit::StackSize | Limit::HeapSize).into())
    }
    fn set_limit(&self, _: Limit, _: u64) -> Result<()> { match *self {} }
}
