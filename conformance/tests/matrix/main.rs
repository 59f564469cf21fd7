//! Shows that every check can fail, and that none fails a plugin that conforms.
//!
//! The plugins are in `broken/`. They run under the staged `tenon` command, as an author's would.

mod broken;
mod coverage;
mod sound;
mod switch;

use std::collections::BTreeSet;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::sync::Mutex;
use std::{fs, thread};

use broken::{Fault, conform, plugin_called};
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
    let broke = result["outcome"] == "fail" || result["outcome"] == "crash";
    let caught = match rules::find(rule).unwrap().level {
        Level::Must => broke && report["verdict"] == "nonconformant",
        Level::Should => result["outcome"] == "warn" && report["verdict"] != "nonconformant",
    };
    let blamed = caught && result["rule"] == rule;
    (!blamed).then(|| format!("{name} should break {rule}: {result:#}"))
}

#[test]
fn each_fault_is_blamed_on_its_rule() {
    let faults = Mutex::new(broken::faults().into_iter());
    let next = || faults.lock().unwrap().next();
    // Some faults show only when the kit wins a race, which it can lose on a busy machine.
    let escapes_twice = |fault| {
        eprintln!("trying once more, since {}", escape(&fault)?);
        escape(&fault)
    };
    let work = || std::iter::from_fn(next).filter_map(escapes_twice).collect::<Vec<_>>();
    // A few of them make the kit wait out its patience, during which the rest can go on.
    let escapes = thread::scope(|scope| {
        [(); 3].map(|()| scope.spawn(work)).map(|thread| thread.join().unwrap()).concat()
    });
    assert!(escapes.is_empty(), "{}", escapes.join("\n"));
}

#[test]
fn a_time_that_wraps_at_32_bits_is_blamed_on_event_elapsed() {
    let report = conform(&plugin_called("keeps-times-in-32-bits"), &["--filter=stream.long-waits"]);
    let result = &report["checks"][0];
    assert_eq!([&result["outcome"], &result["rule"]], ["fail", "STREAM-07"], "{result:#}");
}

#[test]
fn a_failure_on_another_device_names_it_unless_one_is_tested_alone() {
    let plugin = plugin_called("fills-on-the-first-device-only");
    let report = conform(&plugin, &["--filter=ver.every-device"]);
    let (result, other) = (&report["checks"][0], &report["devices"][1]);
    assert_eq!([&other["coverage"], &other["outcome"]], ["short", "fail"], "{report:#}");
    assert!(result["device"] == 1 && result["rerun"].as_str().unwrap().contains("--device 1"));

    let report = conform(&plugin, &["--filter=ver.every-device", "--device=0"]);
    assert_eq!(with_outcome(&report, "pass"), ["ver.every-device"]);
    assert_eq!(report["devices"].as_array().unwrap().len(), 1);
}

#[test]
fn fills_of_whole_words_are_blamed_on_no_unrelated_rule() {
    let report = conform(&plugin_called("fills-whole-words"), &[]);
    let results = report["checks"].as_array().unwrap().iter();
    let blamed: BTreeSet<_> = results.filter_map(|result| result["rule"].as_str()).collect();
    assert_eq!(blamed, ["MEM-03", "STREAM-06"].into(), "{report:#}");
}

/// The faults of these are in how the plugin is linked.
const OF_LINKING: [&str; 2] = ["load.links-no-vendor-library", "load.exports-one-symbol"];

#[test]
fn every_check_has_a_fault() {
    let proven: BTreeSet<_> = broken::faults().into_iter().map(|fault| fault.check).collect();
    let unproven = checks::all().map(|check| check.id).filter(|&id| !proven.contains(id));
    assert_eq!(unproven.collect::<Vec<_>>(), OF_LINKING, "these have no FAULT in broken/");
}

#[test]
fn untidy_linking_gives_warnings() {
    let folder = tempfile::tempdir().unwrap();
    let vendor = Cc::c().source(folder.path().join("cuda.c"), "int cuInit;");
    let link = folder.path().join("libcuda.so.1");
    symlink(vendor.shared(folder.path().join("called-otherwise.so")), &link).unwrap();
    let untidy = broken::linker().arg("-Wl,--no-as-needed").arg(link);
    let report = conform(&untidy.shared(folder.path().join("threaded.so")), &["--filter", "LOAD"]);

    assert_eq!(with_outcome(&report, "warn"), OF_LINKING, "{report:#}");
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
    assert_eq!(with_outcome(&report, "skip"), ["init.works-after-fork", "init.short-of-resources"]);
    assert_eq!(with_outcome(&report, "pass").len(), checks::all().count() - 2);
}

// Rule: STREAM-05
#[test]
fn a_synchronous_plugin_with_small_limits_and_no_capability_conforms() {
    let report = conform(&plugin_called("minimal"), &[]);
    assert_eq!(report["verdict"], "conformant", "{report:#}");
    let optional = [
        "init.extensions-stay-flat",
        "init.close-frees-managed",
        "init.works-after-fork",
        "init.short-of-resources",
        "mem.live-pinned",
        "mem.host-pointers",
        "image.globals",
        "image.globals-of-each-load",
        "image.long-global-names",
        "launch.fault",
        "kernel.packed-arguments",
    ];
    let of_extensions =
        checks::all().map(|check| check.id).skip_while(|id| !id.starts_with("ext."));
    let optional: Vec<_> = optional.into_iter().chain(of_extensions).collect();
    assert_eq!(with_outcome(&report, "skip"), optional);
    assert_eq!(with_outcome(&report, "pass").len(), checks::all().count() - optional.len());
}

#[test]
fn a_plugin_for_1_0_conforms_without_the_checks_of_later_rules() {
    let folder = tempfile::tempdir().unwrap();
    let older = broken::linker().arg("-DBROKEN_ABI=1.0");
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
    let filter = "--filter=POOL,STREAM-02,stream.query,stream.sync,STREAM-07,STREAM-08";
    let report = conform(&plugin_called("synchronous"), &[filter]);
    assert_eq!(
        with_outcome(&report, "pass").len(),
        report["checks"].as_array().unwrap().len(),
        "{report:#}"
    );
}

/// Builds the kit's sources as `edit` leaves them, and gives the option for each of its images.
fn kernel_options(folder: &Path, edit: impl Fn(&str) -> &str) -> [String; 3] {
    fs::create_dir(folder.join("tenon")).unwrap();
    for (path, text) in tenon_conformance::kernels::SOURCES {
        fs::write(folder.join(path), edit(text)).unwrap();
    }
    ["main", "second", "globals"].map(|name| {
        let path = folder.join(name);
        let image = Cc::c().arg(path.with_extension("c")).shared(path.with_extension("img"));
        format!("--kernels={}", image.display())
    })
}

#[test]
fn images_without_the_optional_kernels_give_best_efforts_that_name_them() {
    fn required(text: &str) -> &str {
        let ends = ["/* The kernels from here on are optional", "/* These are optional"];
        &text[..ends.iter().find_map(|end| text.find(end)).unwrap_or(text.len())]
    }
    let folder = tempfile::tempdir().unwrap();
    let [main, second, globals] = kernel_options(folder.path(), required);
    let filter = "--filter=IMAGE,LAUNCH-03,launch.longest-axes";
    let report = conform(&plugin_called("threaded"), &[filter, &main, &second, &globals]);
    let results = report["checks"].as_array().unwrap();
    assert_eq!(with_outcome(&report, "pass").len(), results.len(), "{report:#}");
    let unsure: Vec<_> = results.iter().filter(|result| result["best_effort"] == true).collect();
    assert_eq!(unsure.len(), 4, "{report:#}");
    assert!(unsure.iter().all(|it| it["message"].as_str().unwrap().contains(".c has no kit_")));
}

#[test]
fn images_built_from_the_written_sources_serve_in_any_order() {
    let folder = tempfile::tempdir().unwrap();
    let [main, second, globals] = kernel_options(folder.path(), |text| text);
    let plugin = plugin_called("threaded");
    let report = conform(&plugin, &["--filter=IMAGE", &globals, &second, &main]);
    assert_eq!(
        with_outcome(&report, "pass").len(),
        report["checks"].as_array().unwrap().len(),
        "{report:#}"
    );

    let report = conform(&plugin, &["--filter=IMAGE", &main, &globals]);
    assert_eq!(with_outcome(&report, "skip"), ["image.two-modules", "image.many-modules"]);
    assert_eq!(report["verdict"], "incomplete");
}
