//! The enumerations, with those of their values that this library uses.

macro_rules! enumerations {
    ($($type:ident { $($name:ident = $value:literal,)* })*) => {
        $(
            pub type $type = u32;
            $(pub const $name: $type = $value;)*
        )*

        #[cfg(test)]
        #[allow(dead_code, reason = "only the test that includes this module reads it")]
        pub const ENUMERATIONS: &[(&str, &[(&str, u32)])] =
            &[$((stringify!($type), &[$((stringify!($name), $name)),*])),*];
    };
}

enumerations! {
    ol_alloc_type_t {
        OL_ALLOC_TYPE_HOST = 0,
        OL_ALLOC_TYPE_DEVICE = 1,
        OL_ALLOC_TYPE_MANAGED = 2,
    }
    ol_device_fp_capability_flag_t {
        OL_DEVICE_FP_CAPABILITY_FLAG_CORRECTLY_ROUNDED_DIVIDE_SQRT = 1,
        OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_NEAREST = 2,
        OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_ZERO = 4,
        OL_DEVICE_FP_CAPABILITY_FLAG_ROUND_TO_INF = 8,
        OL_DEVICE_FP_CAPABILITY_FLAG_INF_NAN = 16,
        OL_DEVICE_FP_CAPABILITY_FLAG_DENORM = 32,
        OL_DEVICE_FP_CAPABILITY_FLAG_FMA = 64,
    }
    ol_device_info_t {
        OL_DEVICE_INFO_TYPE = 0,
        OL_DEVICE_INFO_PLATFORM = 1,
        OL_DEVICE_INFO_NAME = 2,
        OL_DEVICE_INFO_PRODUCT_NAME = 3,
        OL_DEVICE_INFO_UID = 4,
        OL_DEVICE_INFO_VENDOR = 5,
        OL_DEVICE_INFO_DRIVER_VERSION = 6,
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE = 7,
        OL_DEVICE_INFO_MAX_WORK_GROUP_SIZE_PER_DIMENSION = 8,
        OL_DEVICE_INFO_MAX_WORK_SIZE = 9,
        OL_DEVICE_INFO_MAX_WORK_SIZE_PER_DIMENSION = 10,
        OL_DEVICE_INFO_VENDOR_ID = 11,
        OL_DEVICE_INFO_NUM_COMPUTE_UNITS = 12,
        OL_DEVICE_INFO_MAX_CLOCK_FREQUENCY = 13,
        OL_DEVICE_INFO_MEMORY_CLOCK_RATE = 14,
        OL_DEVICE_INFO_ADDRESS_BITS = 15,
        OL_DEVICE_INFO_MAX_MEM_ALLOC_SIZE = 16,
        OL_DEVICE_INFO_GLOBAL_MEM_SIZE = 17,
        OL_DEVICE_INFO_WORK_GROUP_LOCAL_MEM_SIZE = 18,
        OL_DEVICE_INFO_SINGLE_FP_CONFIG = 19,
        OL_DEVICE_INFO_DOUBLE_FP_CONFIG = 20,
        OL_DEVICE_INFO_HALF_FP_CONFIG = 21,
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_CHAR = 22,
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_SHORT = 23,
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_INT = 24,
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_LONG = 25,
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_FLOAT = 26,
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_DOUBLE = 27,
        OL_DEVICE_INFO_NATIVE_VECTOR_WIDTH_HALF = 28,
    }
    ol_device_type_t {
        OL_DEVICE_TYPE_DEFAULT = 0,
        OL_DEVICE_TYPE_GPU = 2,
        OL_DEVICE_TYPE_CPU = 3,
        OL_DEVICE_TYPE_HOST = 4,
    }
    ol_errc_t {
        OL_ERRC_INVALID_BINARY = 3,
        OL_ERRC_INVALID_NULL_POINTER = 4,
        OL_ERRC_INVALID_ARGUMENT = 5,
        OL_ERRC_NOT_FOUND = 6,
        OL_ERRC_OUT_OF_RESOURCES = 7,
        OL_ERRC_INVALID_SIZE = 8,
        OL_ERRC_INVALID_ENUMERATION = 9,
        OL_ERRC_UNSUPPORTED = 13,
        OL_ERRC_BACKEND_FAILURE = 17,
        OL_ERRC_UNINITIALIZED = 18,
        OL_ERRC_INVALID_NULL_HANDLE = 19,
        OL_ERRC_INVALID_PLATFORM = 20,
        OL_ERRC_INVALID_DEVICE = 21,
        OL_ERRC_INVALID_QUEUE = 22,
        OL_ERRC_INVALID_EVENT = 23,
        OL_ERRC_SYMBOL_KIND = 24,
    }
    ol_event_info_t {
        OL_EVENT_INFO_QUEUE = 0,
        OL_EVENT_INFO_IS_COMPLETE = 1,
    }
    ol_mem_info_t {
        OL_MEM_INFO_DEVICE = 0,
        OL_MEM_INFO_BASE = 1,
        OL_MEM_INFO_SIZE = 2,
        OL_MEM_INFO_TYPE = 3,
    }
    ol_platform_backend_t {
        OL_PLATFORM_BACKEND_UNKNOWN = 0,
        OL_PLATFORM_BACKEND_CUDA = 1,
        OL_PLATFORM_BACKEND_AMDGPU = 2,
        OL_PLATFORM_BACKEND_HOST = 4,
    }
    ol_platform_info_t {
        OL_PLATFORM_INFO_NAME = 0,
        OL_PLATFORM_INFO_VENDOR_NAME = 1,
        OL_PLATFORM_INFO_VERSION = 2,
        OL_PLATFORM_INFO_BACKEND = 3,
    }
    ol_queue_info_t {
        OL_QUEUE_INFO_DEVICE = 0,
        OL_QUEUE_INFO_EMPTY = 1,
    }
    ol_symbol_info_t {
        OL_SYMBOL_INFO_KIND = 0,
        OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS = 1,
        OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE = 2,
    }
    ol_symbol_kind_t {
        OL_SYMBOL_KIND_KERNEL = 0,
        OL_SYMBOL_KIND_GLOBAL_VARIABLE = 1,
    }
}
