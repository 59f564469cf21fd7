//! The slots of an instance, and opening and closing its devices.

use std::ffi::{CStr, c_char, c_void};

use tenon_abi::{self as abi, Status, Version, status};

use super::{fill_sized, guard, image, native, object, sized};
use crate::error::{contain, known_flags};
use crate::heap::boxed;
use crate::host::ServicesGuard;
use crate::info::text_field;
use crate::open::Open;
use crate::{Device, Error, Extensions, Platform, Result};

/// What a `tenon_instance *` points to.
struct Instance<P: Platform> {
    // Fields are dropped in order: the platform may log as it goes.
    platform: P,
    agreed: Version,
    extensions: Extensions<P::Device>,
    _services: ServicesGuard,
}

unsafe fn with_platform<P: Platform>(
    instance: *mut abi::Instance,
    error: *mut abi::Error,
    body: impl FnOnce(&P) -> Result<()>,
) -> Status {
    // SAFETY: `init` made the handle from an `Instance<P>`.
    unsafe { guard(error, || body(&object::<Instance<P>, _>(instance, "instance")?.platform)) }
}

fn known_index(platform: &impl Platform, index: u32) -> Result<u32> {
    match platform.device_count() {
        count if index < count => Ok(index),
        count => Err(Error::new(
            status::INVALID_ARGUMENT,
            format_args!("there is no device {index}; the plugin has {count}"),
        )),
    }
}

pub(super) unsafe extern "C" fn init<P: Platform>(
    services: *const abi::Services,
    flags: u32,
    instance: *mut *mut abi::Instance,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        guard(error, || {
            known_flags(flags, 0)?;
            let services = ServicesGuard::new(sized(services)?);
            let platform = P::init(services.host())?;
            let agreed = services.host().version().min(P::MANIFEST.abi);
            if platform.device_count() == 0 {
                return Err(Error::new(
                    status::NO_DEVICE,
                    format_args!("{} has no device", platform.driver()),
                ));
            }
            let extensions = platform.standard_extensions();
            let made = boxed(Instance { platform, agreed, extensions, _services: services })?;
            instance.write(Box::into_raw(made).cast());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn shutdown<P: Platform>(
    instance: *mut abi::Instance,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: `init` made the box, and this is the last use of its handle.
    unsafe {
        guard(error, || {
            drop(Box::from_raw(instance.cast::<Instance<P>>()));
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn get_extension<P: Platform>(
    instance: *mut abi::Instance,
    name: *const c_char,
) -> *const c_void {
    if name.is_null() {
        return std::ptr::null();
    }
    // SAFETY: the slot's contract.
    let (instance, name) = unsafe { (&*instance.cast::<Instance<P>>(), CStr::from_ptr(name)) };
    if name == abi::native::NATIVE_HANDLES && P::NATIVE_API.is_some() {
        return std::ptr::from_ref(native::table::<P>()).cast();
    }
    if let Some((_, table)) = instance.extensions.tables().find(|(offered, _)| *offered == name) {
        return table;
    }
    let own = contain(|| Ok(instance.platform.extension(name)));
    own.ok().flatten().map_or(std::ptr::null(), |table| table.as_ptr())
}

pub(super) unsafe extern "C" fn platform_info<P: Platform>(
    instance: *mut abi::Instance,
    info: *mut abi::PlatformInfo,
    error: *mut abi::Error,
) -> Status {
    let flags = if P::DRIVERLESS { abi::PLATFORM_DRIVERLESS } else { 0 };
    // SAFETY: the slot's contract.
    unsafe {
        with_platform(instance, error, |platform: &P| {
            let driver = text_field(&platform.driver());
            fill_sized(info, &abi::PlatformInfo { flags, driver, ..Default::default() })
        })
    }
}

pub(super) unsafe extern "C" fn device_count<P: Platform>(
    instance: *mut abi::Instance,
    count: *mut u32,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_platform(instance, error, |platform: &P| {
            count.write(platform.device_count());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn device_info<P: Platform>(
    instance: *mut abi::Instance,
    index: u32,
    info: *mut abi::DeviceInfo,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_platform(instance, error, |platform: &P| {
            fill_sized(info, &platform.device_info(known_index(platform, index)?)?.to_abi())
        })
    }
}

pub(super) unsafe extern "C" fn image_check<P: Platform>(
    instance: *mut abi::Instance,
    index: u32,
    start: *const c_void,
    length: u64,
    rank: *mut u32,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_platform(instance, error, |platform: &P| {
            rank.write(platform.check_image(known_index(platform, index)?, image(start, length)?)?);
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn device_open<P: Platform>(
    instance: *mut abi::Instance,
    index: u32,
    options: *const abi::DeviceOptions,
    device: *mut *mut abi::Device,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        guard(error, || {
            let Instance::<P> { platform, agreed, extensions, .. } = object(instance, "instance")?;
            let abi::DeviceOptions { flags, stream_limit, .. } = sized(options)?;
            known_flags(flags, 0)?;
            if stream_limit == 0 {
                return Err(Error::new(status::INVALID_ARGUMENT, "the stream limit is 0"));
            }
            let info = platform.device_info(known_index(platform, index)?)?;
            let open = Open::new(platform.open(index)?, info, *agreed, *extensions, stream_limit);
            device.write(Box::into_raw(boxed(open)?).cast());
            Ok(())
        })
    }
}

pub(super) unsafe extern "C" fn device_close<D: Device>(
    device: *mut abi::Device,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: `device_open` made the box, and this is the last use of its handle.
    unsafe { guard(error, || Box::from_raw(device.cast::<Open<D>>()).close()) }
}
