//! Builds the tests' programs and kernels.

use std::fs;
use std::path::{Path, PathBuf};
use std::time::Duration;

use tenon_sim::EmulatedGpu;
use tenon_test_support::{Cc, Run, command, tools, workspace};

/// Where `ld.lld` is. The older clangs have none beside them.
pub const LINKER_FOLDER: &str = "/usr/lib/llvm-22/bin";

pub fn sources() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_emulator")
}

/// An empty folder, which is kept so that a failure can be looked into.
pub fn scratch(name: &str) -> PathBuf {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("emulator").join(name);
    _ = fs::remove_dir_all(&folder);
    fs::create_dir_all(&folder).unwrap();
    folder
}

pub fn clang(version: u32) -> PathBuf {
    let name = format!("clang-{version}");
    if version == 22 { name.into() } else { tools().join("bin").join(name) }
}

/// A compiler of plain C to a code object that each HIP loads.
pub fn amdgpu(version: u32) -> Cc {
    let target = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-mcode-object-version=5"];
    Cc::with(clang(version)).args(target).args(["-ffreestanding", "-nogpulib", "-B", LINKER_FOLDER])
}

/// A C program that is linked to HIP and ROCr, and runs on any of their releases.
pub fn hip_program(source: &str) -> PathBuf {
    let oldest = EmulatedGpu::HIP_6_0.root();
    let mut cc = Cc::c().arg(sources().join(source)).args(["-O1", "-rdynamic", "-lm"]);
    for headers in [tools().join("hip-6-headers"), oldest.join("include")] {
        cc = cc.arg("-isystem").arg(headers);
    }
    let libraries = ["libamdhip64.so.6", "libhsa-runtime64.so.1"];
    let cc = cc.args(libraries.map(|name| oldest.join("lib").join(name)));
    cc.arg("-Wl,--allow-shlib-undefined").build(scratch(&source.replace('/', "-")).join("program"))
}

/// Builds a program of the workspace.
pub fn cargo_build(program: &str, options: &[&str]) -> PathBuf {
    let mut cargo = command(env!("CARGO"));
    cargo.args(["build", "--locked", "--bin", program]).args(options).current_dir(workspace());
    // hip-sys builds against the system's HIP.
    cargo.env("HIP_PATH", "/usr").run_within(Duration::from_secs(1200)).success();
    Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug").join(program)
}
