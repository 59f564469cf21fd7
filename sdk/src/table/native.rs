//! The slots of `native-handles/1`.

use tenon_abi::native::NativeHandles;
use tenon_abi::{self as abi, Status};

use super::{leased, with_device};
use crate::open::Open;
use crate::{Device, Platform};

pub(super) fn table<P: Platform>() -> &'static NativeHandles {
    const {
        &NativeHandles {
            size: size_of::<NativeHandles>() as u32,
            api: if let Some(api) = P::NATIVE_API { api } else { 0 },
            device_handles: Some(device_handles::<P::Device>),
            stream_handle: Some(stream_handle::<P::Device>),
        }
    }
}

unsafe extern "C" fn device_handles<D: Device>(
    device: *mut abi::Device,
    native_device: *mut u64,
    native_context: *mut u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_device(device, error, |open: &Open<D>| {
            (*native_device, *native_context) = open.device.native_handles()?;
            Ok(())
        })
    }
}

unsafe extern "C" fn stream_handle<D: Device>(
    device: *mut abi::Device,
    stream: *mut abi::Stream,
    native_stream: *mut u64,
    error: *mut abi::Error,
) -> Status {
    // SAFETY: the slot's contract.
    unsafe {
        with_device(device, error, |open: &Open<D>| {
            native_stream.write(open.device.native_stream(leased::<D>(stream)?.expose())?);
            Ok(())
        })
    }
}
