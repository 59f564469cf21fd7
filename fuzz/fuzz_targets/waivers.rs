//! The conformance kit's waiver file.

#![no_main]

use std::collections::BTreeSet;

use libfuzzer_sys::fuzz_target;
use tenon_fuzz::{assert_has_line, in_linear_memory};

// The module alone, since building the whole kit with instrumentation takes longer than a run.
#[path = "../../conformance/src/waivers/mod.rs"]
mod waivers;

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    match waivers::parse(bytes) {
        Ok(waivers) => {
            let mut scopes = BTreeSet::new();
            for waiver in waivers {
                assert_has_line(bytes, waiver.line);
                assert!(!waiver.reason.trim().is_empty() && scopes.insert(waiver.scope));
            }
        }
        Err(error) => {
            assert_has_line(bytes, error.line);
            assert!(!error.message.is_empty());
        }
    }
}
