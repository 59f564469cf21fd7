//! The images, and the plugin's devices.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tenon_runtime::{Device, Module, Result, Runtime};
use tenon_sim::{EmulatedGpu, inherited};
use tenon_test_support::{Cc, Run, cdylib, command, tools};

const OPENCL: &str = "
__attribute__((reqd_work_group_size(4, 2, 1))) kernel void fixed(global uint *out) { *out = 8; }
kernel void samples(global uint *out, sampler_t sampler) {}";
const ODD: [(&str, &str); 4] = [
    ("empty", ""),
    ("no-bytes", "char nothing[0];"),
    (
        "undefined",
        "extern int missing __attribute__((visibility(\"default\"))); int *pointer = &missing;",
    ),
    ("half-managed", "int initial __asm__(\"x.managed\") = 1;"),
];

static FOLDER: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("hip-images");
    fs::create_dir_all(&folder).unwrap();
    let clang = |options: &str| {
        let common =
            "--target=amdgcn-amd-amdhsa -mcpu=gfx1100 -mcode-object-version=5 -O2 -nogpulib";
        Cc::with("clang-22").args(common.split(' ').chain(options.split_whitespace()))
    };
    let source = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_hip/kernels.c");
    for (name, options) in [
        ("plain", ""),
        ("stripped", "-Wl,--strip-all"),
        ("with-debug-information", "-g -Wl,--emit-relocs,--build-id"),
        ("version-6", "-mcode-object-version=6"),
        ("gfx90a", "-mcpu=gfx90a"),
        ("bitcode", "-c -emit-llvm"),
    ] {
        clang(options).arg("-ffreestanding").arg(&source).build(folder.join(name));
    }
    clang("-w").source(folder.join("opencl.cl"), OPENCL).build(folder.join("opencl"));
    for (name, text) in ODD {
        clang("-w -fvisibility=default -Wl,-z,undefs")
            .source(folder.join("odd.c"), text)
            .build(folder.join(name));
    }

    let clang_19 = tools().join("clang-19/usr/lib");
    let libraries = format!("{}-linux-gnu", std::env::consts::ARCH);
    for (name, member, options) in [
        ("compressed-19", "plain", "-compress"),
        ("compressed-22", "plain", "-compress"),
        ("compressed-stripped", "stripped", "-compress"),
        ("compressed-gfx90a", "gfx90a", "-compress"),
        ("bundled-bitcode", "bitcode", ""),
    ] {
        let mut bundler = command("clang-offload-bundler-22");
        if name.ends_with("19") {
            bundler = command(clang_19.join("llvm-19/bin/clang-offload-bundler"));
            let path = [clang_19.join(&libraries), clang_19.join("llvm-19/lib")];
            bundler.env("LD_LIBRARY_PATH", std::env::join_paths(path).unwrap());
        }
        let target = if member == "gfx90a" { member } else { "gfx1100" };
        let args = format!(
            "-type=o -targets=host-x86_64-unknown-linux-gnu,hipv4-amdgcn-amd-amdhsa--{target} \
             -input=/dev/null -input={member} -output={name} {options}"
        );
        bundler.args(args.split_whitespace()).current_dir(&folder).run().success();
    }
    folder
});

/// Builds what the children need. Call it before the first of them.
pub fn prepare() -> (PathBuf, PathBuf) {
    (inherited("images", || FOLDER.clone()), inherited("plugin", || cdylib("tenon-amdgpu")))
}

pub fn image(name: &str) -> Vec<u8> {
    fs::read(prepare().0.join(name)).unwrap()
}

pub fn devices() -> Vec<Device> {
    Runtime::with_plugins([prepare().1]).unwrap().devices().unwrap()
}

pub fn load(device: &Device, name: &str) -> Result<Module> {
    // SAFETY: no image here has a constructor.
    unsafe { device.load(&image(name)) }
}

/// Runs `body` in a child on each HIP, with the two devices.
#[track_caller]
pub fn on_each_hip(body: impl Fn(EmulatedGpu, &[Device])) {
    prepare();
    EmulatedGpu::ALL.into_iter().for_each(|gpu| gpu.test(|| body(gpu, &devices())));
}
