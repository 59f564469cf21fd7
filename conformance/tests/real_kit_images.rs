//! The kit's kernels against real compilers.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};

use tenon_formats::image::Image;
use tenon_test_support::{Run, command, tools, workspace};

fn kernels() -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("kernels")
}

/// Each image below `folder`, by its path from there.
fn images(folder: &Path) -> BTreeMap<PathBuf, Vec<u8>> {
    let list = |folder: &Path| fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let image =
        |path: PathBuf| (path.strip_prefix(folder).unwrap().into(), fs::read(&path).unwrap());
    list(folder).flat_map(|target| list(&target)).map(image).collect()
}

#[test]
fn the_committed_images_are_what_the_sources_build_to() {
    let folder = tempfile::tempdir().unwrap();
    let into = format!("KIT_IMAGES={}", folder.path().display());
    command("make").args(["kit-images", &into]).current_dir(workspace()).run().success();

    let (built, committed) = (images(folder.path()), images(&kernels().join("images")));
    assert_eq!(built.keys().collect::<Vec<_>>(), committed.keys().collect::<Vec<_>>());
    for (path, bytes) in &built {
        assert!(committed[path] == *bytes, "{} is stale: run `make kit-images`", path.display());
    }
}

#[test]
fn no_code_object_is_stripped_of_the_symbols_that_rocm_loads_it_by() {
    for (path, bytes) in images(&kernels().join("images")) {
        assert!(!Image::parse(&bytes).unwrap().members[0].is_stripped(), "{}", path.display());
    }
}

#[test]
fn ptxas_accepts_the_ptx_for_later_gpus() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["main.ptx", "second.ptx", "globals.ptx"] {
        for (target, architecture) in
            [("sm_52", "-arch=sm_75"), ("sm_52", "-arch=sm_120"), ("sm_75", "-arch=sm_90")]
        {
            let mut ptxas = command(tools().join("cuda/bin/ptxas"));
            ptxas.args([architecture, "--warning-as-error", "-o"]).arg(folder.path().join("cubin"));
            ptxas.arg(kernels().join("images").join(target).join(name)).run().success();
        }
    }
}

#[test]
fn the_sources_without_globals_are_opencl_c() {
    for name in ["main.c", "second.c"] {
        let mut clang = command("clang-22");
        clang.args(["-xcl", "-cl-std=CL1.2", "-Wall", "-Werror", "-fsyntax-only", "-I"]);
        clang.arg(kernels()).arg(kernels().join(name)).run().success();
    }
}
