//! The started driver, and what it says of its devices without making a context.

use std::ffi::{CStr, c_int, c_void};
use std::ptr::NonNull;
use std::sync::Arc;

use tenon_formats::image::{self, Image};
use tenon_plugin_support::image::refusal;
use tenon_plugin_support::{Registrations, c_text};
use tenon_sdk::{DeviceInfo, Extensions, Host, Manifest, Platform, Result, abi};

use crate::context::Context;
use crate::current_device;
use crate::device::{Gpu, SharedMemory};
use crate::driver::Driver;
use crate::driver::api::*;
use crate::extensions::HOST_MEMORY_CALLS;

/// No attribute tells this. NVIDIA promises it of device memory, and the kit checks both kinds.
const ALIGNMENT: u32 = 256;
/// NVIDIA's number with the PCI-SIG.
const VENDOR_ID: u32 = 0x10de;
/// PTX's `%globaltimer` counts nanoseconds.
const TIMER_FREQUENCY: u64 = 1_000_000_000;

pub struct Cuda {
    driver: Driver,
    devices: Vec<CUdevice>,
    registrations: Arc<Registrations<Arc<Context>>>,
    extensions: Extensions<Gpu>,
}

impl Platform for Cuda {
    const MANIFEST: Manifest = crate::MANIFEST;
    const NATIVE_API: Option<u32> = Some(abi::native::NATIVE_CUDA);

    type Device = Gpu;

    fn init(host: Host) -> Result<Self> {
        let driver = Driver::start(host)?;
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        driver.check(unsafe { driver.api.cuDeviceGetCount(&mut count) })?;
        let device = |ordinal| {
            let mut device = 0;
            // SAFETY: the pointer is to a local.
            driver.check(unsafe { driver.api.cuDeviceGet(&mut device, ordinal) }).map(|()| device)
        };
        let devices = (0..count).map(device).collect::<Result<_>>()?;
        let mut cuda =
            Self { driver, devices, registrations: Arc::default(), extensions: Extensions::new() };
        cuda.extensions = cuda.find_extensions()?;
        Ok(cuda)
    }

    fn standard_extensions(&self) -> Extensions<Gpu> {
        self.extensions
    }

    fn extension(&self, name: &CStr) -> Option<NonNull<c_void>> {
        (name == current_device::NAME).then(|| NonNull::from(&current_device::TABLE).cast())
    }

    fn driver(&self) -> String {
        self.driver.name()
    }

    fn device_count(&self) -> u32 {
        self.devices.len() as u32
    }

    fn device_info(&self, index: u32) -> Result<DeviceInfo> {
        let (Driver { api, version, .. }, device) = (&self.driver, self.devices[index as usize]);
        let (mut name, mut pci, mut uuid, mut memory) = ([0_u8; 256], [0_u8; 32], [0; 16], 0);
        // SAFETY: each pointer is to a local of the stated size.
        let (has_pci, has_uuid) = unsafe {
            let capacity = name.len() as c_int;
            self.driver.check(api.cuDeviceGetName(name.as_mut_ptr().cast(), capacity, device))?;
            self.driver.check(api.cuDeviceTotalMem_v2(&mut memory, device))?;
            let pci = api.cuDeviceGetPCIBusId(pci.as_mut_ptr().cast(), pci.len() as c_int, device);
            let uuid = api.cuDeviceGetUuid_v2(&mut uuid, device);
            (pci.value == CUDA_SUCCESS, uuid.is_some_and(|it| it.value == CUDA_SUCCESS))
        };
        let sm = self.capability(index)?;
        let mut info = DeviceInfo::new(c_text(&name), format!("sm_{sm}"), memory as u64);
        info.kind = abi::DEVICE_GPU;
        info.uuid = has_uuid.then_some(uuid);
        info.pci_address = has_pci.then(|| c_text(&pci).to_lowercase());
        info.alignment = ALIGNMENT;
        // No attribute tells this. CUDA 12.1 raised it for Volta and later.
        info.max_args_size = if *version >= 12_010 && sm >= 70 { 32_764 } else { 4096 };

        let get = |attribute| self.attribute(index, attribute);
        info.max_grid = [
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X)?.into(),
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y)?.into(),
            get(CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z)?.into(),
        ];
        info.max_block = [
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y)?,
            get(CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z)?,
        ];
        info.max_axis_threads =
            std::array::from_fn(|axis| info.max_grid[axis] * u64::from(info.max_block[axis]));
        info.max_block_threads = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK)?;
        info.max_shared_size = self.shared_memory(index)?.most;
        info.compute_units = get(CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT)?;
        info.max_allocation_size = info.memory_size;
        info.timer_frequency = TIMER_FREQUENCY;
        info.warp_size = get(CU_DEVICE_ATTRIBUTE_WARP_SIZE)?;
        info.max_resident_threads = get(CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR)?;
        // NVIDIA has deprecated these two, so a later driver may not know them.
        info.clock_mhz = get(CU_DEVICE_ATTRIBUTE_CLOCK_RATE).unwrap_or(0) / 1000;
        info.memory_clock_mhz = get(CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE).unwrap_or(0) / 1000;
        (info.vendor, info.vendor_id) = ("NVIDIA".into(), VENDOR_ID);
        info.capabilities = abi::CAP_GLOBALS | abi::CAP_SURVIVES_FAULT | abi::CAP_FOREIGN_RANGES;
        if get(CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS)? != 0 {
            info.capabilities |= abi::CAP_HOST_POINTERS;
        }
        // Only with unified addressing is pinned memory at the same address on both sides.
        if get(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)? != 0
            && get(CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING)? != 0
        {
            info.capabilities |= abi::CAP_LIVE_PINNED;
        }
        Ok(info)
    }

    fn check_image(&self, index: u32, image: &[u8]) -> Result<u32> {
        let architecture = image::Device::Sm(self.capability(index)?);
        Image::parse(image).and_then(|image| Ok(image.select(&architecture)?.rank)).map_err(refusal)
    }

    fn open(&self, index: u32) -> Result<Gpu> {
        Ok(Gpu {
            architecture: image::Device::Sm(self.capability(index)?),
            shared_memory: self.shared_memory(index)?,
            registrations: self.registrations.clone(),
            context: Context::retain(&self.driver, self.devices[index as usize])?.into(),
        })
    }
}

impl Cuda {
    fn find_extensions(&self) -> Result<Extensions<Gpu>> {
        let all_have = |attribute| -> Result<bool> {
            let mut indices = 0..self.device_count();
            indices.try_fold(true, |all, index| Ok(all && self.attribute(index, attribute)? != 0))
        };
        let host_memory = all_have(CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED)?
            && all_have(CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY)?
            && HOST_MEMORY_CALLS.iter().all(|call| self.driver.api.has(call));
        Ok(Extensions::new()
            .host_memory(host_memory)
            .peer_copy(true)
            .host_callback(true)
            // Without this, the host faults on any managed memory while any kernel runs.
            .managed_memory(all_have(CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS)?)
            .strided_copy(true)
            .pattern_fill(true)
            .device_limits(true))
    }

    fn attribute(&self, index: u32, attribute: CUdevice_attribute) -> Result<u32> {
        let (mut value, device) = (0, self.devices[index as usize]);
        // SAFETY: the pointer is to a local.
        let returned =
            unsafe { self.driver.api.cuDeviceGetAttribute(&mut value, attribute, device) };
        self.driver.check(returned).map(|()| value.max(0) as u32)
    }

    fn capability(&self, index: u32) -> Result<u32> {
        let major = self.attribute(index, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR)?;
        Ok(major * 10 + self.attribute(index, CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR)?)
    }

    fn shared_memory(&self, index: u32) -> Result<SharedMemory> {
        let default = self.attribute(index, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK)?;
        let opt_in =
            self.attribute(index, CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN)?;
        Ok(SharedMemory { default, most: opt_in.max(default) })
    }
}
