use tenon_abi::Version;
use tenon_test_support::Run;

use crate::fixture::*;

/// A plugin for ABI 1.`oldest` to 1.3, with this fingerprint for every minor but 0.
fn spanning(oldest: u16, later: &str) -> Vec<u8> {
    let later: String = (1..=3).map(|minor| format!(", '1.{minor}' = '{later}'")).collect();
    let layouts = format!("layouts = {{ '1.0' = '{}'{later} }}", fingerprint());
    plugin(&["abi = '1.3'", &format!("abi-min = '1.{oldest}'"), &layouts])
}

#[test]
fn a_refusal_names_the_file_both_versions_and_what_to_do() {
    let here = Scratch::new();
    here.write("libtenon_acme.so", spanning(3, "aaaa"));
    assert_eq!(
        here.tenon("check libtenon_acme.so --host-abi 1.0").run().code(1).stdout,
        "refused  libtenon_acme.so (acme 2.3.0)\n  \
         needs ABI 1.3 or later; this runtime provides 1.0\n  \
         upgrade the runtime, or install a build of acme for ABI 1.0\n"
    );
    assert_says(here.judge(spanning(3, "aaaa"), "--host-abi 1.0"), &["refused host-too-old"]);
}

#[test]
fn the_document_has_the_fixed_fields() {
    let here = Scratch::new();
    here.write("a.so", plugin(&["from-the-future = { a = 1 }"]));
    let expected = serde_json::json!({
        "schema": 1,
        "host_abi": Version::CURRENT.to_string(),
        "plugins": [{
            "path": "a.so", "name": "acme", "version": "2.3.0", "verdict": "accepted",
            "agreed_abi": "1.0", "reason": null,
        }],
        "warnings": [],
        "errors": [],
    });
    assert_eq!(json(&here.tenon("check a.so --json").run().success()), expected);
}

#[test]
fn another_major_is_refused_before_any_other_key_is_required() {
    let verdict = Scratch::new().judge(noted(&[(1, b"abi = '2.0'\nname = 7")]), "--host-abi 1.0");
    assert_says(verdict, &["refused abi-major", "ABI 2.0", "provides 1.0"]);
}

#[test]
fn of_one_note_for_each_major_the_hosts_is_used() {
    let (here, ours) = (Scratch::new(), manifest(&[]));
    let ours = (1, ours.as_bytes());
    assert_eq!(here.judge(noted(&[(1, b"abi = '2.0'"), ours]), ""), "accepted 1.0");
    assert_says(here.judge(noted(&[ours, ours]), ""), &["bad-manifest", "more than one"]);
}

#[test]
fn a_build_from_edited_headers_is_refused() {
    let verdict = Scratch::new().judge(plugin(&["layouts = { '1.0' = '0123456789abcdef' }"]), "");
    assert_says(verdict, &["refused layout", "0123456789abcdef", fingerprint()]);
}

#[test]
fn an_unknown_fingerprint_is_taken_on_trust_and_the_command_says_so() {
    let here = Scratch::new();
    assert_eq!(here.judge(spanning(0, "aaaa"), "--host-abi 1.99"), "accepted 1.3");
    let run = here.tenon("check subject.so --host-abi 1.99").run().success();
    assert_says(run.stderr, &["does not know the fingerprint", "to 1.99"]);
    assert_eq!(here.tenon("check subject.so --host-abi 1.0").run().success().stderr, "");
    here.tenon("check subject.so --host-abi 1").run().code(2);
}

#[test]
fn another_runtimes_note_gives_the_version_fingerprints_and_extensions() {
    let here = Scratch::new();
    here.write("libtenon.so", runtime());
    let theirs = "--runtime libtenon.so";
    assert_eq!(here.judge(spanning(0, "aaaa"), theirs), "accepted 1.1");
    assert_eq!(here.judge(spanning(0, "bbbb"), theirs), "accepted 1.0");
    assert_says(here.judge(spanning(1, "bbbb"), theirs), &["refused layout"]);

    let needy = plugin(&["needs = ['trace/1']"]);
    assert_eq!(here.judge(&needy, theirs), "accepted 1.0");
    assert_says(here.judge(&needy, ""), &["refused missing-feature", "trace/1"]);

    let run = here.tenon("check subject.so --runtime subject.so").run().code(2);
    assert_says(run.stderr, &["not a Tenon runtime"]);
}

#[test]
fn a_cross_built_runtime_sets_the_machine() {
    let here = Scratch::new();
    here.write("libtenon.so", foreign(runtime()));
    assert_eq!(here.judge(foreign(plugin(&[])), "--runtime libtenon.so"), "accepted 1.0");
}
