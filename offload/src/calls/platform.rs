//! The walk over devices, and what a platform is.

use std::ffi::{CStr, CString, c_void};
use std::sync::Mutex;

use tenon_capi_client as tenon;

use super::property::{Property, or_unknown, queries, text, unknown};
use crate::api::*;
use crate::error::{Result, error};
use crate::handle::lock;
use crate::objects::{Device, Platform};
use crate::session::Session;

const HOST_PLUGIN: &CStr = c"cpu";

/// LLVM's order, with third parties' platforms before the host's.
const ORDER: [ol_platform_backend_t; 4] = [
    OL_PLATFORM_BACKEND_AMDGPU,
    OL_PLATFORM_BACKEND_CUDA,
    OL_PLATFORM_BACKEND_UNKNOWN,
    OL_PLATFORM_BACKEND_HOST,
];

fn backend(plugin: &CStr) -> ol_platform_backend_t {
    match plugin.to_bytes() {
        b"amdgpu" => OL_PLATFORM_BACKEND_AMDGPU,
        b"cuda" => OL_PLATFORM_BACKEND_CUDA,
        _ if plugin == HOST_PLUGIN => OL_PLATFORM_BACKEND_HOST,
        _ => OL_PLATFORM_BACKEND_UNKNOWN,
    }
}

pub unsafe fn iterate_devices(callback: ol_device_iterate_cb_t, data: *mut c_void) -> Result<()> {
    let session = Session::current()?;
    let callback =
        callback.ok_or_else(|| error!(OL_ERRC_INVALID_NULL_POINTER, "Callback is null"))?;
    for platform in platforms(session)? {
        for device in devices(session, platform)? {
            // SAFETY: it is the caller's function, with the caller's data.
            if !unsafe { callback(device, data) } {
                return Ok(());
            }
        }
    }
    Ok(())
}

/// A platform for each plugin that passed the gate. None is loaded.
fn platforms(session: &Session) -> Result<Vec<Handle>> {
    let plugins = tenon::accepted_plugins()?.into_iter().map(|it| (it.name, it.version));
    let mut plugins: Vec<_> = plugins.collect();
    if !plugins.iter().any(|(name, _)| **name == *HOST_PLUGIN) {
        plugins.push((HOST_PLUGIN.into(), CString::default()));
    }
    plugins.sort_by_key(|(name, _)| ORDER.iter().position(|&it| it == backend(name)));

    let mut walk = lock(&session.walk);
    if walk.is_empty() {
        let add = |(plugin, version): (CString, CString)| {
            let backend = backend(&plugin);
            session.platforms.add(|_| Platform {
                backend,
                plugin,
                version,
                devices: Mutex::new(None),
            })
        };
        *walk = plugins.into_iter().map(add).collect::<Result<_>>()?;
    }
    Ok(walk.clone())
}

/// Starts a platform if need be. One that fails has no devices, and `TENON_LOG` tells why.
fn devices(session: &Session, handle: Handle) -> Result<Vec<Handle>> {
    let platform = session.platforms.object(handle)?;
    if let Some(devices) = lock(&platform.devices).clone() {
        return Ok(devices);
    }
    let describe = |device: tenon::Device| Ok((device, device.describe()?, device.platform()?));
    let started = tenon::devices(&platform.plugin)
        .and_then(|all| all.into_iter().map(describe).collect::<tenon::Result<Vec<_>>>());
    let is_host = platform.backend == OL_PLATFORM_BACKEND_HOST;
    let found = match started {
        // The API has one host device, however many the CPU plugin has.
        Ok(all) if is_host => all.into_iter().take(1).map(Ok).collect(),
        Ok(all) => all.into_iter().map(Ok).collect(),
        Err(error) if is_host => vec![Err(error.message)],
        Err(_) => Vec::new(),
    };

    let mut devices = lock(&platform.devices);
    if devices.is_none() {
        let add = |(index, found)| {
            session.devices.add(|it| Device::new(it, (handle, platform.backend), index, found))
        };
        *devices = Some(found.into_iter().enumerate().map(add).collect::<Result<_>>()?);
    }
    Ok(devices.clone().unwrap_or_default())
}

queries!(info, info_size, property(Handle));

fn property(session: &Session, handle: Handle, name: ol_platform_info_t) -> Result<Property> {
    let platform = session.platforms.object(handle)?;
    Ok(match name {
        OL_PLATFORM_INFO_NAME => platform.name().into(),
        OL_PLATFORM_INFO_VENDOR_NAME => {
            let first = devices(session, handle)?.first().map(|&it| session.devices.object(it));
            or_unknown(first.transpose()?.map_or(String::new(), |it| text(&it.info.vendor))).into()
        }
        OL_PLATFORM_INFO_VERSION => or_unknown(platform.version.to_string_lossy().into()).into(),
        OL_PLATFORM_INFO_BACKEND => platform.backend.into(),
        _ => return Err(unknown("a platform", name)),
    })
}
