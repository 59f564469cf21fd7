//! What is particular to the drivers in the standard extensions. The kit checks their rules.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::AtomicU32;
use std::sync::atomic::Ordering::SeqCst;

use tenon_abi::extension::*;
use tenon_abi::{Device, status};
use tenon_sim::code::ILLEGAL_ADDRESS;
use tenon_sim::{Driver, Kind};

use crate::app::{App, kit_image};
use crate::host::{Host, assert_fails, extension, slot, with_device, with_host};
use crate::workload::STORE;

fn counting(length: usize) -> Vec<u8> {
    (0..length).map(|index| (index % 251) as u8).collect()
}

fn on_each_driver(body: impl Fn(&Driver, &Host, [*mut Device; 2])) {
    for driver in Driver::all() {
        with_host(&driver, |host| {
            let instance = host.init().unwrap();
            body(&driver, host, [0, 1].map(|index| host.open(instance, index).unwrap()));
            assert_eq!(host.probe.journal(), [""; 0]);
        });
    }
}

#[test]
fn an_extension_is_offered_only_if_the_driver_has_its_calls() {
    let offered = |driver: Driver, expected| {
        with_device(&driver, |host, _| {
            let found = (
                host.extension::<HostMemory>().is_some(),
                host.extension::<DeviceLimits>().is_some(),
            );
            assert_eq!(found, expected);
        });
    };
    offered(Driver::cuda(), (true, true));
    offered(Driver::cuda().without("cuMemHostUnregister"), (false, true));
    offered(Driver::hip5(), (true, false));
    offered(Driver::hip6(), (true, true));
}

#[test]
fn a_range_that_two_devices_registered_outlives_the_first_of_them() {
    on_each_driver(|driver, host, [first, second]| {
        let words = vec![0_u32; 4].leak();
        let (start, mut address) = (words.as_mut_ptr().cast::<c_void>(), 0);
        let register =
            |device, length| extension!(host, HostMemory.host_register, device, start, length, 0);
        register(first, 16).unwrap();
        assert_fails(register(second, 8), status::INVALID_ARGUMENT, &["overlaps"]);
        register(second, 16).unwrap();
        slot!(host, device_close, first).unwrap();

        extension!(
            host,
            HostMemory.device_address,
            second,
            start.wrapping_byte_add(4),
            &mut address
        )
        .unwrap();
        let module = host.load(second, &kit_image(driver, 1, "main")).unwrap();
        let kernel = host.kernel(second, module, c"kit_store", STORE).unwrap();
        host.launch(second, null_mut(), kernel, &[address, 5]).unwrap();
        assert_eq!(words, [0, 5, 0, 0]);
        slot!(host, device_close, second).unwrap();
        assert_eq!(host.probe.report().live, [].into());
    });
}

#[test]
fn memory_that_the_driver_already_holds_is_not_registered_again() {
    on_each_driver(|driver, host, [device, other]| {
        let own = vec![0_u8; 64].leak().as_ptr() as u64;
        App::start(driver, host.probe)
            .ok("cuMemHostRegister_v2 hipHostRegister", &[own + 32, 32, 0]);
        for start in [host.pinned(other, 64), own, own + 32] {
            let registered = extension!(host, HostMemory.host_register, device, start as _, 40, 0);
            assert_fails(registered, status::INVALID_ARGUMENT, &[]);
        }
        assert_eq!(host.probe.report().live[&(0, Kind::Registration)], 1);
    });
}

#[test]
fn a_copy_may_be_partly_in_registered_memory() {
    on_each_driver(|_, host, [device, other]| {
        let (bytes, memory) = (counting(64).leak(), host.filled(device, 0, 64));
        let (start, now) = (bytes.as_mut_ptr().cast::<c_void>(), null_mut());
        for (device, at) in [(device, 8), (other, 40)] {
            extension!(host, HostMemory.host_register, device, start.wrapping_byte_add(at), 9, 0)
                .unwrap();
        }
        slot!(host, copy_to_device, device, now, memory, start, 64).unwrap();
        assert_eq!(host.bytes(device, memory, 64), counting(64));
        bytes.fill(0);
        slot!(host, copy_to_host, device, now, start, memory, 64).unwrap();
        assert_eq!(bytes, counting(64));

        bytes.fill(0);
        let desc = strided(COPY_TO_HOST, [start as u64, memory], [16, 4, 1], [[16, 64]; 2]);
        extension!(host, StridedCopy.copy_strided, device, now, &desc).unwrap();
        assert_eq!(bytes, counting(64));
    });
}

fn strided(
    direction: u32,
    [to, from]: [u64; 2],
    extent: [u64; 3],
    [to_pitch, from_pitch]: [[u64; 2]; 2],
) -> StridedDesc {
    StridedDesc { direction, to, from, extent, to_pitch, from_pitch, ..Default::default() }
}

#[test]
fn a_strided_copy_takes_any_pitch_and_one_call_where_its_rows_are_evenly_spaced() {
    const LENGTH: usize = 4096;
    on_each_driver(|_, host, [device, _]| {
        let (source, from) = (counting(LENGTH), host.filled(device, 0, LENGTH as u64));
        slot!(
            host,
            copy_to_device,
            device,
            null_mut(),
            from,
            source.as_ptr().cast(),
            LENGTH as u64
        )
        .unwrap();
        let planes = || host.calls("cuMemcpy2DAsync_v2") + host.calls("hipMemcpy2DAsync");
        for (extent, pitches, calls) in [
            ([5, 3, 2], [[7, 21], [9, 27]], 1),
            ([5, 1, 4], [[7, 11], [5, 13]], 1),
            ([5, 3, 2], [[7, 22], [9, 27]], 2),
            ([5, 2, 2], [[512, 1024], [512, 1024]], 1),
            ([5, 1, 1], [[1 << 40, 1 << 40]; 2], 1),
        ] {
            let mut expected = vec![0; LENGTH];
            for (row, slice) in
                (0..extent[2]).flat_map(|slice| (0..extent[1]).map(move |row| (row, slice)))
            {
                let [to, from] =
                    pitches.map(|pitch: [u64; 2]| (row * pitch[0] + slice * pitch[1]) as usize);
                expected[to..][..5].copy_from_slice(&source[from..][..5]);
            }
            let copy = |direction, ends| {
                let (desc, before) = (strided(direction, ends, extent, pitches), planes());
                extension!(host, StridedCopy.copy_strided, device, null_mut(), &desc).unwrap();
                assert_eq!(planes() - before, calls);
            };
            for (direction, from) in
                [(COPY_TO_DEVICE, source.as_ptr() as u64), (COPY_ON_DEVICE, from)]
            {
                let to = host.filled(device, 0, LENGTH as u64);
                copy(direction, [to, from]);
                assert_eq!(host.bytes(device, to, LENGTH), expected, "{extent:?} {pitches:?}");
            }
            let mut to = vec![0_u8; LENGTH];
            copy(COPY_TO_HOST, [to.as_mut_ptr() as u64, from]);
            assert_eq!(to, expected);
        }
    });
}

#[test]
fn a_pattern_of_any_length_is_captured_and_fills_at_any_alignment() {
    on_each_driver(|_, host, [device, _]| {
        let stream = host.stream(device);
        for (length, at, repeats) in [1, 2, 3, 4, 6, 16, 17, 1024, 1025]
            .into_iter()
            .flat_map(|it| [(it, 4, 1), (it, 2, 4), (it, 1, 7)])
        {
            let (mut pattern, size) = (counting(length), length * repeats);
            let expected = [vec![9; at], pattern.repeat(repeats), vec![9; 3]].concat();
            let memory = host.filled(device, 9, expected.len() as u64);
            let (to, from) = (memory + at as u64, pattern.as_ptr().cast());
            extension!(
                host,
                PatternFill.fill_pattern,
                device,
                stream,
                to,
                from,
                length as u64,
                size as u64
            )
            .unwrap();
            pattern.fill(0xff);
            assert!(
                length > 1024 || host.probe.report().unfinished > 0,
                "it waited for the stream"
            );
            slot!(host, stream_sync, device, stream).unwrap();
            assert_eq!(host.bytes(device, memory, expected.len()), expected, "{length} at {at}");
        }
    });
}

#[test]
fn a_peer_copy_runs_on_either_devices_stream() {
    on_each_driver(|_, host, [first, second]| {
        for (device, value) in [(first, 1), (second, 2)] {
            let (to, from) = (host.filled(first, 0, 4), host.filled(second, value, 4));
            extension!(host, PeerCopy.copy_peer, device, null_mut(), first, to, second, from, 4)
                .unwrap();
            assert_eq!(host.bytes(first, to, 4), [value; 4]);
        }
    });
}

#[test]
fn a_lost_cuda_peer_fails_the_copy_and_leaves_the_device_usable() {
    with_host(&Driver::cuda(), |host| {
        let instance = host.init().unwrap();
        let [device, peer] = [0, 1].map(|index| host.open(instance, index).unwrap());
        let (to, from) = (host.filled(device, 1, 4), host.filled(peer, 2, 4));
        host.probe.fault(1, ILLEGAL_ADDRESS);
        let copied =
            extension!(host, PeerCopy.copy_peer, device, null_mut(), device, to, peer, from, 4);
        assert_fails(copied, status::FAILED, &["the other device is lost"]);
        assert_eq!(host.read(device, to), Ok(0x0101_0101));
    });
}

pub unsafe extern "C" fn count(counter: *mut c_void) {
    // SAFETY: each caller passes a counter that outlives the stream's work.
    unsafe { &*counter.cast::<AtomicU32>() }.fetch_add(1, SeqCst);
}

#[test]
fn a_callback_runs_once_and_not_behind_a_fault() {
    static RUNS: AtomicU32 = AtomicU32::new(0);
    for driver in [Driver::cuda(), Driver::hip7()] {
        with_device(&driver, |host, device| {
            let (stream, module) =
                (host.stream(device), host.load(device, &kit_image(&driver, 0, "main")).unwrap());
            let fault = host.kernel(device, module, c"kit_fault", &[(0, 4)]).unwrap();
            for really in [0, 1] {
                host.launch(device, stream, fault, &[really]).unwrap();
                extension!(
                    host,
                    HostCallback.callback_enqueue,
                    device,
                    stream,
                    count,
                    RUNS.as_ptr().cast()
                )
                .unwrap();
                assert_eq!(slot!(host, stream_sync, device, stream).is_ok(), really == 0);
                assert_eq!(RUNS.load(SeqCst), 1);
            }
        });
    }
}

#[test]
fn a_limit_is_the_drivers_own_and_a_refusal_leaves_it() {
    for driver in [Driver::cuda(), Driver::hip6()] {
        with_device(&driver, |host, device| {
            let app = App::start(&driver, host.probe);
            for (limit, vendors) in [(LIMIT_STACK_SIZE, 0), (LIMIT_HEAP_SIZE, 2)] {
                let (set, mut value) =
                    (|value| extension!(host, DeviceLimits.limit_set, device, limit, value), 0);
                set(4096 + vendors * 16).unwrap();
                assert_fails(set(1 << 40), status::INVALID_ARGUMENT, &["SetLimit"]);
                extension!(host, DeviceLimits.limit_get, device, limit, &mut value).unwrap();
                assert_eq!(
                    [value, app.make("cuCtxGetLimit hipDeviceGetLimit", &[vendors])],
                    [4096 + vendors * 16; 2]
                );
            }
        });
    }
}
