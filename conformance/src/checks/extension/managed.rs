//! MANAGED: `managed-memory/1`.

use std::ptr;

use tenon_abi::extension::ManagedMemory;
use tenon_abi::status::{OUT_OF_MEMORY, UNSUPPORTED};

use super::{offered, open_with};
use crate::check::{Check, Checked};
use crate::checks::expect::{expect, expect_bytes, expect_eq, expect_ok, expect_status};
use crate::checks::leak_test::{LARGE_LEAK, LeakTest};
use crate::checks::version::UNKNOWN;
use crate::checks::work::{STEPS, if_kernels, noise};
use crate::subject::{Call, Device, Span, Subject};

checks! {
    "managed.both-sides" ["MANAGED-01"] both_sides:
        "The host, kernels, fills and both sides of a copy all use one address.";
    "managed.beside-a-kernel" ["MANAGED-01"] beside_a_kernel:
        "The host can touch managed memory while a kernel that does not use it is running.";
    "init.close-frees-managed" ["INIT-08"] close_frees:
        "Closing a device frees the managed memory that it still holds.";
    "managed.sizes" ["MANAGED-02"] sizes:
        "Empty and impossible sizes, flags and alignment are as for any allocation.";
}

fn alloc(device: &Device, table: ManagedMemory, length: u64, flags: u32) -> Call<u64> {
    // Not 0, so that a plugin which does not write it is noticed.
    let mut address = u64::MAX;
    // SAFETY: the device is open.
    unsafe { call_in!(device, table.managed_alloc(length, flags, &raw mut address)) }?;
    Ok(address)
}

fn free(device: &Device, table: ManagedMemory, address: u64) -> Call {
    // SAFETY: this is the allocation's last use.
    unsafe { call_in!(device, table.managed_free(address)) }
}

fn span(address: u64, length: usize) -> Span {
    Span { start: ptr::with_exposed_provenance_mut(address as usize), length }
}

fn write(address: u64, bytes: &[u8]) {
    // SAFETY: each check passes managed memory that is as long, and that no work is using.
    unsafe { span(address, bytes.len()).start.copy_from(bytes.as_ptr(), bytes.len()) }
}

fn read(address: u64, length: usize) -> Vec<u8> {
    // SAFETY: as in `write`.
    unsafe { span(address, length).read() }
}

fn both_sides(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let (kit, buffer) = (if_kernels(&device, device.kit())?, device.buffer(&[0; 256])?);
    let (managed, stream) = (alloc(&device, table, 1024, 0)?, device.acquire()?);
    for (queue, seed) in
        [(&device.blocking(), plugin.setup().seed), (&stream, !plugin.setup().seed)]
    {
        let mut wanted = noise(seed, 1024);
        write(managed, &wanted);
        if let Some(kit) = &kit {
            expect_ok(kit.mix_words(queue, managed, 256, STEPS[0]), "a launch on managed memory")?;
            STEPS[0].apply(&mut wanted);
        }
        queue.fill(managed + 16, 0x77, 32)?;
        wanted[16..48].fill(0x77);
        queue.copy(buffer.address, managed, 256)?;
        queue.download(span(managed + 256, 256), buffer.address)?;
        wanted.copy_within(..256, 256);
        // The host's side of a copy may be read during the call, so its writer finishes first.
        queue.sync()?;
        queue.upload(managed + 768, span(managed + 300, 100))?;
        wanted.copy_within(300..400, 768);
        queue.sync()?;
        expect_bytes(&read(managed, 1024), &wanted, "of managed memory, as the host reads it")?;
        expect_bytes(&device.read(managed, 1024)?, &wanted, "of managed memory, in a download")?;
    }
    Ok(free(&device, table, managed)?)
}

fn beside_a_kernel(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let (kit, managed) = (device.kit()?, alloc(&device, table, 256, 0)?);
    let (mut wanted, stream) = (noise(plugin.setup().seed, 256), device.acquire()?);
    let hold = kit.hold(&stream)?;
    write(managed, &wanted);
    kit.mix_words(&stream, managed, 64, STEPS[0])?;
    hold.release();
    stream.sync()?;
    STEPS[0].apply(&mut wanted);
    expect_bytes(&read(managed, 256), &wanted, "that the host wrote while another kernel ran")
}

fn close_frees(plugin: &Subject) -> Checked {
    let (instance, table) = offered(plugin)?;
    LeakTest::coarse(plugin).expect_flat("closing a device that still holds managed memory", || {
        let device = instance.open(1)?;
        // Written by the host, so that a leak shows in the process's own memory.
        let bytes = vec![1; device.affordable(LARGE_LEAK).max(1)];
        write(alloc(&device, table, bytes.len() as u64, 0)?, &bytes);
        Ok(())
    })
}

fn sizes(plugin: &Subject) -> Checked {
    let (device, table) = open_with(plugin)?;
    let nothing = expect_ok(alloc(&device, table, 0, 0), "allocating 0 bytes of managed memory")?;
    expect_eq(nothing, 0, "the address of 0 bytes of managed memory")?;
    expect_ok(free(&device, table, 0), "freeing the address 0")?;
    expect_status(
        alloc(&device, table, 64, UNKNOWN),
        UNSUPPORTED,
        "an unknown flag of managed_alloc",
    )?;
    for length in [u64::MAX, u64::MAX - 4096, 1 << 63, (1 << 62) + 64] {
        let what = format!("{length:#x} bytes of managed memory");
        expect_status(alloc(&device, table, length, 0), OUT_OF_MEMORY, what)?;
    }
    let alignment = u64::from(device.info.alignment.max(1));
    for length in [1, 17, 257, 4097] {
        let address = alloc(&device, table, length, 0)?;
        let expected = format!("managed memory at a multiple of {alignment} other than 0");
        expect(address != 0 && address % alignment == 0, expected, format_args!("{address:#x}"))?;
    }
    Ok(())
}
