//! The C API of the Tenon runtime.
