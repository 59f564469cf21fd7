//! What came with 1.2: on the CPU plugin, which offers it, and on the frozen 1.0 plugin, for which
//! the runtime falls back on core calls.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::{Arc, LazyLock, Mutex, mpsc};

use tenon_runtime::abi::extension::{HOST_CALLBACK, LIMIT_STACK_SIZE, PEER_COPY};
use tenon_runtime::status::{INVALID_ARGUMENT, INVALID_HANDLE, UNSUPPORTED};
use tenon_runtime::{Device, Packed, Ptr, Runtime, Shape, Slice, Strided};
use tenon_test_support::{Run, command, workspace};

use crate::{assert_fails, device, module};

static OLD_PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| {
    let frozen = workspace().join("testing/compat/frozen/1.0");
    let files = fs::read_dir(frozen.join("plugin")).unwrap().map(|file| file.unwrap().path());
    let plugin = Path::new(env!("CARGO_TARGET_TMPDIR")).join("runtime-plugin-1.0.so");
    let mut cc = command("cc");
    cc.args(["-D_GNU_SOURCE", "-shared", "-fPIC", "-I"]).arg(frozen.join("include"));
    cc.args(files.filter(|file| file.extension().is_some_and(|it| it == "c")));
    cc.arg("-o").arg(&plugin).run().success();
    plugin
});

fn old_device() -> Device {
    Runtime::with_plugins([&*OLD_PLUGIN]).unwrap().devices().unwrap().remove(0)
}

fn both() -> [Device; 2] {
    [device(), old_device()]
}

#[test]
fn a_program_can_ask_which_way_it_got() {
    for name in [HOST_CALLBACK, PEER_COPY] {
        assert_eq!(both().map(|device| device.has_extension(name).unwrap()), [true, false]);
    }
}

// Rule: HOST-15
#[test]
fn a_pattern_of_any_length_fills_in_stream_order() {
    for device in both() {
        for length in [1, 3, 8, 37] {
            let pattern: Vec<u16> = (1..=length).collect();
            let filled = pattern.repeat(11);
            let buffer = device.zeroed::<u16>(filled.len() + 2).unwrap();
            let middle = buffer.slice(1..=filled.len()).unwrap();
            let work = device.stream().unwrap().scope(|queue| {
                queue.fill_bytes(&buffer, 0xff)?;
                queue.fill_pattern(middle, &pattern.clone())
            });
            work.unwrap();
            assert_eq!(buffer.to_vec().unwrap(), [&[0xffff], &*filled, &[0xffff]].concat());
        }
        let buffer = device.zeroed::<u8>(4).unwrap();
        assert_fails(buffer.as_slice().fill_pattern(&[1, 2, 3]), INVALID_ARGUMENT, "whole number");
        assert_fails(buffer.as_slice().fill_pattern(&[]), INVALID_ARGUMENT, "empty");
    }
}

// Rule: HOST-15
#[test]
fn strided_copies_move_the_rows_and_nothing_between_them() {
    let source: Vec<u32> = (1..=12).collect();
    for device in both() {
        let (matrix, mut back) = (device.zeroed::<u32>(16).unwrap(), [0; 6]);
        let right_half = matrix.slice(2..).unwrap();
        let work = device.stream().unwrap().scope(|queue| {
            queue.write_strided(&matrix, &source, Strided::new([2, 2, 2], [4, 8], [3, 6]))?;
            queue.copy_strided(right_half, &matrix, Strided::rows(2, 3, 4, 4))?;
            queue.read_strided(right_half, &mut back, Strided::rows(2, 3, 2, 4))
        });
        work.unwrap();
        assert_eq!(matrix.to_vec().unwrap(), [1, 2, 1, 2, 4, 5, 4, 5, 7, 8, 7, 8, 10, 11, 0, 0]);
        assert_eq!(back, [1, 2, 4, 5, 7, 8]);
    }
}

#[test]
fn a_strided_copy_stays_within_both_slices() {
    let buffer = device().zeroed::<u32>(16).unwrap();
    let (part, mut host) = (buffer.slice(..6).unwrap(), [0; 6]);
    let refused = |result, words| assert_fails(result, INVALID_ARGUMENT, words);
    refused(part.write_strided(&host, Strided::rows(2, 2, 5, 2)), "spans 7 elements, and the dest");
    refused(part.read_strided(&mut host, Strided::rows(2, 2, 5, 2)), "the destination has 6");
    refused(part.read_strided(&mut host, Strided::rows(2, 2, 1, 2)), "row pitch is 4 bytes");
    refused(part.write_strided(&host, Strided::rows(2, usize::MAX, 2, 2)), "larger than any");
    let shifted = buffer.slice(1..).unwrap();
    refused(shifted.copy_strided_from(&buffer, Strided::rows(2, 2, 4, 4)), "overlap");
}

// Rule: HOST-15
#[test]
fn a_peer_copy_works_between_any_two_devices_on_a_stream_of_either() {
    let mut devices = crate::runtime().devices().unwrap();
    devices.truncate(2);
    devices.extend([device(), old_device()]);
    // More than the runtime copies through the host at once.
    let data: Vec<u32> = (0..(1 << 20) + 5).collect();
    for (to, from) in
        [(0, 0), (0, 1), (2, 0), (1, 3), (3, 2)].map(|(to, from)| (&devices[to], &devices[from]))
    {
        for owner in [to, from] {
            let (source, copy) = (from.buffer(&data).unwrap(), to.zeroed(data.len()).unwrap());
            owner.stream().unwrap().scope(|queue| queue.copy_peer(&copy, &source)).unwrap();
            assert!(copy.to_vec().unwrap() == data);
        }
    }
    let [one, other] = [0, 1].map(|index| devices[index].zeroed::<u8>(1).unwrap());
    let elsewhere = devices[3].stream().unwrap().scope(|queue| queue.copy_peer(&one, &other));
    assert_fails(elsewhere, INVALID_HANDLE, "another device");
}

// Rule: HOST-15, HOST-17
#[test]
fn callbacks_run_in_order_survive_a_panic_and_cannot_call_back_in() {
    for device in both() {
        let (heard, inner) = (Arc::new(Mutex::new(Vec::new())), device.clone());
        let (sender, results) = mpsc::channel();
        let work = device.stream().unwrap().scope(|queue| {
            for number in 0..100 {
                let heard = Arc::clone(&heard);
                queue.callback(move || heard.lock().unwrap().push(number))?;
            }
            queue.callback(|| std::panic::resume_unwind(Box::new(())))?;
            queue.callback(move || {
                sender.send(inner.zeroed::<u8>(1).map(drop)).unwrap();
                sender.send(Runtime::new().map(drop)).unwrap();
            })
        });
        work.unwrap();
        assert!(heard.lock().unwrap().iter().copied().eq(0..100));
        for _ in 0..2 {
            assert_fails(results.try_recv().unwrap(), UNSUPPORTED, "host callback cannot call");
        }
        device.zeroed::<u8>(1).unwrap();
    }
}

// Rule: HOST-17
#[test]
fn registered_memory_is_copied_and_cannot_be_registered_twice() {
    for device in both() {
        let (buffer, mut host) = (device.buffer(&[1_u32, 2, 3]).unwrap(), [0_u32; 3]);
        for _ in 0..2 {
            let work = device.with_registered(&mut host, |host| {
                let again = device.with_registered(&mut host[1..], |_| Ok(()));
                assert_fails(again, INVALID_ARGUMENT, "overlap the 12 bytes of registered memory");
                buffer.read(host)
            });
            work.unwrap();
        }
        assert_eq!(host, [1, 2, 3]);
        assert_fails(device.map(&mut host), INVALID_ARGUMENT, "no pinned, registered or managed");
    }
}

// Rule: HOST-16
#[test]
fn a_kernel_works_in_place_on_managed_registered_and_foreign_memory() {
    let device = device();
    let add = module(&device).kernel::<(u32, Ptr<u32>)>("add").unwrap();
    // SAFETY: each view has an element for each thread.
    let add_to = |view: Slice<'_, u32>| unsafe { add.launch(Shape::covering(2, 2), (5, view)) };

    let mut managed = device.managed::<u32>(2).unwrap();
    managed[1] = 1;
    add_to(managed.on_device()).unwrap();
    assert_eq!(*managed, [5, 6]);

    let mut host = [1_u32, 2, 3];
    device.with_registered(&mut host, |host| add_to(device.map(&mut host[1..])?)).unwrap();
    assert_eq!(host, [1, 7, 8]);

    let address = host.as_mut_ptr() as u64;
    // SAFETY: on this device any host memory is device memory, and `host` outlasts the buffers.
    unsafe {
        let foreign = device.foreign_buffer::<u32>(address, 2).unwrap();
        assert_fails(device.foreign_buffer::<u32>(address + 4, 2), INVALID_ARGUMENT, "overlap");
        assert_fails(
            Slice::<u32>::from_raw_parts(&device, address, 3),
            INVALID_ARGUMENT,
            "overrun",
        );
        add_to(foreign.as_slice()).unwrap();
        assert_eq!(foreign.to_vec().unwrap(), [6, 12]);
        drop(foreign);
        device.foreign_buffer::<u32>(address + 4, 2).unwrap();
    }
}

#[test]
fn packed_arguments_are_one_block_of_bytes() {
    let device = device();
    let (add, buffer) = (module(&device).kernel::<Packed>("add").unwrap(), device.buffer(&[1_u32]));
    let buffer = buffer.unwrap();
    let args = [&4_u32.to_ne_bytes()[..], &[0; 4], &buffer.address().to_ne_bytes()].concat();
    // SAFETY: these are the kernel's arguments, with an element for its one thread.
    unsafe { add.launch(Shape::covering(1, 1), &args[..]) }.unwrap();
    assert_eq!(buffer.to_vec().unwrap(), [5]);
}

// Rule: HOST-16
#[test]
fn what_has_no_fallback_is_unsupported_and_says_why() {
    let device = old_device();
    assert_fails(device.managed::<u8>(1), UNSUPPORTED, "needs the extension \"managed-memory/1\"");
    assert_fails(device.limit(LIMIT_STACK_SIZE), UNSUPPORTED, "device-limits/1");
    assert_fails(module(&device).kernel::<Packed>("add"), UNSUPPORTED, "needs ABI 1.2");
    // SAFETY: it is refused.
    assert_fails(unsafe { device.foreign_buffer::<u8>(8, 1) }, UNSUPPORTED, "did not allocate");
}
