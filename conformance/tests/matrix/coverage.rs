//! No rule goes without a check or a test, and no check without a rule.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;

use tenon_conformance::{checks, rules};
use tenon_test_support::workspace;

#[test]
fn every_check_cites_rules_that_the_kit_checks_and_is_named_for_the_first() {
    let mut ids = BTreeSet::new();
    for check in checks::all() {
        assert!(ids.insert(check.id), "two checks are called {}", check.id);
        assert!(!check.rules.is_empty(), "{} cites no rule", check.id);
        for &id in check.rules {
            let known = rules::find(id).is_some_and(|rule| rule.id == id && rule.is_checked());
            assert!(known, "{} cites {id}, which is not a rule for the kit", check.id);
        }
        let group = rules::find(check.rules[0]).unwrap().group().to_lowercase();
        assert!(check.id.starts_with(&format!("{group}.")), "{} is in {group}", check.id);
    }
}

#[test]
fn every_plugin_rule_has_a_check() {
    for rule in rules::all().iter().filter(|rule| rule.is_checked()) {
        assert!(checks::all().any(|check| check.rules[0] == rule.id), "{} has no check", rule.id);
    }
}

/// Adds the ids in each `Rule:` comment above a test, in the Rust files below `folder`.
fn collect_tested(folder: &Path, tested: &mut BTreeSet<String>) {
    for entry in fs::read_dir(folder).unwrap().map(Result::unwrap) {
        let path = entry.path();
        // Cargo marks its build folders so, wherever they are.
        let skipped = path.join("CACHEDIR.TAG").exists() || path.ends_with(".git");
        if entry.file_type().unwrap().is_dir() && !skipped && !path.ends_with("target") {
            collect_tested(&path, tested);
        } else if path.extension().is_some_and(|extension| extension == "rs") {
            let text = fs::read_to_string(&path).unwrap();
            let lines: Vec<_> = text.lines().map(str::trim).collect();
            for (at, line) in lines.iter().enumerate() {
                let Some(ids) = line.strip_prefix("// Rule: ") else { continue };
                let mut heading = lines[at..].iter().take_while(|it| it.starts_with(['/', '#']));
                let place = format!("{}:{}", path.display(), at + 1);
                assert!(heading.any(|it| it.starts_with("#[test]")), "{place} is not above a test");
                for id in ids.split(',').map(str::trim) {
                    assert!(rules::find(id).is_some(), "{place}: there is no rule {id}");
                    tested.insert(id.to_owned());
                }
            }
        }
    }
}

#[test]
fn every_rule_that_the_kit_cannot_check_has_a_test() {
    let mut tested = BTreeSet::new();
    collect_tested(workspace(), &mut tested);
    let others = rules::all().iter().filter(|rule| !rule.is_checked()).map(|rule| &rule.id);
    let untested: Vec<_> = others.filter(|&id| !tested.contains(id)).collect();
    assert!(untested.is_empty(), "no test has a `Rule:` comment for {untested:?}");
}
