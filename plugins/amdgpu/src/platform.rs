//! The started runtime, and what it says of its devices.

use std::ffi::c_int;

use tenon_formats::image::{self, Gfx};
use tenon_plugin_support::c_text;
use tenon_plugin_support::image::refusal;
use tenon_sdk::{DeviceInfo, Error, Host, Manifest, Platform, Result, abi, status};

use crate::device::Gpu;
use crate::driver::api::*;
use crate::driver::{Context, Driver};
use crate::{launch, module};

/// No attribute tells this. It is CUDA's figure, which ported code relies on and the kit checks.
const ALIGNMENT: u32 = 256;
/// ROCm 6 refuses a larger grid, whatever the attributes say.
const MAX_GRID: [u32; 3] = [i32::MAX as u32, 1 << 16, 1 << 16];

pub struct Hip {
    driver: Driver,
    count: u32,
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
        Ok(Self { driver, count: count.max(0) as u32 })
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
        info.uuid = has_uuid.then_some(uuid);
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
        info.capabilities = abi::CAP_GLOBALS;
        if get(hipDeviceAttributeCanMapHostMemory)? != 0 {
            info.capabilities |= abi::CAP_LIVE_PINNED;
        }
        Ok(info)
    }

    fn check_image(&self, index: u32, image: &[u8]) -> Result<u32> {
        let architecture = self.architecture(index)?;
        let image = module::loadable(image, &self.driver, &architecture)?;
        Ok(image.select(&architecture).map_err(refusal)?.rank)
    }

    fn open(&self, index: u32) -> Result<Gpu> {
        Ok(Gpu {
            architecture: self.architecture(index)?,
            shared_size: self.attribute(index, hipDeviceAttributeMaxSharedMemoryPerBlock)?,
            context: Context { driver: self.driver.clone(), ordinal: index as c_int }.into(),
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

    fn architecture(&self, index: u32) -> Result<image::Device> {
        let name = self.driver.architecture(index as c_int)?;
        Gfx::parse(&name).map(image::Device::Gfx).ok_or_else(|| {
            let message = format!("{} calls an architecture {name:?}", self.driver.name());
            Error::new(status::BAD_DRIVER, message)
        })
    }
}
