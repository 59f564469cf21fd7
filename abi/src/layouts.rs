//! Written by `cargo xtask generate`. The fingerprint of a released version never changes.

/// The fingerprint of each minor version, from 0 up.
pub(crate) const FINGERPRINTS: &[&str] = &[
    "8814f346bffa9781", // 1.0
    "88d64eb5d5212e8c", // 1.1
];
