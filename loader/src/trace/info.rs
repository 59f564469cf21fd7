//! The structs that a plugin fills, as text.

use std::ffi::c_char;
use std::fmt;
use std::mem::offset_of;

use tenon_abi::{DeviceInfo, KernelInfo, MemoryInfo, PlatformInfo, PoolStats};

use super::{is, kind};

/// A copy of any of them. Any bytes are a valid one.
#[derive(Clone, Copy, Debug)]
pub(super) struct Info {
    /// Before the call, the struct's capacity. After it, how many of `bytes` were filled.
    length: usize,
    bytes: [u8; size_of::<DeviceInfo>()],
}

impl Info {
    pub const EMPTY: Self = Self { length: 0, bytes: [0; size_of::<DeviceInfo>()] };

    /// # Safety
    ///
    /// `size` is the start of a sized struct.
    pub unsafe fn note_capacity(&mut self, size: *const u32) {
        // SAFETY: the caller vouches for it.
        self.length = unsafe { *size } as usize;
    }

    /// Copies what the plugin says that it filled, as far as the struct had room.
    ///
    /// # Safety
    ///
    /// The struct whose capacity was noted is still at `size`, and was as long as it stated.
    pub unsafe fn note_contents(&mut self, size: *const u32) {
        // SAFETY: no more is read than the capacity.
        unsafe {
            self.length = self.length.min(*size as usize).min(self.bytes.len());
            self.bytes.as_mut_ptr().copy_from_nonoverlapping(size.cast(), self.length);
        }
    }
}

macro_rules! structs {
    ($($kind:ident $type:ident: $($field:ident)*;)*) => {
        /// How to show a `T` that a plugin fills, if it is one of these structs.
        pub(super) fn kind_of<T: 'static>() -> Option<u8> {
            $(if is::<T, $type>() {
                return Some(kind::$kind);
            })*
            None
        }

        impl Info {
            /// Writes the fields that were filled.
            pub fn write(&self, f: &mut fmt::Formatter<'_>, kind: u8) -> fmt::Result {
                match kind {
                    $(kind::$kind => {
                        const { assert!(size_of::<$type>() <= size_of::<DeviceInfo>()) };
                        // SAFETY: the struct fits, and any bytes are a valid one.
                        let it = unsafe { self.bytes.as_ptr().cast::<$type>().read_unaligned() };
                        write!(f, "{{size={}", it.size)?;
                        $(if offset_of!($type, $field) + size_of_val(&it.$field) <= self.length {
                            write!(f, ", {}=", stringify!($field))?;
                            it.$field.write(f)?;
                        })*
                        f.write_str("}")
                    })*
                    _ => Ok(()),
                }
            }
        }
    };
}

structs! {
    OUT_PLATFORM_INFO PlatformInfo: flags driver;
    OUT_DEVICE_INFO DeviceInfo:
        kind capabilities memory_size max_grid max_axis_threads max_block max_block_threads
        max_shared_size max_args_size alignment compute_units uuid pci_address architecture name
        max_allocation_size timer_frequency warp_size max_resident_threads clock_mhz
        memory_clock_mhz vendor_id vendor;
    OUT_MEMORY_INFO MemoryInfo: free_size total_size;
    OUT_KERNEL_INFO KernelInfo:
        max_block_threads max_shared_size suggested_block_threads required_block;
    OUT_POOL_STATS PoolStats: limit streams leased draining idle blocking_streams blocking_limit;
}

trait Field {
    fn write(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result;
}

macro_rules! fields {
    ($($($type:ty),* => |$it:ident, $f:ident| $body:expr;)*) => {$($(
        impl Field for $type {
            fn write(&self, $f: &mut fmt::Formatter<'_>) -> fmt::Result {
                let $it = self;
                $body
            }
        }
    )*)*};
}

fields! {
    u32, u64 => |number, f| write!(f, "{number}");
    [u32; 3], [u64; 3] => |axes, f| write!(f, "{}x{}x{}", axes[0], axes[1], axes[2]);
    [u8; 16] => |uuid, f| write!(f, "{:032x}", u128::from_be_bytes(*uuid));
    [c_char; 32], [c_char; 64], [c_char; 256] => |text, f| {
        let bytes = text.map(|it| it.to_ne_bytes()[0]);
        let text = bytes.split(|&byte| byte == 0).next().unwrap_or_default();
        write!(f, "\"{}\"", text.escape_ascii())
    };
}
