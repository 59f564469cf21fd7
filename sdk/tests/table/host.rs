//! The little of a host that the tests need.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::null_mut;

use tenon_sdk::abi::{self, Extension, Status};
use tenon_sdk::{Platform, status};

use crate::heap::unmetered;
use crate::plugin::{Extended, note, notes};

pub const OK: (Status, String) = (status::OK, String::new());

pub fn register<P: Platform>(major: u16, minor: u16, capacity: u32) -> (Status, abi::Plugin) {
    let host = abi::Host { abi_major: major, abi_minor: minor, ..Default::default() };
    let mut table = abi::Plugin { size: capacity, ..Default::default() };
    // SAFETY: no test states more than the table's real size.
    (unsafe { tenon_sdk::register::<P>(&host, &mut table) }, table)
}

pub fn table<P: Platform>() -> abi::Plugin {
    register::<P>(1, abi::ABI_MINOR, size_of::<abi::Plugin>() as u32).1
}

pub fn reporting(call: impl FnOnce(*mut abi::Error) -> Status) -> (Status, String) {
    let mut text = [0_u8; 128];
    let message = text.as_mut_ptr().cast();
    let status = call(&mut abi::Error { capacity: 128, message, ..Default::default() });
    let message = CStr::from_bytes_until_nul(&text).unwrap().to_str().unwrap();
    (status, unmetered(|| message.to_owned()))
}

pub fn services(abi_minor: u16) -> abi::Services {
    unsafe extern "C" fn log(_: *mut c_void, level: u32, line: *const c_char) {
        // SAFETY: the line is terminated.
        note(format_args!("log {level} {:?}", unsafe { CStr::from_ptr(line) })).unwrap();
    }
    abi::Services { abi_major: 1, abi_minor, log: Some(log), ..Default::default() }
}

pub fn init<P: Platform>(services: &abi::Services) -> *mut abi::Instance {
    let mut instance = null_mut();
    assert_eq!(call!(table::<P>(), init(services, 0, &mut instance)), OK);
    instance
}

pub fn open_on(instance: *mut abi::Instance, stream_limit: u32) -> *mut abi::Device {
    let (options, mut device) =
        (abi::DeviceOptions { stream_limit, ..Default::default() }, null_mut());
    assert_eq!(call!(device_open(instance, 0, &options, &mut device)), OK);
    notes();
    device
}

pub fn open() -> (*mut abi::Instance, *mut abi::Device) {
    let instance = init::<Extended>(&services(abi::ABI_MINOR));
    (instance, open_on(instance, 1))
}

pub fn acquire(device: *mut abi::Device) -> *mut abi::Stream {
    let mut stream = null_mut();
    assert_eq!(call!(stream_acquire(device, 0, &mut stream)), OK);
    stream
}

pub fn offered<P: Platform, T: Extension>(instance: *mut abi::Instance) -> Option<T> {
    // SAFETY: the instance is live, and a table is as long as it states.
    unsafe {
        let found = table::<P>().get_extension.unwrap()(instance, T::NAME.as_ptr());
        (!found.is_null()).then(|| T::read_from(found.cast()).unwrap())
    }
}

pub fn extension<T: Extension>(instance: *mut abi::Instance) -> T {
    let table = offered::<Extended, T>(instance).unwrap();
    assert_eq!(table.first_missing(), None);
    table
}
