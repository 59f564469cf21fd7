//! The frozen Rust plugin on today's SDK.
//!
//! cargo-semver-checks takes a trait for sealed if a method returns an alias, such as our `Result`.
//! So it is this that fails when a trait gains an item with no default.

use tenon_runtime::{Runtime, status};
use tenon_sdk::{Platform, register};

#[allow(warnings, clippy::all)]
mod frozen {
    include!("../../frozen/1.0/sdk.rs");
}

#[test]
fn it_still_compiles_and_claims_no_later_version() {
    let manifest = frozen::Absent::MANIFEST.to_string();
    // SAFETY: the SDK makes both from the same type.
    let runtime = unsafe { Runtime::with_built_in(&manifest, register::<frozen::Absent>) }.unwrap();
    let error = runtime.devices_of("absent").unwrap_err();
    assert_eq!(error.status(), status::NO_DRIVER);
    assert!(error.to_string().ends_with("agreed on 1.0"), "{error}");
}
