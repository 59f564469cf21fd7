//! Write a Tenon device plugin in Rust.
//!
//! Implement [`Platform`] and the traits behind [`Device`], then [`export!`] the platform from a
//! `cdylib`. `tenon new NAME --lang rust` writes a working plugin to start from.
//!
//! # Design
//!
//! A plugin says how to do one thing with its driver. What is the same for every driver lives here,
//! once:
//!
//! - **The manifest, the entry point and the table**, with version negotiation and sized structs.
//! - **Panics** stop at the boundary and become `FAILED`.
//! - **Validation** of indices, flags, kernel descriptions, launch geometry and argument size. A
//!   plugin never sees a length of 0 or a launch past the limits in its [`DeviceInfo`].
//! - **The stream pool and blocking calls.** A plugin makes streams and queues work on them. A
//!   blocking call does not return while its work may still run: after a wait that fails, it waits
//!   and queries again. If the driver answers neither for about 5 s, the process aborts.
//! - **Live objects.** Closing a device waits for its streams, then drops its kernels, modules and
//!   events, frees its memory, drops its streams and drops the device, in that order.
//! - **A full heap** gives `OUT_OF_MEMORY` once the instance has started. Releasing, closing and
//!   shutting down allocate nothing, and [`Error::new`] never aborts.
//! - **A lost device stays lost.** After one `DEVICE_LOST`, later work does not reach the plugin.
//!
//! A plugin is for ABI 1.0 until its manifest says otherwise. To claim 1.1 or 1.2, implement the
//! methods marked "Since" that version or an earlier one, and say so with [`Manifest::abi`]. A plugin
//! of any version may offer the standard [`Extensions`].
//!
//! Any method may be called from any thread, at the same time as any other, and from a library's
//! constructor. So hold no lock across a call that may enter the dynamic loader.

mod blocking;
mod error;
mod extension;
mod heap;
mod host;
mod info;
mod launch;
mod live;
mod manifest;
mod open;
mod pool;
mod signature;
mod table;
mod traits;
mod wait;

pub use error::{Error, Result};
pub use extension::{
    Callback, DeviceLimits, Direction, Extensions, HostCallback, HostMemory, Limit, ManagedMemory,
    PatternFill, PeerCopy, Strided, StridedCopy,
};
pub use host::Host;
pub use info::{DeviceInfo, KernelInfo, MemoryInfo};
pub use launch::Launch;
pub use manifest::Manifest;
#[doc(hidden)]
pub use manifest::Note;
pub use signature::Signature;
pub use table::{device_from_handle, register, stream_from_handle};
pub use tenon_abi as abi;
pub use tenon_abi::status;
pub use traits::{Device, Kernels, Memory, MemoryKind, Modules, Platform, Streams};

/// Makes this `cdylib` a plugin: writes the [`Platform`]'s manifest into an ELF note, and exports
/// the entry point.
#[macro_export]
macro_rules! export {
    ($platform:ty) => {
        const _: () = {
            const MANIFEST: $crate::Manifest = <$platform as $crate::Platform>::MANIFEST;

            #[used]
            #[unsafe(link_section = ".note.tenon")]
            static NOTE: $crate::Note<{ MANIFEST.note_size() }> = $crate::Note::new(&MANIFEST);

            #[unsafe(no_mangle)]
            unsafe extern "C" fn tenon_plugin_register(
                host: *const $crate::abi::Host,
                plugin: *mut $crate::abi::Plugin,
            ) -> $crate::abi::Status {
                // SAFETY: the host keeps its side of the handshake.
                unsafe { $crate::register::<$platform>(host, plugin) }
            }
        };
    };
}
