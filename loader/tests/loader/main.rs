//! What can be shown without a file. The command's tests cover the rest.

mod handshake;
mod properties;

use tenon_abi::{RegisterFn, Version};
use tenon_loader::{BuiltIn, Gate, Host, Policy, Source};

fn manifest() -> String {
    let fingerprint = Version::new(1, 0).fingerprint().unwrap();
    format!(
        "name = 'acme'\nversion = '2.3.0'\nabi = '1.0'\nabi-min = '1.0'\nformats = []\n\
         layouts = {{ '1.0' = '{fingerprint}' }}\n"
    )
}

fn built_in(manifest: String, register: RegisterFn) -> Source {
    Source::BuiltIn(BuiltIn { manifest, register })
}

fn gate() -> Gate {
    Gate { host: Host::current(), policy: Policy::default() }
}

extern "C" fn must_not_run(_: *const tenon_abi::Host, _: *mut tenon_abi::Plugin) -> i32 {
    panic!("the entry point of a plugin that was not accepted was called")
}
