//! A policy file, and its verdict on a release and a pre-release.

#![no_main]

use std::path::Path;

use libfuzzer_sys::fuzz_target;
use tenon_abi::Version;
use tenon_fuzz::{assert_has_line, in_linear_memory, judge, plugin_with};
use tenon_loader::Policy;

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    let mut policy = Policy::default();
    if let Err(error) = policy.add_text(Path::new("policy.toml"), bytes) {
        assert!(!error.message.is_empty() && policy.files().count() == 0);
        return error.line.into_iter().for_each(|line| assert_has_line(bytes, line));
    }
    let (abi, fingerprint) = (Version::CURRENT, Version::CURRENT.fingerprint().unwrap());
    for version in ["1.4.2", "1.4.2-rc.1"] {
        let manifest = format!(
            "name = 'cuda'\nversion = '{version}'\nabi = '{abi}'\nabi-min = '{abi}'\n\
             layouts = {{ '{abi}' = '{fingerprint}' }}\nformats = []"
        );
        let candidate = judge(plugin_with(&manifest), policy.clone());
        // Nothing else is wrong with the plugin, so a refusal must name the file.
        if let Err(reason) = &candidate.verdict {
            assert!(reason.to_string().contains("policy.toml"), "{reason}");
        }
        assert!(policy.warnings([&candidate]).iter().all(|it| it.contains("policy.toml")));
    }
}
