//! Write a Tenon device plugin in Rust.
