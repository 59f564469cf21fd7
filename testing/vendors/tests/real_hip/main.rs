//! The AMDGPU plugin on AMD's own HIP and ROCr, over the emulated gfx1100. Nothing here runs on a GPU.

mod built;
mod hip;
mod images;
mod library;
mod work;
