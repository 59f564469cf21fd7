//! What a device is.

use tenon_sim_engine::code::{self, Code, Result};
use tenon_sim_engine::{Hardware, Vendor};

use super::{call, on_device};
use crate::common;
use crate::pointers::{Out, TextOut};

/// The offsets in one release's `hipDeviceProp_t` of the fields that are filled. The name is at 0.
struct Layout {
    memory: usize,
    shared: usize,
    warp: usize,
    /// `maxThreadsPerBlock`, then `maxThreadsDim` and `maxGridSize`.
    limits: usize,
    units: usize,
    pci_bus: usize,
    can_map: usize,
    architecture: usize,
}

const ROCM_5: Layout = Layout {
    memory: 256,
    shared: 264,
    warp: 276,
    limits: 280,
    units: 336,
    pci_bus: 368,
    can_map: 388,
    architecture: 396,
};
const ROCM_6: Layout = Layout {
    memory: 288,
    shared: 296,
    warp: 308,
    limits: 320,
    units: 388,
    pci_bus: 584,
    can_map: 400,
    architecture: 1160,
};

impl Layout {
    fn fill<const SIZE: usize>(&self, device: &Hardware) -> [u8; SIZE] {
        let mut bytes = [0; SIZE];
        let mut put = |at: usize, field: &[u8]| bytes[at..][..field.len()].copy_from_slice(field);
        put(0, device.name.as_bytes());
        put(self.memory, &Hardware::MEMORY.to_ne_bytes());
        put(self.shared, &u64::from(device.shared).to_ne_bytes());
        put(self.warp, &device.warp.to_ne_bytes());
        let limits = [&[Hardware::BLOCK_THREADS][..], &device.max_block, &device.max_grid].concat();
        put(self.limits, &limits.into_iter().flat_map(u32::to_ne_bytes).collect::<Vec<_>>());
        put(self.units, &device.units.to_ne_bytes());
        put(self.pci_bus, &device.pci_bus.to_ne_bytes());
        put(self.can_map, &1u32.to_ne_bytes());
        put(self.architecture, device.architecture.as_bytes());
        bytes
    }
}

/// It fills the layout of ROCm 5 in every release.
#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceProperties(properties: Out<[u8; 792]>, device: i32) -> Code {
    call("hipGetDeviceProperties", |sim| properties.set(ROCM_5.fill(sim.hardware(device)?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDevicePropertiesR0600(properties: Out<[u8; 1472]>, device: i32) -> Code {
    call("hipGetDevicePropertiesR0600", |sim| properties.set(ROCM_6.fill(sim.hardware(device)?)))
}

#[unsafe(no_mangle)]
extern "C" fn hipGetDeviceCount(count: Out<i32>) -> Code {
    call("hipGetDeviceCount", |sim| count.set(sim.settings.devices.len() as i32))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGet(device: Out<i32>, ordinal: i32) -> Code {
    call("hipDeviceGet", |sim| sim.hardware(ordinal).and_then(|_| device.set(ordinal)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetName(name: TextOut, capacity: i32, device: i32) -> Code {
    call("hipDeviceGetName", |sim| name.set(capacity, &sim.hardware(device)?.name))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetPCIBusId(address: TextOut, capacity: i32, device: i32) -> Code {
    call("hipDeviceGetPCIBusId", |sim| {
        address.set(capacity, &sim.hardware(device)?.pci_address(Vendor::Hip))
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetUuid(uuid: Out<[u8; 16]>, device: i32) -> Code {
    call("hipDeviceGetUuid", |sim| {
        let (own, none) = (sim.hardware(device)?.uuid, *b"XX\0\0\0\0\0\0\0\0\0\0\0\0\0\0");
        uuid.set(if sim.settings.no_unique_ids { none } else { own })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceTotalMem(bytes: Out<u64>, device: i32) -> Code {
    call("hipDeviceTotalMem", |sim| sim.hardware(device).and_then(|_| bytes.set(Hardware::MEMORY)))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetAttribute(value: Out<i32>, which: u32, device: i32) -> Code {
    call("hipDeviceGetAttribute", |sim| {
        let device = sim.hardware(device)?;
        value.set(match which {
            65 => sim.settings.claims_pageable_access.into(),
            _ => attribute(device, which as usize)? as i32,
        })
    })
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceGetLimit(value: Out<u64>, which: i32) -> Code {
    on_device("hipDeviceGetLimit", |sim, context| value.set(*sim.limit(context, which)?.0))
}

#[unsafe(no_mangle)]
extern "C" fn hipDeviceSetLimit(which: i32, value: u64) -> Code {
    on_device("hipDeviceSetLimit", |sim, context| common::set_limit(sim, context, which, value))
}

fn attribute(device: &Hardware, which: usize) -> Result<u32> {
    Ok(match which {
        // It can map host memory.
        3 => 1,
        5 => Hardware::CLOCK,
        60 => Hardware::MEMORY_CLOCK,
        // The rate of the wall clock, in kHz.
        10017 => 100_000,
        // The default compute mode; not integrated; the PCI device and domain.
        6 | 16 | 68 | 69 => 0,
        26..=28 => device.max_block[which - 26],
        29..=31 => device.max_grid[which - 29],
        56 => Hardware::BLOCK_THREADS,
        57 => Hardware::UNIT_THREADS,
        63 => device.units,
        67 => device.pci_bus,
        74 => device.shared,
        87 => device.warp,
        _ => return Err(code::INVALID_VALUE),
    })
}
