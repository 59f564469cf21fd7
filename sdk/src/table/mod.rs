//! The C table over a plugin's traits.
//!
//! Every function in these modules is a slot. Its safety contract is that slot's in
//! [`tenon_abi::Plugin`]: the handles are live and of this plugin, and the pointers are valid.

pub(crate) mod extension;
mod kernel;
mod memory;
mod native;
mod platform;
mod stream;

use std::marker::PhantomData;

use tenon_abi::{self as abi, Growable, Plugin, Status, Version, status};

use crate::error::contain;
use crate::manifest::{NAME_MAX, VERSION_MAX, zero_padded};
use crate::open::Open;
use crate::pool::Pooled;
use crate::{Device, Error, Platform, Result, Streams};

/// The plugin's half of the handshake. [`export!`](crate::export) exports it; a program that links
/// a plugin in calls it directly.
///
/// # Safety
///
/// Both pointers are valid for the sizes that their structs state.
pub unsafe extern "C" fn register<P: Platform>(
    host: *const abi::Host,
    plugin: *mut Plugin,
) -> Status {
    if host.is_null() || plugin.is_null() {
        return status::INVALID_ARGUMENT;
    }
    // SAFETY: the caller vouches for both; `size` is the first field in every version.
    let (host, capacity) = unsafe { (abi::Host::read_from(host), plugin.cast::<u32>().read()) };
    let Some(host) = host else { return status::INVALID_ARGUMENT };

    let offered = Version::new(host.abi_major, host.abi_minor);
    let agreed = offered.agree(P::MANIFEST.abi_min, P::MANIFEST.abi, |_| true);
    let size = agreed.and_then(|agreed| Plugin::size_at(agreed.minor));
    let (Some(agreed), Some(size)) = (agreed, size.filter(|&size| size <= capacity)) else {
        return status::VERSION_MISMATCH;
    };
    let table = table::<P>(agreed, size);
    // SAFETY: `size` is within both our table and the host's.
    unsafe {
        plugin.cast::<u8>().copy_from_nonoverlapping((&raw const table).cast(), size as usize)
    };
    status::OK
}

struct Names<P>(PhantomData<P>);

impl<P: Platform> Names<P> {
    const NAME: &'static [u8] = &zero_padded::<{ NAME_MAX + 1 }>(P::MANIFEST.name);
    const VERSION: &'static [u8] = &zero_padded::<{ VERSION_MAX + 1 }>(P::MANIFEST.version);
}

/// Names every field, so that a slot which the ABI gains fails the build until it is filled here.
fn table<P: Platform>(agreed: Version, size: u32) -> Plugin {
    Plugin {
        size,
        abi_major: agreed.major,
        abi_minor: agreed.minor,
        name: Names::<P>::NAME.as_ptr().cast(),
        version: Names::<P>::VERSION.as_ptr().cast(),
        init: Some(platform::init::<P>),
        shutdown: Some(platform::shutdown::<P>),
        get_extension: Some(platform::get_extension::<P>),
        platform_info: Some(platform::platform_info::<P>),
        device_count: Some(platform::device_count::<P>),
        device_info: Some(platform::device_info::<P>),
        image_check: Some(platform::image_check::<P>),
        device_open: Some(platform::device_open::<P>),
        device_close: Some(platform::device_close::<P::Device>),
        memory_alloc: Some(memory::alloc::<P::Device>),
        memory_free: Some(memory::free::<P::Device>),
        copy_to_device: Some(memory::copy_to_device::<P::Device>),
        copy_to_host: Some(memory::copy_to_host::<P::Device>),
        copy_on_device: Some(memory::copy_on_device::<P::Device>),
        fill: Some(memory::fill::<P::Device>),
        module_load: Some(kernel::module_load::<P::Device>),
        module_unload: Some(kernel::module_unload::<P::Device>),
        global_find: Some(kernel::global_find::<P::Device>),
        kernel_open: Some(kernel::open::<P::Device>),
        kernel_close: Some(kernel::close::<P::Device>),
        launch: Some(kernel::launch::<P::Device>),
        stream_acquire: Some(stream::acquire::<P::Device>),
        stream_release: Some(stream::release::<P::Device>),
        pool_stats: Some(stream::pool_stats::<P::Device>),
        stream_query: Some(stream::query::<P::Device>),
        stream_sync: Some(stream::sync::<P::Device>),
        stream_wait_event: Some(stream::wait_event::<P::Device>),
        event_create: Some(stream::event_create::<P::Device>),
        event_destroy: Some(stream::event_destroy::<P::Device>),
        event_record: Some(stream::event_record::<P::Device>),
        event_query: Some(stream::event_query::<P::Device>),
        event_sync: Some(stream::event_sync::<P::Device>),
        event_elapsed: Some(stream::event_elapsed::<P::Device>),
        memory_info: Some(memory::info::<P::Device>),
        kernel_info: Some(kernel::info::<P::Device>),
    }
}

/// The plugin's device behind a handle, for the calls of its own extensions.
///
/// # Safety
///
/// The handle is of an open device of type `D`, which stays open for `'a`.
#[inline]
pub unsafe fn device_from_handle<'a, D: Device>(handle: *mut abi::Device) -> &'a D {
    // SAFETY: `device_open` made the handle from an `Open<D>`.
    unsafe { &(*handle.cast::<Open<D>>()).device }
}

/// The plugin's stream behind a handle, for the calls of its own extensions; `None` for null.
///
/// # Safety
///
/// The handle is null, or of a stream of a `D` that stays leased for `'a`.
#[inline]
pub unsafe fn stream_from_handle<'a, D: Streams>(
    handle: *mut abi::Stream,
) -> Option<&'a D::Stream> {
    // SAFETY: the caller vouches for the handle.
    unsafe { pooled::<D>(handle) }.map(Pooled::expose)
}

/// The stream behind a handle; `None` for null.
#[inline]
unsafe fn pooled<'a, D: Streams>(handle: *mut abi::Stream) -> Option<&'a Pooled<D::Stream>> {
    // SAFETY: `stream_acquire` made the handle from this type.
    unsafe { handle.cast::<Pooled<D::Stream>>().as_ref() }
}

/// The stream behind a handle that must not be null.
#[inline]
unsafe fn leased<'a, D: Streams>(handle: *mut abi::Stream) -> Result<&'a Pooled<D::Stream>> {
    // SAFETY: the handle is a slot's own argument.
    unsafe { pooled::<D>(handle) }.ok_or_else(|| null("stream"))
}

/// Runs the body of a slot, so that it returns a status and never unwinds.
#[inline]
unsafe fn guard(error: *mut abi::Error, body: impl FnOnce() -> Result<()>) -> Status {
    match contain(body) {
        Ok(()) => status::OK,
        // SAFETY: `error` is the slot's own argument.
        Err(failure) => unsafe { failure.report(error) },
    }
}

/// Runs the body of a slot that still works on a lost device.
#[inline]
unsafe fn with_device<D: Device>(
    device: *mut abi::Device,
    error: *mut abi::Error,
    body: impl FnOnce(&Open<D>) -> Result<()>,
) -> Status {
    // SAFETY: `device_open` made the handle from an `Open<D>`.
    unsafe { guard(error, || body(object(device, "device")?)) }
}

/// Runs the body of a slot that a lost device refuses.
#[inline]
unsafe fn with_working_device<D: Device>(
    device: *mut abi::Device,
    error: *mut abi::Error,
    body: impl FnOnce(&Open<D>) -> Result<()>,
) -> Status {
    // SAFETY: both are the slot's own arguments.
    unsafe { with_device(device, error, |open: &Open<D>| open.unless_lost(|| body(open))) }
}

/// The `T` from which a handle was made.
#[inline]
unsafe fn object<'a, T, H>(handle: *mut H, what: &str) -> Result<&'a T> {
    // SAFETY: the caller names the type that the handle was made from.
    unsafe { handle.cast::<T>().as_ref() }.ok_or_else(|| null(what))
}

/// A sized struct of the host's.
#[inline]
unsafe fn sized<T: Growable>(from: *const T) -> Result<T> {
    if from.is_null() {
        return Err(null("struct"));
    }
    // SAFETY: the host's struct is as long as it states.
    unsafe { T::read_from(from) }.ok_or_else(too_short::<T>)
}

/// Fills a sized struct of the host's.
unsafe fn fill_sized<T: Growable>(to: *mut T, value: &T) -> Result<()> {
    // SAFETY: the host's struct is as long as it states.
    if unsafe { value.write_to(to) } { Ok(()) } else { Err(too_short::<T>()) }
}

/// The bytes of an image, of which there is at least one.
unsafe fn image<'a>(start: *const std::ffi::c_void, length: u64) -> Result<&'a [u8]> {
    if length == 0 || start.is_null() {
        return Err(Error::new(status::INVALID_IMAGE, "the image is empty"));
    }
    // SAFETY: the host lends these bytes for the call.
    Ok(unsafe { std::slice::from_raw_parts(start.cast(), length as usize) })
}

#[cold]
fn null(what: &str) -> Error {
    Error::new(status::INVALID_ARGUMENT, format_args!("the {what} is null"))
}

#[cold]
fn too_short<T: Growable>() -> Error {
    let (name, least) = (std::any::type_name::<T>().rsplit("::").next().unwrap_or(""), T::MIN_SIZE);
    Error::new(status::INVALID_ARGUMENT, format_args!("{name} states a size below {least} bytes"))
}
