//! The Rust API, on the CPU plugin's shared object.

mod allocations;
mod extensions;
mod memory;
mod plugins;
mod soundness;
mod work;

use std::fmt::Debug;
use std::fs;
use std::path::PathBuf;
use std::sync::LazyLock;

use tenon_runtime::abi::Status;
use tenon_runtime::{Device, Module, Result, Runtime, Shape};
use tenon_test_support::{Cc, cdylib, workspace};

const ONE: Shape = Shape::covering(1, 1);

static PLUGIN: LazyLock<PathBuf> = LazyLock::new(|| cdylib("tenon-cpu"));

static IMAGE: LazyLock<Vec<u8>> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    let source = workspace().join("runtime/tests/api/kernels.c");
    fs::read(Cc::c().arg(source).shared(folder.path().join("kernels.so"))).unwrap()
});

fn runtime() -> Runtime {
    Runtime::with_plugins([&*PLUGIN]).unwrap()
}

/// A device of a runtime of its own, whose `Runtime` value is gone already.
fn device() -> Device {
    runtime().devices().unwrap().remove(0)
}

fn module(device: &Device) -> Module {
    // SAFETY: the image is kernels.c.
    unsafe { device.load(&IMAGE) }.unwrap()
}

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, status: Status, words: &str) {
    let error = result.unwrap_err();
    assert!(error.status() == status && error.to_string().contains(words), "{error:?}");
}
