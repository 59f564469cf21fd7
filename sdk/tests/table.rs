//! What the SDK does around a plugin, seen through the table of one that only takes notes.

use std::cell::{Cell, RefCell};
use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut};

use tenon_sdk::abi::{self, Status};
use tenon_sdk::{
    Device, DeviceInfo, Error, Host, Kernels, Launch, Manifest, Memory, MemoryKind, Modules,
    Platform, Result, Signature, Streams, status,
};

thread_local! {
    static NOTES: RefCell<Vec<String>> = const { RefCell::new(Vec::new()) };
    /// What the next noted call does instead of succeeding.
    static NEXT: Cell<fn() -> Result<()>> = const { Cell::new(|| Ok(())) };
    static HOST: RefCell<Option<Host>> = const { RefCell::new(None) };
}

fn note(what: &str) -> Result<()> {
    NOTES.with_borrow_mut(|notes| notes.push(what.into()));
    NEXT.replace(|| Ok(()))()
}

fn notes() -> String {
    NOTES.take().join(", ")
}

struct Noted(&'static str);

impl Drop for Noted {
    fn drop(&mut self) {
        note(&format!("drop {}", self.0)).unwrap();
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
        Ok(DeviceInfo::new("notes", "none", 1))
    }
    fn check_image(&self, _: u32, _: &[u8]) -> Result<u32> {
        Ok(0)
    }
    fn open(&self, _: u32) -> Result<Self> {
        Ok(Self("device"))
    }
}

impl Device for Noted {}

impl Streams for Noted {
    type Stream = Self;
    type Event = ();

    fn create_stream(&self) -> Result<Self> {
        Ok(Self("stream"))
    }
    fn query_stream(&self, _: &Self) -> Result<bool> {
        note("query").map(|()| true)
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
        Ok(length << 12)
    }
    unsafe fn free(&self, kind: MemoryKind, _: u64, length: u64) -> Result<()> {
        note(&format!("free {kind:?} {length}"))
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
        Ok(Self("module"))
    }
}

impl Kernels for Noted {
    type Kernel = Self;

    fn open_kernel(&self, _: &Self, _: &Signature<'_>) -> Result<Self> {
        Ok(Self("kernel"))
    }
    unsafe fn launch(&self, _: &Self, _: &Self, _: &Launch<'_>) -> Result<()> {
        note("launch")
    }
}

fn register(major: u16, minor: u16, capacity: u32) -> (Status, abi::Plugin) {
    let host = abi::Host { abi_major: major, abi_minor: minor, ..Default::default() };
    let mut table = abi::Plugin { size: capacity, ..Default::default() };
    // SAFETY: no test states more than the table's real size.
    (unsafe { tenon_sdk::register::<Noted>(&host, &mut table) }, table)
}

/// Calls a slot, and gives its status and message.
macro_rules! call {
    ($slot:ident($($arg:expr),*)) => {{
        let mut text = [0; 128];
        let mut error = abi::Error { capacity: 128, message: text.as_mut_ptr(), ..Default::default() };
        let slot = register(1, 0, abi::PLUGIN_SIZE_1_0).1.$slot.unwrap();
        // SAFETY: the tests pass live handles and valid pointers, and the text ends in a NUL.
        unsafe { (slot($($arg,)* &mut error), CStr::from_ptr(text.as_ptr()).to_str().unwrap().to_owned()) }
    }};
}

fn open() -> (*mut abi::Instance, *mut abi::Device) {
    unsafe extern "C" fn log(_: *mut c_void, level: u32, line: *const c_char) {
        // SAFETY: the line is terminated.
        note(&format!("log {level} {:?}", unsafe { CStr::from_ptr(line) })).unwrap();
    }
    let (mut instance, mut device) = (null_mut(), null_mut());
    let services = abi::Services { log: Some(log), ..Default::default() };
    assert_eq!(call!(init(&services, 0, &mut instance)).0, status::OK);
    let options = abi::DeviceOptions { stream_limit: 1, ..Default::default() };
    assert_eq!(call!(device_open(instance, 0, &options, &mut device)).0, status::OK);
    (instance, device)
}

#[test]
fn the_handshake_answers_with_the_manifests_version_or_refuses() {
    let (answer, table) = register(1, 9, size_of::<abi::Plugin>() as u32);
    assert_eq!((answer, table.abi_minor, table.size), (status::OK, 0, abi::PLUGIN_SIZE_1_0));
    assert_eq!(table.first_missing(), None);
    // SAFETY: the SDK's text is static and terminated.
    let names = unsafe { [table.name, table.version].map(|it| CStr::from_ptr(it)) };
    assert_eq!(names, [c"notes", c"1.2.3"]);

    for (major, capacity) in [(2, abi::PLUGIN_SIZE_1_0), (1, abi::PLUGIN_SIZE_1_0 - 8)] {
        let (answer, table) = register(major, 0, capacity);
        assert_eq!((answer, table.name), (status::VERSION_MISMATCH, null()));
    }
}

#[test]
fn a_plugin_that_claims_1_0_has_nothing_of_1_1_whatever_the_host_says() {
    let table = register(1, 1, abi::PLUGIN_SIZE_1_1).1;
    assert!(table.abi_minor == 0 && table.event_elapsed.is_none());

    let (mut instance, mut device) = (null_mut(), null_mut());
    let services = abi::Services { abi_major: 1, abi_minor: 1, ..Default::default() };
    call!(init(&services, 0, &mut instance));
    let options = abi::DeviceOptions { stream_limit: 1, ..Default::default() };
    call!(device_open(instance, 0, &options, &mut device));
    let refusal = (status::UNSUPPORTED, "unknown flags 0x1".into());
    assert_eq!(call!(event_create(device, abi::EVENT_TIMING, &mut null_mut())), refusal);
}

#[test]
fn a_panic_becomes_a_failure_and_the_device_goes_on() {
    let (_, device) = open();
    NEXT.set(|| panic!("out of ink"));
    let failure = (status::FAILED, "the plugin panicked: out of ink".into());
    assert_eq!(call!(fill(device, null_mut(), 1, 0, 1)), failure);
    assert_eq!(call!(fill(device, null_mut(), 1, 0, 1)).0, status::OK);
    assert_eq!(notes(), "fill, fill, sync");
}

#[test]
fn closing_waits_and_then_ends_everything_in_order_whatever_fails() {
    let (instance, device) = open();
    let (mut address, mut stream, mut module, mut kernel) = (0, null_mut(), null_mut(), null_mut());
    call!(memory_alloc(device, abi::MEMORY_PINNED, 7, 0, &mut address));
    call!(memory_alloc(device, abi::MEMORY_DEVICE, 9, 0, &mut address));
    call!(stream_acquire(device, 0, &mut stream));
    call!(module_load(device, b"x".as_ptr().cast(), 1, 0, &mut module));
    let desc = abi::KernelDesc { name: c"k".as_ptr(), ..Default::default() };
    call!(kernel_open(device, module, &desc, &mut kernel));

    NEXT.set(|| Err(Error::new(status::FAILED, "no sync")));
    assert_eq!(call!(device_close(device)), (status::FAILED, "no sync".into()));
    call!(shutdown(instance));
    assert_eq!(
        notes(),
        "sync, drop kernel, drop module, free Device 9, free Pinned 7, drop stream, drop device, drop platform"
    );
}

#[test]
fn a_lost_device_takes_no_more_work_and_still_releases() {
    let (_, device) = open();
    let (mut address, mut stream) = (0, null_mut());
    call!(memory_alloc(device, abi::MEMORY_DEVICE, 9, 0, &mut address));
    call!(stream_acquire(device, 0, &mut stream));
    let lost = || Err(Error::new(status::DEVICE_LOST, "fault"));
    NEXT.set(lost);
    assert_eq!(call!(stream_sync(device, stream)).0, status::DEVICE_LOST);
    assert_eq!(call!(fill(device, stream, address, 0, 1)).0, status::DEVICE_LOST);
    NEXT.set(lost);
    assert_eq!(call!(stream_release(device, stream)).0, status::OK);
    NEXT.set(lost);
    assert_eq!(call!(memory_free(device, abi::MEMORY_DEVICE, address)).0, status::OK);
    assert_eq!(call!(memory_free(device, abi::MEMORY_DEVICE, address)).0, status::INVALID_ARGUMENT);
    assert_eq!(notes(), "sync, query, free Device 9");
}

#[test]
fn empty_objects_get_handles_of_their_own() {
    let (_, device) = open();
    let mut events = [null_mut(); 2];
    for event in &mut events {
        call!(event_create(device, 0, event));
    }
    assert_eq!(events.map(|event| call!(event_destroy(device, event)).0), [status::OK; 2]);
}

#[test]
fn the_host_is_not_called_after_shutdown() {
    let (instance, device) = open();
    let host = HOST.take().unwrap();
    host.log(abi::LOG_WARN, "a\0b");
    call!(device_close(device));
    call!(shutdown(instance));
    host.log(abi::LOG_WARN, "too late");
    assert_eq!(notes(), "log 2 \"a b\", drop device, drop platform");
}
