//! Tenon's reference plugin for NVIDIA GPUs, on the CUDA driver API.
//!
//! - It works in each device's **primary context**, which it shares with the CUDA runtime and with
//!   the application, and whose flags it leaves alone.
//! - A call that needs that context **pushes and pops it**, unless it is the caller's current one.
//! - It queues work only on **non-blocking streams of its own**. The driver's synchronous copies go
//!   through the default stream, and may return before the data has arrived.
//! - It **never relies on a host callback** to learn that work has ended.

mod context;
mod current_device;
mod device;
mod driver;
mod extensions;
mod launch;
mod memory;
mod module;
mod platform;
mod stream;

use tenon_sdk::Manifest;

const MANIFEST: Manifest =
    Manifest::new("cuda", env!("CARGO_PKG_VERSION")).abi(1, 2).formats(&["ptx", "cubin", "fatbin"]);

tenon_sdk::export!(platform::Cuda);
