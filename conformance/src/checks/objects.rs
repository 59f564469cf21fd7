//! MEM and IMAGE: many objects at once, and long names.

use std::ffi::CString;

use tenon_abi::status::{NOT_FOUND, OUT_OF_MEMORY};
use tenon_abi::{CAP_GLOBALS, MEMORY_DEVICE, MEMORY_PINNED};

use super::expect::{expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::kernel::load_functions;
use super::pace::Pace;
use super::work::noise;
use crate::check::{Check, Checked, Stop};
use crate::kernels::Part;
use crate::kernels::calls::{self, Invocation, NAME_LENGTHS, SECOND_STORE_ADDS, long_name};
use crate::subject::{Shape, Subject};

checks! {
    "mem.many-allocations" ["MEM-02"] many_allocations:
        "A thousand allocations are apart, and each keeps its bytes while the others are freed.";
    "image.many-modules" ["IMAGE-03"] many_modules:
        "Dozens of modules and hundreds of kernels are open at once, and each outlives the others.";
    "image.long-kernel-names" ["IMAGE-03"] long_kernel_names:
        "Kernels whose names differ only in their thousandth byte are told apart.";
    "image.long-global-names" ["IMAGE-04"] long_global_names:
        "Globals whose names differ only in their thousandth byte are told apart.";
}

fn many_allocations(plugin: &Subject) -> Checked {
    const COUNT: usize = 1100;
    let device = plugin.open(1)?;
    let (bytes, pace) = (noise(plugin.setup().seed, 2 * COUNT), Pace::new(plugin));
    let contents = |index: usize| &bytes[index..][..4 + index % 16 * 4];
    for (kind, name) in [(MEMORY_DEVICE, "device"), (MEMORY_PINNED, "pinned")] {
        let mut buffers = Vec::new();
        while buffers.len() < COUNT && pace.has_time_for("1,100 calls of memory_alloc") {
            let index = buffers.len();
            let buffer = match device.alloc_with(kind, contents(index).len() as u64, 0) {
                Err(refusal) if refusal.status == OUT_OF_MEMORY && index > 0 => {
                    plugin.best_effort(format!("memory_alloc gives only {index} {name} buffers"));
                    break;
                }
                made => made?,
            };
            if kind == MEMORY_DEVICE {
                device.write(buffer.address, contents(index))?;
            }
            buffers.push((index, buffer));
        }
        buffers.sort_by_key(|(_, buffer)| buffer.address);
        for pair in buffers.windows(2) {
            let (lower, upper) = (&pair[0].1, pair[1].1.address);
            let actual =
                format!("{} bytes at {:#x}, and more at {upper:#x}", lower.length, lower.address);
            let expected = format!("{name} memory that overlaps no other");
            expect(lower.address + lower.length as u64 <= upper, expected, actual)?;
        }
        buffers.retain(|(index, _)| index % 16 == 15);
        for (index, buffer) in buffers.iter().filter(|_| kind == MEMORY_DEVICE) {
            let what = format!("in allocation {index}, after its neighbours were freed");
            expect_bytes(&buffer.read()?, contents(*index), what)?;
        }
    }
    Ok(())
}

fn many_modules(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (out, pace) = (device.alloc(4)?, Pace::new(plugin));
    let (mut modules, mut kernels) = (Vec::new(), Vec::new());
    // Each load is used at once, since a driver may compile only then, and the time must count.
    let expect_runs = |kernel: &_, adds: u32, value: u16| {
        device.blocking().launch(kernel, Shape::ONE, &calls::store(out.address, value).args)?;
        let what = "the result of kit_store, among many modules and kernels,";
        expect_eq(device.read_word(out.address)?, u32::from(value) + adds, what)
    };
    while modules.len() < 40 && pace.has_time_for("40 calls of module_load") {
        let is_main = modules.len() % 8 == 3;
        let module = device.load(if is_main { Part::Main } else { Part::Second })?;
        let adds = if is_main { 0 } else { SECOND_STORE_ADDS };
        for _ in 0..8 {
            kernels.push((module.kernel(&calls::store(0, 0))?, adds));
        }
        expect_runs(&kernels[kernels.len() - 1].0, adds, modules.len() as u16)?;
        modules.push(module);
    }
    // One of each module's is left.
    let kernels: Vec<_> = kernels.into_iter().step_by(8).collect();
    kernels
        .iter()
        .zip(100..)
        .try_for_each(|((kernel, adds), value)| expect_runs(kernel, *adds, value))
}

/// The beginnings of a name, at the lengths where a plugin's buffer is likely to end.
fn beginnings(whole: &str) -> impl Iterator<Item = &str> {
    let lengths = [15, 31, 63, 127, 255, 511].into_iter().chain([whole.len() - 1]);
    lengths.filter(|&length| length < whole.len()).map(|length| &whole[..length])
}

fn text(name: &str) -> CString {
    Invocation::named(name).name
}

fn long_kernel_names(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (module, out) = (device.load(Part::Main)?, device.alloc(4)?);
    let absent = |name: &str| {
        let what = format!("a kernel that is not there, with a name of {} bytes", name.len());
        expect_status(module.kernel(&calls::long_named(name, 0)), NOT_FOUND, what).map(drop)
    };
    for length in NAME_LENGTHS {
        absent(&long_name(length, 'c'))?;
        if module.optional_kernel(&Invocation::named(&format!("kit_names_{length}")))?.is_none() {
            continue;
        }
        for (last, adds) in [('a', 1), ('b', 2)] {
            let what = format!("a kernel with a name of {length} bytes");
            let call = calls::long_named(&long_name(length, last), out.address);
            expect_ok(module.run(Shape::ONE, &call), format_args!("opening and launching {what}"))?;
            let what = format!("the result of {what} that ends in `{last}`");
            expect_eq(device.read_word(out.address)?, length as u32 + adds, what)?;
        }
        beginnings(&long_name(length, 'a')).try_for_each(absent)?;
        absent(&(long_name(length, 'a') + "a"))?;
    }
    let Some(functions) = load_functions(plugin, &device)? else { return Ok(()) };
    let what = "a function with a name of 1000 bytes";
    let call = calls::long_named(&long_name(1000, 'a'), out.address);
    expect_ok(functions.run(Shape::ONE, &call), format_args!("opening and launching {what}"))?;
    expect_eq(device.read_word(out.address)?, 1, format_args!("the result of {what}"))
}

fn long_global_names(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    if !device.has(CAP_GLOBALS) {
        return Err(Stop::not_applicable("the device does not claim CAP_GLOBALS"));
    }
    let module = device.load(Part::Globals)?;
    let absent = |name: &str| {
        let what = format!("a global that is not there, with a name of {} bytes", name.len());
        expect_status(module.global(&text(name)), NOT_FOUND, what).map(drop)
    };
    for length in NAME_LENGTHS {
        absent(&long_name(length, 'c'))?;
        let marker = text(&format!("kit_names_{length}"));
        if device.if_in_image(Part::Globals, &marker, module.global(&marker))?.is_none() {
            continue;
        }
        for (last, adds) in [('a', 1), ('b', 2)] {
            let what = format!("a global with a name of {length} bytes");
            let found = module.global(&text(&long_name(length, last)));
            let (address, size) = expect_ok(found, format_args!("global_find of {what}"))?;
            let what = format!("the size and value of {what} that ends in `{last}`");
            expect_eq((size, device.read_word(address)?), (4, length as u32 + adds), what)?;
        }
        beginnings(&long_name(length, 'a')).try_for_each(absent)?;
        absent(&(long_name(length, 'a') + "a"))?;
    }
    Ok(())
}
