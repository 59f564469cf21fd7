// A plugin that claims ABI 1.1, and implements what tenon-sdk 1.1 added. It never finds a driver.

use tenon_sdk::{
    Device, DeviceInfo, Error, Host, KernelInfo, Kernels, Launch, Manifest, Memory, MemoryInfo,
    MemoryKind, Modules, Platform, Result, Signature, Streams, status,
};

pub enum Absent {}

impl Platform for Absent {
    const MANIFEST: Manifest = Manifest::new("absent", "1.1.0").abi(1, 1).formats(&["acme-binary"]);
    type Device = Self;

    fn init(host: Host) -> Result<Self> {
        Err(Error::new(status::NO_DRIVER, format_args!("agreed on {}", host.version())))
    }
    fn driver(&self) -> String { match *self {} }
    fn device_count(&self) -> u32 { match *self {} }
    fn device_info(&self, _: u32) -> Result<DeviceInfo> { match *self {} }
    fn check_image(&self, _: u32, _: &[u8]) -> Result<u32> { match *self {} }
    fn open(&self, _: u32) -> Result<Self> { match *self {} }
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

    fn kernel_info(&self, _: &u64) -> Result<KernelInfo> { Ok(KernelInfo::new(1, 0)) }
    fn suggest_block_threads(&self, _: &u64, _: u32) -> Result<u32> { Ok(1) }
}
