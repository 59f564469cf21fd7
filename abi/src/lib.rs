//! The versioned C ABI between the Tenon offload runtime and its device plugins.
//!
//! This crate is the contract and nothing else: `tenon/plugin.h` is generated from it. To write a
//! plugin in Rust, use `tenon-sdk`; to use devices, `tenon-runtime`. Start reading at [`Plugin`].
//!
//! # Design
//!
//! - **Mismatches are found before any plugin code runs.** A plugin carries a manifest in an ELF
//!   note, which the host judges from the file's bytes. The handshake, [`RegisterFn`], then
//!   confirms it, and no version surprise comes later.
//! - **Plain C.** Fixed-width integers, opaque handles, no enums, no bitfields and no implicit
//!   padding. Nothing unwinds across the boundary, and neither side frees what the other allocated.
//! - **A minor version only appends.** A struct that may grow begins with its `size`, and zero in
//!   a new field means the old behaviour. Build one with `..Default::default()`, which sets `size`,
//!   so that your code still compiles when it grows. Never name a `reserved` field: it is renamed
//!   when it gets a meaning. Nor match on a struct without `..`.
//! - **Each check lives once.** The host validates handles and ranges. The plugin validates
//!   images, flags, launch geometry and argument size.

#![no_std]

mod device;
pub mod extension;
mod handshake;
mod kernel;
mod layouts;
pub mod native;
mod platform;
mod sized;
mod slots;
pub mod status;
mod stream;
mod structs;
mod table;
mod version;

pub use device::*;
pub use handshake::*;
pub use kernel::*;
pub use platform::*;
pub use sized::Growable;
pub use slots::{Extension, parameter_names};
pub use status::{Error, Status};
pub use stream::*;
#[cfg(feature = "unstable-layouts")]
pub use structs::{Listed, Role, STRUCTS};
pub use table::*;
pub use version::{ParseVersionError, Version};
