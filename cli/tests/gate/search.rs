use std::fs;
use std::os::unix::fs::symlink;

use serde_json::Value;
use tenon_loader::{Code, Gate, Host, LoadError, Policy};
use tenon_test_support::Run;

use crate::fixture::*;

/// The candidates in the scratch folder, as `PATH VERDICT...`.
fn listed(here: &Scratch, search_path: &str) -> Vec<String> {
    let found = json(&here.tenon("list --json").env("TENON_PLUGIN_PATH", search_path).run());
    let root = here.path("").canonicalize().unwrap();
    let line = |it: &Value| {
        let path = std::path::Path::new(it["path"].as_str()?).strip_prefix(&root).ok()?;
        Some(format!("{} {}", path.display(), summary(it).split(':').next()?))
    };
    found["plugins"].as_array().unwrap().iter().filter_map(line).collect()
}

// Rule: HOST-03
#[test]
fn the_first_accepted_plugin_of_a_name_wins() {
    let here = Scratch::new();
    here.write("z/foreign.so", foreign(plugin(&[])));
    here.write("z/refused.so", plugin(&["abi = '2.0'"]));
    here.write("y/b.so", plugin(&[]));
    here.write("y/a.so.1", plugin(&[]));
    here.write("x/a.so", plugin(&[]));
    assert_eq!(
        listed(&here, "z:missing:y:x"),
        [
            "z/foreign.so skipped wrong-machine",
            "z/refused.so refused abi-major",
            "y/a.so.1 accepted 1.0",
            "y/b.so skipped shadowed",
            "x/a.so skipped shadowed",
        ]
    );
    assert_says(here.tenon("check y x").run().success().stdout, &["same name as y/a.so.1"]);
    assert!(!here.tenon("check y/b.so x/a.so").run().success().stdout.contains("skipped"));
}

// Rule: HOST-03
#[test]
fn one_file_reached_by_two_paths_is_one_plugin() {
    let here = Scratch::new();
    let file = here.write("real/a.so", plugin(&[]));
    symlink("a.so", here.path("real/b.so")).unwrap();
    fs::hard_link(file, here.path("real/c.so")).unwrap();
    symlink("real", here.path("link")).unwrap();
    assert_eq!(listed(&here, "real:link:real"), ["real/a.so accepted 1.0"]);
}

#[test]
fn an_empty_entry_is_not_the_current_folder() {
    let here = Scratch::new();
    here.write("a.so", plugin(&[]));
    assert_eq!(listed(&here, "::"), [""; 0]);
    assert_eq!(listed(&here, ".").len(), 1);
}

#[test]
fn leftovers_are_listed_and_never_loaded() {
    let here = Scratch::new();
    for name in ["a.so.dpkg-old", "a.so.debug", ".hidden.so", "folder/a.so", "z.so"] {
        here.write(format!("p/{name}"), plugin(&[]));
    }
    assert_eq!(
        listed(&here, "p"),
        [
            "p/a.so.debug skipped debug-file",
            "p/a.so.dpkg-old skipped disabled",
            "p/z.so accepted 1.0"
        ]
    );
}

#[test]
fn the_built_in_plugin_has_no_path_and_loses_to_a_file() {
    let here = Scratch::new();
    let built_in = || {
        let found = json(&here.tenon("list --json").run());
        found["plugins"].as_array().unwrap().last().unwrap().clone()
    };
    assert_eq!((&built_in()["path"], &built_in()["name"]), (&Value::Null, &"cpu".into()));
    assert_says(here.tenon("list").run().stdout, &["built-in (cpu "]);
    here.write("plugins/mine.so", plugin(&["name = 'cpu'"]));
    assert_says(summary(&built_in()), &["skipped shadowed", "mine.so"]);
}

#[test]
fn a_search_path_entry_that_cannot_be_listed_is_reported() {
    let here = Scratch::new();
    here.write("plugins", plugin(&[]));
    let words = ["cannot list", "Not a directory"];
    for command in ["list", "devices", "devices acme", "conform acme"] {
        assert_says(here.tenon(command).run().code(2).stderr, &words);
    }
    assert_says(json(&here.tenon("list --json").run())["errors"][0].to_string(), &words);
}

// Rule: HOST-01
#[test]
fn a_file_that_changed_since_discovery_is_judged_again_and_not_mapped() {
    let here = Scratch::new();
    let path = here.write("plugins/a.so", plugin(&[])).canonicalize().unwrap();
    let is_mapped =
        || fs::read_to_string("/proc/self/maps").unwrap().contains(path.to_str().unwrap());
    let gate = Gate { host: Host::current(), policy: Policy::default() };
    let found = gate.discover(&[here.path("plugins")], &[]);
    let load = || found.gate.load(found.find("acme").unwrap());

    here.write(&path, plugin(&["abi = '2.0'"]));
    assert!(matches!(load(), Err(LoadError::Refused(reason)) if reason.code == Code::AbiMajor));
    here.write(&path, plugin(&["name = 'other'"]));
    assert_eq!(load().unwrap_err(), LoadError::Replaced("other".into()));
    assert!(!is_mapped());

    here.write(&path, plugin(&[]));
    assert_eq!(load().unwrap().table.first_missing(), None);
    assert!(is_mapped(), "it stays mapped after its table is dropped");
}
