//! A table of offload entries, in either layout.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_formats::offload::entries;
use tenon_fuzz::{accepted, in_linear_memory};

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    if let Some(entries) = accepted(entries(bytes)) {
        assert!([32, 56].iter().any(|size| size * entries.len() == bytes.len()));
    }
}
