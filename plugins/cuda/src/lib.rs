//! The CUDA reference plugin for Tenon.
