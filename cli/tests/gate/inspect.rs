use serde_json::json;
use tenon_test_support::Run;

use crate::fixture::*;

#[test]
fn every_manifest_is_shown_whatever_the_machine() {
    let here = Scratch::new();
    here.write("a.so", foreign(noted(&[(1, manifest(&[]).as_bytes()), (1, b"abi = '2.1'")])));
    let shown = json(&here.tenon("inspect a.so --json").run().success());
    assert_eq!((&shown["kind"], &shown["machine"]), (&json!("plugin"), &json!(FOREIGN)));
    let expected = json!({
        "name": "acme", "version": "2.3.0", "abi": "1.0", "abi_min": "1.0",
        "layouts": { "1.0": fingerprint() }, "formats": ["ptx"], "needs": [],
    });
    assert_eq!(shown["manifests"][0], expected);
    assert_eq!(shown["manifests"][1]["abi"], "2.1");
    let text = here.tenon("inspect a.so").run().success().stdout;
    assert_says(text, &["name         acme", "formats      ptx", "abi          2.1"]);
    assert!(!here.a_plugin_ran());
}

#[test]
fn a_runtime_shows_what_it_offers() {
    let here = Scratch::new();
    here.write("libtenon.so", runtime());
    let text = here.tenon("inspect libtenon.so").run().success().stdout;
    assert_says(text, &["runtime for", "1.1 = aaaa", "trace/1"]);
}

#[test]
fn anything_else_gets_its_reason() {
    let here = Scratch::new();
    for (bytes, code) in [
        (b"words".to_vec(), "not-a-plugin"),
        (noted(&[]), "not-a-plugin"),
        (plugin(&[])[..5000].to_vec(), "damaged"),
        (plugin(&["name = ''"]), "bad-manifest"),
    ] {
        here.write("a.so", bytes);
        assert_eq!(json(&here.tenon("inspect a.so --json").run().code(1))["reason"]["code"], code);
    }
}

#[test]
fn a_program_built_without_offloading_is_said_to_have_no_images() {
    let run = Scratch::new().tenon("inspect /bin/sh").run().code(1);
    assert_says(run.stdout, &["has no OpenMP offload images"]);
}
