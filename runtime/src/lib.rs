//! The Tenon offload runtime: devices, buffers, streams and launches over any plugin.
//!
//! ```no_run
//! use tenon_runtime::{Ptr, Runtime, Shape};
//!
//! let image = std::fs::read("saxpy.so")?;
//! let device = Runtime::new()?.devices_for(&image)?.remove(0);
//! // SAFETY: the image is ours.
//! let module = unsafe { device.load(&image) }?;
//! let saxpy = module.kernel::<(f32, Ptr<f32>, Ptr<f32>, u64)>("saxpy")?;
//!
//! let (x, y) = (device.buffer(&[1.0, 2.0])?, device.buffer(&[10.0, 20.0])?);
//! // SAFETY: the kernel takes these parameters, and touches only the first `n` of each array.
//! unsafe { saxpy.launch(Shape::covering(2, 256), (3.0, &x, &y, 2)) }?;
//! assert_eq!(y.to_vec()?, [13.0, 26.0]);
//! # Ok::<(), Box<dyn std::error::Error>>(())
//! ```
//!
//! # Design
//!
//! - **Nothing happens before it is needed.** [`Runtime::new`] only reads manifests. A plugin is
//!   loaded when its devices are asked for, and a device is opened at its first use.
//! - **Objects keep what they need alive**, so they may be dropped in any order.
//! - **Asynchronous work has a scope.** [`Stream::scope`] borrows all that its work uses, and waits
//!   before it returns. There is no guard to forget, so safe code cannot cause a use after free.
//! - **Loading and launching are `unsafe`**, since they run native code, and so is reaching into a
//!   module's variables. A plugin that the gate accepts is trusted, as any installed library is.
//! - **A steady launch or copy** allocates nothing, takes no lock, and writes nothing that threads
//!   share.

mod args;
mod buffer;
mod device;
#[doc(hidden)]
pub mod engine;
mod error;
mod host_buffer;
mod module;
mod profiler;
mod program;
mod queue;
mod runtime;
mod slice;
mod stream;
mod strided;
mod unwind;

pub use args::{Arg, Args, Packed, Param, Params, Plain, Ptr, Shared};
pub use buffer::Buffer;
pub use device::{Device, Extension, NativeDevice};
pub use engine::tools::{ActivityKind, Phase};
pub use error::{Error, Result};
pub use host_buffer::{ManagedBuffer, PinnedBuffer};
pub use module::{Kernel, Module, Shape};
pub use profiler::{Activity, Subscription, subscribe};
pub use program::{Entry, Program};
pub use queue::Queue;
pub use runtime::{Plugin, Runtime};
pub use slice::Slice;
pub use stream::{Event, Stream};
pub use strided::Strided;
/// The plugin ABI, whose constants and plain structs this API uses.
pub use tenon_abi as abi;
pub use tenon_abi::status;
