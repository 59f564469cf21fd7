//! The builds whose tables are filled from cust and hip-sys.

use tenon_sim::Driver;

use crate::built::{cargo_with_bindings, json, plugin, tenon};

/// Every check passes, but for those that do not apply to a GPU or to its images.
fn assert_conforms(name: &str, driver: Driver, inapplicable: &[&str]) {
    let simulator = driver.install();
    let report = json(simulator.apply(&mut tenon("conform", &plugin("linked", name))), 0);
    assert_eq!(report["verdict"], "conformant");
    for check in report["checks"].as_array().unwrap() {
        match check["id"].as_str().unwrap() {
            // `libraries` holds the kit to its warning, with the vendor's library.
            "load.links-no-vendor-library" => {}
            "init.works-after-fork" | "init.short-of-resources" | "mem.host-pointers" => {}
            id if inapplicable.contains(&id) => {}
            _ => assert_eq!(check["outcome"], "pass", "{check:#}"),
        }
    }
}

#[test]
#[ignore = "`make test-release` runs it"]
fn the_cuda_plugin_conforms_over_the_simulator() {
    assert_conforms("cuda", Driver::cuda(), &["image.truncated"]);
}

#[test]
#[ignore = "`make test-release` runs it"]
fn the_amdgpu_plugin_conforms_over_the_simulator() {
    let inapplicable = ["launch.fault", "limit.unsupported", "limit.set-or-refused"];
    assert_conforms("amdgpu", Driver::hip5(), &inapplicable);
}

/// `make lint` cannot see this code, since it must work without the vendors' toolkits.
#[test]
fn the_code_that_uses_the_bindings_passes_clippy() {
    cargo_with_bindings(&["clippy", "--", "-D", "warnings"]);
}
