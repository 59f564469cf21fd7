//! Tenon's reference plugin for NVIDIA GPUs, on the CUDA driver API.
//!
//! - It works in each device's **primary context**, which it shares with the CUDA runtime and with
//!   the application, and whose flags it leaves alone.
//! - Every call **pushes that context and pops it again**, so the caller's stays current.
//! - It queues work only on **non-blocking streams of its own**. The driver's synchronous copies go
//!   through the default stream, and may return before the data has arrived.
//! - It uses **no host callbacks**: the driver skips them once a context has faulted.

mod device;
mod driver;
mod launch;
mod memory;
mod module;
mod platform;
mod stream;

use tenon_sdk::Manifest;

const MANIFEST: Manifest =
    Manifest::new("cuda", env!("CARGO_PKG_VERSION")).abi(1, 1).formats(&["ptx", "cubin", "fatbin"]);

tenon_sdk::export!(platform::Cuda);
