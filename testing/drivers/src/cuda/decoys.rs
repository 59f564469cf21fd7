//! Symbols that a real driver exports beside the right ones, and that do something else.

use tenon_sim_engine::code::Code;
use tenon_sim_engine::misuse;

macro_rules! decoys {
    ($why:literal: $($name:ident)*) => {$(
        #[unsafe(no_mangle)]
        extern "C" fn $name() -> Code {
            super::at_any_time(stringify!($name), |_| misuse!($why))
        }
    )*};
}

decoys! { "this is an old version, and cuda.h means its `_v2`":
    cuDeviceTotalMem cuMemGetInfo cuMemAlloc cuMemFree cuMemAllocHost cuMemcpyHtoD cuMemcpyDtoH
    cuMemcpyDtoD cuMemcpyHtoDAsync cuMemcpyDtoHAsync cuMemcpyDtoDAsync cuMemsetD8 cuModuleGetGlobal
    cuCtxCreate cuCtxDestroy cuCtxPushCurrent cuCtxPopCurrent cuStreamDestroy cuEventDestroy
    cuMemcpy2DAsync cuMemHostGetDevicePointer cuMemHostRegister
}

decoys! { "this newer version takes other parameters":
    cuCtxSynchronize_v2 cuCtxGetDevice_v2 cuCtxCreate_v3 cuCtxCreate_v4
}

decoys! { "this is the variant for per-thread default streams":
    cuLaunchKernel_ptsz cuMemcpyHtoDAsync_v2_ptsz cuMemcpyDtoHAsync_v2_ptsz
    cuMemcpyDtoDAsync_v2_ptsz cuMemsetD8Async_ptsz cuStreamQuery_ptsz cuStreamSynchronize_ptsz
    cuStreamWaitEvent_ptsz cuEventRecord_ptsz
}
