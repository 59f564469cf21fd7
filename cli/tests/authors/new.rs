//! What `tenon new` writes builds outside the checkout, and conforms as it is.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tempfile::TempDir;
use tenon_test_support::{Run, command, workspace};

use crate::{TENON, assert_usage_error, tenon};

const LIMIT: Duration = Duration::from_secs(900);

/// Gives the folder that holds the new plugin, the plugin's own, and what the command printed.
fn generate(language: &str) -> (TempDir, PathBuf, String) {
    let outside = tempfile::tempdir().unwrap();
    let printed = tenon(&outside, &["new", "acme-2", "--lang", language]).success().stdout;
    let project = outside.path().join("acme-2");
    assert!(project.join(".gitignore").is_file());
    assert!(!fs::read_to_string(project.join("README.md")).unwrap().contains('@'));
    (outside, project, printed)
}

/// Runs the last line that `tenon new` printed, and wants no failure and no warning.
fn assert_conforms(project: &Path, printed: &str) {
    let arguments = printed.lines().last().unwrap().split_whitespace().skip(1);
    let mut conform = command(TENON);
    conform.args(arguments).arg("--json").current_dir(project);
    let report: Value = serde_json::from_str(&conform.run_within(LIMIT).success().stdout).unwrap();
    assert_eq!(report["verdict"], "conformant");
    assert_eq!(report["plugin"]["name"], "acme-2");
    let checks = report["checks"].as_array().unwrap();
    let is_fine = |check: &&Value| check["outcome"] == "pass" || check["outcome"] == "skip";
    assert_eq!(checks.iter().find(|check| !is_fine(check)), None);
    let passed = |rule: &str| {
        let cites = |check: &Value| check["rules"].as_array().unwrap().contains(&rule.into());
        checks.iter().any(|check| cites(check) && check["outcome"] == "pass")
    };
    assert!(passed("LAUNCH-01") && passed("POOL-04"), "{report}");
}

/// `make`, with a stand-in for pkg-config, so that the result does not depend on what is installed.
fn make(project: &Path, pkg_config: &str) -> Command {
    let mut make = command("make");
    make.arg(format!("PKG_CONFIG={pkg_config}")).env_remove("CFLAGS").current_dir(project);
    make
}

#[test]
fn the_c_plugin_builds_with_nothing_installed_and_conforms() {
    let (_outside, project, printed) = generate("c");
    let built = make(&project, "false").run_within(LIMIT).success();
    assert_eq!(built.stderr, "");
    assert_conforms(&project, &printed);
    let checked = make(&project, "false").args(["check", &format!("TENON={TENON}")]).run();
    assert!(checked.success().stdout.lines().last().unwrap().starts_with("accepted "));
    let nowhere = make(&project, "false").arg("install").run().code(2);
    assert!(nowhere.stderr.contains("set PLUGINDIR"), "{nowhere}");
}

#[test]
fn the_c_plugin_prefers_the_installed_headers_and_installs_where_they_say() {
    let (outside, project, _) = generate("c");
    fs::remove_dir_all(project.join("vendor")).unwrap();
    let answers = format!(
        "case \"$*\" in
         '--cflags tenon') echo -I{};;
         '--variable=plugindir tenon') printf %s '/pkgconfig/../my\\ p';;
         esac",
        workspace().join("headers").display()
    );
    fs::write(project.join("pkg-config"), answers).unwrap();
    let mut install = make(&project, "sh pkg-config");
    install.args(["install", "DESTDIR=..", "CFLAGS=-O0"]).run_within(LIMIT).success();
    tenon(&outside, &["check", "my p/libtenon_acme_2.so"]).success();
    assert!(!outside.path().join("pkgconfig").exists());
}

#[test]
fn the_rust_plugin_builds_offline_and_conforms() {
    let (_outside, project, printed) = generate("rust");
    let mut cargo = command(env!("CARGO"));
    cargo.args(["build", "--offline"]).env("CARGO_TARGET_DIR", "target").current_dir(&project);
    let built = cargo.run_within(LIMIT).success();
    assert!(!built.stderr.contains("warning"), "{built}");
    assert!(!fs::read_to_string(project.join("Cargo.lock")).unwrap().contains("source ="));
    assert_conforms(&project, &printed);
}

#[test]
fn nothing_that_exists_is_overwritten() {
    let (outside, project, _) = generate("c");
    fs::write(project.join("Makefile"), "mine").unwrap();
    assert_usage_error(tenon(&outside, &["new", "acme-2", "--lang", "c"]), "./acme-2: File exists");
    assert_eq!(fs::read_to_string(project.join("Makefile")).unwrap(), "mine");
}

#[test]
fn a_name_that_the_gate_would_refuse_writes_nothing() {
    let outside = tempfile::tempdir().unwrap();
    for name in ["", "Acme", "a_b", "a/b", "..", "-a", &"a".repeat(33)] {
        let refused = tenon(&outside, &["new", "--lang", "c", "--", name]);
        assert_usage_error(refused, "[a-z0-9][a-z0-9-]*");
    }
    assert_eq!(fs::read_dir(&outside).unwrap().count(), 0);
}
