//! What the fuzz targets share. Besides any panic, each treats these as findings: memory that is
//! not linear in the input, a refusal that says nothing, and a result that breaks its promises.

pub mod image;
mod memory;

use std::fmt::Display;

pub use memory::in_linear_memory;
use tenon_loader::{BuiltIn, Candidate, Gate, Host, Policy, Source};

/// The value, if there is one. An error must have something to say.
pub fn accepted<T>(result: Result<T, impl Display>) -> Option<T> {
    result.map_err(|error| assert!(!error.to_string().trim().is_empty())).ok()
}

/// Asserts that `part` lies within `whole`.
pub fn assert_within(whole: &[u8], part: &[u8]) {
    let (whole, range) = (whole.as_ptr_range(), part.as_ptr_range());
    assert!(part.is_empty() || whole.start <= range.start && range.end <= whole.end);
}

/// Asserts that an error's line is one that the text has.
pub fn assert_has_line(text: &[u8], line: usize) {
    assert!((1..=text.split(|&byte| byte == b'\n').count()).contains(&line), "line {line}");
}

/// A plugin that is nothing but its manifest.
pub fn plugin_with(manifest: &str) -> Source {
    extern "C" fn register(_: *const tenon_abi::Host, _: *mut tenon_abi::Plugin) -> i32 {
        unreachable!("the gate ran a plugin's code")
    }
    Source::BuiltIn(BuiltIn { manifest: manifest.to_owned(), register })
}

/// Gates a plugin for this host. What is accepted must keep the version rule.
pub fn judge(source: Source, policy: Policy) -> Candidate {
    let gate = Gate { host: Host::current(), policy };
    let candidate = gate.judge(source);
    if let Some(agreed) = accepted(candidate.verdict.as_ref()) {
        let (manifest, host) = (candidate.manifest.as_ref().unwrap(), &gate.host.runtime);
        assert!((manifest.abi_min..=manifest.abi.min(host.abi)).contains(agreed));
        assert_eq!(manifest.layouts[agreed], host.layouts[agreed]);
        assert!(manifest.needs.iter().all(|need| host.extensions.contains(need)));
    }
    candidate
}
