//! What the CPU plugin promises beyond the ABI's rules, which the conformance kit checks.

mod child;
mod device;
mod extensions;
mod fork;
mod full_heap;
mod image_files;
mod images;
mod scaling;
mod threads;
