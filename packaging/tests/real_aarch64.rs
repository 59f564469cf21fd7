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

/// Not a waiver file, since whether these fail depends on the plugin and on qemu's version.
const SPOILT_BY_QEMU: [&str; 2] = [
    // The process's memory includes qemu's, which grows with each module that it translates.
    "init.modules-stay-flat",
    // qemu 7.2 fails an assertion when the child of a threaded process starts a thread.
    "init.works-after-fork",
];

fn assert_conforms(plugin: &Path) {
    let mut conform = emulated(PREFIX.join("bin/tenon"));
    let run =
        conform.arg("conform").arg(plugin).args(["--timeout", "600", "--json"]).run_within(LIMIT);
    let report: Value = serde_json::from_str(&run.stdout).unwrap_or_else(|_| panic!("{run}"));
    assert_eq!(report["device"]["architecture"], "aarch64");
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.iter().any(|check| check["outcome"] == "pass"), "{run}");
    for check in checks.iter().filter(|check| !SPOILT_BY_QEMU.iter().any(|id| check["id"] == *id)) {
        assert!(check["outcome"] == "pass" || check["outcome"] == "skip", "{check:#}");
    }
}

#[test]
fn the_cpu_plugin_conforms() {
    assert_conforms(&PREFIX.join("lib/tenon/plugins/libtenon_cpu.so"));
}

#[test]
fn the_c_scaffold_conforms() {
    let here = tempfile::tempdir().unwrap();
    native_tenon().args(["new", "acme", "--lang", "c"]).current_dir(&here).run().success();
    let mut make = command("make");
    make.args(["-C", "acme", "PKG_CONFIG=false", &format!("CC={CC}")]).current_dir(&here);
    make.env("CFLAGS", "-O2 -mbranch-protection=standard").run().success();
    assert_conforms(&here.path().join("acme/libtenon_acme.so"));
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
    let plugin = PREFIX.join("lib/tenon/plugins/libtenon_cpu.so");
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
