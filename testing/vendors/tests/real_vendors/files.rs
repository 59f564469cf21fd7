//! What a packager's tools see in the plugins' files.

use serde_json::{Value, json};
use tenon_test_support::{Run, command};

use crate::built::plugin;

const PLUGINS: [(&str, &[&str], &str); 2] = [
    ("cuda", &["libcuda.so.1"], "libcuda.so.1"),
    ("amdgpu", &["libamdhip64.so.7", "libamdhip64.so.6", "libamdhip64.so.5"], "libamdhip64.so.5"),
];

fn inspect(tool: &str, options: &[&str], build: &str, name: &str) -> String {
    command(tool).args(options).arg(plugin(build, name)).run().success().stdout
}

/// The JSON in `.note.dlopen`, if there is such a section.
fn dlopen_note(build: &str, name: &str) -> Option<Value> {
    let strings = inspect("readelf", &["-W", "-p", ".note.dlopen"], build, name);
    Some(serde_json::from_str(&strings[strings.find("[{")?..]).unwrap())
}

#[test]
fn only_the_entry_point_is_exported() {
    for build in ["default", "linked"] {
        for (name, ..) in PLUGINS {
            let exports = inspect("nm", &["-D", "--defined-only", "-j"], build, name);
            assert_eq!(exports, "tenon_plugin_register\n");
        }
    }
}

#[test]
fn the_default_build_declares_its_library_in_a_note_and_does_not_link_it() {
    for (name, opened, linked) in PLUGINS {
        let note = dlopen_note("default", name).unwrap();
        assert_eq!((&note[0]["soname"], &note[0]["feature"]), (&json!(opened), &json!(name)));
        let notes = inspect("llvm-readelf-22", &["-nW"], "default", name);
        let ours = |line: &str| line.contains("0x407c0c0a") || line.contains("DLOPEN_METADATA");
        assert!(notes.lines().any(|line| line.contains("FDO") && ours(line)), "{notes}");
        assert!(!inspect("readelf", &["-d"], "default", name).contains(linked));
    }
}

#[test]
fn the_linked_build_needs_its_library_and_has_no_note() {
    for (name, _, linked) in PLUGINS {
        assert!(inspect("readelf", &["-d"], "linked", name).contains(&format!("[{linked}]")));
        assert_eq!(dlopen_note("linked", name), None);
    }
}
