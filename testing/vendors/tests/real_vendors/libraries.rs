//! The vendors' own libraries, with any GPU hidden from them.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::{env, fs};

use tenon_test_support::tools;

use crate::built::{json, plugin, tenon};

/// Asserts what `tenon devices` and the kit say of a plugin over a library. Both would tell a crash,
/// a hang or an unclean exit of the process that loaded it.
#[track_caller]
fn assert_says(build: &str, library: PathBuf, soname: &str, status: &str, message: &str) {
    assert!(library.exists(), "{} is missing: run `make tools`", library.display());
    let plugin = &plugin(build, if soname.starts_with("libcuda") { "cuda" } else { "amdgpu" });
    let root = tempfile::tempdir().unwrap();
    let folder = root.path().join("lib");
    fs::create_dir(&folder).unwrap();
    symlink(&library, folder.join(soname)).unwrap();
    let run = |subcommand, code| {
        let mut tenon = tenon(subcommand, plugin);
        let path = env::join_paths([&folder, library.parent().unwrap()]).unwrap();
        tenon.env("LD_LIBRARY_PATH", path).env("ROCM_PATH", root.path());
        json(tenon.env("CUDA_VISIBLE_DEVICES", "-1").env("HIP_VISIBLE_DEVICES", "-1"), code)
    };
    let platform = &run("devices", 0)["platforms"][0];
    assert_eq!(platform["status"], status, "{platform}");
    assert!(platform["message"].as_str().unwrap().contains(message), "{platform}");

    let report = run("conform", 3);
    assert_eq!(report["verdict"], "incomplete");
    for check in report["checks"].as_array().unwrap() {
        let warned = build == "linked" && check["id"] == "load.links-no-vendor-library";
        let expected: &[_] = if warned { &["warn"] } else { &["pass", "skip"] };
        assert!(expected.contains(&check["outcome"].as_str().unwrap()), "{check:#}");
    }
}

#[test]
fn nvidias_library_has_no_device() {
    let library = tools().join("cuda/cuda-compat/libcuda.so.1");
    let message = "cuInit failed with CUDA_ERROR_NO_DEVICE (100)";
    for build in ["default", "linked"] {
        assert_says(build, library.clone(), "libcuda.so.1", "no-device", message);
    }
}

#[test]
fn nvidias_stub_is_a_bad_driver() {
    let library = tools().join("cuda/lib/stubs/libcuda.so");
    let message = "(34): libcuda.so.1 is the toolkit's link stub";
    assert_says("default", library, "libcuda.so.1", "bad-driver", message);
}

#[test]
fn hip_5_has_no_device() {
    let soname = "libamdhip64.so.5";
    let library = Path::new(&format!("/usr/lib/{}-linux-gnu", env::consts::ARCH)).join(soname);
    for build in ["default", "linked"] {
        assert_says(build, library.clone(), soname, "no-device", "hipError");
    }
}

#[test]
fn hip_6_has_no_device() {
    let soname = "libamdhip64.so.6";
    let (library, message) = (tools().join("hip-6/lib").join(soname), "hipErrorNoDevice (100)");
    assert_says("default", library, soname, "no-device", message);
}
