//! What a device is.

use tenon_sim_engine::code::{self, Code, Result};
use tenon_sim_engine::{Hardware, Vendor};

use super::call;
use crate::pointers::{Out, TextOut};

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetCount(count: Out<i32>) -> Code {
    call("cuDeviceGetCount", |sim| count.set(sim.settings.devices.len() as i32))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    call("cuDeviceGet", |sim| sim.hardware(ordinal).and_then(|_| device.set(ordinal)))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetName(name: TextOut, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetName", |sim| name.set(capacity, &sim.hardware(device)?.name))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetPCIBusId(address: TextOut, capacity: i32, device: i32) -> Code {
    call("cuDeviceGetPCIBusId", |sim| {
        address.set(capacity, &sim.hardware(device)?.pci_address(Vendor::Cuda))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Code {
    call("cuDeviceGetUuid", |sim| uuid.set(sim.hardware(device)?.uuid))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetUuid_v2(uuid: Out<[u8; 16]>, device: i32) -> Code {
    call("cuDeviceGetUuid_v2", |sim| uuid.set(sim.hardware(device)?.uuid))
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceTotalMem_v2(bytes: Out<u64>, device: i32) -> Code {
    call("cuDeviceTotalMem_v2", |sim| {
        sim.hardware(device).and_then(|_| bytes.set(Hardware::MEMORY))
    })
}

#[unsafe(no_mangle)]
extern "C" fn cuDeviceGetAttribute(value: Out<i32>, which: u32, device: i32) -> Code {
    call("cuDeviceGetAttribute", |sim| {
        let device = sim.hardware(device)?;
        value.set(match which {
            88 => sim.settings.claims_pageable_access.into(),
            _ => attribute(device, which as usize)? as i32,
        })
    })
}

fn attribute(device: &Hardware, which: usize) -> Result<u32> {
    let capability = || device.architecture[3..].parse::<u32>().or(Err(code::INVALID_DEVICE));
    Ok(match which {
        1 => Hardware::BLOCK_THREADS,
        2..=4 => device.max_block[which - 2],
        5..=7 => device.max_grid[which - 5],
        8 => device.shared,
        10 => device.warp,
        13 => Hardware::CLOCK,
        16 => device.units,
        // It can map and register host memory, and has unified addressing and managed memory.
        19 | 41 | 83 | 89 | 99 => 1,
        36 => Hardware::MEMORY_CLOCK,
        33 => device.pci_bus,
        // Not integrated; the default compute mode; the PCI device and domain.
        18 | 20 | 34 | 50 => 0,
        39 => Hardware::UNIT_THREADS,
        75 => capability()? / 10,
        76 => capability()? % 10,
        97 => device.shared_opt_in,
        _ => return Err(code::INVALID_VALUE),
    })
}
