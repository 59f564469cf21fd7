//! The GPU plugins with what Tenon did not write. No test here runs on a GPU.

mod applications;
mod built;
mod files;
mod images;
mod libraries;
mod linked;
