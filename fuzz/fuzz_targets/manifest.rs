//! The text of a plugin's note or a runtime's, and the gate's verdict on it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_fuzz::{accepted, in_linear_memory, judge, plugin_with};
use tenon_loader::{Manifest, Policy, RuntimeInfo};

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    accepted(RuntimeInfo::parse(bytes));
    let Some(manifest) = accepted(Manifest::parse(bytes)) else { return };
    assert!(manifest.abi_min.major == manifest.abi.major && manifest.abi_min <= manifest.abi);
    assert!(manifest.name.bytes().all(|byte| byte == b'-' || byte.is_ascii_alphanumeric()));
    judge(plugin_with(str::from_utf8(bytes).unwrap()), Policy::default());
}
