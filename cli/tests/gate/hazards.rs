//! `tenon check` warns of what other dynamic loaders refuse. `real_linkers` has more cases.

use tenon_test_support::Run;

use crate::fixture::*;
use crate::notes::program_headers;

const PT_LOAD: u32 = 1;

/// The warnings about an accepted plugin.
fn warnings(file: &[u8], options: &str) -> String {
    let here = Scratch::new();
    here.write("a.so", file);
    json(&here.tenon(&format!("check --json a.so {options}")).run().success())["warnings"]
        .to_string()
}

#[test]
fn link_options_that_a_loader_refuses_are_named() {
    assert_eq!(warnings(&plugin(&[]), ""), "[]");
    for (option, words) in [
        ("-Wl,-z,execstack", "a.so needs an executable stack, so glibc 2.41"),
        ("-Wl,-z,nodlopen", "a.so was linked with -z nodlopen"),
    ] {
        let file = with_notes(&compile(&[option]), &[(1, manifest(&[]).as_bytes())]);
        assert_says(warnings(&file, ""), &[words]);
    }
}

#[test]
fn writable_code_and_small_pages_on_aarch64_are_named() {
    let mut file = plugin(&[]);
    let segment = program_headers(&file, PT_LOAD)[0];
    file[segment + 4] = 7;
    file[segment + 48..][..8].copy_from_slice(&4096u64.to_le_bytes());
    file[18..20].copy_from_slice(&[183, 0]);
    assert_says(warnings(&file, "--machine aarch64"), &["writable and executable", "64 KiB"]);
}

#[test]
fn a_segment_that_is_not_aligned_to_a_page_is_named() {
    let mut file = plugin(&[]);
    // The second holds code, which the gate does not read.
    let offset = program_headers(&file, PT_LOAD)[1] + 8;
    file[offset] ^= 16;
    assert_says(warnings(&file, ""), &["not aligned to a page"]);
}
