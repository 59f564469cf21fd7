//! The one list of the ABI's structs. Their traits here, their readers and writers in
//! `tenon/plugin.h` and their layouts in the snapshots all come from it.

use core::ffi::CStr;

use crate::extension::*;
use crate::native::{NATIVE_HANDLES, NativeHandles};
use crate::sized::Sealed;
use crate::slots::first_missing;
use crate::*;

/// Each struct stands with the fewest bytes that any version may state, and an extension's table
/// with its name too.
macro_rules! structs {
    (
        $($role:ident { $($name:ident: $min_size:expr $(=> $extension:ident)?,)* })*
    ) => {
        $($(
            impl Sealed for $name {}

            impl Growable for $name {
                const MIN_SIZE: u32 = $min_size;
            }

            impl Default for $name {
                #[inline]
                fn default() -> Self {
                    // SAFETY: integers, raw pointers and optional functions are all valid when zero.
                    let zeroed: Self = unsafe { core::mem::zeroed() };
                    Self { size: size_of::<Self>() as u32, ..zeroed }
                }
            }

            const _: () = assert!($min_size <= size_of::<$name>());

            $(impl Extension for $name {
                const NAME: &'static CStr = $extension;

                fn first_missing(&self) -> Option<&'static str> {
                    // SAFETY: an extension's table has only slots after its first 8 bytes.
                    unsafe { first_missing(self, stringify!($name), self.size, Self::MIN_SIZE) }
                }
            })?
        )*)*

        /// Every struct that has a `size`.
        #[cfg(feature = "unstable-layouts")]
        pub const STRUCTS: &[Listed] = &[$($(Listed {
            layout: <$name as abi_stable::StableAbi>::LAYOUT,
            role: Role::$role,
            min_size: $min_size,
        },)*)*];
    };
}

structs! {
    Other {
        Host: 8,
        Plugin: 8,
        Error: 24,
        NativeHandles: 24 => NATIVE_HANDLES,
        HostMemory: 32 => HOST_MEMORY,
        PeerCopy: 16 => PEER_COPY,
        HostCallback: 16 => HOST_CALLBACK,
        ManagedMemory: 24 => MANAGED_MEMORY,
        StridedCopy: 16 => STRIDED_COPY,
        PatternFill: 16 => PATTERN_FILL,
        DeviceLimits: 24 => DEVICE_LIMITS,
    }
    PluginReads {
        Services: 8,
        DeviceOptions: 16,
        KernelDesc: 40,
        LaunchDesc: 64,
        StridedDesc: 88,
        ForeignRanges: 24 => FOREIGN_RANGES,
    }
    PluginWrites {
        PlatformInfo: 264,
        DeviceInfo: 472,
        PoolStats: 32,
        MemoryInfo: 24,
        KernelInfo: 16,
    }
}

/// A struct of the list, as Tenon's own tooling sees it.
#[cfg(feature = "unstable-layouts")]
#[derive(Clone, Copy, Debug)]
pub struct Listed {
    /// What the compiler laid out.
    pub layout: &'static abi_stable::type_layout::TypeLayout,
    /// Which helper `tenon/plugin.h` has for it.
    pub role: Role,
    /// Its [`Growable::MIN_SIZE`].
    pub min_size: u32,
}

/// What a plugin does with a struct.
#[cfg(feature = "unstable-layouts")]
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// It reads the host's.
    PluginReads,
    /// It fills the host's.
    PluginWrites,
    /// It owns the struct, or a helper handles it.
    Other,
}
