//! Reads bytes and runs nothing: plugin manifests, device images and offload entry tables.
//!
//! Internal to Tenon: any release may change this crate.

#![forbid(unsafe_code)]

pub mod cpu_image;
pub mod image;
pub mod machine;
pub mod offload;
#[cfg(feature = "manifest")]
pub mod plugin;
mod segments;
#[cfg(feature = "snapshot")]
pub mod snapshot;
