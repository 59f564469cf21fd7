//! What no compiler here emits: unknown versions and flags, and images that cannot be run.

use std::path::{Path, PathBuf};
use std::process::Command;

use tenon_test_support::{Cc, Run};

use crate::toolchain::{assert_says, assert_terminated, lib, on_tenon, once, source};

const IMAGE: &str = "int variable; void kernel(void *environment) { (void)environment; }";

fn image(name: &str, compiler: Cc) -> PathBuf {
    once(name, |output| compiler.source(output.with_extension("c"), IMAGE).build(output))
}

pub fn cpu_image() -> PathBuf {
    image("cpu_image", Cc::c().args(["-shared", "-fPIC"]))
}

pub fn caller(fault: &str, image: &Path) -> Command {
    let program = once("refusals", |output| {
        let runtime = lib().join("tenon/openmp/libomptarget.so");
        Cc::c().arg(source("refusals.c")).arg(runtime).build(output)
    });
    let mut command = on_tenon(&program);
    command.arg(fault).arg(image);
    command
}

fn assert_policy_applies(mut command: Command, devices: u32, words: &[&str]) {
    let run = command.run().success();
    assert_eq!(run.stdout, format!("host, {devices} devices\n"), "{run}");
    assert_says(&run, words);
    assert_terminated(&command.env("OMP_TARGET_OFFLOAD", "mandatory").run(), words);
    assert_eq!(command.env("OMP_TARGET_OFFLOAD", "disabled").run().success().stderr, "");
}

#[test]
fn the_hand_written_caller_offloads_when_nothing_is_wrong() {
    let run = caller("none", &cpu_image()).run().success();
    assert_eq!((&*run.stdout, &*run.stderr), ("device, 4 devices\n", ""));
}

#[test]
fn what_is_unknown_is_named_and_then_the_policy_applies() {
    let cases = [
        ("entry-version", 0, "offload entry 1 has version 9"),
        ("entry-flags", 0, "\"variable\" has the unknown flags 0x400"),
        ("container-version", 0, "offload binary has version 5"),
        ("requires", 0, "reverse_offload"),
        ("entry-name", 4, "other_kernel"),
        ("arguments-version", 4, "argument block has version 77"),
        ("arguments-flags", 4, "unknown flags 0x100"),
    ];
    for (fault, devices, message) in cases {
        assert_policy_applies(caller(fault, &cpu_image()), devices, &[message]);
    }
}

#[test]
fn an_image_that_cannot_be_run_is_refused_with_its_reason_and_then_the_policy_applies() {
    let nvptx = ["--target=nvptx64-nvidia-cuda", "-march=sm_75", "--cuda-feature=+ptx63"];
    let amdgcn = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx90a"];
    let cases = [
        ("ptx", [&nvptx[..], &["-S"]].concat(), "in the format ptx"),
        ("bitcode", [&amdgcn[..], &["-c", "-emit-llvm"]].concat(), "LLVM bitcode"),
        ("rpc", [&amdgcn[..], &["-Dvariable=__llvm_rpc_client"]].concat(), "needs an RPC server"),
        (
            "aarch64",
            vec!["--target=aarch64-linux-gnu", "-shared", "-nostdlib", "-fuse-ld=lld"],
            "is for aarch64",
        ),
    ];
    for (name, options, reason) in cases {
        let image = image(name, Cc::with("clang-22").args(options).arg("-nogpulib"));
        assert_policy_applies(caller("none", &image), 0, &[reason]);
    }
}

/// Clang 18 alone has argument blocks of version 2 for kernels that take a launch environment.
#[test]
fn the_image_tells_whether_an_older_kernel_takes_a_launch_environment() {
    for (version, parameters) in [(17, "void *item"), (18, "void *environment, void *item")] {
        let text = format!(
            r#"__asm__(".ident \"clang version {version}.1.0\""); int variable;
            void kernel({parameters}) {{ if (*(char **)item == 0) __builtin_trap(); }}"#
        );
        let image = once(&format!("image-{version}"), |output| {
            let cc = Cc::c().source(output.with_extension("c"), &text);
            cc.arg("-Wno-unused-parameter").shared(output)
        });
        assert_eq!(caller("version-2", &image).run().success().stdout, "device, 4 devices\n");
    }
}

#[test]
fn what_would_give_wrong_results_ends_the_program() {
    let cases = [
        ("entry-size", "\"variable\" has 4 bytes there, 2 on the host"),
        ("map-type", "the map type 0x100000 is not supported"),
        ("present-data", "nor can it run on the host"),
    ];
    for (fault, message) in cases {
        assert_terminated(&caller(fault, &cpu_image()).run(), &[message]);
    }
}
