//! All that the plugin uses of `cuda.h`. `make test-real` checks each line against that header.
//!
//! A function is named by its exact symbol. The name without `_v2` is an older function, and a later
//! suffix may take other parameters.

#![allow(non_camel_case_types, non_snake_case, reason = "the names are those of cuda.h")]

use std::ffi::{c_char, c_float, c_int, c_uint, c_void};

tenon_plugin_support::vendor_api! {
    linked = cust::sys;

    types {
        /// An integer and not an enum, since each driver adds codes.
        CUresult = c_int;
        CUdevice = c_int;
        CUdeviceptr = u64;
        CUcontext = *mut c_void;
        CUstream = *mut c_void;
        CUevent = *mut c_void;
        CUmodule = *mut c_void;
        CUfunction = *mut c_void;
        CUdevice_attribute = c_int;
        CUfunction_attribute = c_int;
        CUjit_option = c_int;
        CUarray = *mut c_void;
        CUlimit = c_int;
        CUmemorytype = c_int;
        CUstreamCaptureMode = c_int;
        CUuuid = [u8; 16];
        /// A function pointer, which is always null here.
        CUoccupancyB2DSize = *mut c_void;
        /// A function pointer.
        CUstreamCallback = *mut c_void;
    }

    structs {
        CUDA_MEMCPY2D {
            srcXInBytes: usize,
            srcY: usize,
            srcMemoryType: CUmemorytype,
            srcHost: *const c_void,
            srcDevice: CUdeviceptr,
            srcArray: CUarray,
            srcPitch: usize,
            dstXInBytes: usize,
            dstY: usize,
            dstMemoryType: CUmemorytype,
            dstHost: *mut c_void,
            dstDevice: CUdeviceptr,
            dstArray: CUarray,
            dstPitch: usize,
            WidthInBytes: usize,
            Height: usize,
        }
    }

    constants {
        CUDA_SUCCESS: CUresult = 0;
        CUDA_ERROR_INVALID_VALUE: CUresult = 1;
        CUDA_ERROR_OUT_OF_MEMORY: CUresult = 2;
        CUDA_ERROR_NOT_INITIALIZED: CUresult = 3;
        CUDA_ERROR_DEINITIALIZED: CUresult = 4;
        CUDA_ERROR_STUB_LIBRARY: CUresult = 34;
        CUDA_ERROR_DEVICE_UNAVAILABLE: CUresult = 46;
        CUDA_ERROR_NO_DEVICE: CUresult = 100;
        CUDA_ERROR_INVALID_IMAGE: CUresult = 200;
        CUDA_ERROR_INVALID_CONTEXT: CUresult = 201;
        CUDA_ERROR_NO_BINARY_FOR_GPU: CUresult = 209;
        CUDA_ERROR_ECC_UNCORRECTABLE: CUresult = 214;
        CUDA_ERROR_UNSUPPORTED_LIMIT: CUresult = 215;
        CUDA_ERROR_INVALID_PTX: CUresult = 218;
        CUDA_ERROR_NVLINK_UNCORRECTABLE: CUresult = 220;
        CUDA_ERROR_JIT_COMPILER_NOT_FOUND: CUresult = 221;
        CUDA_ERROR_UNSUPPORTED_PTX_VERSION: CUresult = 222;
        CUDA_ERROR_JIT_COMPILATION_DISABLED: CUresult = 223;
        CUDA_ERROR_UNSUPPORTED_DEVSIDE_SYNC: CUresult = 225;
        CUDA_ERROR_CONTAINED: CUresult = 226;
        CUDA_ERROR_INVALID_SOURCE: CUresult = 300;
        CUDA_ERROR_SHARED_OBJECT_SYMBOL_NOT_FOUND: CUresult = 302;
        CUDA_ERROR_SHARED_OBJECT_INIT_FAILED: CUresult = 303;
        CUDA_ERROR_OPERATING_SYSTEM: CUresult = 304;
        CUDA_ERROR_NOT_FOUND: CUresult = 500;
        CUDA_ERROR_NOT_READY: CUresult = 600;
        CUDA_ERROR_ILLEGAL_ADDRESS: CUresult = 700;
        CUDA_ERROR_LAUNCH_OUT_OF_RESOURCES: CUresult = 701;
        CUDA_ERROR_LAUNCH_TIMEOUT: CUresult = 702;
        CUDA_ERROR_CONTEXT_IS_DESTROYED: CUresult = 709;
        CUDA_ERROR_ASSERT: CUresult = 710;
        CUDA_ERROR_HOST_MEMORY_ALREADY_REGISTERED: CUresult = 712;
        CUDA_ERROR_HARDWARE_STACK_ERROR: CUresult = 714;
        CUDA_ERROR_LAUNCH_FAILED: CUresult = 719;
        CUDA_ERROR_TENSOR_MEMORY_LEAK: CUresult = 721;
        CUDA_ERROR_NOT_SUPPORTED: CUresult = 801;
        CUDA_ERROR_SYSTEM_NOT_READY: CUresult = 802;
        CUDA_ERROR_SYSTEM_DRIVER_MISMATCH: CUresult = 803;
        CUDA_ERROR_COMPAT_NOT_SUPPORTED_ON_DEVICE: CUresult = 804;
        CUDA_ERROR_MPS_CLIENT_TERMINATED: CUresult = 810;
        CUDA_ERROR_EXTERNAL_DEVICE: CUresult = 911;
        CUDA_ERROR_INVALID_CLUSTER_SIZE: CUresult = 912;
        CUDA_ERROR_UNKNOWN: CUresult = 999;

        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK: CUdevice_attribute = 1;
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X: CUdevice_attribute = 2;
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Y: CUdevice_attribute = 3;
        CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z: CUdevice_attribute = 4;
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X: CUdevice_attribute = 5;
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Y: CUdevice_attribute = 6;
        CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z: CUdevice_attribute = 7;
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK: CUdevice_attribute = 8;
        CU_DEVICE_ATTRIBUTE_WARP_SIZE: CUdevice_attribute = 10;
        CU_DEVICE_ATTRIBUTE_CLOCK_RATE: CUdevice_attribute = 13;
        CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT: CUdevice_attribute = 16;
        CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY: CUdevice_attribute = 19;
        CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE: CUdevice_attribute = 36;
        CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR: CUdevice_attribute = 39;
        CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING: CUdevice_attribute = 41;
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR: CUdevice_attribute = 75;
        CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR: CUdevice_attribute = 76;
        CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS: CUdevice_attribute = 88;
        CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS: CUdevice_attribute = 89;
        CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN: CUdevice_attribute = 97;
        CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED: CUdevice_attribute = 99;

        CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK: CUfunction_attribute = 0;
        CU_FUNC_ATTRIBUTE_SHARED_SIZE_BYTES: CUfunction_attribute = 1;
        CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES: CUfunction_attribute = 8;

        CU_JIT_ERROR_LOG_BUFFER: CUjit_option = 5;
        CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES: CUjit_option = 6;

        CU_MEMHOSTALLOC_PORTABLE: c_uint = 1;
        CU_MEMHOSTALLOC_DEVICEMAP: c_uint = 2;
        CU_MEMHOSTREGISTER_PORTABLE: c_uint = 1;
        CU_MEMHOSTREGISTER_DEVICEMAP: c_uint = 2;
        CU_MEM_ATTACH_GLOBAL: c_uint = 1;
        CU_MEMORYTYPE_HOST: CUmemorytype = 1;
        CU_MEMORYTYPE_DEVICE: CUmemorytype = 2;
        CU_LIMIT_STACK_SIZE: CUlimit = 0;
        CU_LIMIT_MALLOC_HEAP_SIZE: CUlimit = 2;
        CU_STREAM_NON_BLOCKING: c_uint = 1;
        CU_STREAM_CAPTURE_MODE_RELAXED: CUstreamCaptureMode = 2;
        CU_EVENT_DEFAULT: c_uint = 0;
        CU_EVENT_DISABLE_TIMING: c_uint = 2;

        CU_LAUNCH_PARAM_END: usize = 0;
        CU_LAUNCH_PARAM_BUFFER_POINTER: usize = 1;
        CU_LAUNCH_PARAM_BUFFER_SIZE: usize = 2;
    }

    required {
        fn cuInit(flags: c_uint) -> CUresult;
        fn cuDriverGetVersion(version: *mut c_int) -> CUresult;
        fn cuGetErrorName(code: CUresult, name: *mut *const c_char) -> CUresult;

        fn cuDeviceGetCount(count: *mut c_int) -> CUresult;
        fn cuDeviceGet(device: *mut CUdevice, ordinal: c_int) -> CUresult;
        fn cuDeviceGetName(name: *mut c_char, capacity: c_int, device: CUdevice) -> CUresult;
        fn cuDeviceGetPCIBusId(id: *mut c_char, capacity: c_int, device: CUdevice) -> CUresult;
        fn cuDeviceTotalMem_v2(size: *mut usize, device: CUdevice) -> CUresult;
        fn cuDeviceGetAttribute(
            value: *mut c_int,
            attribute: CUdevice_attribute,
            device: CUdevice,
        ) -> CUresult;

        fn cuDevicePrimaryCtxRetain(context: *mut CUcontext, device: CUdevice) -> CUresult;
        fn cuDevicePrimaryCtxRelease_v2(device: CUdevice) -> CUresult;
        fn cuCtxGetLimit(value: *mut usize, limit: CUlimit) -> CUresult;
        fn cuCtxSetLimit(limit: CUlimit, value: usize) -> CUresult;
        fn cuCtxGetCurrent(context: *mut CUcontext) -> CUresult;
        fn cuCtxPushCurrent_v2(context: CUcontext) -> CUresult;
        fn cuCtxPopCurrent_v2(context: *mut CUcontext) -> CUresult;

        fn cuMemGetInfo_v2(free: *mut usize, total: *mut usize) -> CUresult;
        fn cuMemAlloc_v2(address: *mut CUdeviceptr, length: usize) -> CUresult;
        fn cuMemAllocManaged(address: *mut CUdeviceptr, length: usize, flags: c_uint) -> CUresult;
        fn cuMemFree_v2(address: CUdeviceptr) -> CUresult;
        fn cuMemHostAlloc(pointer: *mut *mut c_void, length: usize, flags: c_uint) -> CUresult;
        fn cuMemFreeHost(pointer: *mut c_void) -> CUresult;
        fn cuMemcpyHtoDAsync_v2(
            to: CUdeviceptr,
            from: *const c_void,
            length: usize,
            stream: CUstream,
        ) -> CUresult;
        fn cuMemcpyDtoHAsync_v2(
            to: *mut c_void,
            from: CUdeviceptr,
            length: usize,
            stream: CUstream,
        ) -> CUresult;
        fn cuMemcpyDtoDAsync_v2(
            to: CUdeviceptr,
            from: CUdeviceptr,
            length: usize,
            stream: CUstream,
        ) -> CUresult;
        fn cuMemsetD8Async(to: CUdeviceptr, value: u8, length: usize, stream: CUstream) -> CUresult;
        fn cuMemsetD16Async(to: CUdeviceptr, value: u16, count: usize, stream: CUstream) -> CUresult;
        fn cuMemsetD32Async(
            to: CUdeviceptr,
            value: c_uint,
            count: usize,
            stream: CUstream,
        ) -> CUresult;
        fn cuMemcpyPeerAsync(
            to: CUdeviceptr,
            to_context: CUcontext,
            from: CUdeviceptr,
            from_context: CUcontext,
            length: usize,
            stream: CUstream,
        ) -> CUresult;

        fn cuStreamCreate(stream: *mut CUstream, flags: c_uint) -> CUresult;
        fn cuStreamDestroy_v2(stream: CUstream) -> CUresult;
        fn cuStreamQuery(stream: CUstream) -> CUresult;
        fn cuStreamSynchronize(stream: CUstream) -> CUresult;
        fn cuStreamWaitEvent(stream: CUstream, event: CUevent, flags: c_uint) -> CUresult;
        fn cuStreamAddCallback(
            stream: CUstream,
            callback: CUstreamCallback,
            data: *mut c_void,
            flags: c_uint,
        ) -> CUresult;

        fn cuEventCreate(event: *mut CUevent, flags: c_uint) -> CUresult;
        fn cuEventDestroy_v2(event: CUevent) -> CUresult;
        fn cuEventRecord(event: CUevent, stream: CUstream) -> CUresult;
        fn cuEventQuery(event: CUevent) -> CUresult;
        fn cuEventSynchronize(event: CUevent) -> CUresult;
        // Not its `_v2`, which takes the same parameters but is only in drivers from CUDA 12.8.
        fn cuEventElapsedTime(milliseconds: *mut c_float, start: CUevent, end: CUevent) -> CUresult;

        fn cuModuleLoadDataEx(
            module: *mut CUmodule,
            image: *const c_void,
            count: c_uint,
            options: *mut CUjit_option,
            values: *mut *mut c_void,
        ) -> CUresult;
        fn cuModuleUnload(module: CUmodule) -> CUresult;
        fn cuModuleGetFunction(
            function: *mut CUfunction,
            module: CUmodule,
            name: *const c_char,
        ) -> CUresult;
        fn cuModuleGetGlobal_v2(
            address: *mut CUdeviceptr,
            length: *mut usize,
            module: CUmodule,
            name: *const c_char,
        ) -> CUresult;

        fn cuFuncGetAttribute(
            value: *mut c_int,
            attribute: CUfunction_attribute,
            function: CUfunction,
        ) -> CUresult;
        fn cuFuncSetAttribute(
            function: CUfunction,
            attribute: CUfunction_attribute,
            value: c_int,
        ) -> CUresult;
        fn cuOccupancyMaxPotentialBlockSize(
            blocks: *mut c_int,
            block_threads: *mut c_int,
            function: CUfunction,
            shared_size_for_block: CUoccupancyB2DSize,
            shared_size: usize,
            max_block_threads: c_int,
        ) -> CUresult;
        fn cuLaunchKernel(
            function: CUfunction,
            grid_x: c_uint,
            grid_y: c_uint,
            grid_z: c_uint,
            block_x: c_uint,
            block_y: c_uint,
            block_z: c_uint,
            shared_size: c_uint,
            stream: CUstream,
            params: *mut *mut c_void,
            extra: *mut *mut c_void,
        ) -> CUresult;
    }

    optional {
        // NVIDIA's drivers all have these five. The plugin can do without them on a partial one.
        fn cuThreadExchangeStreamCaptureMode(mode: *mut CUstreamCaptureMode) -> CUresult;
        fn cuMemcpy2DAsync_v2(copy: *const CUDA_MEMCPY2D, stream: CUstream) -> CUresult;
        fn cuMemHostRegister_v2(start: *mut c_void, length: usize, flags: c_uint) -> CUresult;
        fn cuMemHostUnregister(start: *mut c_void) -> CUresult;
        fn cuMemHostGetDevicePointer_v2(
            address: *mut CUdeviceptr,
            host: *mut c_void,
            flags: c_uint,
        ) -> CUresult;

        // From CUDA 11.4. Unlike its forerunner, it tells the MIG instances of one GPU apart.
        fn cuDeviceGetUuid_v2(uuid: *mut CUuuid, device: CUdevice) -> CUresult;
        // From CUDA 13.2.
        fn cuFuncGetParamCount(function: CUfunction, count: *mut usize) -> CUresult;
        // From CUDA 12.4.
        fn cuFuncGetParamInfo(
            function: CUfunction,
            index: usize,
            offset: *mut usize,
            size: *mut usize,
        ) -> CUresult;
    }
}
