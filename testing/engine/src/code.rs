//! Result codes. CUDA and HIP give these the same numbers, where both have them.

#![expect(missing_docs, reason = "the vendors' headers document them")]

/// What a driver call returns.
pub type Code = i32;

/// A value, or the code with which the driver call fails.
pub type Result<T = ()> = std::result::Result<T, Code>;

pub const SUCCESS: Code = 0;
pub const INVALID_VALUE: Code = 1;
pub const OUT_OF_MEMORY: Code = 2;
pub const NOT_INITIALIZED: Code = 3;
pub const DEINITIALIZED: Code = 4;
pub const INVALID_CONFIGURATION: Code = 9;
pub const INVALID_PITCH: Code = 12;
pub const STUB_LIBRARY: Code = 34;
pub const NO_DEVICE: Code = 100;
pub const INVALID_DEVICE: Code = 101;
pub const INVALID_IMAGE: Code = 200;
pub const INVALID_CONTEXT: Code = 201;
pub const NO_BINARY_FOR_GPU: Code = 209;
pub const UNSUPPORTED_LIMIT: Code = 215;
pub const INVALID_PTX: Code = 218;
pub const UNSUPPORTED_PTX_VERSION: Code = 222;
pub const SHARED_OBJECT_INIT_FAILED: Code = 303;
pub const OPERATING_SYSTEM: Code = 304;
pub const INVALID_HANDLE: Code = 400;
pub const NOT_FOUND: Code = 500;
pub const NOT_READY: Code = 600;
pub const ILLEGAL_ADDRESS: Code = 700;
pub const LAUNCH_OUT_OF_RESOURCES: Code = 701;
pub const CONTEXT_IS_DESTROYED: Code = 709;
pub const ALREADY_REGISTERED: Code = 712;
pub const NOT_REGISTERED: Code = 713;
pub const LAUNCH_FAILED: Code = 719;
pub const NOT_SUPPORTED: Code = 801;
pub const SYSTEM_DRIVER_MISMATCH: Code = 803;
pub const CAPTURE_UNSUPPORTED: Code = 900;
pub const CAPTURE_INVALIDATED: Code = 901;
pub const UNKNOWN: Code = 999;

/// Fails with `code` unless the condition holds.
pub fn require(condition: bool, code: Code) -> Result {
    if condition { Ok(()) } else { Err(code) }
}
