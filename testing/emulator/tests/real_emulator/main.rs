//! AMD's own HIP and ROCr over the emulated gfx1100. No test here runs on a GPU.

mod build;
mod command;
mod examples;
mod gpu;
mod kit;
mod openmp;
mod random;
