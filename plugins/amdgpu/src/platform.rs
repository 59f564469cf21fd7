//! The started runtime, and what it says of its devices.

use std::ffi::c_int;
use std::sync::{Arc, Mutex};

use tenon_formats::image::{Device, Gfx};
use tenon_plugin_support::{Callbacks, c_text};
use tenon_sdk::{DeviceInfo, Error, Extensions, Host, Manifest, Platform, Result, abi, status};

use crate::context::{Context, MappedMemory};
use crate::device::Gpu;
use crate::driver::Driver;
use crate::driver::api::*;
use crate::{image, launch};

/// AMD's number with the PCI-SIG.
const VENDOR_ID: u32 = 0x1002;
/// No attribute tells this. It is CUDA's figure, which ported code relies on and the kit checks.
const ALIGNMENT: u32 = 256;
/// ROCm 6 refuses a larger grid, whatever the attributes say.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 1 << 16, 1 << 16];

pub struct Hip {
    driver: Driver,
    count: u32,
    mapped: Arc<MappedMemory>,
}

impl Platform for Hip {
    const MANIFEST: Manifest = crate::MANIFEST;
    const NATIVE_API: Option<u32> = Some(abi::native::NATIVE_HIP);

    type Device = Gpu;

    fn init(host: Host) -> Result<Self> {
        let driver = Driver::start(host)?;
        let mut count = 0;
        // SAFETY: the pointer is to a local.
        driver.check(unsafe { driver.api.hipGetDeviceCount(&mut count) })?;
        Ok(Self { driver, count: count.max(0) as u32, mapped: Arc::default() })
    }

    fn standard_extensions(&self) -> Extensions<Gpu> {
        Extensions::new()
            .host_memory(true)
            .peer_copy(true)
            .host_callback(true)
            // Where the kernel cannot migrate pages, HIP gives pinned host memory instead.
            .managed_memory(true)
            .strided_copy(true)
            .pattern_fill(true)
            .device_limits(self.driver.api.has("hipDeviceSetLimit"))
    }

    fn driver(&self) -> String {
        self.driver.name()
    }

    fn device_count(&self) -> u32 {
        self.count
    }

    fn device_info(&self, index: u32) -> Result<DeviceInfo> {
        let (driver @ Driver { api, .. }, ordinal) = (&self.driver, index as c_int);
        let (mut name, mut pci, mut uuid, mut memory) = ([0_u8; 256], [0_u8; 32], [0; 16], 0);
        let mut device = 0;
        // SAFETY: each pointer is to a local of the stated size.
        let (has_pci, has_uuid) = unsafe {
            driver.check(api.hipDeviceGet(&mut device, ordinal))?;
            driver.check(api.hipDeviceGetName(
                name.as_mut_ptr().cast(),
                name.len() as _,
                device,
            ))?;
            driver.check(api.hipDeviceTotalMem(&mut memory, device))?;
            let pci = api.hipDeviceGetPCIBusId(pci.as_mut_ptr().cast(), pci.len() as _, ordinal);
            let uuid = api.hipDeviceGetUuid(&mut uuid, device);
            (driver.check(pci).is_ok(), uuid.is_some_and(|uuid| driver.check(uuid).is_ok()))
        };
        let architecture = self.architecture(index)?.to_string();
        // HIP has no name for a GPU that is missing from libdrm's list.
        let name = Some(c_text(&name)).filter(|name| !name.is_empty());
        let name = name.unwrap_or_else(|| format!("AMD {architecture}"));
        let mut info = DeviceInfo::new(name, architecture, memory as u64);
        info.kind = abi::DEVICE_GPU;
        // A real id is hexadecimal text. Every GPU that has none gets the same `XX`.
        info.uuid = (has_uuid && uuid.iter().all(u8::is_ascii_hexdigit)).then_some(uuid);
        info.pci_address = has_pci.then(|| c_text(&pci).to_lowercase());
        info.alignment = ALIGNMENT;
        info.max_args_size = launch::MAX_ARGS_SIZE as u32;

        let get = |attribute| self.attribute(index, attribute);
        info.max_grid = [
            get(hipDeviceAttributeMaxGridDimX)?.min(MAX_GRID[0]).into(),
            get(hipDeviceAttributeMaxGridDimY)?.min(MAX_GRID[1]).into(),
            get(hipDeviceAttributeMaxGridDimZ)?.min(MAX_GRID[2]).into(),
        ];
        info.max_block = [
            get(hipDeviceAttributeMaxBlockDimX)?,
            get(hipDeviceAttributeMaxBlockDimY)?,
            get(hipDeviceAttributeMaxBlockDimZ)?,
        ];
        // The hardware counts each axis in threads, with 32 bits.
        info.max_axis_threads = [u32::MAX.into(); 3];
        info.max_block_threads = get(hipDeviceAttributeMaxThreadsPerBlock)?;
        info.max_shared_size = get(hipDeviceAttributeMaxSharedMemoryPerBlock)?;
        info.compute_units = get(hipDeviceAttributeMultiprocessorCount)?;
        info.max_allocation_size = info.memory_size;
        if driver.release >= (6, 0) {
            info.timer_frequency = u64::from(get(hipDeviceAttributeWallClockRate)?) * 1000;
        }
        info.warp_size = get(hipDeviceAttributeWarpSize)?;
        info.max_resident_threads = get(hipDeviceAttributeMaxThreadsPerMultiProcessor)?;
        info.clock_mhz = get(hipDeviceAttributeClockRate)? / 1000;
        info.memory_clock_mhz = get(hipDeviceAttributeMemoryClockRate)? / 1000;
        (info.vendor, info.vendor_id) = ("AMD".into(), VENDOR_ID);
        info.capabilities = abi::CAP_GLOBALS | abi::CAP_FOREIGN_RANGES;
        if self.maps_everything(index)? {
            info.capabilities |= abi::CAP_HOST_POINTERS;
        }
        if get(hipDeviceAttributeCanMapHostMemory)? != 0 {
            info.capabilities |= abi::CAP_LIVE_PINNED;
        }
        Ok(info)
    }

    fn check_image(&self, index: u32, image: &[u8]) -> Result<u32> {
        let (bytes, device) = (image::decompressed(image)?, self.architecture(index)?);
        image::choose(&bytes, &self.driver, &device).map(|code| code.rank)
    }

    fn open(&self, index: u32) -> Result<Gpu> {
        let context = Context {
            driver: self.driver.clone(),
            ordinal: index as c_int,
            mapped: self.mapped.clone(),
            maps_everything: self.maps_everything(index)?,
            callbacks: Callbacks::default(),
            queues: Mutex::default(),
        };
        Ok(Gpu {
            architecture: self.architecture(index)?,
            shared_size: self.attribute(index, hipDeviceAttributeMaxSharedMemoryPerBlock)?,
            context: context.into(),
            timing: Mutex::default(),
        })
    }
}

impl Hip {
    fn attribute(&self, index: u32, attribute: hipDeviceAttribute_t) -> Result<u32> {
        let (mut value, api, ordinal) = (0, &self.driver.api, index as c_int);
        // SAFETY: the pointer is to a local.
        self.driver.check(unsafe { api.hipDeviceGetAttribute(&mut value, attribute, ordinal) })?;
        Ok(value.max(0) as u32)
    }

    /// Whether kernels can use any host pointer. They fault on pageable memory unless the device
    /// retries an access, which is what `xnack+` means.
    fn maps_everything(&self, index: u32) -> Result<bool> {
        let retries =
            matches!(self.architecture(index)?, Device::Gfx(Gfx { xnack: Some(true), .. }));
        Ok(retries && self.attribute(index, hipDeviceAttributePageableMemoryAccess)? != 0)
    }

    fn architecture(&self, index: u32) -> Result<Device> {
        let name = self.driver.architecture(index as c_int)?;
        Gfx::parse(&name).map(Device::Gfx).ok_or_else(|| {
            let message = format!("{} calls an architecture {name:?}", self.driver.name());
            Error::new(status::BAD_DRIVER, message)
        })
    }
}
