//! INIT: the lives of instances and devices.

use std::ffi::c_char;
use std::mem;

use tenon_abi::status::{INVALID_ARGUMENT, UNSUPPORTED};
use tenon_abi::{DeviceInfo, DeviceOptions};

use super::expect::{Blame, expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::leak_test::{LARGE_LEAK, LeakTest};
use super::version::UNKNOWN;
use super::work::{call_every_slot, if_kernels, noise, round_trip, some_work, together};
use crate::check::{Check, Checked, Stop};
use crate::kernels::Part;
use crate::subject::{Buffer, Device, Staging, Subject, Table};

checks! {
    "init.says-why-not" ["INIT-01"] says_why_not:
        "Init gives at least one device, or NO_DRIVER, NO_DEVICE or BAD_DRIVER.";
    "init.cycles-stay-flat" ["INIT-03"] cycles_stay_flat:
        "Init, work and shutdown repeat, and threads, descriptors and memory stay flat.";
    "init.failure-leaves-nothing" ["INIT-04"] failure_leaves_nothing:
        "A failed init leaves nothing behind, and does not change the next one's answer.";
    "init.two-instances" ["INIT-05"] two_instances:
        "Two instances that are made at once both work, and either outlives the other.";
    "init.first-call-on-a-thread" ["INIT-06"] first_call_on_a_thread:
        "Every call works as the first on a new thread.";
    "init.many-threads" ["INIT-06"] many_threads:
        "Several threads use one device, and one kernel, at once.";
    "init.close-waits" ["INIT-08"] close_waits:
        "Closing a device waits for the work on its leased and its released streams.";
    "init.close-frees" ["INIT-08"] close_frees:
        "Closing a device frees the memory, modules, streams and events that it still holds.";
    "init.descriptions" ["INIT-09"] descriptions:
        "The platform and every device have a well-formed description that does not change.";
    "init.index-past-the-count" ["INIT-09"] index_past_the_count:
        "A device index past the count gives INVALID_ARGUMENT.";
    "init.device-opened-twice" ["INIT-10"] device_opened_twice:
        "Two handles of one device have separate pools, and either outlives the other.";
}

fn says_why_not(plugin: &Subject) -> Checked {
    match plugin.table()?.try_init(0) {
        Ok(instance) => {
            let count = instance.device_count()?;
            expect(count > 0, "NO_DEVICE from an init that finds none", "OK, and a count of 0")
        }
        Err(refusal) => {
            let known = Table::NOTHING_TO_USE.contains(&refusal.status);
            expect(known, "OK, NO_DRIVER, NO_DEVICE or BAD_DRIVER from init", refusal)
        }
    }
}

/// Memory of both kinds that has been written to, and so is resident wherever it lives.
fn resident_memory(device: &Device) -> Checked<(Buffer<'_>, Staging<'_>)> {
    let bytes = vec![1; device.affordable(LARGE_LEAK)];
    Ok((device.buffer(&bytes)?, device.pinned(&bytes)?))
}

fn cycles_stay_flat(plugin: &Subject) -> Checked {
    let table = plugin.table()?;
    // Only the first init may find nothing to use.
    table.init()?;
    LeakTest::coarse(plugin).expect_flat("init, work and shutdown", || {
        let device = table.try_init(0)?.open(1)?;
        resident_memory(&device)?;
        some_work(&device, plugin.setup().seed)
    })
}

fn failure_leaves_nothing(plugin: &Subject) -> Checked {
    let table = plugin.table()?;
    let refuse = || expect_status(table.try_init(UNKNOWN), UNSUPPORTED, "an unknown flag of init");
    let answer = || table.try_init(0).map(drop).map_err(|refusal| refusal.to_string());
    if let Err(first) = answer() {
        let again = || expect_eq(answer(), Err(first.clone()), "the answer of another init");
        return LeakTest::coarse(plugin).expect_flat("an init that fails", again);
    }
    // With a working driver, an unknown flag is the one way to make it fail.
    LeakTest::coarse(plugin)
        .expect_flat("an init that fails", || refuse().map(drop).blame("VER-05"))?;
    expect_ok(table.try_init(0), "an init after one that failed").map(drop)
}

fn two_instances(plugin: &Subject) -> Checked {
    let (table, seed) = (plugin.table()?, plugin.setup().seed);
    for first_to_end in [0, 1] {
        let made = together(2, |_| Ok(table.try_init(0)))?;
        let instances = match made.iter().any(Result::is_ok) {
            true => made.into_iter().map(|made| table.with_device(Ok(made?))).collect(),
            false => {
                made.into_iter().map(|made| table.with_device(made)).collect::<Checked<Vec<_>>>()
            }
        }?;
        let mut devices = together(2, |number| Ok(instances[number as usize].open(1)?))?;
        drop(instances);
        devices.iter().try_for_each(|device| round_trip(device, None, seed))?;

        let (ended, survivor) = (devices.swap_remove(first_to_end), &devices[0]);
        let bytes = noise(seed, 64);
        let kept = survivor.buffer(&bytes)?;
        drop(ended);
        expect_bytes(&kept.read()?, &bytes, "after another instance was shut down")?;
        some_work(survivor, seed)?;
    }
    Ok(())
}

fn first_call_on_a_thread(plugin: &Subject) -> Checked {
    call_every_slot(&plugin.table()?.on_new_threads().init()?.open(1)?, plugin.setup().seed)
}

fn many_threads(plugin: &Subject) -> Checked {
    const THREADS: u32 = 4;
    let device = plugin.open(THREADS)?;
    let kit = if_kernels(&device, device.kit())?;
    let run = |number| {
        let seed = plugin.setup().seed.wrapping_add(u64::from(number) << 32);
        call_every_slot(&device, seed)?;
        (1..20).try_for_each(|round| round_trip(&device, kit.as_ref(), seed.wrapping_add(round)))
    };
    together(THREADS, run).map(drop)
}

fn close_waits(plugin: &Subject) -> Checked {
    let (instance, bytes) = (plugin.init()?, noise(plugin.setup().seed, 256));
    for (state, position) in [("leased", 0), ("released", 0), ("leased", 2), ("released", 2)] {
        let device = instance.open(3)?;
        let landing = {
            let (kit, buffer) = (device.kit()?, device.buffer(&bytes)?);
            // The busy stream is the pool's first or its last.
            let host = device.pageable(&[0; 256]);
            let stream = device.acquire_many(3)?.swap_remove(position);
            let hold = kit.hold(&stream)?;
            // First, since a download to ordinary memory may itself wait for the stream.
            hold.release_soon();
            stream.download(host.all(), buffer.address)?;
            if state == "leased" {
                mem::forget(stream)
            } else {
                stream.release()?
            }
            host.all()
        };
        drop(device);
        // SAFETY: after a hold, the kit does not free ordinary memory.
        let landed = unsafe { landing.read() };
        expect_bytes(
            &landed,
            &bytes,
            format_args!("that a {state} stream was downloading at the close"),
        )?;
    }
    Ok(())
}

fn close_frees(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    LeakTest::coarse(plugin).expect_flat("closing a device that still holds objects", || {
        let device = instance.open(2)?;
        let (memory, kit) = (resident_memory(&device)?, if_kernels(&device, device.kit())?);
        let (streams, event) = ([device.acquire()?, device.acquire()?], device.event()?);
        for (stream, offset) in streams.iter().zip(0..) {
            stream.fill(memory.0.address + 4 * offset, 0, 4)?;
            stream.record(&event)?;
        }
        mem::forget((memory, kit, streams, event));
        Ok(())
    })
}

fn expect_text(buffer: &[c_char], what: &str, may_be_empty: bool) -> Checked {
    let bytes: Vec<u8> = buffer.iter().map(|byte| byte.to_ne_bytes()[0]).collect();
    let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
    expect(text.len() < bytes.len(), format_args!("{what} to end in a NUL"), "none")?;
    expect(str::from_utf8(text).is_ok(), format_args!("{what} to be UTF-8"), text.escape_ascii())?;
    expect(may_be_empty || !text.is_empty(), format_args!("text in {what}"), "none")
}

fn expect_well_formed(info: &DeviceInfo) -> Checked {
    expect_text(&info.name, "a device's name", false)?;
    expect_text(&info.architecture, "a device's architecture", false)?;
    expect_text(&info.pci_address, "a device's PCI address", true)?;
    let least = |values: [u64; 3]| values.into_iter().min().unwrap_or(0);
    let bounds = [
        ("memory_size", info.memory_size, 1),
        ("max_grid", least(info.max_grid), 1),
        ("max_axis_threads", least(info.max_axis_threads), 1),
        ("max_block", least(info.max_block.map(u64::from)), 1),
        ("max_block_threads", info.max_block_threads.into(), 1),
        ("max_args_size", info.max_args_size.into(), 256),
        ("alignment", info.alignment.into(), 8),
        ("compute_units", info.compute_units.into(), 1),
    ];
    for (field, value, least) in bounds {
        expect(value >= least, format_args!("a device's {field} to be at least {least}"), value)?;
    }
    expect(info.alignment.is_power_of_two(), "an alignment that is a power of two", info.alignment)
}

fn descriptions(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    let describe = || {
        let (platform, count) = (instance.platform_info()?, instance.device_count()?);
        expect_text(&platform.driver, "the driver's name", true)?;
        let mut all = format!("{platform:?}");
        for index in 0..count {
            let info = instance.device_info(index)?;
            expect_well_formed(&info)?;
            all += &format!("{info:?}");
        }
        Ok::<_, Stop>(all)
    };
    let before = describe()?;
    let device = instance.open(1)?;
    let _memory = device.alloc(device.affordable(LARGE_LEAK))?;
    expect(describe()? == before, "the same descriptions while a device is in use", "others")
}

fn index_past_the_count(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    let options = DeviceOptions { stream_limit: 1, ..DeviceOptions::default() };
    // An image that device 0 would take, if the kit has one, so that only the index is wrong.
    let image = instance.image(Part::Main).unwrap_or_default();
    for index in [instance.device_count()?, u32::MAX] {
        let what = |slot| format!("{slot} of device {index}");
        expect_status(instance.device_info(index), INVALID_ARGUMENT, what("device_info"))?;
        // SAFETY: the struct is whole.
        let opened = unsafe { instance.open_with(index, &options) };
        expect_status(opened, INVALID_ARGUMENT, what("device_open"))?;
        if !image.is_empty() {
            expect_status(
                instance.image_check(index, image),
                INVALID_ARGUMENT,
                what("image_check"),
            )?;
        }
    }
    Ok(())
}

fn device_opened_twice(plugin: &Subject) -> Checked {
    let (instance, seed) = (plugin.init()?, plugin.setup().seed);
    let (first, second) = (instance.open(1)?, expect_ok(instance.open(2), "a second device_open")?);
    let bytes = noise(seed, 64);
    let kept = second.buffer(&bytes)?;
    let lease = first.acquire()?;
    let counters = |device: &Device| device.stats().map(|stats| (stats.limit, stats.leased));
    expect_eq(counters(&first)?, (1, 1), "the first handle's limit and leases")?;
    expect_eq(counters(&second)?, (2, 0), "the second handle's limit and leases")?;
    drop(lease);
    drop(first);
    expect_bytes(&kept.read()?, &bytes, "after the other handle was closed")?;
    some_work(&second, seed)
}
