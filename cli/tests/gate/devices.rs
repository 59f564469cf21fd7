use serde_json::Value;
use tenon_test_support::{Cc, Run};

use crate::fixture::*;

/// What `acme` shows with this fault, once the CPU platform after it is seen to be unharmed.
#[track_caller]
fn acme(here: &Scratch, fault: &str, code: i32) -> Value {
    let run = here.tenon("devices acme cpu --json").env("FAULT", fault).run().code(code);
    let platforms = &json(&run)["platforms"];
    assert_eq!(platforms[1]["devices"].as_array().unwrap().len(), 4, "{run}");
    platforms[0].clone()
}

fn with_acme() -> Scratch {
    let here = Scratch::new();
    here.write("plugins/a.so", plugin(&[]));
    here
}

#[test]
fn each_platform_shows_its_devices() {
    let here = with_acme();
    let platform = acme(&here, "", 0);
    assert_eq!((&platform["status"], &platform["driver"]), (&"ok".into(), &"acme driver 7".into()));
    assert_eq!(platform["devices"][1]["name"], "Acme 1");
    assert_eq!(platform["devices"][1]["memory_size"], 3_u64 << 30);
    assert!(here.a_plugin_ran());
    assert_says(here.tenon("devices acme").run().success().stdout, &["Acme 1", "acme9", "3.0 GiB"]);
    assert_says(here.tenon("devices acne").run().code(2).stderr, &["acne", "installed: acme"]);
}

// Rule: HOST-05
#[test]
fn a_platform_with_no_devices_says_why() {
    let here = with_acme();
    for (fault, code, status, why) in [
        ("no-driver", 0, "no-driver", "libacme.so.1 is not"),
        ("crash", 1, "crash", "signal 11"),
        ("exit", 1, "crash", "exit(0)"),
        ("absurd-count", 1, "failed", "4294967295 devices"),
        ("null-slot", 1, "refused", "lacks `device_count`"),
    ] {
        let platform = acme(&here, fault, code);
        assert_eq!(platform["status"], status);
        assert_says(platform["message"].as_str().unwrap(), &[why]);
    }
    let crash = here.tenon("devices acme").env("FAULT", "crash").run().code(1);
    assert_says(crash.stdout, &["noise from the driver"]);
}

#[test]
fn a_platform_that_hangs_is_given_up() {
    let run = with_acme().tenon("devices acme --json --timeout 1").env("FAULT", "hang").run();
    assert_eq!(json(&run.code(1))["platforms"][0]["status"], "timeout");
}

#[test]
fn a_parent_that_ignores_its_children_does_no_harm() {
    let here = with_acme();
    let mut tenon = here.command("env", "--ignore-signal=CHLD");
    let run = tenon.args([env!("CARGO_BIN_EXE_tenon"), "devices", "acme"]).run().success();
    assert_says(run.stdout, &["Acme 1"]);
}

#[test]
fn a_name_that_is_unterminated_and_not_utf8_is_still_shown() {
    let platform = acme(&with_acme(), "bad-text", 0);
    assert_eq!(platform["devices"][0]["name"], "\u{fffd}".repeat(256));
}

// Rule: HOST-01
#[test]
fn a_refused_plugin_is_shown_with_its_reason_and_runs_no_code() {
    let here = Scratch::new();
    here.write("plugins/a.so", plugin(&["abi = '1.99'", "abi-min = '1.99'"]));
    assert_says(here.tenon("devices").run().code(1).stdout, &["needs ABI 1.99 or later"]);
    assert!(!here.a_plugin_ran());
}

#[test]
fn a_missing_dependency_is_named() {
    let here = Scratch::new();
    let helper = Cc::c().source(here.path("helper.c"), "int helper(void) { return 1; }");
    let helper = helper.arg("-Wl,-soname,libhelper.so.7").shared(here.path("helper.so"));
    let built = compile(&["-DDEPENDENT", helper.to_str().unwrap()]);
    here.write("plugins/a.so", with_notes(&built, &[(1, manifest(&[]).as_bytes())]));
    here.tenon("check plugins").run().success();
    let platform = acme(&here, "", 1);
    assert_says(platform["message"].as_str().unwrap(), &["needs the library libhelper.so.7"]);
}

#[test]
fn a_path_that_the_dynamic_loader_would_rewrite_is_not_opened() {
    let here = Scratch::new();
    here.write("plugins/$PLATFORM.so", plugin(&[]));
    assert_says(acme(&here, "", 1)["message"].as_str().unwrap(), &["would expand"]);
}
