//! Bytes of any format, as a plugin names them when it refuses them.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_formats::image::{describe, identify};
use tenon_fuzz::in_linear_memory;

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    let name = describe(bytes);
    // It goes into a message, so none of the input may be in it as it is.
    assert!((1..100).contains(&name.len()) && name.bytes().all(|byte| !byte.is_ascii_control()));
    assert_eq!(name.starts_with("in the format "), identify(bytes).is_some());
}
