//! Builds what a simulator is made of, and keeps it under the target folder.

use std::fs;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use tenon_test_support::{Cc, cdylib, workspace};

use crate::Driver;

fn archive() -> PathBuf {
    cdylib("tenon-sim-drivers").with_extension("a")
}

/// The program in which kernels run.
pub fn device_program() -> PathBuf {
    archive().with_file_name("tenon-sim-device")
}

/// The driver's library, with its soname and its exports.
pub fn library(driver: &Driver) -> PathBuf {
    let (archive, script) = (archive(), driver.version_script());
    let mut hasher = DefaultHasher::new();
    script.hash(&mut hasher);
    cached(&format!("{:016x}-{}", hasher.finish(), driver.soname), &[&archive], |output| {
        let script_path = output.with_file_name("exports");
        fs::write(&script_path, &script).unwrap();
        Cc::c()
            .args(["-Wl,--gc-sections,--strip-debug,-z,defs,-z,nodelete,--whole-archive"])
            .arg(&archive)
            .args(["-Wl,--no-whole-archive", "-pthread", "-ldl", "-lm"])
            .arg(format!("-Wl,-soname,{}", driver.soname))
            .arg(format!("-Wl,--version-script={}", script_path.display()))
            .shared(output);
    })
}

/// The kit's kernels, built for the host.
pub fn kit_kernels() -> [PathBuf; 3] {
    ["main", "second", "globals"]
        .map(|name| compiled(&format!("kit-{name}.so"), &format!("conformance/kernels/{name}.c")))
}

/// The loader's audit module that hides real drivers.
pub fn auditor() -> PathBuf {
    compiled("hide-real-drivers.so", "testing/sim/src/hide_real_drivers.c")
}

fn compiled(name: &str, source: &str) -> PathBuf {
    let [source, header] = [source, "headers/tenon/kernel.h"].map(|path| workspace().join(path));
    cached(name, &[&source, &header], |output| _ = Cc::c().arg("-O2").arg(&source).shared(output))
}

/// Makes a file unless it is newer than its inputs. Other processes may do the same at once.
fn cached(name: &str, inputs: &[&Path], make: impl FnOnce(&Path)) -> PathBuf {
    static MAKING: Mutex<()> = Mutex::new(());
    let folder = archive().with_file_name("simulators");
    let _alone = MAKING.lock().unwrap_or_else(PoisonError::into_inner);
    let path = folder.join(name);
    let modified = |path: &Path| fs::metadata(path).and_then(|file| file.modified()).ok();
    if inputs.iter().any(|input| modified(input) >= modified(&path)) {
        fs::create_dir_all(&folder).unwrap();
        let scratch = tempfile::tempdir_in(&folder).unwrap();
        make(&scratch.path().join(name));
        fs::rename(scratch.path().join(name), &path).unwrap();
    }
    path
}
