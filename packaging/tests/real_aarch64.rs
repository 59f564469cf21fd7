//! Tenon cross-built for AArch64, and run under qemu-user. That shows its code, layouts and calling
//! conventions to be right. It says nothing of memory order, which stays that of this machine.

use std::ffi::OsStr;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use serde_json::Value;
use tenon_test_support::{Cc, Run, command, stage, tools, workspace};

const TARGET: &str = "aarch64-unknown-linux-gnu";
const CC: &str = "aarch64-linux-gnu-gcc";
const LIMIT: Duration = Duration::from_secs(1800);

/// The command, the runtime and the CPU plugin, built by the Rust that has a library for AArch64.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let target = Path::new(env!("CARGO_TARGET_TMPDIR")).join("aarch64");
    let rust = tools().join("oldest-rust/bin");
    let mut make = command("make");
    make.current_dir(workspace()).args(["stage-cli", "stage-capi", "stage-cpu", "PROFILE=dev"]);
    make.args([format!("CARGO_BUILD_TARGET={TARGET}"), format!("CC={CC}")]);
    make.env("CARGO", rust.join("cargo")).env("RUSTC", rust.join("rustc"));
    make.env("CARGO_TARGET_DIR", &target).env("CARGO_PROFILE_DEV_DEBUG", "false");
    make.env("CARGO_INCREMENTAL", "0").run_within(LIMIT).success();
    target.join(TARGET).join("debug/stage")
});

fn emulated(program: impl AsRef<OsStr>) -> Command {
    let mut command = command(workspace().join("packaging/emulate-aarch64"));
    command.arg(program).env_remove("TENON_PLUGIN_PATH").env_remove("TENON_POLICY");
    command
}

fn native_tenon() -> Command {
    command(stage(&["cli"]).join("bin/tenon"))
}

fn json(command: &mut Command) -> Value {
    serde_json::from_str(&command.arg("--json").run_within(LIMIT).success().stdout).unwrap()
}

/// The checks that would test qemu itself. Not a waiver file, since whether they fail depends on the
/// plugin and on qemu's version.
fn is_spoilt_by_qemu(check: &str) -> bool {
    // The process's memory includes qemu's, which grows with each module and each thread. And qemu
    // 7.2 fails an assertion when the child of a threaded process starts a thread.
    check.ends_with("-flat") || check == "init.works-after-fork"
}

/// These take as long under qemu as all the others together.
const LARGEST: [&str; 3] = ["mem.huge-copies", "launch.longest-axes", "stream.deep-queues"];

fn assert_passes(plugin: &Path, is_chosen: impl Fn(&str) -> bool) {
    let listed = json(native_tenon().args(["conform", "--list"]));
    let ids = listed["checks"].as_array().unwrap().iter().map(|it| it["id"].as_str().unwrap());
    let ids: Vec<_> = ids.filter(|id| is_chosen(id) && !is_spoilt_by_qemu(id)).collect();
    let mut conform = emulated(PREFIX.join("bin/tenon"));
    conform.arg("conform").arg(plugin).args(["--timeout", "300", "--filter", &ids.join(",")]);
    let report = json(&mut conform);
    assert_eq!(report["device"]["architecture"], "aarch64");
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.iter().any(|check| check["outcome"] == "pass"), "{report:#}");
    for check in checks {
        assert!(check["outcome"] == "pass" || check["outcome"] == "skip", "{check:#}");
    }
}

fn cpu_plugin() -> PathBuf {
    PREFIX.join("lib/tenon/plugins/libtenon_cpu.so")
}

fn scaffold(folder: &Path) -> PathBuf {
    native_tenon().args(["new", "acme", "--lang", "c"]).current_dir(folder).run().success();
    let mut make = command("make");
    make.args(["-C", "acme", "PKG_CONFIG=false", &format!("CC={CC}")]).current_dir(folder);
    make.env("CFLAGS", "-O2 -mbranch-protection=standard").run().success();
    folder.join("acme/libtenon_acme.so")
}

#[test]
fn the_cpu_plugin_passes_the_kit() {
    assert_passes(&cpu_plugin(), |check| !LARGEST.contains(&check));
}

#[test]
fn the_c_scaffold_passes_the_kit() {
    let here = tempfile::tempdir().unwrap();
    assert_passes(&scaffold(here.path()), |check| !LARGEST.contains(&check));
}

#[test]
#[ignore = "`make test-release` runs it"]
fn both_pass_the_largest_checks() {
    let here = tempfile::tempdir().unwrap();
    for plugin in [cpu_plugin(), scaffold(here.path())] {
        assert_passes(&plugin, |check| LARGEST.contains(&check));
    }
}

#[test]
fn saxpy_is_right() {
    let (here, example) = (tempfile::tempdir().unwrap(), workspace().join("examples/saxpy"));
    Cc::with(CC).arg("-O2").arg(example.join("kernel.c")).shared(here.path().join("saxpy.so"));
    let lib = PREFIX.join("lib");
    let program = Cc::with(CC)
        .arg(example.join("saxpy.c"))
        .arg(format!("-Wa,-I{}", here.path().display()))
        .arg(lib.join("libtenon.so.1"))
        .arg(format!("-Wl,-rpath,{}", lib.display()))
        .build(here.path().join("saxpy"));
    let printed = emulated(program).run().success().stdout;
    assert!(printed.starts_with("1048576 of 1048576 elements are right"), "{printed}");
}

#[test]
fn this_machines_command_gates_the_plugin() {
    let plugin = cpu_plugin();
    let check = |options: &[&OsStr]| json(native_tenon().arg("check").arg(&plugin).args(options));
    assert_eq!(check(&[])["plugins"][0]["reason"]["code"], "wrong-machine");
    let runtime = PREFIX.join("lib/libtenon.so.1");
    for options in
        [["--machine".as_ref(), "arm64".as_ref()], ["--runtime".as_ref(), runtime.as_ref()]]
    {
        let found = check(&options);
        assert_eq!(found["plugins"][0]["agreed_abi"], tenon_abi::Version::CURRENT.to_string());
        assert_eq!(found["warnings"], Value::Array(Vec::new()));
    }
}

/// Fingerprints are constants, so what shows them to be right is that the layouts are equal.
#[test]
fn the_fingerprints_and_the_layouts_that_they_stand_for_are_equal() {
    let runtime = |prefix: &Path| {
        let found = json(native_tenon().arg("inspect").arg(prefix.join("lib/libtenon.so.1")));
        found["layouts"].clone()
    };
    let layouts = runtime(&PREFIX);
    assert!(layouts["1.0"].is_string(), "{layouts}");
    assert_eq!(layouts, runtime(&stage(&["capi"])));

    // The headers assert each size and offset of the snapshots, from which the fingerprints come.
    let here = tempfile::tempdir().unwrap();
    for header in ["plugin.h", "runtime.h"] {
        let text = fs::read_to_string(workspace().join("headers/tenon").join(header)).unwrap();
        assert!(text.contains("TENON_ASSERT_OFFSET_(tenon_"), "{header} asserts no layout");
        let cc =
            Cc::with(CC).source(here.path().join("a.c"), &format!("#include <tenon/{header}>"));
        cc.arg("-c").build(here.path().join("a.o"));
    }
}
