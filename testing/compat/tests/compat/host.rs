//! Today's plugins under the frozen hosts.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tenon_sim::Driver;
use tenon_test_support::{Run, cdylib, command, workspace};

use crate::assert_computed;
use crate::frozen::{KERNEL, VERSIONS, build, cc, path};

static HOSTS: LazyLock<[PathBuf; VERSIONS.len()]> = LazyLock::new(|| {
    VERSIONS.map(|it| build(&format!("host-{it}"), cc(it).arg(path(it).join("host.c"))))
});

/// The host of each version.
fn hosts(plugin: &str, image: &Path, kernel: &str) -> impl Iterator<Item = Command> {
    let plugin = cdylib(&format!("tenon-{plugin}"));
    HOSTS.iter().map(move |path| {
        let mut host = command(path);
        host.arg(&plugin).arg(image).arg(kernel);
        host
    })
}

/// The kit's `kit_mix` does what the frozen kernel does, and is at hand for each GPU.
fn assert_runs_over(driver: Driver, plugin: &str, image: &str) {
    let image = workspace().join("conformance/kernels/images").join(image);
    let driver = driver.install();
    for mut host in hosts(plugin, &image, "kit_mix") {
        assert_computed(driver.apply(&mut host).run(), plugin);
    }
}

#[test]
fn the_cpu_plugin_runs_the_frozen_kernel() {
    for mut host in hosts("cpu", &KERNEL, "affine") {
        assert_computed(host.run(), "cpu");
    }
}

/// The host of 1.2 lists the extensions that it called.
#[test]
fn the_cpu_plugin_still_offers_its_extensions_of_1_2() {
    let run = hosts("cpu", &KERNEL, "affine").nth(2).unwrap().run().success();
    let offered = [
        "host-memory",
        "peer-copy",
        "host-callback",
        "managed-memory",
        "strided-copy",
        "pattern-fill",
    ];
    for name in offered {
        assert!(run.stderr.lines().any(|line| line == format!("{name}/1")), "{run}");
    }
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
