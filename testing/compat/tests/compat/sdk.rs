//! The frozen Rust plugins on today's SDK.
//!
//! cargo-semver-checks takes a trait for sealed if a method returns an alias, such as our `Result`.
//! So it is this that fails when a trait gains an item with no default.

use tenon_runtime::{Runtime, status};
use tenon_sdk::{Platform, register};

#[allow(warnings, clippy::all)]
mod frozen_1_0 {
    include!("../../frozen/1.0/sdk.rs");
}

#[allow(warnings, clippy::all)]
mod frozen_1_1 {
    include!("../../frozen/1.1/sdk.rs");
}

#[allow(warnings, clippy::all)]
mod frozen_1_2 {
    include!("../../frozen/1.2/sdk.rs");
}

fn assert_agrees_on<P: Platform>(version: &str) {
    // SAFETY: the SDK makes both from the same type.
    let runtime = unsafe { Runtime::with_built_in(&P::MANIFEST.to_string(), register::<P>) };
    let error = runtime.unwrap().devices_of("absent").unwrap_err();
    assert_eq!(error.status(), status::NO_DRIVER);
    assert!(error.to_string().ends_with(&format!("agreed on {version}")), "{error}");
}

#[test]
fn each_still_compiles_and_claims_no_later_version() {
    assert_agrees_on::<frozen_1_0::Absent>("1.0");
    assert_agrees_on::<frozen_1_1::Absent>("1.1");
    assert_agrees_on::<frozen_1_2::Absent>("1.2");
}
