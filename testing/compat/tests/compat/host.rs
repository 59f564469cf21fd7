//! Today's plugins under the frozen host.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tenon_sim::Driver;
use tenon_test_support::{Run, cdylib, command, workspace};

use crate::assert_computed;
use crate::frozen::{KERNEL, build, cc, path};

static HOST: LazyLock<PathBuf> = LazyLock::new(|| build("host", cc().arg(path("host.c"))));

fn host(plugin: &str, image: &Path, kernel: &str) -> Command {
    let mut host = command(&*HOST);
    host.arg(cdylib(&format!("tenon-{plugin}"))).arg(image).arg(kernel);
    host
}

/// The kit's `kit_mix` does what the frozen kernel does, and is at hand for each GPU.
fn assert_runs_over(driver: Driver, plugin: &str, image: &str) {
    let image = workspace().join("conformance/kernels/images").join(image);
    assert_computed(driver.install().apply(&mut host(plugin, &image, "kit_mix")).run(), plugin);
}

#[test]
fn the_cpu_plugin_runs_the_frozen_kernel() {
    assert_computed(host("cpu", &KERNEL, "affine").run(), "cpu");
}

#[test]
fn the_cuda_plugin_runs_a_kernel_over_the_simulator() {
    assert_runs_over(Driver::cuda(), "cuda", "sm_75/main.ptx");
}

#[test]
fn the_amdgpu_plugin_runs_a_kernel_over_the_simulators() {
    assert_runs_over(Driver::hip5(), "amdgpu", "gfx90a/main.hsaco");
    assert_runs_over(Driver::hip6(), "amdgpu", "gfx942/main.hsaco");
}
