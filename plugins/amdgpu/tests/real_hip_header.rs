//! Holds the plugin's declarations to AMD's `hip_runtime_api.h`, of ROCm 5 and of ROCm 6.

#[path = "../src/driver/api.rs"]
mod api;

use std::path::Path;

use tenon_plugin_support::header::{Declaration, assertions};
use tenon_test_support::{Cc, tools};

/// ROCm 6 changed the struct of properties, and gave the old names to the new one. Every other
/// declaration is held to both headers.
const ONLY_IN_5: [&str; 3] = ["hipDeviceProp_t", "ARCH_NAME_OFFSET", "hipGetDeviceProperties"];
const ONLY_IN_6: [&str; 3] =
    ["hipDeviceProp_tR0600", "ARCH_NAME_OFFSET_R0600", "hipGetDevicePropertiesR0600"];

fn check(include: &Path, major: u32, left_out: [&str; 3]) {
    let wanted = |declaration: &&Declaration| !left_out.contains(&declaration.name());
    let text = format!(
        "#include <hip/hip_runtime_api.h>\n#include <stddef.h>\n\
         _Static_assert(HIP_VERSION_MAJOR == {major}, \"another release's header\");\n{}",
        assertions(api::DECLARATIONS.iter().filter(wanted))
    );
    let folder = tempfile::tempdir().unwrap();
    Cc::c()
        .args(["-c", "-D__HIP_PLATFORM_AMD__", "-isystem"])
        .arg(include)
        .source(folder.path().join("check.c"), &text)
        .build(folder.path().join("check.o"));
}

#[test]
fn every_declaration_agrees_with_the_header_of_rocm_5() {
    check(Path::new("/usr/include"), 5, ONLY_IN_6);
}

#[test]
fn every_declaration_agrees_with_the_header_of_rocm_6() {
    check(&tools().join("hip-6-headers"), 6, ONLY_IN_5);
}
