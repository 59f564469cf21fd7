//! The conformance kit and the AMDGPU plugin, on each HIP.

use std::fs;
use std::path::Path;
use std::process::Command;
use std::time::Duration;

use serde_json::Value;
use tenon_sim::EmulatedGpu;
use tenon_test_support::{Run, command, stage, workspace};

use crate::build::scratch;

fn conform(gpu: EmulatedGpu) -> Command {
    let prefix = stage(&["cli", "amdgpu"]);
    let mut conform = command(prefix.join("bin/tenon"));
    conform.args(["conform", "--json"]).arg(prefix.join("lib/tenon/plugins/libtenon_amdgpu.so"));
    gpu.apply(&mut conform);
    conform
}

fn report(conform: &mut Command) -> Value {
    let run = conform.run_within(Duration::from_secs(1200));
    serde_json::from_str(&run.stdout).unwrap_or_else(|error| panic!("{error}: {run}"))
}

/// The checks of what the plugin does not claim.
const SKIPPED: [&str; 4] =
    ["init.works-after-fork", "init.short-of-resources", "mem.host-pointers", "launch.fault"];

fn assert_conformant(gpu: EmulatedGpu, options: &[&str]) {
    let report = report(conform(gpu).args(options));
    let is_unexpected = |check: &&Value| {
        let skipped = SKIPPED.iter().any(|id| check["id"] == *id);
        check["outcome"] != if skipped { "skip" } else { "pass" }
    };
    let unexpected: Vec<_> =
        report["checks"].as_array().unwrap().iter().filter(is_unexpected).collect();
    assert!(unexpected.is_empty(), "{}", serde_json::to_string_pretty(&unexpected).unwrap());
    assert_eq!(report["verdict"], "conformant");
    assert_eq!(report["device"]["name"], "Emulated gfx1100");
    let driver = report["driver"].as_str().unwrap();
    assert!(driver.starts_with(&format!("HIP runtime {} ", gpu.hip())), "{driver}");
}

#[test]
#[ignore = "`make test-release` runs it"]
fn the_amdgpu_plugin_conforms_on_hip_6_0() {
    assert_conformant(EmulatedGpu::HIP_6_0, &[]);
}

#[test]
#[ignore = "`make test-release` runs it"]
fn the_amdgpu_plugin_conforms_on_hip_6_1_and_the_second_gpu() {
    assert_conformant(EmulatedGpu::HIP_6_1, &["--device", "1"]);
}

#[test]
fn the_amdgpu_plugin_conforms_on_hip_6_3() {
    assert_conformant(EmulatedGpu::HIP_6_3, &[]);
}

/// The image with one instruction changed: `kit_count` subtracts where it added.
fn with_subtraction(image: &Path) -> Vec<u8> {
    const OPCODE_SHIFT: u32 = 18;
    let mut objdump = command("llvm-objdump-22");
    let listing = objdump.arg("--disassemble-symbols=kit_count").arg(image).run().success().stdout;
    let (mut code, mut changed) = (Vec::new(), Vec::new());
    // Each line is `TEXT // ADDRESS: WORD...`.
    for (text, encoding) in listing.lines().filter_map(|line| line.split_once("//")) {
        let words = encoding.split(' ').filter_map(|word| u32::from_str_radix(word, 16).ok());
        for (index, word) in words.enumerate() {
            let next_opcode = index == 0 && text.contains("global_atomic_add_u32");
            code.extend(word.to_le_bytes());
            changed.extend((word + (u32::from(next_opcode) << OPCODE_SHIFT)).to_le_bytes());
        }
    }
    assert_eq!(code.iter().zip(&changed).filter(|(old, new)| old != new).count(), 1, "{listing}");
    let mut bytes = fs::read(image).unwrap();
    let start = bytes.windows(code.len()).position(|window| window == code).unwrap();
    bytes[start..][..code.len()].copy_from_slice(&changed);
    bytes
}

#[test]
fn changing_one_instruction_of_a_kit_kernel_fails_the_kit() {
    let images = workspace().join("conformance/kernels/images/gfx1100");
    let outcome = |main: &Path| {
        let mut conform = conform(EmulatedGpu::default());
        for image in [main, &images.join("second.hsaco"), &images.join("globals.hsaco")] {
            conform.arg("--kernels").arg(image);
        }
        let report = report(conform.args(["--filter", "launch.every-thread-once"]));
        let mut checks = report["checks"].as_array().unwrap().iter();
        checks.find(|check| check["id"] == "launch.every-thread-once").unwrap()["outcome"].clone()
    };
    let (original, changed) = (images.join("main.hsaco"), scratch("changed").join("main.hsaco"));
    fs::write(&changed, with_subtraction(&original)).unwrap();
    assert_eq!([outcome(&original), outcome(&changed)], ["pass", "fail"]);
}
