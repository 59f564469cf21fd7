//! LAUNCH: a kernel's description, its arguments, and its faults.

use tenon_abi::status::{DEVICE_LOST, INVALID_ARGUMENT, INVALID_LAUNCH, NOT_FOUND};
use tenon_abi::{CAP_SURVIVES_FAULT, KernelDesc};

use super::expect::{expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::guard::Guarded;
use super::work::{STEPS, noise};
use crate::check::{Check, Checked, Stop};
use crate::kernels::calls::{self, ARGS_SIZES, Invocation, RECORD_LENGTHS, SCALAR_LENGTHS};
use crate::kernels::{FUNCTIONS, Part};
use crate::subject::{Device, Module, Shape, Subject, keep_until_exit};

checks! {
    "launch.arguments" ["LAUNCH-03"] arguments:
        "No arguments, mixed scalars, a pointer and a short, and a struct all arrive bit for bit.";
    "launch.odd-argument-sizes" ["LAUNCH-03"] odd_argument_sizes:
        "Arguments whose size is no multiple of 4 arrive in full, and nothing past them is read.";
    "launch.most-arguments" ["LAUNCH-03"] most_arguments:
        "As many bytes of arguments as the limit allows arrive bit for bit.";
    "launch.arguments-are-captured" ["LAUNCH-03"] arguments_are_captured:
        "The arguments may be overwritten while their launch is still queued.";
    "launch.wrong-argument-size" ["LAUNCH-03"] wrong_argument_size:
        "An argument size that differs from the kernel's gives INVALID_LAUNCH.";
    "launch.fault" ["LAUNCH-06"] fault:
        "With CAP_SURVIVES_FAULT, a fault gives DEVICE_LOST from then on, and releases return.";
    "launch.malformed-description" ["LAUNCH-07"] malformed_description:
        "A malformed description of a kernel gives INVALID_ARGUMENT.";
    "launch.indirect-addresses" ["LAUNCH-08"] indirect_addresses:
        "A kernel reaches memory whose address it finds in a struct, or in other memory.";
}

/// Runs a kernel that should write `wanted` to its buffer, blocking and on a stream, with its
/// arguments at an odd address and before a guard page.
fn expect_echo(
    device: &Device,
    module: &Module,
    wanted: &[u8],
    call: impl FnOnce(u64) -> Invocation,
) -> Checked {
    let out = device.alloc(wanted.len().next_multiple_of(4))?;
    let call = call(out.address);
    let (kernel, stream) = (module.kernel(&call)?, device.acquire()?);
    let misaligned = [&[0], call.args.as_slice()].concat();
    let (mut guarded, blocking) = (Guarded::bytes(&call.args)?, device.blocking());
    let places = [&*guarded.as_mut_slice(), &misaligned[1..]];
    for (queue, args) in
        [&blocking, &stream].into_iter().flat_map(|it| places.map(|args| (it, args)))
    {
        queue.fill(out.address, 0xee, out.length)?;
        expect_ok(
            queue.launch(&kernel, Shape::ONE, args),
            format_args!("a launch of {:?}", call.name),
        )?;
        queue.sync()?;
        expect_bytes(
            &out.read()?[..wanted.len()],
            wanted,
            format_args!("that {:?} copied from its arguments", call.name),
        )?;
    }
    Ok(())
}

/// Values of these lengths, each with its top bit set so that a sign extension shows.
fn values<const N: usize>(seed: u64, lengths: [usize; N]) -> [u64; N] {
    let bytes = noise(seed, 8 * N);
    std::array::from_fn(|index| {
        let random = u64::from_le_bytes(std::array::from_fn(|byte| bytes[8 * index + byte]));
        // The next bit is clear, which keeps a float from being a NaN that a processor may change.
        ((random | 1 << 63) & !(1 << 62)) >> (64 - 8 * lengths[index])
    })
}

fn arguments(plugin: &Subject) -> Checked {
    let (device, seed) = (plugin.open(1)?, plugin.setup().seed);
    let module = device.load(Part::Main)?;
    expect_ok(module.run(Shape::ONE, &calls::nothing()), "a launch with no arguments")?;
    expect_echo(&device, &module, &0xfedc_u32.to_le_bytes(), |out| calls::store(out, 0xfedc))?;
    // A kernel that is given no elements, by a pointer just past its buffer and a null one.
    let buffer = device.alloc(256)?;
    let empty = calls::mix(buffer.address + 256, 0, STEPS[0], 0);
    expect_ok(module.run(Shape::ONE, &empty), "a launch with a null pointer and one past the end")?;
    let scalars = values(seed, SCALAR_LENGTHS);
    let wanted = scalars.map(u64::to_le_bytes).concat();
    expect_echo(&device, &module, &wanted, |out| calls::scalars(out, scalars))?;
    let fields = values(!seed, RECORD_LENGTHS);
    expect_echo(&device, &module, &fields.map(u64::to_le_bytes).concat(), |out| {
        calls::record(out, fields)
    })?;
    function_arguments(plugin, &device)
}

/// The kit's image in the format `cpu-function`, if the plugin lists it and the device takes it.
pub(super) fn load_functions<'d>(
    plugin: &Subject,
    device: &'d Device,
) -> Checked<Option<Module<'d>>> {
    let instance = device.instance();
    let is_listed = plugin.claims()?.manifest.formats.iter().any(|it| it == "cpu-function");
    if !is_listed || instance.image_check(instance.index(), FUNCTIONS).is_err() {
        return Ok(None);
    }
    Ok(Some(device.load_with(FUNCTIONS, 0)?))
}

/// The same as [`arguments`], for the format `cpu-function`.
fn function_arguments(plugin: &Subject, device: &Device) -> Checked {
    let Some(module) = load_functions(plugin, device)? else { return Ok(()) };
    module.run(Shape::ONE, &calls::nothing())?;
    for count in [8, 32, 64, 128] {
        let words = noise(plugin.setup().seed, 8 * (count - 1));
        // Every device takes 256 bytes. Past that, a plugin may have a limit for this format.
        if count > 32 && module.kernel(&calls::function(0, &words)).is_err() {
            break;
        }
        expect_echo(device, &module, &words, |out| calls::function(out, &words))?;
    }
    Ok(())
}

fn odd_argument_sizes(plugin: &Subject) -> Checked {
    let (device, seed) = (plugin.open(1)?, plugin.setup().seed);
    let module = device.load(Part::Main)?;
    let store = |out| calls::store(out, 0xfedc).unpadded();
    expect_echo(&device, &module, &0xfedc_u32.to_le_bytes(), store)?;
    let scalars = values(seed, SCALAR_LENGTHS);
    let wanted = scalars.map(u64::to_le_bytes).concat();
    expect_echo(&device, &module, &wanted, |out| calls::scalars(out, scalars).unpadded())?;

    // No byte is 0, which is what one that was left out would be.
    let noise = noise(seed, 15);
    let odd: [u8; 13] = std::array::from_fn(|index| noise[index] | 1);
    let many: [u8; 15] = std::array::from_fn(|index| noise[index] | 1);
    let if_present = |wanted: &[u8], call: &dyn Fn(u64) -> Invocation| {
        if module.optional_kernel(&call(0))?.is_none() {
            return Ok(());
        }
        expect_echo(&device, &module, wanted, call)?;
        expect_echo(&device, &module, wanted, |out| call(out).unpadded())
    };
    if_present(&odd, &|out| calls::odd(out, &odd))?;
    if_present(&many, &|out| calls::many(out, &many))
}

fn most_arguments(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, most) = (device.load(Part::Main)?, device.info.max_args_size);
    for size in ARGS_SIZES.into_iter().filter(|&size| size <= most) {
        let payload = noise(plugin.setup().seed, size as usize - 8);
        if module
            .kernel(&calls::args(0, &payload))
            .is_err_and(|refusal| refusal.status == NOT_FOUND)
        {
            continue;
        }
        if size < most {
            plugin.best_effort(format!(
                "the image's largest kernel takes {size} bytes, and max_args_size is {most}"
            ));
        }
        return expect_echo(&device, &module, &payload, |out| calls::args(out, &payload));
    }
    Err(Stop::broken(
        "kit_args_256 to be there, within max_args_size",
        format_args!("none within {most}"),
    ))
}

fn arguments_are_captured(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, out, stream) = (device.kit()?, device.buffer(&[0; 16])?, device.acquire()?);
    // Left allocated, and always valid, so that a late read is a wrong result and not a crash.
    let args = keep_until_exit(calls::store(out.address, 0).args.into_boxed_slice());
    let hold = kit.hold(&stream)?;
    for (word, value) in [(0, 11), (1, 22), (2, 33)] {
        args.copy_from_slice(&calls::store(out.address + 4 * word, value).args);
        stream.launch(&kit.store, Shape::ONE, args)?;
    }
    args.copy_from_slice(&calls::store(out.address + 12, 44).args);
    hold.release();
    stream.sync()?;
    let stored = [0, 4, 8, 12].map(|offset| device.read_word(out.address + offset));
    let stored = stored.into_iter().collect::<Result<Vec<_>, _>>()?;
    expect_eq(stored, vec![11, 22, 33, 0], "the results of three launches from one reused buffer")?;

    // A plugin may capture small arguments in one way and large ones in another.
    for size in ARGS_SIZES.into_iter().filter(|&size| size <= device.info.max_args_size) {
        let payload = noise(plugin.setup().seed, size as usize - 8);
        let out = device.buffer(&vec![0; payload.len()])?;
        let call = calls::args(out.address, &payload);
        let Ok(kernel) = kit.module.kernel(&call) else { continue };
        let (args, hold) = (keep_until_exit(call.args.into_boxed_slice()), kit.hold(&stream)?);
        stream.launch(&kernel, Shape::ONE, args)?;
        args[8..].fill(0);
        hold.release();
        stream.sync()?;
        expect_bytes(
            &out.read()?,
            &payload,
            "of arguments that were overwritten after the launch",
        )?;
    }
    Ok(())
}

fn wrong_argument_size(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, out) = (device.kit()?, device.buffer(&[0; 4])?);
    let args = [calls::store(out.address, 1).args, vec![0; 8]].concat();
    let stream = device.acquire()?;
    for size in [24, 17, 15, 10, 8, 0] {
        for queue in [&device.blocking(), &stream] {
            let what = format!("a {} launch with {size} bytes of a kernel with 16", queue.how());
            expect_status(
                queue.launch(&kit.store, Shape::ONE, &args[..size]),
                INVALID_LAUNCH,
                what,
            )?;
        }
    }
    stream.sync()?;
    let ran = device.read_word(out.address)? != 0;
    expect(!ran, "nothing of a refused launch to run", "a write by its kernel")
}

fn fault(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    if !device.has(CAP_SURVIVES_FAULT) {
        return Err(Stop::not_applicable("the device does not claim CAP_SURVIVES_FAULT"));
    }
    // Releases only have to return.
    plugin.allow_failed_releases();
    let (kit, out, fault) = (device.kit()?, device.alloc(4)?, calls::fault());
    let (kernel, _event) = (kit.module.kernel(&fault)?, device.event()?);
    let (stream, other) = (device.acquire()?, device.acquire()?);

    let faulted = stream.launch(&kernel, Shape::ONE, &fault.args).and_then(|()| stream.sync());
    expect_status(faulted, DEVICE_LOST, "a kernel that faults, or its sync")?;
    expect_status(stream.sync(), DEVICE_LOST, "a second sync after a fault")?;
    for (queue, place) in [
        (&*stream, "on its stream"),
        (&other, "on another"),
        (&device.blocking(), "that is blocking"),
    ] {
        let filled = queue.fill(out.address, 0, 4).and_then(|()| queue.sync());
        expect_status(filled, DEVICE_LOST, format_args!("a fill {place} after a fault"))?;
        let stored = kit.store(queue, out.address, 1).and_then(|()| queue.sync());
        expect_status(stored, DEVICE_LOST, format_args!("a launch {place} after a fault"))?;
    }
    expect_status(out.read(), DEVICE_LOST, "a download after a fault").map(drop)
}

fn malformed_description(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, good) = (device.load(Part::Main)?, calls::store(0, 0));
    let refuse = |desc: KernelDesc, what: &str| {
        // SAFETY: the description is whole, and what it points to outlives the call.
        expect_status(unsafe { module.kernel_with(&desc) }, INVALID_ARGUMENT, what).map(drop)
    };
    let moved =
        [(6, "overlaps the one before"), (15, "ends past args_size"), (u32::MAX, "ends past 2^32")];
    for (offset, how) in moved {
        let mut bad = good.clone();
        bad.params[1].offset = offset;
        refuse(bad.desc(), &format!("a parameter that {how}"))?;
    }
    refuse(KernelDesc { args_size: 8, ..good.desc() }, "an args_size that leaves a parameter out")?;
    refuse(KernelDesc { param_stride: 8, ..good.desc() }, "a stride shorter than a parameter")?;
    if let Some(args_size) = device.info.max_args_size.checked_add(8) {
        refuse(KernelDesc { args_size, ..good.desc() }, "an args_size above max_args_size")?;
    }
    expect_ok(module.kernel(&good), "a sound description after those").map(drop)
}

fn indirect_addresses(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    let (kernel, stream) = (module.kernel(&calls::follow(0, 0, 0))?, device.acquire()?);
    for (queue, value) in [(&device.blocking(), 11), (&stream, 22)] {
        // Made anew, so that what was declared for an earlier launch does not serve.
        let (first, second) = (device.buffer(&[0; 8])?, device.buffer(&[0; 8])?);
        let (in_struct, in_memory) = (first.address + 4, second.address + 4);
        let stored = device.buffer(&in_memory.to_le_bytes())?;
        let call = calls::follow(value, in_struct, stored.address);
        queue.launch(&kernel, Shape::ONE, &call.args)?;
        queue.sync()?;
        for (address, place) in [(in_struct, "a struct"), (in_memory, "memory")] {
            let what = format!("the word stored through an address in {place}");
            expect_eq(device.read_word(address)?, value, &what)?;
        }
    }
    Ok(())
}
