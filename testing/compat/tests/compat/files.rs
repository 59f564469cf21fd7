//! Files in the formats of 1.0 are read whole: each key still has its effect.

use std::fs;
use std::path::PathBuf;

use serde_json::{Value, json};
use tenon_formats::snapshot::Snapshot;
use tenon_test_support::{Run, workspace};

use crate::frozen::{BUILT, PLUGIN_1_0, VERSIONS, build, cc, path};
use crate::{json, tenon};

/// A shared object with an entry point, and the manifest that this C declares.
fn plugin(name: &str, manifest: &str) -> PathBuf {
    let source = format!(
        "#include <tenon/plugin.h>\n{manifest};\n\
         tenon_status tenon_plugin_register(const tenon_host *h, tenon_plugin *p) {{ return 1; }}\n"
    );
    fs::write(BUILT.join(format!("{name}.c")), source).unwrap();
    build(&format!("{name}.so"), cc("1.0").arg("-shared").arg(format!("{name}.c")))
}

/// Asserts that `whole` has every value of `part`. A later release may add keys.
fn assert_holds(whole: &Value, part: &Value) {
    match part {
        Value::Object(part) => part.iter().for_each(|(key, it)| assert_holds(&whole[key], it)),
        Value::Array(part) => {
            assert_eq!(whole.as_array().map(Vec::len), Some(part.len()), "{whole}");
            part.iter().enumerate().for_each(|(index, it)| assert_holds(&whole[index], it));
        }
        _ => assert_eq!(whole, part),
    }
}

#[test]
fn a_manifest_keeps_every_key() {
    let text = fs::read_to_string(path("1.0/samples/manifest.toml")).unwrap();
    let sample = plugin("sample", &format!("TENON_NOTE_({text:?})"));
    let manifest = json!({
        "name": "sample", "version": "2.3.0-rc.1+build.5", "abi": "1.7", "abi_min": "1.0",
        "layouts": {"1.0": "8814f346bffa9781", "1.7": "0123456789abcdef"},
        "formats": ["ptx", "acme-binary"], "needs": ["acme.trace/1"],
    });
    let report = json(&tenon("inspect").arg(sample).run().success());
    assert_holds(&report, &json!({"schema": 1, "kind": "plugin", "manifests": [manifest]}));
}

#[test]
fn each_key_of_a_policy_has_its_effect() {
    for (policy, name, version, verdict, code, words) in [
        ("policy", "ranged", "1.5.0", "accepted", None, ""),
        ("policy", "ranged", "1.1.0", "refused", Some("policy"), ">=1.2"),
        ("policy", "ranged", "2.0.0", "refused", Some("policy"), "<2"),
        ("policy", "ranged", "1.4.2", "refused", Some("policy"), "these lose events"),
        ("policy", "ranged", "1.6.3", "refused", Some("policy"), "these lose events"),
        ("policy", "off", "1.0.0", "skipped", Some("disabled"), ""),
        ("policy", "unlisted", "1.0.0", "refused", Some("policy"), ""),
        ("policy-later-abi", "old", "1.0.0", "refused", Some("plugin-too-old"), "1.1"),
    ] {
        let manifest = format!("TENON_MANIFEST({name:?}, {version:?}, 1.0, 1.0, TENON_FORMATS())");
        let mut check = tenon("check");
        check.arg(plugin("judged", &manifest)).args(["--host-abi", "1.1", "--policy"]);
        let run = check.arg(path(&format!("1.0/samples/{policy}.toml"))).run();
        let judged = &json(&run)["plugins"][0];
        assert_eq!(judged["verdict"], verdict, "{run}");
        assert_eq!(judged["reason"]["code"].as_str(), code, "{run}");
        assert!(judged["reason"]["message"].as_str().unwrap_or("").contains(words), "{run}");
    }
}

/// The plugin passes, so the kit must call each waiver stale: which shows that it read them.
#[test]
fn each_waiver_still_names_what_it_did() {
    let mut conform = tenon("conform");
    conform.arg(&*PLUGIN_1_0).args(["--filter", "MEM-01,stream.random-programs", "--waivers"]);
    let run = conform.arg(path("1.0/samples/waivers.toml")).run().code(1);
    for waiver in ["rule `MEM-01` on line 4", "check `stream.random-programs` on line 8"] {
        assert!(run.stdout.contains(&format!("remove the waiver of {waiver}")), "{run}");
    }
}

/// The released snapshots are the samples: their own `released.sha256` keeps them as they are.
#[test]
fn a_snapshot_keeps_every_value() {
    for file in
        VERSIONS.iter().flat_map(|it| ["abi", "capi"].map(|of| format!("{of}/snapshots/{it}.json")))
    {
        let bytes = fs::read(workspace().join(file)).unwrap();
        let read = serde_json::to_value(Snapshot::parse(&bytes).unwrap()).unwrap();
        assert_holds(&read, &serde_json::from_slice(&bytes).unwrap());
    }
}
