//! All that the plugin uses of `hip_runtime_api.h`. `make test-real` checks each line against that
//! header.
//!
//! Everything here is the same from ROCm 5.0 on, unless a comment says otherwise.

#![allow(non_camel_case_types, non_snake_case, non_upper_case_globals, reason = "HIP's names")]

use std::ffi::{c_char, c_float, c_int, c_uint, c_void};

tenon_plugin_support::vendor_api! {
    linked = hip_sys::hiprt;

    types {
        /// An integer and not an enum, since each release adds codes.
        hipError_t = c_int;
        hipDevice_t = c_int;
        hipDeviceptr_t = *mut c_void;
        hipStream_t = *mut c_void;
        hipEvent_t = *mut c_void;
        hipModule_t = *mut c_void;
        hipFunction_t = *mut c_void;
        hipDeviceAttribute_t = c_int;
        hipFunction_attribute = c_int;
        hipMemcpyKind = c_int;
        hipStreamCaptureMode = c_int;
        /// C knows it only as `enum hipLimit_t`.
        hipLimit_t = c_int;
        /// A function pointer.
        hipStreamCallback_t = *mut c_void;
        /// Only the first field is read, the kind of memory, and only from ROCm 6.
        hipPointerAttribute_t = [u64; 4];
        hipUUID = [u8; 16];
        /// As in ROCm 5. Only `gcnArchName` is read, for which there is no attribute.
        hipDeviceProp_t = [u64; 99];
        /// As from ROCm 6.
        hipDeviceProp_tR0600 = [u64; 184];
    }

    structs {}

    constants {
        MEMORY_TYPE_OFFSET: usize = 0 => "offsetof(hipPointerAttribute_t, type)";
        ARCH_NAME_OFFSET: usize = 396 => "offsetof(hipDeviceProp_t, gcnArchName)";
        ARCH_NAME_OFFSET_R0600: usize = 1160 => "offsetof(hipDeviceProp_tR0600, gcnArchName)";
        ARCH_NAME_SIZE: usize = 256 => "sizeof(((hipDeviceProp_t *)0)->gcnArchName)";

        hipSuccess: hipError_t = 0;
        hipErrorInvalidValue: hipError_t = 1;
        hipErrorOutOfMemory: hipError_t = 2;
        hipErrorDeinitialized: hipError_t = 4;
        hipErrorInvalidConfiguration: hipError_t = 9;
        hipErrorInvalidPitchValue: hipError_t = 12;
        hipErrorNoDevice: hipError_t = 100;
        hipErrorInvalidDevice: hipError_t = 101;
        hipErrorInvalidImage: hipError_t = 200;
        hipErrorNoBinaryForGpu: hipError_t = 209;
        hipErrorECCNotCorrectable: hipError_t = 214;
        hipErrorUnsupportedLimit: hipError_t = 215;
        hipErrorInvalidKernelFile: hipError_t = 218;
        hipErrorSharedObjectSymbolNotFound: hipError_t = 302;
        hipErrorSharedObjectInitFailed: hipError_t = 303;
        hipErrorNotFound: hipError_t = 500;
        hipErrorNotReady: hipError_t = 600;
        hipErrorIllegalAddress: hipError_t = 700;
        hipErrorLaunchOutOfResources: hipError_t = 701;
        hipErrorLaunchTimeOut: hipError_t = 702;
        hipErrorAssert: hipError_t = 710;
        hipErrorLaunchFailure: hipError_t = 719;
        hipErrorNotSupported: hipError_t = 801;
        hipErrorStreamCaptureUnsupported: hipError_t = 900;

        hipDeviceAttributeCanMapHostMemory: hipDeviceAttribute_t = 3;
        hipDeviceAttributeClockRate: hipDeviceAttribute_t = 5;
        hipDeviceAttributeMaxBlockDimX: hipDeviceAttribute_t = 26;
        hipDeviceAttributeMaxBlockDimY: hipDeviceAttribute_t = 27;
        hipDeviceAttributeMaxBlockDimZ: hipDeviceAttribute_t = 28;
        hipDeviceAttributeMaxGridDimX: hipDeviceAttribute_t = 29;
        hipDeviceAttributeMaxGridDimY: hipDeviceAttribute_t = 30;
        hipDeviceAttributeMaxGridDimZ: hipDeviceAttribute_t = 31;
        hipDeviceAttributeMaxThreadsPerBlock: hipDeviceAttribute_t = 56;
        hipDeviceAttributeMaxThreadsPerMultiProcessor: hipDeviceAttribute_t = 57;
        hipDeviceAttributeMemoryClockRate: hipDeviceAttribute_t = 60;
        hipDeviceAttributeMultiprocessorCount: hipDeviceAttribute_t = 63;
        hipDeviceAttributePageableMemoryAccess: hipDeviceAttribute_t = 65;
        hipDeviceAttributeMaxSharedMemoryPerBlock: hipDeviceAttribute_t = 74;
        hipDeviceAttributeWarpSize: hipDeviceAttribute_t = 87;
        // Asked for from ROCm 6.
        hipDeviceAttributeWallClockRate: hipDeviceAttribute_t = 10017;

        HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: hipFunction_attribute = 0;
        HIP_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: hipFunction_attribute = 1;

        hipHostMallocPortable: c_uint = 1;
        hipHostMallocMapped: c_uint = 2;
        hipHostMallocCoherent: c_uint = 0x4000_0000;
        hipHostRegisterPortable: c_uint = 1;
        hipHostRegisterMapped: c_uint = 2;
        hipMemAttachGlobal: c_uint = 1;
        hipMemcpyHostToDevice: hipMemcpyKind = 1;
        hipMemcpyDeviceToHost: hipMemcpyKind = 2;
        hipMemcpyDeviceToDevice: hipMemcpyKind = 3;
        // From ROCm 6.
        hipMemoryTypeUnregistered: u32 = 0;
        // From ROCm 5.3.
        hipLimitStackSize: hipLimit_t = 0;
        hipLimitMallocHeapSize: hipLimit_t = 2;
        hipStreamNonBlocking: c_uint = 1;
        hipStreamCaptureModeRelaxed: hipStreamCaptureMode = 2;
        hipEventDefault: c_uint = 0;
        hipEventDisableTiming: c_uint = 2;

        HIP_LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
        HIP_LAUNCH_PARAM_BUFFER_SIZE: usize = 2;
        HIP_LAUNCH_PARAM_END: usize = 3;
    }

    required {
        fn hipInit(flags: c_uint) -> hipError_t;
        fn hipRuntimeGetVersion(version: *mut c_int) -> hipError_t;
        fn hipGetErrorName(code: hipError_t) -> *const c_char;
        fn hipGetLastError() -> hipError_t;

        fn hipGetDeviceCount(count: *mut c_int) -> hipError_t;
        fn hipGetDevice(ordinal: *mut c_int) -> hipError_t;
        fn hipSetDevice(ordinal: c_int) -> hipError_t;
        fn hipDeviceGet(device: *mut hipDevice_t, ordinal: c_int) -> hipError_t;
        fn hipDeviceGetName(name: *mut c_char, capacity: c_int, device: hipDevice_t) -> hipError_t;
        fn hipDeviceGetPCIBusId(id: *mut c_char, capacity: c_int, ordinal: c_int) -> hipError_t;
        fn hipDeviceTotalMem(size: *mut usize, device: hipDevice_t) -> hipError_t;
        fn hipDeviceGetAttribute(
            value: *mut c_int,
            attribute: hipDeviceAttribute_t,
            ordinal: c_int,
        ) -> hipError_t;
        fn hipDeviceGetLimit(value: *mut usize, limit: hipLimit_t) -> hipError_t;

        fn hipMemGetInfo(free: *mut usize, total: *mut usize) -> hipError_t;
        fn hipMalloc(pointer: *mut *mut c_void, length: usize) -> hipError_t;
        fn hipFree(pointer: *mut c_void) -> hipError_t;
        fn hipHostMalloc(pointer: *mut *mut c_void, length: usize, flags: c_uint) -> hipError_t;
        fn hipHostFree(pointer: *mut c_void) -> hipError_t;
        fn hipMallocManaged(pointer: *mut *mut c_void, length: usize, flags: c_uint) -> hipError_t;
        fn hipHostRegister(start: *mut c_void, length: usize, flags: c_uint) -> hipError_t;
        fn hipHostUnregister(start: *mut c_void) -> hipError_t;
        fn hipHostGetDevicePointer(
            address: *mut *mut c_void,
            host: *mut c_void,
            flags: c_uint,
        ) -> hipError_t;
        fn hipPointerGetAttributes(
            attributes: *mut hipPointerAttribute_t,
            pointer: *const c_void,
        ) -> hipError_t;
        // The source is `const` from ROCm 7.
        fn hipMemcpyHtoDAsync(
            to: hipDeviceptr_t,
            from: *mut c_void,
            length: usize,
            stream: hipStream_t,
        ) -> hipError_t;
        fn hipMemcpyDtoHAsync(
            to: *mut c_void,
            from: hipDeviceptr_t,
            length: usize,
            stream: hipStream_t,
        ) -> hipError_t;
        fn hipMemcpyDtoDAsync(
            to: hipDeviceptr_t,
            from: hipDeviceptr_t,
            length: usize,
            stream: hipStream_t,
        ) -> hipError_t;
        fn hipMemsetD8Async(
            to: hipDeviceptr_t,
            value: u8,
            length: usize,
            stream: hipStream_t,
        ) -> hipError_t;
        fn hipMemsetD16Async(
            to: hipDeviceptr_t,
            value: u16,
            count: usize,
            stream: hipStream_t,
        ) -> hipError_t;
        fn hipMemsetD32Async(
            to: hipDeviceptr_t,
            value: c_int,
            count: usize,
            stream: hipStream_t,
        ) -> hipError_t;
        fn hipMemcpy2DAsync(
            to: *mut c_void,
            to_pitch: usize,
            from: *const c_void,
            from_pitch: usize,
            width: usize,
            height: usize,
            kind: hipMemcpyKind,
            stream: hipStream_t,
        ) -> hipError_t;
        fn hipMemcpyPeerAsync(
            to: *mut c_void,
            to_ordinal: c_int,
            from: *const c_void,
            from_ordinal: c_int,
            length: usize,
            stream: hipStream_t,
        ) -> hipError_t;

        fn hipStreamCreateWithFlags(stream: *mut hipStream_t, flags: c_uint) -> hipError_t;
        fn hipStreamDestroy(stream: hipStream_t) -> hipError_t;
        fn hipStreamQuery(stream: hipStream_t) -> hipError_t;
        fn hipStreamSynchronize(stream: hipStream_t) -> hipError_t;
        fn hipStreamWaitEvent(stream: hipStream_t, event: hipEvent_t, flags: c_uint) -> hipError_t;
        fn hipStreamAddCallback(
            stream: hipStream_t,
            callback: hipStreamCallback_t,
            data: *mut c_void,
            flags: c_uint,
        ) -> hipError_t;

        fn hipEventCreateWithFlags(event: *mut hipEvent_t, flags: c_uint) -> hipError_t;
        fn hipEventDestroy(event: hipEvent_t) -> hipError_t;
        fn hipEventRecord(event: hipEvent_t, stream: hipStream_t) -> hipError_t;
        fn hipEventQuery(event: hipEvent_t) -> hipError_t;
        fn hipEventSynchronize(event: hipEvent_t) -> hipError_t;
        fn hipEventElapsedTime(
            milliseconds: *mut c_float,
            start: hipEvent_t,
            end: hipEvent_t,
        ) -> hipError_t;

        fn hipModuleLoadData(module: *mut hipModule_t, image: *const c_void) -> hipError_t;
        fn hipModuleUnload(module: hipModule_t) -> hipError_t;
        fn hipModuleGetFunction(
            function: *mut hipFunction_t,
            module: hipModule_t,
            name: *const c_char,
        ) -> hipError_t;
        fn hipModuleGetGlobal(
            address: *mut hipDeviceptr_t,
            length: *mut usize,
            module: hipModule_t,
            name: *const c_char,
        ) -> hipError_t;

        fn hipFuncGetAttribute(
            value: *mut c_int,
            attribute: hipFunction_attribute,
            function: hipFunction_t,
        ) -> hipError_t;
        fn hipModuleOccupancyMaxPotentialBlockSize(
            blocks: *mut c_int,
            block_threads: *mut c_int,
            function: hipFunction_t,
            shared_size: usize,
            max_block_threads: c_int,
        ) -> hipError_t;
        fn hipModuleLaunchKernel(
            function: hipFunction_t,
            grid_x: c_uint,
            grid_y: c_uint,
            grid_z: c_uint,
            block_x: c_uint,
            block_y: c_uint,
            block_z: c_uint,
            shared_size: c_uint,
            stream: hipStream_t,
            params: *mut *mut c_void,
            extra: *mut *mut c_void,
        ) -> hipError_t;
    }

    optional {
        // From ROCm 5.1.
        fn hipDeviceGetUuid(uuid: *mut hipUUID, device: hipDevice_t) -> hipError_t;
        // From ROCm 5.2.
        fn hipThreadExchangeStreamCaptureMode(mode: *mut hipStreamCaptureMode) -> hipError_t;
        // From ROCm 5.3.
        fn hipDeviceSetLimit(limit: hipLimit_t, value: usize) -> hipError_t;
        // Called on ROCm 5 alone: later releases do not say which struct this symbol fills.
        fn hipGetDeviceProperties(properties: *mut hipDeviceProp_t, ordinal: c_int) -> hipError_t;
        // From ROCm 6.
        fn hipGetDevicePropertiesR0600(
            properties: *mut hipDeviceProp_tR0600,
            ordinal: c_int,
        ) -> hipError_t;
    }
}
