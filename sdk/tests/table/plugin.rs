//! A plugin that only takes notes, and fails when a test tells it to.

use std::cell::RefCell;
use std::collections::VecDeque;
use std::ffi::CStr;
use std::fmt::Display;

use tenon_sdk::*;

use crate::heap::unmetered;

/// What a noted call gives. For a query, `false` means that the stream is busy.
pub type Outcome = fn() -> Result<bool>;

thread_local! {
    static NOTES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    static SCRIPT: RefCell<VecDeque<Outcome>> = const { RefCell::new(VecDeque::new()) };
    pub static HOST: RefCell<Option<Host>> = const { RefCell::new(None) };
}

pub const DONE: Outcome = || Ok(true);
pub const BUSY: Outcome = || Ok(false);
pub const FAIL: Outcome = || Err(Error::new(status::FAILED, "the driver said no"));
pub const LOST: Outcome = || Err(Error::new(status::DEVICE_LOST, "fault"));

/// Sets what the next noted calls give. Those after them succeed.
pub fn script(outcomes: impl IntoIterator<Item = Outcome>) {
    SCRIPT.set(outcomes.into_iter().collect());
}

fn ask(what: impl Display) -> Result<bool> {
    unmetered(|| NOTES.with_borrow_mut(|notes| notes.push(what.to_string())));
    SCRIPT.with_borrow_mut(VecDeque::pop_front).unwrap_or(DONE)()
}

pub fn note(what: impl Display) -> Result<()> {
    ask(what).map(drop)
}

/// The notes since the last call.
pub fn notes() -> String {
    NOTES.take().join(", ")
}

pub struct Noted(&'static str);

impl Drop for Noted {
    fn drop(&mut self) {
        note(format_args!("drop {}", self.0)).unwrap();
    }
}

impl Platform for Noted {
    const MANIFEST: Manifest = Manifest::new("notes", "1.2.3");
    type Device = Self;

    fn init(host: Host) -> Result<Self> {
        HOST.set(Some(host));
        Ok(Self("platform"))
    }
    fn driver(&self) -> String {
        "none".into()
    }
    fn device_count(&self) -> u32 {
        1
    }
    fn device_info(&self, _: u32) -> Result<DeviceInfo> {
        Ok(unmetered(|| DeviceInfo::new("notes", "none", 1)))
    }
    fn check_image(&self, _: u32, _: &[u8]) -> Result<u32> {
        Ok(0)
    }
    fn open(&self, _: u32) -> Result<Self> {
        Self::make("device")
    }
}

impl Device for Noted {
    fn native_stream(&self, _: &Self) -> Result<u64> {
        Ok(7)
    }
}

impl Noted {
    fn make(what: &'static str) -> Result<Self> {
        note(format_args!("make {what}")).map(|()| Self(what))
    }
}

impl Streams for Noted {
    type Stream = Self;
    type Event = ();

    fn create_stream(&self) -> Result<Self> {
        Self::make("stream")
    }
    fn reset_stream(&self, _: &Self) -> Result<()> {
        note("reset")
    }
    fn query_stream(&self, _: &Self) -> Result<bool> {
        ask("query")
    }
    fn sync_stream(&self, _: &Self) -> Result<()> {
        note("sync")
    }
    fn create_event(&self) -> Result<()> {
        Ok(())
    }
    fn record_event(&self, _: &Self, (): &()) -> Result<()> {
        note("record")
    }
    fn wait_event(&self, _: &Self, (): &()) -> Result<()> {
        note("wait")
    }
    fn query_event(&self, (): &()) -> Result<bool> {
        Ok(true)
    }
    fn sync_event(&self, (): &()) -> Result<()> {
        Ok(())
    }
}

impl Memory for Noted {
    fn allocate(&self, _: MemoryKind, length: u64) -> Result<u64> {
        note("make memory").map(|()| length << 12)
    }
    unsafe fn free(&self, kind: MemoryKind, _: u64, length: u64) -> Result<()> {
        note(format_args!("free {kind:?} {length}"))
    }
    unsafe fn copy_to_device(&self, _: &Self, _: u64, _: *const u8, _: usize) -> Result<()> {
        note("upload")
    }
    unsafe fn copy_to_host(&self, _: &Self, _: *mut u8, _: u64, _: usize) -> Result<()> {
        note("download")
    }
    unsafe fn copy_on_device(&self, _: &Self, _: u64, _: u64, _: usize) -> Result<()> {
        note("copy")
    }
    unsafe fn fill(&self, _: &Self, _: u64, _: u8, _: usize) -> Result<()> {
        note("fill")
    }
}

impl Modules for Noted {
    type Module = Self;

    unsafe fn load_module(&self, _: &[u8]) -> Result<Self> {
        Self::make("module")
    }
}

impl Kernels for Noted {
    type Kernel = Self;

    fn open_kernel(&self, _: &Self, signature: &Signature<'_>) -> Result<Self> {
        signature.expect_layout(signature.layout())?;
        Self::make("kernel")
    }
    fn kernel_layout(&self, _: &Self, name: &CStr) -> Result<Vec<(u32, u32)>> {
        Ok(unmetered(|| if name == c"huge" { vec![(0, 257)] } else { vec![(0, 8), (8, 2)] }))
    }
    unsafe fn launch(&self, _: &Self, _: &Self, launch: &Launch<'_>) -> Result<()> {
        note(format_args!("launch with {} bytes", launch.args.len()))
    }
}

/// The same plugin, claiming ABI 1.2 and every extension. `PEERS` says whether peer copies are one.
pub struct Extended<const PEERS: bool = true>(Noted);

impl<const PEERS: bool> Platform for Extended<PEERS> {
    const MANIFEST: Manifest = Noted::MANIFEST.abi(1, 2);
    const NATIVE_API: Option<u32> = Some(abi::native::NATIVE_CUDA);
    type Device = Noted;

    fn init(host: Host) -> Result<Self> {
        Noted::init(host).map(Self)
    }
    fn driver(&self) -> String {
        self.0.driver()
    }
    fn device_count(&self) -> u32 {
        1
    }
    fn device_info(&self, index: u32) -> Result<DeviceInfo> {
        let mut info = self.0.device_info(index)?;
        (info.warp_size, info.max_allocation_size) = (32, 9);
        info.vendor = unmetered(|| "Acme".into());
        Ok(info)
    }
    fn check_image(&self, _: u32, _: &[u8]) -> Result<u32> {
        Ok(0)
    }
    fn open(&self, index: u32) -> Result<Noted> {
        self.0.open(index)
    }
    fn standard_extensions(&self) -> Extensions<Noted> {
        let memory = Extensions::new().host_memory(true).managed_memory(true).device_limits(true);
        memory.peer_copy(PEERS).host_callback(true).strided_copy(true).pattern_fill(true)
    }
}

impl HostMemory for Noted {
    unsafe fn register_host(&self, start: *mut u8, length: usize) -> Result<()> {
        note(format_args!("register {start:p} {length}"))
    }
    unsafe fn unregister_host(&self, start: *mut u8, length: usize) -> Result<()> {
        note(format_args!("unregister {start:p} {length}"))
    }
    fn device_address(&self, host: *const u8) -> Result<u64> {
        Ok(host as u64 + 1)
    }
}

impl PeerCopy for Noted {
    unsafe fn copy_peer(
        &self,
        _: &Self,
        to: (&Self, u64),
        from: (&Self, u64),
        length: usize,
    ) -> Result<()> {
        let way = if std::ptr::eq(self, to.0) { "pull" } else { "push" };
        note(format_args!("{way} {length} from {} to {}", from.1, to.1))
    }
}

impl HostCallback for Noted {
    unsafe fn enqueue_callback(&self, _: &Self, callback: Callback) -> Result<()> {
        // SAFETY: nothing is ever queued here.
        unsafe { callback.run() };
        Ok(())
    }
}

impl ManagedMemory for Noted {
    fn allocate_managed(&self, length: u64) -> Result<u64> {
        note("make memory").map(|()| length << 12)
    }
    unsafe fn free_managed(&self, _: u64, length: u64) -> Result<()> {
        note(format_args!("free Managed {length}"))
    }
}

impl StridedCopy for Noted {
    unsafe fn copy_strided(&self, _: &Self, copy: &Strided) -> Result<()> {
        note(format_args!("{:?} {:?}", copy.direction, copy.rows().collect::<Vec<_>>()))
    }
}

impl PatternFill for Noted {
    unsafe fn fill_pattern(&self, _: &Self, _: u64, pattern: &[u8], length: usize) -> Result<()> {
        note(format_args!("fill {length} with {pattern:?}"))
    }
}

impl DeviceLimits for Noted {
    fn limit(&self, limit: Limit) -> Result<u64> {
        note(format_args!("get {limit:?}")).map(|()| 1024)
    }
    fn set_limit(&self, limit: Limit, value: u64) -> Result<()> {
        note(format_args!("set {limit:?} {value}"))
    }
}
