//! A libomptarget for programs built by clang, on the Tenon runtime.
//!
//! It reaches devices only through `libtenon.so.1`, so a process has one runtime and a profiler
//! sees every launch. The rules of the `map` clause are in `tenon-openmp-mapping`.
//!
//! - Any function may be called from a library's constructor, which holds the loader's lock. So no
//!   lock here is held across a call that may need that one, and no thread-local has a destructor.
//!   The exception is a tool's callback for a data operation, which runs under its storage's lock.
//! - A construct on a steady path allocates nothing, and writes to no cache line that all threads
//!   write to.
//! - A forked child takes none of the locks here if another thread may have held one: see `fork`.
//! - The compiler's interface has no way to return an error but to have a region run on the host.
//!   So this library, unlike Tenon's others, prints, and ends the program where OpenMP says so.

mod arguments;
mod clang;
mod context;
mod device;
mod discovery;
mod exit;
mod exports;
mod fallback;
mod foreign;
mod fork;
mod gpu;
mod image;
mod info;
mod kernel;
mod libomp;
mod library;
mod limits;
mod load;
mod location;
mod locked;
mod memory;
mod ompt;
mod once;
mod policy;
mod pool;
mod program;
mod registry;
mod report;
mod select;
mod settings;
mod source;
mod stack;
mod strided;

use tenon_capi_allocator as _;
