//! What the Rust clients of `libtenon.so.1` share: its calls as methods of its handles. Internal to
//! Tenon.
//!
//! A handle is a number that the runtime checks, so it is `Copy` and nothing is released when it is
//! dropped. Each method does what the function of the C API does, and `tenon/runtime.h` has the
//! rules. `CLIENT_LINK` in `capi/build.mk` links a client.

mod device;
mod error;
mod memory;
mod module;
mod nvptx;
mod stream;

pub use device::{Plugin, accepted_plugins, devices, init, shutdown};
pub use error::{Error, Result, call, call_for};
pub use memory::Range;

macro_rules! handles {
    ($($(#[$doc:meta])* $name:ident($raw:ty);)*) => {$(
        $(#[$doc])*
        #[derive(Clone, Copy, Debug, PartialEq, Eq)]
        pub struct $name(pub *mut $raw);
        // SAFETY: it is a number that the runtime checks, on any thread.
        unsafe impl Send for $name {}
        // SAFETY: as for `Send`.
        unsafe impl Sync for $name {}
    )*};
}

handles! {
    /// A device, until the last shutdown.
    Device(tenon_abi::Device);
    /// A lease of a stream, or [`Stream::BLOCKING`].
    Stream(tenon_abi::Stream);
    /// A point in a stream.
    Event(tenon_abi::Event);
    /// A loaded image.
    Module(tenon_abi::Module);
    /// An open kernel.
    Kernel(tenon_abi::Kernel);
    /// Registered images and entries.
    Program(tenon_capi_sys::Program);
}
