//! The examples, through the AMDGPU plugin.

use std::fs;
use std::path::PathBuf;
use std::process::Command;

use tenon_sim::EmulatedGpu;
use tenon_test_support::{Cc, Run, command, stage, workspace};

use crate::build::{amdgpu, cargo_build, scratch};

const SAXPY: &str = "1048576 of 1048576 elements are right, on Emulated gfx1100\n";

fn kernel(source: &str, output: PathBuf) -> PathBuf {
    amdgpu(22).arg("-O2").arg(workspace().join("examples").join(source)).build(output)
}

fn output(example: &mut Command) -> String {
    example.env("TENON_PLUGIN_PATH", stage(&["amdgpu"]).join("lib/tenon/plugins"));
    EmulatedGpu::default().apply(example).run().success().stdout
}

#[test]
fn saxpy_in_c_gets_every_element_right() {
    let (folder, libraries) = (scratch("saxpy-c"), stage(&["capi"]).join("lib"));
    // This is the file that the example embeds. Tenon knows an image by its contents.
    kernel("saxpy/kernel.c", folder.join("saxpy.so"));
    let program = (Cc::c().arg(workspace().join("examples/saxpy/saxpy.c")))
        .args([format!("-Wa,-I{}", folder.display()), format!("-L{}", libraries.display())])
        .arg("-ltenon")
        .build(folder.join("saxpy"));
    assert_eq!(output(command(program).env("LD_LIBRARY_PATH", libraries)), SAXPY);
}

#[test]
fn saxpy_in_rust_gets_every_element_right() {
    let image = kernel("saxpy/kernel.c", scratch("saxpy-rust").join("saxpy.hsaco"));
    let program = cargo_build("saxpy", &["--package", "tenon-saxpy"]);
    assert_eq!(output(command(program).arg(image)), SAXPY);
}

// Rule: GPU-01
#[test]
fn an_application_on_hip_sys_mixes_its_work_with_tenons_and_keeps_its_device() {
    let folder = scratch("hip-sys");
    let options = ["--package", "tenon-example-native-handles", "--features", "hip-sys"];
    let program = folder.join("with-hip-sys");
    fs::copy(cargo_build("with-hip-sys", &options), &program).unwrap();
    // It is linked to the system's HIP 5.2, which knows no gfx1100.
    let replace = ["--replace-needed", "libamdhip64.so.5", "libamdhip64.so.6"];
    command("patchelf").args(replace).arg(&program).run().success();

    let image = kernel("native-handles/add.c", folder.join("add.hsaco"));
    let expected = [
        "device: Emulated gfx1100",
        "shared: [100, 100, 113, 114]",
        "own: [7, 7, 7, 7]",
        "the current device was never changed",
    ];
    assert_eq!(output(command(program).arg(image)).lines().collect::<Vec<_>>(), expected);
}
