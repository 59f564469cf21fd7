//! Tenon's reference plugin for AMD GPUs, on HIP's module API. One binary serves ROCm 5, 6 and 7.
//!
//! HIP looks like CUDA and differs in meaning:
//!
//! - It has **a current device** for each thread and no contexts. Every call saves and restores it.
//! - **Recording a pending event again is undefined**, so each record gets a HIP event of its own.
//! - **A fault aborts the process**, or from ROCm 7 makes every later call fail while other work goes
//!   on. So its devices do not claim `CAP_SURVIVES_FAULT`.
//! - It **holds locks while it waits**, so a query must not always reach it.
//! - It **crashes on some images and names**, so the plugin reads each image itself first.
//! - It may read a kernel's arguments **whatever size it is told**, so where the image does not tell
//!   their layout, it is given a buffer of the largest size.

mod context;
mod device;
mod driver;
mod event;
mod extensions;
mod image;
mod launch;
mod memory;
mod module;
mod platform;
mod progress;
mod query_guard;
mod queue;
mod stream;

use tenon_sdk::Manifest;

const MANIFEST: Manifest = Manifest::new("amdgpu", env!("CARGO_PKG_VERSION"))
    .abi(1, 2)
    .formats(&["amdgpu-code-object", "clang-offload-bundle"]);

tenon_sdk::export!(platform::Hip);
