//! The handshake, and the slots of the core.

use std::ffi::CStr;
use std::ptr::{null, null_mut};

use tenon_sdk::{abi, status};

use crate::host::*;
use crate::plugin::*;

#[test]
fn the_handshake_answers_with_the_manifests_version_or_refuses() {
    let (answer, table) = register::<Noted>(1, 9, size_of::<abi::Plugin>() as u32);
    assert_eq!((answer, table.abi_minor, table.size), (status::OK, 0, abi::PLUGIN_SIZE_1_0));
    assert_eq!(table.first_missing(), None);
    // SAFETY: the SDK's text is static and terminated.
    let names = unsafe { [table.name, table.version].map(|it| CStr::from_ptr(it)) };
    assert_eq!(names, [c"notes", c"1.2.3"]);

    for (major, capacity) in [(2, abi::PLUGIN_SIZE_1_0), (1, abi::PLUGIN_SIZE_1_0 - 8)] {
        let (answer, table) = register::<Noted>(major, 0, capacity);
        assert_eq!((answer, table.name), (status::VERSION_MISMATCH, null()));
    }
}

#[test]
fn a_plugin_that_claims_1_0_has_nothing_of_1_1_whatever_the_host_says() {
    let table = register::<Noted>(1, 1, abi::PLUGIN_SIZE_1_1).1;
    assert!(table.abi_minor == 0 && table.event_elapsed.is_none());

    let (instance, mut device) = (init::<Noted>(&services(1)), null_mut());
    let options = abi::DeviceOptions { stream_limit: 1, ..Default::default() };
    call!(table, device_open(instance, 0, &options, &mut device));
    let refusal = (status::UNSUPPORTED, "unknown flags 0x1".into());
    assert_eq!(call!(event_create(device, abi::EVENT_TIMING, &mut null_mut())), refusal);
}

#[test]
fn a_panic_becomes_a_failure_and_the_device_goes_on() {
    let (_, device) = open();
    script([DONE, || panic!("out of ink")]);
    let failure = (status::FAILED, "the plugin panicked: out of ink".into());
    assert_eq!(call!(fill(device, null_mut(), 1, 0, 1)), failure);
    assert_eq!(call!(fill(device, null_mut(), 1, 0, 1)).0, status::OK);
    assert_eq!(notes(), "make stream, fill, sync, fill, sync");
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

    notes();
    script([FAIL, DONE, DONE, DONE, FAIL]);
    assert_eq!(call!(device_close(device)), (status::FAILED, "the driver said no".into()));
    call!(shutdown(instance));
    assert_eq!(
        notes(),
        "sync, sync, drop kernel, drop module, free Device 9, free Pinned 7, drop stream, drop device, drop platform"
    );
}

#[test]
fn a_lost_device_takes_no_more_work_and_still_releases() {
    let (_, device) = open();
    let (mut address, mut stream) = (0, null_mut());
    call!(memory_alloc(device, abi::MEMORY_DEVICE, 9, 0, &mut address));
    call!(stream_acquire(device, 0, &mut stream));
    notes();
    script([LOST]);
    assert_eq!(call!(stream_sync(device, stream)).0, status::DEVICE_LOST);
    assert_eq!(call!(fill(device, stream, address, 0, 1)).0, status::DEVICE_LOST);
    script([LOST]);
    assert_eq!(call!(stream_release(device, stream)).0, status::OK);
    script([LOST]);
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

#[test]
fn the_information_of_1_2_reaches_a_host_that_has_room_for_it() {
    let (instance, _) = open();
    for (size, warp_size) in [(472, 0), (576, 32)] {
        let mut info = abi::DeviceInfo { size, ..Default::default() };
        assert_eq!(call!(device_info(instance, 0, &mut info)), OK);
        assert_eq!((info.size, info.warp_size), (size, warp_size));
        assert_eq!(info.vendor[0] as u8, if warp_size == 0 { 0 } else { b'A' });
        assert!(info.max_allocation_size <= info.memory_size);
    }
}

/// Opens a kernel with `KERNEL_PACKED_ARGS`, and gives it with the status and the message.
fn open_packed(
    device: *mut abi::Device,
    name: &CStr,
    args_size: u32,
) -> (*mut abi::Kernel, (abi::Status, String)) {
    let (mut module, mut kernel) = (null_mut(), null_mut());
    call!(module_load(device, b"x".as_ptr().cast(), 1, 0, &mut module));
    let (flags, name) = (abi::KERNEL_PACKED_ARGS, name.as_ptr());
    let desc = abi::KernelDesc { flags, name, args_size, ..Default::default() };
    let opened = call!(kernel_open(device, module, &desc, &mut kernel));
    (kernel, opened)
}

#[test]
fn packed_arguments_may_have_any_padding_and_reach_the_plugin_without_it() {
    let (_, device) = open();
    let (stream, (kernel, opened)) = (acquire(device), open_packed(device, c"k", 0));
    assert_eq!(opened, OK);
    notes();
    let launch = |args_size| {
        let args = [0_u8; 300].as_ptr().cast();
        let desc =
            abi::LaunchDesc { grid: [1; 3], block: [1; 3], args, args_size, ..Default::default() };
        call!(launch(device, stream, kernel, &desc))
    };
    assert_eq!([10, 256].map(launch), [OK, OK]);
    for size in [0, 9, 257] {
        let why = format!("launch refused: {size} bytes of arguments; the kernel takes 10 to 256");
        assert_eq!(launch(size), (status::INVALID_LAUNCH, why));
    }
    assert_eq!(notes(), "launch with 10 bytes, launch with 10 bytes");
}

#[test]
fn packed_arguments_need_1_2_an_empty_description_and_a_layout_that_fits() {
    let (_, device) = open();
    assert_eq!(open_packed(device, c"k", 16).1.0, status::INVALID_ARGUMENT);
    assert!(open_packed(device, c"huge", 0).1.1.ends_with("more than the device's 256"));
    let older = open_on(init::<Extended>(&services(1)), 1);
    assert_eq!(open_packed(older, c"k", 0).1, (status::UNSUPPORTED, "unknown flags 0x1".into()));
}
