//! A libomptarget for programs built by clang, on the Tenon runtime.
