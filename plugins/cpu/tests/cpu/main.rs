//! What the CPU plugin promises beyond the ABI's rules, which the conformance kit checks.

mod device;
mod images;
mod threads;
