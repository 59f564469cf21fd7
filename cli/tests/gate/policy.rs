use tenon_test_support::Run;

use crate::fixture::*;

fn under(policy: &str, changes: &[&str]) -> String {
    let here = Scratch::new();
    here.write("policy.toml", policy);
    here.judge(plugin(changes), "--policy policy.toml")
}

#[test]
fn each_key_has_its_verdict() {
    for (policy, verdict) in [
        ("", &["accepted"][..]),
        ("schema = 1\nabi-min = '1.0'\ndefault = 'allow'", &["accepted"]),
        ("abi-min = '1.1'", &["refused plugin-too-old", "ABI 1.0", "policy.toml requires 1.1"]),
        ("abi-min = '1.99'", &["refused plugin-too-old", "upgrade the runtime, and install"]),
        ("default = 'deny'", &["refused policy", "[plugins.acme]"]),
        ("default = 'deny'\n[plugins.acme]", &["accepted"]),
        ("[plugins.acme]\nversion = '>=2.1, <3'", &["accepted"]),
        ("[plugins.acme]\nversion = '>=2.4'", &["refused policy", "2.3.0", "requires >=2.4"]),
        ("[plugins.acme]\ndeny = ['=2.3.1']", &["accepted"]),
        (
            "[plugins.acme]\ndeny = ['<1', '=2.3.0']\nreason = 'loses events'",
            &["refused policy", "loses events"],
        ),
        ("[plugins.acme]\nenabled = false\nreason = 'not here'", &["skipped disabled", "not here"]),
    ] {
        assert_says(under(policy, &[]), verdict);
    }
}

#[test]
fn disabling_silences_a_plugin_that_would_be_refused() {
    assert_says(under("plugins.acme.enabled = false", &["abi = '2.0'"]), &["skipped disabled"]);
}

#[test]
fn a_policy_that_the_runtime_cannot_meet_blames_the_runtime() {
    let verdict = under("abi-min = '1.99'", &["abi = '1.99'"]);
    assert_says(verdict, &["refused host-too-old", "upgrade the runtime"]);
}

#[test]
fn a_pre_release_gets_no_benefit_of_the_doubt() {
    for (rule, verdict) in [
        ("version = '>=2'", "refused"),
        ("version = '>=2.3.0-rc.1'", "accepted"),
        ("deny = ['=2.3.0']", "refused"),
        ("deny = ['<2.3.0']", "refused"),
        ("deny = ['<3']", "refused"),
        ("deny = ['=2.3.0-rc.2']", "refused"),
        ("deny = ['=2.3.0-rc.1', '>2.3.0']", "accepted"),
    ] {
        let policy = format!("[plugins.acme]\n{rule}");
        assert_says(under(&policy, &["version = '2.3.0-rc.2+build'"]), &[verdict]);
    }
}

#[test]
fn crlf_and_a_byte_order_mark_read_as_a_clean_file() {
    let clean = "# Site policy\n[plugins.acme]\ndeny = ['=2.3.0']\nreason = \"\"\"one\ntwo\"\"\"\n";
    let saved = format!("\u{feff}{}", clean.replace('\n', "\r\n"));
    assert_says(under(clean, &[]), &["refused policy"]);
    assert_eq!(under(&saved, &[]), under(clean, &[]));
}

#[test]
fn a_bad_policy_is_an_error_with_its_file_and_line() {
    let here = Scratch::new();
    here.write("a.so", plugin(&[]));
    for (policy, error) in [
        (&b"\n\nabi_min = '1.0'"[..], &["p.toml:3:", "unknown key `abi_min`", "`abi-min`"][..]),
        (b"\xef\xbb\xbf[plugins.acme]\r\nenable = false", &["p.toml:2:", "`enable`"]),
        (b"[plugins.acme]\nversion = '1.2'", &["p.toml:2:", "needs an operator"]),
        (b"[plugins.acme]\ndeny = ['>1, 1.4.2']", &["p.toml:2:", "needs an operator"]),
        (b"default = 'refuse'", &["p.toml:1:", "`allow` or `deny`"]),
        (b"abi-min = 1.1", &["p.toml:1:", "string"]),
        (
            "default\u{a0}= 'deny'".as_bytes(),
            &["column 8 is a no-break space (U+00A0)", "line 1 is: default\\u{a0}= 'deny'"],
        ),
        ("[plugins.acme]\n\u{202f}enabled = true".as_bytes(), &["p.toml:2:", "no-break space"]),
        (
            "[plugins.acme]\ndeny = [\n'=1.0.0',\n'=\u{a0}1.0.1',\n]".as_bytes(),
            &["p.toml:4:", "no-break space"],
        ),
        ("default = \u{201c}deny\u{201d}".as_bytes(), &["a curly quote (U+201C)"]),
        (b"new-key = 1\nschema = 2", &["p.toml:2:", "only `schema = 1`", "schema = 2"]),
        (b"\n[plugins.acme", &["p.toml:2:"]),
        (b"\n# caf\xe9", &["p.toml:2:", "UTF-8"]),
        (b"\xff\xfe#\0", &["p.toml", "UTF-16"]),
        (&[b'#'; 300_000], &["p.toml", "256 KiB"]),
    ] {
        here.write("p.toml", policy);
        let run = here.tenon("check a.so --json --policy p.toml").run().code(2);
        assert_says(run.stderr, error);
    }
}

#[test]
fn a_policy_that_cannot_be_read_stops_every_command() {
    let here = Scratch::new();
    here.write("a.so", plugin(&[]));
    here.command("mkfifo", "fifo").run().success();
    for command in ["list", "check a.so", "devices"] {
        for (file, why) in [("gone", "No such file"), ("fifo", "FIFO"), (".", "folder")] {
            let run = here.tenon(command).env("TENON_POLICY", file).run().code(2);
            assert_says(run.stderr, &[file, why]);
        }
    }
}

#[test]
fn a_second_policy_cannot_loosen_the_first() {
    let here = Scratch::new();
    here.write("a.so", plugin(&[]));
    here.write("strict.toml", "default = 'deny'");
    here.write("loose.toml", "default = 'allow'\nplugins.acme.enabled = true");
    for (first, second) in [("strict.toml", "loose.toml"), ("loose.toml", "strict.toml")] {
        let mut check = here.tenon(&format!("check a.so --policy {second}"));
        assert_says(check.env("TENON_POLICY", first).run().code(1).stdout, &["strict.toml"]);
    }
}

#[test]
fn a_name_that_matches_no_plugin_is_a_warning() {
    let here = Scratch::new();
    here.write("plugins/a.so", plugin(&[]));
    here.write("p.toml", "[plugins.acme]\n[plugins.cpu]\n[plugins.cdua]");
    for command in ["list --json", "check plugins --json"] {
        let run = here.tenon(command).env("TENON_POLICY", "p.toml").run().success();
        let warning = "p.toml names \"cdua\", which matches no plugin";
        assert_eq!(json(&run)["warnings"], serde_json::json!([warning]));
        assert_says(run.stderr, &[warning]);
    }
}

#[test]
fn an_empty_policy_is_a_warning() {
    let here = Scratch::new();
    here.write("p.toml", "\n");
    assert_says(
        here.tenon("list").env("TENON_POLICY", "p.toml").run().stderr,
        &["p.toml is empty"],
    );
}
