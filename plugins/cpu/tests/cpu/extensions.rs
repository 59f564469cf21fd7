//! The edges of the CPU plugin's own loops. The kit checks the extensions' rules.

use std::ffi::c_void;
use std::ptr::null_mut;
use std::sync::atomic::{AtomicU8, Ordering::SeqCst};

use tenon_sdk::abi::extension::{self, HostCallback, PatternFill, StridedCopy, StridedDesc};
use tenon_sdk::{abi, status};
use tenon_test_support::Cc;

use crate::device::{Device, call, image};

#[test]
fn a_pattern_of_any_length_is_captured_and_fills_exactly_its_range() {
    let device = Device::open();
    let (fills, gate, stream) =
        (device.extension::<PatternFill>(), device.gate_kernel(), device.stream());
    for (size, count) in [(1, 1), (3, 1), (3, 2), (7, 5000), (16, 1024), (20_000, 3)] {
        let mut pattern: Vec<u8> = (0..size).map(|at| (at % 251 + 1) as u8).collect();
        let expected = [&[0], &pattern.repeat(count)[..], &[0]].concat();
        let (mut memory, state) = (vec![0u8; expected.len()], AtomicU8::new(0));
        let (to, length) = (memory.as_mut_ptr() as u64 + 1, (size * count) as u64);
        assert_eq!(device.launch(stream, gate, 1, &[state.as_ptr() as u64]), status::OK);
        let queued = call!(
            fills,
            fill_pattern(device.handle, stream, to, pattern.as_ptr().cast(), size as u64, length)
        );
        pattern.fill(0);
        state.store(2, SeqCst);
        assert_eq!((queued, device.sync(stream)), (status::OK, status::OK));
        assert!(memory == expected, "{count} of {size}");
    }
}

#[test]
fn a_strided_copy_writes_only_its_rows() {
    let device = Device::open();
    let copies = device.extension::<StridedCopy>();
    let source: Vec<u8> = (1..=200).collect();
    for (to_pitch, from_pitch) in [([4, 12], [4, 15]), ([4, 13], [6, 19]), ([5, 17], [4, 12])] {
        let (mut memory, mut expected) = ([0u8; 64], [0u8; 64]);
        for (byte, row, slice) in (0..24).map(|at| (at % 4, at / 4 % 3, at / 12)) {
            let offset = |pitch: [u64; 2]| (byte + row * pitch[0] + slice * pitch[1]) as usize;
            expected[offset(to_pitch)] = source[offset(from_pitch)];
        }
        let desc = StridedDesc {
            direction: extension::COPY_TO_DEVICE,
            to: memory.as_mut_ptr() as u64,
            from: source.as_ptr() as u64,
            extent: [4, 3, 2],
            to_pitch,
            from_pitch,
            ..Default::default()
        };
        assert_eq!(call!(copies, copy_strided(device.handle, null_mut(), &desc)), status::OK);
        assert_eq!(memory, expected);
    }
}

#[test]
fn a_callback_runs_once_after_the_earlier_work() {
    unsafe extern "C" fn add_ten(byte: *mut c_void) {
        // SAFETY: the test passes an `AtomicU8` that outlives the call.
        unsafe { AtomicU8::from_ptr(byte.cast()) }.fetch_add(10, SeqCst);
    }
    let device = Device::open();
    let (callbacks, stream, byte) =
        (device.extension::<HostCallback>(), device.stream(), AtomicU8::new(0));
    assert_eq!(device.touch(stream, &byte), status::OK);
    let queued =
        call!(callbacks, callback_enqueue(device.handle, stream, add_ten, byte.as_ptr().cast()));
    assert_eq!((queued, device.sync(stream), byte.load(SeqCst)), (status::OK, status::OK, 11));
}

#[test]
fn only_a_grid_kernel_opens_with_packed_arguments() {
    let device = Device::open();
    let open = |module, name: &std::ffi::CStr| {
        let desc = abi::KernelDesc {
            flags: abi::KERNEL_PACKED_ARGS,
            name: name.as_ptr(),
            ..Default::default()
        };
        let mut kernel = null_mut();
        (call!(device, kernel_open(device.handle, module, &desc, &mut kernel)), kernel)
    };
    let source = "#include <tenon/kernel.h>
        TENON_KERNEL(k, (tenon_u64 *, out), (tenon_u32, value)) { *out = value; }";
    let (opened, kernel) = open(device.load(&image(Cc::c(), "k.c", source)).unwrap(), c"k");
    assert_eq!(opened, status::OK);
    let mut out = 0u64;
    let args = [&raw mut out as u64, 7, 0];
    assert_eq!(device.launch(null_mut(), kernel, 1, &args[..1]), status::INVALID_LAUNCH);
    assert_eq!(device.launch(null_mut(), kernel, 1, &args), status::OK);
    assert_eq!(out, 7);

    let functions = device.load(&image(Cc::c(), "k.c", "void f(void) {}")).unwrap();
    assert_eq!(
        [c"f", c"g"].map(|name| open(functions, name).0),
        [status::UNSUPPORTED, status::NOT_FOUND]
    );
}
