//! Builds the plugins both ways, the applications, and their kernel.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use serde_json::Value;
use tenon_test_support::{Cc, Run, cdylib, command, stage, tools, workspace};

/// Copies, since both builds of a plugin are written to one path.
static BUILT: LazyLock<PathBuf> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vendors");
    let keep = |from: &Path, folder: &str| {
        fs::create_dir_all(root.join(folder)).unwrap();
        fs::copy(from, root.join(folder).join(from.file_name().unwrap())).unwrap();
    };
    cargo_with_bindings(&["build"]);
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).with_file_name("debug");
    for name in ["libtenon_cuda.so", "libtenon_amdgpu.so", "with-cust", "with-hip-sys"] {
        keep(&output.join(name), "linked");
    }
    for package in ["tenon-cuda", "tenon-amdgpu"] {
        keep(&cdylib(package), "default");
    }
    keep(&stage(&["cli"]).join("bin/tenon"), "default");
    root
});

/// Runs cargo on all that uses cust and hip-sys.
pub fn cargo_with_bindings(args: &[&str]) {
    let mut cargo = command(env!("CARGO"));
    cargo.args([args[0], "--locked", "--all-features"]);
    for package in ["tenon-cuda", "tenon-amdgpu", "tenon-example-native-handles"] {
        cargo.args(["--package", package]);
    }
    cargo.env("CUDA_LIBRARY_PATH", tools().join("cuda")).env("HIP_PATH", "/usr");
    cargo.args(&args[1..]).current_dir(workspace()).run_within(Duration::from_secs(1200)).success();
}

/// A file of the `default` or the `linked` build.
pub fn file(build: &str, name: &str) -> PathBuf {
    tenon_sim::inherited("built", || BUILT.clone()).join(build).join(name)
}

pub fn plugin(build: &str, name: &str) -> PathBuf {
    file(build, &format!("libtenon_{name}.so"))
}

/// `tenon SUBCOMMAND --json PLUGIN`.
pub fn tenon(subcommand: &str, plugin: &Path) -> Command {
    let mut tenon = command(file("default", "tenon"));
    tenon.args([subcommand, "--json"]).arg(plugin).env_remove("ROCM_PATH");
    tenon
}

/// Runs a command that exits with `code` and prints JSON.
#[track_caller]
pub fn json(command: &mut Command, code: i32) -> Value {
    serde_json::from_str(&command.run_within(Duration::from_secs(600)).code(code).stdout).unwrap()
}

/// Builds kernels for `host`, `sm_75` or an AMD target, into a file of that name.
pub fn kernels(source: &Path, target: &str, folder: &Path) -> PathBuf {
    let options = match target {
        "host" => return Cc::c().arg(source).shared(folder.join(target)),
        "sm_75" => "--target=nvptx64-nvidia-cuda -march=sm_75 --cuda-feature=+ptx63 -S".into(),
        _ if target.ends_with("generic") => format!("--target=amdgcn-amd-amdhsa -mcpu={target}"),
        _ => format!("--target=amdgcn-amd-amdhsa -mcpu={target} -mcode-object-version=4"),
    };
    let clang = Cc::with("clang-22").args(["-O2", "-ffreestanding", "-nogpulib"]);
    clang.args(options.split(' ')).arg(source).build(folder.join(target))
}
