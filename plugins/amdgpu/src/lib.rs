//! Tenon's reference plugin for AMD GPUs, on HIP's module API. One binary serves ROCm 5, 6 and 7.
//!
//! HIP looks like CUDA and differs in meaning:
//!
//! - It has **a current device** for each thread and no contexts. Every call saves and restores it.
//! - **Recording a pending event again is undefined**, so each record gets a HIP event of its own.
//! - **A fault may abort the process**, so its devices do not claim `CAP_SURVIVES_FAULT`.
//! - It may read a kernel's arguments **whatever size it is told**, so where the image does not tell
//!   their layout, it is given a buffer of the largest size.

mod device;
mod driver;
mod launch;
mod memory;
mod module;
mod platform;
mod stream;

use tenon_sdk::Manifest;

const MANIFEST: Manifest = Manifest::new("amdgpu", env!("CARGO_PKG_VERSION"))
    .abi(1, 1)
    .formats(&["amdgpu-code-object", "clang-offload-bundle"]);

tenon_sdk::export!(platform::Hip);
