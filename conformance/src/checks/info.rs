//! INFO and KERNEL: what ABI 1.2 added to the core.

use tenon_abi::status::{INVALID_ARGUMENT, INVALID_LAUNCH, NOT_FOUND, UNSUPPORTED};
use tenon_abi::{DeviceInfo, KERNEL_PACKED_ARGS, KernelDesc};

use super::expect::{expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::version::served_versions;
use crate::check::{Check, Checked, Stop};
use crate::kernels::Part;
use crate::kernels::calls::{self, Invocation};
use crate::subject::{Call, Kernel, Module, Shape, Subject};

checks! {
    "ver.packed-arguments-flag" ["VER-08"] packed_arguments_flag:
        "An instance that was agreed below 1.2 does not know KERNEL_PACKED_ARGS.";
    "info.consistent" ["INFO-01"] consistent:
        "What a device tells of its allocations, warps and vendor is possible, or is zero.";
    "kernel.required-block" ["KERNEL-03"] required_block:
        "A kernel tells of a required block only if that is the one block that it takes.";
    "kernel.packed-arguments" ["KERNEL-04"] packed_arguments:
        "A kernel that is opened with no description takes its arguments with any padding.";
}

fn open_packed<'d>(module: &Module<'d>, call: &Invocation, args_size: u32) -> Call<Kernel<'d>> {
    let (flags, name) = (KERNEL_PACKED_ARGS, call.name.as_ptr());
    // SAFETY: the description is whole, and `call` outlives it.
    unsafe { module.kernel_with(&KernelDesc { flags, name, args_size, ..KernelDesc::default() }) }
}

fn packed_arguments_flag(plugin: &Subject) -> Checked {
    let Some(host) = served_versions(plugin)?.filter(|host| host.minor < 2).last() else {
        return Err(Stop::not_applicable("the plugin serves no ABI before 1.2"));
    };
    let device = plugin.table_at(host)?.init()?.open(1)?;
    let (module, what) = (device.load(Part::Main)?, format!("KERNEL_PACKED_ARGS at ABI {host}"));
    expect_status(open_packed(&module, &calls::nothing(), 0), UNSUPPORTED, what).map(drop)
}

fn consistent(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    let DeviceInfo {
        memory_size,
        max_allocation_size,
        warp_size,
        max_resident_threads,
        vendor_id,
        vendor,
        ..
    } = instance.device_info(instance.index())?;
    let expected = format!("a max_allocation_size of at most the memory_size, {memory_size}");
    expect(max_allocation_size <= memory_size, expected, max_allocation_size)?;
    let expected = format!("max_resident_threads to be 0, or at least the warp_size, {warp_size}");
    expect(
        max_resident_threads == 0 || max_resident_threads >= warp_size,
        expected,
        max_resident_threads,
    )?;
    expect(vendor_id <= 0xffff, "a vendor_id of 16 bits", format_args!("{vendor_id:#x}"))?;
    let vendor = vendor.map(|byte| byte.to_ne_bytes()[0]);
    let is_text = std::ffi::CStr::from_bytes_until_nul(&vendor).is_ok_and(|it| it.to_str().is_ok());
    expect(is_text, "the vendor to be UTF-8 and a NUL", vendor.escape_ascii())
}

fn required_block(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let module = device.load(Part::Main)?;
    let kernel = module.kernel(&calls::nothing())?;
    let (info, queue) = (kernel.info(0)?, device.blocking());
    let block = info.required_block;
    if block == [0; 3] {
        return Ok(());
    }
    let threads = block.into_iter().fold(1, u32::saturating_mul);
    expect_eq(
        info.suggested_block_threads,
        threads,
        format_args!("the suggestion for a required block of {block:?}"),
    )?;
    let launch = |block| queue.launch(&kernel, Shape { block, ..Shape::ONE }, &[]);
    expect_ok(launch(block), format_args!("a launch with the required block {block:?}"))?;
    let other = if block == [1; 3] { [2, 1, 1] } else { [1; 3] };
    let what = format!("a block of {other:?} when {block:?} is required");
    expect_status(launch(other), INVALID_LAUNCH, what).map(drop)
}

fn packed_arguments(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, out, queue) =
        (device.load(Part::Main)?, device.buffer(&[0; 64])?, device.blocking());
    let store = match open_packed(&module, &calls::store(0, 0), 0) {
        Err(refusal) if refusal.status == UNSUPPORTED => {
            return Err(Stop::not_applicable(format_args!(
                "the image tells no layout ({refusal})"
            )));
        }
        opened => opened?,
    };
    // Its last parameter ends at byte 10.
    let launch = |size: u32, value| {
        let mut args = calls::store(out.address, value).args;
        args.resize(size as usize, 0);
        queue.launch(&store, Shape::ONE, &args)
    };
    let most = device.info.max_args_size.min(1 << 20);
    for (size, value) in [(10, 1), (16, 2), (most, 3)] {
        expect_ok(launch(size, value), format_args!("a launch with {size} bytes for 10"))?;
        expect_eq(device.read_word(out.address)?, value.into(), "the word that the kernel stored")?;
    }
    for size in [0, 9].into_iter().chain((most == device.info.max_args_size).then_some(most + 1)) {
        expect_status(launch(size, 4), INVALID_LAUNCH, format_args!("{size} bytes for 10"))?;
    }

    let values = [0x81, 1 << 63, 0x8002, 0x8000_0003, 0x84, 0x85, 0x3f80_0000, 0x8007];
    let scalars = calls::scalars(out.address, values);
    queue.launch(&open_packed(&module, &scalars, 0)?, Shape::ONE, &scalars.args)?;
    expect_bytes(
        &out.read()?,
        &values.map(u64::to_le_bytes).concat(),
        "that a kernel copied from its block",
    )?;
    let empty = open_packed(&module, &calls::nothing(), 0)?;
    expect_ok(queue.launch(&empty, Shape::ONE, &[]), "a launch with an empty block")?;

    let unknown = open_packed(&module, &Invocation::named("kit_absent"), 0);
    expect_status(unknown, NOT_FOUND, "an unknown kernel with KERNEL_PACKED_ARGS")?;
    let sized = open_packed(&module, &calls::store(0, 0), 16);
    expect_status(sized, INVALID_ARGUMENT, "an args_size with KERNEL_PACKED_ARGS").map(drop)
}
