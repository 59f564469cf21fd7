//! Holds the plugin's declarations to AMD's `hip_runtime_api.h`, of ROCm 5.2, 6.2 and 7.1.

#[path = "../src/driver/api.rs"]
mod api;

use std::path::Path;

use tenon_plugin_support::header::{Declaration, assertions};
use tenon_test_support::{Cc, tools};

/// ROCm 6 changed the struct of properties, and gave the old names to the new one.
const ONLY_IN_5: &[&str] = &["hipDeviceProp_t", "ARCH_NAME_OFFSET", "hipGetDeviceProperties"];
/// What the header of 5.2 lacks, and the plugin uses only with later releases.
const ONLY_LATER: &[&str] = &[
    "hipDeviceProp_tR0600",
    "ARCH_NAME_OFFSET_R0600",
    "hipGetDevicePropertiesR0600",
    "MEMORY_TYPE_OFFSET",
    "hipMemoryTypeUnregistered",
    "hipDeviceAttributeWallClockRate",
    "hipDeviceSetLimit",
    "hipLimitStackSize",
];

fn check(include: &Path, major: u32, left_out: &[&str]) {
    let mut declarations = api::DECLARATIONS.to_vec();
    declarations.retain(|declaration| !left_out.contains(&declaration.name()));
    for declaration in &mut declarations {
        // ROCm 7 made the source `const`, which changes nothing in a call.
        if let Declaration::Function { name: "hipMemcpyHtoDAsync", params, .. } = declaration
            && major >= 7
        {
            *params = [params[0], "*const c_void", params[2], params[3]].to_vec().leak();
        }
    }
    let text = format!(
        "#include <hip/hip_runtime_api.h>\n#include <stddef.h>\n\
         typedef enum hipLimit_t hipLimit_t;\n\
         _Static_assert(HIP_VERSION_MAJOR == {major}, \"another release's header\");\n{}",
        assertions(&declarations)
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
    check(Path::new("/usr/include"), 5, ONLY_LATER);
}

#[test]
fn every_declaration_agrees_with_the_header_of_rocm_6() {
    check(&tools().join("hip-6-headers"), 6, ONLY_IN_5);
}

#[test]
fn every_declaration_agrees_with_the_header_of_rocm_7() {
    check(&tools().join("hip-7-headers"), 7, ONLY_IN_5);
}
