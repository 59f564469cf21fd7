//! Programs built against LLVM's header and library, run on ours.

mod declarations;
mod devices;
mod lifecycle;
mod toolchain;
