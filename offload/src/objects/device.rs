//! Platforms and devices.

use std::ffi::CString;
use std::sync::{Arc, Mutex};

use tenon_abi::{DeviceInfo, PlatformInfo};
use tenon_capi_client as tenon;

use super::registration::Registrations;
use super::streams::Streams;
use crate::api::*;
use crate::error::{Result, error};

/// A plugin. The host's platform is the CPU plugin.
pub struct Platform {
    pub backend: ol_platform_backend_t,
    pub plugin: CString,
    /// The plugin's own version, or empty if there is no such plugin.
    pub version: CString,
    /// Absent until the walk over devices reaches the platform, and empty if it failed to start.
    pub devices: Mutex<Option<Vec<Handle>>>,
}

impl Platform {
    /// LLVM's name for its own platforms, and otherwise the plugin's.
    pub fn name(&self) -> String {
        match self.backend {
            OL_PLATFORM_BACKEND_AMDGPU => "AMDGPU".into(),
            OL_PLATFORM_BACKEND_CUDA => "CUDA".into(),
            OL_PLATFORM_BACKEND_HOST => "Host".into(),
            _ => self.plugin.to_string_lossy().into(),
        }
    }
}

pub struct Device {
    pub handle: Handle,
    pub platform: Handle,
    pub backend: ol_platform_backend_t,
    /// Its place among the platform's devices.
    pub index: usize,
    /// The host device is there even if the CPU plugin is not, since every copy to or from the host
    /// names it. This is then the reason.
    pub runtime: std::result::Result<tenon::Device, String>,
    pub info: DeviceInfo,
    pub driver: PlatformInfo,
    pub streams: Arc<Streams>,
    pub registrations: Registrations,
}

impl Device {
    pub fn new(
        handle: Handle,
        (platform, backend): (Handle, ol_platform_backend_t),
        index: usize,
        found: std::result::Result<(tenon::Device, DeviceInfo, PlatformInfo), String>,
    ) -> Self {
        let (info, driver) = found.as_ref().map(|it| (it.1, it.2)).unwrap_or_default();
        let runtime = found.map(|it| it.0);
        let working = runtime.as_ref().ok().copied();
        let (streams, registrations) = (Streams::new(working), Registrations::new(working));
        Self { handle, platform, backend, index, runtime, info, driver, streams, registrations }
    }

    /// Whether any pointer of the program's is an address on this device.
    pub fn is_host(&self) -> bool {
        self.backend == OL_PLATFORM_BACKEND_HOST
    }

    pub fn runtime(&self) -> Result<tenon::Device> {
        self.runtime.as_ref().copied().map_err(|why| {
            error!(OL_ERRC_UNSUPPORTED, "the host device needs Tenon's CPU plugin for this: {why}")
        })
    }
}
