//! The slots of the standard extensions, and the host's.

use std::ffi::{CStr, c_char, c_void};
use std::ptr::{null, null_mut, without_provenance_mut as pointer};

use tenon_sdk::abi::extension::*;
use tenon_sdk::{Error, abi, status};

use crate::host::*;
use crate::plugin::{DONE, Extended, HOST, LOST, Noted, note, notes, script};

#[test]
fn only_what_the_platform_offers_is_found() {
    let plain = init::<Noted>(&services(0));
    assert!(offered::<Noted, PatternFill>(plain).is_none());
    let most = init::<Extended<false>>(&services(0));
    assert!(offered::<Extended<false>, PatternFill>(most).is_some());
    assert!(offered::<Extended<false>, PeerCopy>(most).is_none());
}

#[test]
fn a_registration_ends_once_with_its_length_at_the_latest_on_closing() {
    let (instance, device) = open();
    let table: HostMemory = extension(instance);
    let register =
        |at, length, flags| call!(table, host_register(device, pointer(at), length, flags)).0;
    assert_eq!([register(0x10, 3, 0), register(0x20, 5, 0)], [status::OK; 2]);
    assert_eq!([register(0x10, 3, 0), register(0x30, 0, 0)], [status::INVALID_ARGUMENT; 2]);
    assert_eq!(register(0x30, 1, 1), status::UNSUPPORTED);
    let mut address = 0;
    assert_eq!(call!(table, device_address(device, pointer(0x12), &mut address)), OK);
    assert_eq!(address, 0x13);
    assert_eq!(call!(table, host_unregister(device, pointer(0x10))), OK);
    assert_eq!(call!(table, host_unregister(device, pointer(0x10))).0, status::INVALID_ARGUMENT);
    call!(device_close(device));
    assert_eq!(
        notes(),
        "register 0x10 3, register 0x20 5, unregister 0x10 3, unregister 0x20 5, drop device"
    );
}

#[test]
fn managed_memory_is_a_kind_of_its_own_and_is_freed_on_closing() {
    let (instance, device) = open();
    let (table, mut addresses): (ManagedMemory, _) = (extension(instance), [9; 3]);
    for (length, address) in (0..).zip(&mut addresses) {
        assert_eq!(call!(table, managed_alloc(device, length, 0, address)), OK);
    }
    assert_eq!(addresses, [0, 0x1000, 0x2000]);
    assert_eq!(call!(memory_free(device, abi::MEMORY_DEVICE, 0x1000)).0, status::INVALID_ARGUMENT);
    assert_eq!([0, 0x1000].map(|at| call!(table, managed_free(device, at))), [OK, OK]);
    call!(device_close(device));
    assert_eq!(notes(), "make memory, make memory, free Managed 1, free Managed 2, drop device");
}

#[test]
fn a_peer_copy_runs_on_either_device_and_a_lost_peer_does_not_lose_it() {
    let (instance, ours) = open();
    let (table, theirs): (PeerCopy, _) = (extension(instance), open_on(instance, 1));
    let stream = acquire(ours);
    let copy = |to, from| call!(table, copy_peer(ours, stream, to, 1, from, 2, 3)).0;
    assert_eq!([copy(ours, theirs), copy(theirs, ours)], [status::OK; 2]);
    assert_eq!([copy(ours, ours), copy(theirs, theirs)], [status::INVALID_ARGUMENT; 2]);
    assert_eq!(notes(), "make stream, pull 3 from 2 to 1, push 3 from 2 to 1");

    script([DONE, LOST]);
    assert_eq!(call!(fill(theirs, null_mut(), 1, 0, 1)).0, status::DEVICE_LOST);
    assert_eq!(copy(ours, theirs), status::FAILED);
    assert_eq!(call!(stream_sync(ours, stream)), OK);
}

#[test]
fn a_callback_gets_its_data_and_needs_a_stream() {
    unsafe extern "C" fn called(data: *mut c_void) {
        note(format_args!("called with {data:p}")).unwrap();
    }
    let (instance, device) = open();
    let table: HostCallback = extension(instance);
    let enqueue = |stream| call!(table, callback_enqueue(device, stream, called, pointer(8))).0;
    assert_eq!([null_mut(), acquire(device)].map(enqueue), [status::INVALID_ARGUMENT, status::OK]);
    assert_eq!(notes(), "make stream, called with 0x8");
}

#[test]
fn a_strided_copy_lists_its_rows_and_an_empty_one_does_not_reach_the_plugin() {
    let (instance, device) = open();
    let table: StridedCopy = extension(instance);
    let desc = StridedDesc {
        direction: COPY_TO_HOST,
        to: 1000,
        from: 2000,
        extent: [3, 2, 2],
        to_pitch: [5, 11],
        from_pitch: [10, 100],
        ..Default::default()
    };
    let copy = |desc: StridedDesc| call!(table, copy_strided(device, null_mut(), &desc)).0;
    assert_eq!([desc, StridedDesc { extent: [3, 0, 2], ..desc }].map(copy), [status::OK; 2]);
    let unknown = [StridedDesc { direction: 0, ..desc }, StridedDesc { flags: 1, ..desc }];
    assert_eq!(unknown.map(copy), [status::UNSUPPORTED; 2]);
    let rows = "[(1000, 2000), (1005, 2010), (1011, 2100), (1016, 2110)]";
    assert_eq!(notes(), format!("make stream, ToHost {rows}, sync"));
}

#[test]
fn a_pattern_reaches_the_plugin_only_if_it_divides_the_length() {
    let (instance, device) = open();
    let (table, stream): (PatternFill, _) = (extension(instance), acquire(device));
    let pattern = [1_u8, 2, 3].as_ptr().cast();
    let fill =
        |(size, length)| call!(table, fill_pattern(device, stream, 1, pattern, size, length)).0;
    assert_eq!([(3, 6), (3, 0)].map(fill), [status::OK; 2]);
    assert_eq!([(3, 7), (0, 6)].map(fill), [status::INVALID_ARGUMENT; 2]);
    assert_eq!(notes(), "make stream, fill 6 with [1, 2, 3]");
}

#[test]
fn only_a_known_limit_reaches_the_plugin() {
    let (instance, device) = open();
    let (table, mut value): (DeviceLimits, _) = (extension(instance), 0);
    assert_eq!(call!(table, limit_set(device, LIMIT_HEAP_SIZE, 7)), OK);
    assert_eq!(call!(table, limit_get(device, LIMIT_STACK_SIZE, &mut value)), OK);
    assert_eq!(call!(table, limit_set(device, 3, 7)).0, status::UNSUPPORTED);
    assert_eq!((notes(), value), ("set HeapSize 7, get StackSize".into(), 1024));
}

#[test]
fn foreign_ranges_go_to_a_host_that_takes_them() {
    unsafe extern "C" fn add(
        context: *mut c_void,
        _: *mut abi::Device,
        at: u64,
        length: u64,
        _: *mut abi::Error,
    ) -> abi::Status {
        note(format_args!("{context:p} adds {length} at {at}")).unwrap();
        status::OK
    }
    unsafe extern "C" fn remove(
        _: *mut c_void,
        _: *mut abi::Device,
        at: u64,
        error: *mut abi::Error,
    ) -> abi::Status {
        // SAFETY: `error` is this call's own.
        unsafe {
            Error::new(status::INVALID_ARGUMENT, format_args!("nothing at {at}")).report(error)
        }
    }
    unsafe extern "C" fn find(_: *mut c_void, name: *const c_char) -> *const c_void {
        let table = ForeignRanges {
            range_add: Some(add),
            range_remove: Some(remove),
            ..Default::default()
        };
        // SAFETY: the name is terminated.
        let wanted = unsafe { CStr::from_ptr(name) } == FOREIGN_RANGES;
        if wanted { Box::into_raw(Box::new(table)).cast() } else { null() }
    }
    let add_and_remove = |services: abi::Services| {
        let (device, host) = (open_on(init::<Extended>(&services), 1), HOST.take().unwrap());
        // SAFETY: this host touches no memory.
        let results = unsafe {
            [host.add_foreign_range(device, 16, 4), host.remove_foreign_range(device, 17)]
        };
        results.map(|result| result.map_err(|error| (error.status(), error.to_string())))
    };
    let taking = abi::Services { context: pointer(8), get_extension: Some(find), ..services(0) };
    assert_eq!(
        add_and_remove(taking),
        [Ok(()), Err((status::INVALID_ARGUMENT, "nothing at 17".into()))]
    );
    assert_eq!(notes(), "0x8 adds 4 at 16");
    assert_eq!(add_and_remove(services(0)).map(|it| it.unwrap_err().0), [status::UNSUPPORTED; 2]);
}
