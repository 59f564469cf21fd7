//! Holds the simulators to the vendors' own headers and libraries.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use tenon_sim::{Driver, Vendor};
use tenon_test_support::{Cc, Run, command, tools, workspace};

/// No package has a library of ROCm 7.
fn with_real_libraries() -> [Driver; 3] {
    [Driver::cuda(), Driver::hip5(), Driver::hip6()]
}

fn real_library(driver: &Driver) -> PathBuf {
    match driver.soname {
        "libcuda.so.1" => tools().join("cuda/cuda-compat").join(driver.soname),
        "libamdhip64.so.6" => tools().join("hip-6/lib").join(driver.soname),
        soname => {
            let found = command("cc").arg(format!("-print-file-name={soname}")).run().success();
            found.stdout.trim().into()
        }
    }
}

/// Builds an application on the vendor's header, and links it against the vendor's library.
fn application(driver: &Driver, folder: &Path) -> PathBuf {
    let here = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_drivers");
    let cc = match driver.vendor {
        Vendor::Cuda => {
            let include = format!("cuda/targets/{}-linux/include", std::env::consts::ARCH);
            Cc::c().arg("-isystem").arg(tools().join(include)).arg(here.join("cuda.c"))
        }
        Vendor::Hip => Cc::c().arg("-D__HIP_PLATFORM_AMD__").arg(here.join("hip.c")),
    };
    cc.arg(real_library(driver))
        .arg("-Wl,--allow-shlib-undefined")
        .build(folder.join("application"))
}

#[test]
fn applications_built_on_the_vendors_headers_get_the_right_answers() {
    for (driver, image) in with_real_libraries().into_iter().zip([
        "sm_75/main.ptx",
        "gfx90a/main.hsaco",
        "gfx90a/main.hsaco",
    ]) {
        let driver = if driver.vendor == Vendor::Hip {
            driver.devices(&["gfx90a:xnack-"; 2])
        } else {
            driver
        };
        let (folder, simulator) = (tempfile::tempdir().unwrap(), driver.install());
        let mut run = command(application(&driver, folder.path()));
        run.arg(workspace().join("conformance/kernels/images").join(image));
        // The loader would warn there of a symbol version that the simulator lacks.
        assert_eq!(simulator.apply(&mut run).run().success().stderr, "");
    }
}

#[test]
fn every_error_name_is_the_real_librarys() {
    for driver in with_real_libraries() {
        let (folder, simulator) = (tempfile::tempdir().unwrap(), driver.install());
        let program = application(&driver, folder.path());
        let real = command(&program)
            .env("LD_LIBRARY_PATH", real_library(&driver).parent().unwrap())
            .run()
            .success();
        let simulated = simulator.apply(&mut command(&program)).run().success();
        let [real, simulated] =
            [&real, &simulated].map(|it| it.stdout.lines().collect::<BTreeSet<_>>());
        assert!((10..real.len()).contains(&simulated.len()), "{simulated:?}");
        assert_eq!(&simulated - &real, BTreeSet::new(), "{}", driver.soname);
    }
}

#[test]
fn every_symbol_is_exported_by_the_real_library_with_the_same_version() {
    let exports = |library: &Path| {
        let mut nm = command("nm");
        let listing =
            nm.args(["--dynamic", "--defined-only", "--just-symbols"]).arg(library).run().success();
        listing.stdout.lines().map(String::from).collect::<BTreeSet<_>>()
    };
    for driver in with_real_libraries() {
        let simulated = exports(driver.install().library());
        let invented = Vec::from_iter(&simulated - &exports(&real_library(&driver)));
        assert!(simulated.len() > 40, "{simulated:?}");
        assert!(
            matches!(&invented[..], [only] if only.contains("SimulatorControl")),
            "{invented:?}"
        );
    }
}
