//! Shows that every check can fail, and that none fails a plugin that conforms.
//!
//! The plugins are in `broken/`. They run under the staged `tenon` command, as an author's would.

mod coverage;
mod specimen;
mod switch;

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::sync::Mutex;
use std::{fs, thread};

use specimen::{Fault, conform, plugin_called};
use tenon_conformance::checks;
use tenon_conformance::rules::{self, Level};
use tenon_test_support::Cc;

/// What went wrong, unless the fault's check blames its own first rule.
fn escape(Fault { check, name }: &Fault) -> Option<String> {
    let rule =
        checks::find(check).unwrap_or_else(|| panic!("{name}: no check is {check}")).rules[0];
    let report = conform(&plugin_called(name), &["--filter", check]);
    let result = &report["checks"][0];
    // A timeout is no proof: under load, it could be anybody's.
    let caught = result["outcome"] == "fail" || result["outcome"] == "crash";
    let blamed = caught && result["rule"] == rule && report["verdict"] == "nonconformant";
    (!blamed).then(|| format!("{name} should break {rule}: {result:#}"))
}

#[test]
fn each_fault_is_blamed_on_its_rule() {
    let faults = Mutex::new(specimen::faults().into_iter());
    let next = || faults.lock().unwrap().next();
    let work = || std::iter::from_fn(next).filter_map(|fault| escape(&fault)).collect::<Vec<_>>();
    // A few of them make the kit wait out its patience, during which the rest can go on.
    let escapes = thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap()).concat()
    });
    assert!(escapes.is_empty(), "{}", escapes.join("\n"));
}

#[test]
fn fills_of_whole_words_are_blamed_on_no_unrelated_rule() {
    let report = conform(&plugin_called("fills-whole-words"), &[]);
    let results = report["checks"].as_array().unwrap().iter();
    let blamed: BTreeSet<_> = results.filter_map(|result| result["rule"].as_str()).collect();
    assert_eq!(blamed, ["MEM-03", "STREAM-06"].into(), "{report:#}");
}

#[test]
fn every_check_and_every_must_rule_has_a_fault() {
    let is_must = |id: &str| rules::find(id).unwrap().level == Level::Must;
    let proven: BTreeSet<_> = specimen::faults().into_iter().map(|fault| fault.check).collect();
    let (proven, unproven): (Vec<_>, Vec<_>) = checks::all()
        .filter(|check| is_must(check.rules[0]))
        .partition(|check| proven.contains(check.id));
    let unproven: Vec<_> = unproven.iter().map(|check| check.id).collect();
    assert!(unproven.is_empty(), "no FAULT in broken/ for {unproven:?}");

    for rule in rules::all().iter().filter(|rule| rule.is_checked() && is_must(&rule.id)) {
        assert!(proven.iter().any(|check| check.rules[0] == rule.id), "nothing breaks {}", rule.id);
    }
}

#[test]
fn breaking_only_should_rules_gives_a_warning_for_each() {
    let folder = tempfile::tempdir().unwrap();
    let vendor = Cc::c().source(folder.path().join("cuda.c"), "int cuInit;");
    let link = folder.path().join("libcuda.so.1");
    symlink(vendor.shared(folder.path().join("called-otherwise.so")), &link).unwrap();
    let untidy = specimen::linker().arg("-Wl,--no-as-needed").arg(link);
    let report = conform(&untidy.shared(folder.path().join("threaded.so")), &["--filter", "LOAD"]);

    let results = report["checks"].as_array().unwrap().iter();
    let warned = results.filter(|result| result["outcome"] == "warn");
    let warned: Vec<_> = warned.map(|result| result["rule"].as_str().unwrap()).collect();
    let should = rules::all().iter().filter(|rule| rule.level == Level::Should);
    assert_eq!(warned, should.map(|rule| rule.id.as_str()).collect::<Vec<_>>(), "{report:#}");
    assert_ne!(report["verdict"], "nonconformant");
}

/// The ids of the checks with this outcome.
fn with_outcome<'r>(report: &'r serde_json::Value, outcome: &str) -> Vec<&'r str> {
    let results = report["checks"].as_array().unwrap().iter();
    let chosen = results.filter(|result| result["outcome"] == outcome);
    chosen.map(|result| result["id"].as_str().unwrap()).collect()
}

#[test]
fn the_plugin_that_the_faults_are_put_into_conforms() {
    let report = conform(&plugin_called("threaded"), &[]);
    assert_eq!(report["verdict"], "conformant", "{report:#}");
    assert_eq!(with_outcome(&report, "skip"), ["init.works-after-fork"]);
    assert_eq!(with_outcome(&report, "pass").len(), checks::all().count() - 1);
}

// Rule: STREAM-05
#[test]
fn a_synchronous_plugin_with_small_limits_and_no_capability_conforms() {
    let report = conform(&plugin_called("minimal"), &[]);
    assert_eq!(report["verdict"], "conformant", "{report:#}");
    let optional = [
        "init.works-after-fork",
        "mem.live-pinned",
        "mem.host-pointers",
        "image.globals",
        "image.globals-of-each-load",
        "launch.fault",
    ];
    assert_eq!(with_outcome(&report, "skip"), optional);
    assert_eq!(with_outcome(&report, "pass").len(), checks::all().count() - optional.len());
}

#[test]
fn a_plugin_for_1_0_conforms_without_the_checks_of_later_rules() {
    let folder = tempfile::tempdir().unwrap();
    let older = specimen::linker().arg("-DSPECIMEN_ABI=1.0");
    let report = conform(&older.shared(folder.path().join("minimal.so")), &[]);
    assert_eq!(report["verdict"], "conformant", "{report:#}");
    let mut later = 0;
    for result in report["checks"].as_array().unwrap() {
        let check = checks::find(result["id"].as_str().unwrap()).unwrap();
        let is_later = rules::find(check.rules[0]).unwrap().since.minor > 0;
        let why = result["message"].as_str().unwrap_or_default();
        let skipped = result["outcome"] == "skip" && why.ends_with("the plugin serves 1.0");
        assert_eq!(skipped, is_later, "{result:#}");
        later += usize::from(is_later);
    }
    assert_ne!(later, 0);
}

#[test]
fn a_synchronous_plugin_with_live_pinned_memory_does_not_hang_on_a_hold() {
    let report =
        conform(&plugin_called("synchronous"), &["--filter", "POOL", "--filter", "STREAM"]);
    assert_eq!(
        with_outcome(&report, "pass").len(),
        report["checks"].as_array().unwrap().len(),
        "{report:#}"
    );
}

#[test]
fn images_built_from_the_written_sources_serve_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    fs::create_dir(folder.path().join("tenon")).unwrap();
    for (path, text) in tenon_conformance::kernels::SOURCES {
        fs::write(folder.path().join(path), text).unwrap();
    }
    let [globals, second, main] = ["globals", "second", "main"].map(|name| {
        let path = folder.path().join(name);
        let image = Cc::c().arg(path.with_extension("c")).shared(path.with_extension("img"));
        format!("--kernels={}", image.display())
    });
    let plugin = plugin_called("threaded");
    let report = conform(&plugin, &["--filter=IMAGE", &globals, &second, &main]);
    assert_eq!(
        with_outcome(&report, "pass").len(),
        report["checks"].as_array().unwrap().len(),
        "{report:#}"
    );

    let report = conform(&plugin, &["--filter=IMAGE", &main, &globals]);
    assert_eq!(with_outcome(&report, "skip"), ["image.two-modules"]);
    assert_eq!(report["verdict"], "incomplete");
}
