//! What a device is.

use tenon_abi::{DEVICE_CPU, DEVICE_GPU};

use super::property::{Property, or_unknown, queries, text, unknown};
use crate::api::*;
use crate::error::Result;
use crate::objects::Device;
use crate::session::Session;

/// Tenon's ABI does not describe arithmetic. This is IEEE 754, which LLVM reports for every device.
const FLOATING_POINT: ol_device_fp_capability_flag_t =
    OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT
        | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST
        | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO
        | OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF
        | OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN
        | OL_DEVICE_FP_CAPABILITY_FLAG_DENORM
        | OL_DEVICE_FP_CAPABILITY_FLAG_FMA;

queries!(info, info_size, property(Handle));

fn property(session: &Session, handle: Handle, name: ol_device_info_t) -> Result<Property> {
    let device = session.devices.object(handle)?;
    let info = &device.info;
    // Programs divide by these, and LLVM never gives 0 for one. So unknown is 1.
    let positive = |count: u64| u32::try_from(count).unwrap_or(u32::MAX).max(1);
    let work_size = [0, 1, 2].map(|axis| positive(info.max_axis_threads[axis]));
    Ok(match name {
        OL_DEVICE_INFO_TYPE => kind(&device).into(),
        OL_DEVICE_INFO_PLATFORM => device.platform.into(),
        // Programs choose an AMD GPU's image by this name.
        OL_DEVICE_INFO_NAME if device.backend == OL_PLATFORM_BACKEND_AMDGPU => {
            text(&info.architecture).split(':').take(1).collect::<String>().into()
        }
        OL_DEVICE_INFO_NAME | OL_DEVICE_INFO_PRODUCT_NAME => or_unknown(text(&info.name)).into(),
        OL_DEVICE_INFO_UID => {
            uid(&device, &session.platforms.object(device.platform)?.name()).into()
        }
        OL_DEVICE_INFO_VENDOR => or_unknown(text(&info.vendor)).into(),
        OL_DEVICE_INFO_DRIVER_VERSION => or_unknown(text(&device.driver.driver)).into(),
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE => info.max_block_threads.max(1).into(),
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION => {
            info.max_block.map(|it| it.max(1)).into()
        }
        OL_DEVICE_INFO_MAX_WORK_SIZE => work_size.into_iter().fold(1, u32::saturating_mul).into(),
        OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION => work_size.into(),
        OL_DEVICE_INFO_VENDOR_ID => info.vendor_id.into(),
        OL_DEVICE_INFO_NUM_COMPUTE_UNITS => info.compute_units.max(1).into(),
        OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY => info.clock_mhz.max(1).into(),
        OL_DEVICE_INFO_MEMORY_CLOCK_RATE => info.memory_clock_mhz.max(1).into(),
        OL_DEVICE_INFO_ADDRESS_BITS => u64::BITS.into(),
        OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE if info.max_allocation_size != 0 => {
            info.max_allocation_size.into()
        }
        OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE | OL_DEVICE_INFO_GLOBAL_MEM_SIZE => {
            info.memory_size.into()
        }
        OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE => u64::from(info.max_shared_size).into(),
        OL_DEVICE_INFO_SINGLE_FP_CONFIG | OL_DEVICE_INFO_DOUBLE_FP_CONFIG => FLOATING_POINT.into(),
        OL_DEVICE_INFO_HALF_FP_CONFIG | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF => 0_u32.into(),
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR
        | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT
        | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT
        | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG
        | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT
        | OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE => 1_u32.into(),
        _ => return Err(unknown("a device", name)),
    })
}

fn kind(device: &Device) -> ol_device_type_t {
    match device.info.kind {
        _ if device.is_host() => OL_DEVICE_TYPE_HOST,
        DEVICE_CPU => OL_DEVICE_TYPE_CPU,
        DEVICE_GPU => OL_DEVICE_TYPE_GPU,
        _ => OL_DEVICE_TYPE_DEFAULT,
    }
}

/// In LLVM's form: the platform, then the vendor's id or else the device's number.
fn uid(device: &Device, platform: &str) -> String {
    let uuid = device.info.uuid;
    if device.is_host() {
        "HOST".into()
    } else if uuid == [0; 16] {
        format!("{platform}-{}", device.index)
    } else if device.backend == OL_PLATFORM_BACKEND_AMDGPU && uuid.iter().all(u8::is_ascii_hexdigit)
    {
        format!("{platform}-GPU-{}", uuid.escape_ascii())
    } else {
        format!("{platform}-{:032x}", u128::from_be_bytes(uuid))
    }
}
