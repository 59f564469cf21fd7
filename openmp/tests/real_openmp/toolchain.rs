//! Builds the test programs, each once, and runs them on Tenon.

use std::collections::BTreeMap;
use std::fs;
use std::os::unix::fs::symlink;
use std::os::unix::process::{CommandExt, ExitStatusExt};
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_test_support::{Cc, Finished, command, stage, tools};

pub const CLANGS: [u32; 3] = [16, 19, 22];
pub const FOR_THE_CPU: &str = "-fopenmp-targets=x86_64-pc-linux-gnu";

pub fn source(name: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/real_openmp/sources").join(name)
}

/// The `lib` folder of the staged prefix.
pub fn lib() -> PathBuf {
    stage(&["openmp"]).join("lib")
}

/// Builds a file of this name, unless this run has done so.
pub fn once(name: &str, build: impl FnOnce(PathBuf) -> PathBuf) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("openmp");
    fs::create_dir_all(&folder).unwrap();
    let built = BUILT.lock().unwrap().entry(name.into()).or_default().clone();
    built.get_or_init(|| build(folder.join(name))).clone()
}

/// One of the compilers, with the options for OpenMP. It links against its own libomptarget, as it
/// does for a user who has never heard of Tenon.
fn openmp(version: u32, name: &str) -> Cc {
    let driver = format!("{}-{version}", if name.ends_with(".cpp") { "clang++" } else { "clang" });
    Cc::with(if version == 22 { driver.into() } else { tools().join("bin").join(driver) })
        .args(["-fopenmp", "-fopenmp-version=51", "-fopenmp-extensions"])
        .arg(source(name))
}

/// The same, offloading to the CPU.
pub fn clang(version: u32, name: &str) -> Cc {
    // Only the programs whose messages are read need the names of their variables.
    let debug: &[_] = match name {
        "policy.c" => &["-gline-tables-only"],
        "faults.c" => &["-gdwarf-4"],
        _ => &[],
    };
    openmp(version, name).args([FOR_THE_CPU, "-O1"]).args(debug)
}

pub fn program(version: u32, name: &str) -> PathBuf {
    once(&format!("{name}-{version}"), |output| clang(version, name).build(output))
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Gpu {
    Amd,
    Nvidia,
    NvidiaAndCpu,
}

/// A program, or a library if its name says so, built by clang 16 or 19.
pub fn gpu_program(version: u32, gpu: Gpu, name: &str) -> PathBuf {
    once(&format!("{name}-{version}-{gpu:?}"), |output| {
        let folder = vendor_stand_ins();
        let target: &[_] = match gpu {
            Gpu::Amd => &["--offload-arch=gfx1100"],
            Gpu::Nvidia => &["--offload-arch=sm_75"],
            Gpu::NvidiaAndCpu => &[
                "-fopenmp-targets=nvptx64-nvidia-cuda,x86_64-pc-linux-gnu",
                "-Xopenmp-target=nvptx64-nvidia-cuda",
                "-march=sm_75",
            ],
        };
        let runtime = match (version, gpu) {
            (16, Gpu::Amd) => vec![format!("--rocm-device-lib-path={}", folder.display())],
            (16, _) => vec![],
            (_, Gpu::Amd) => vec!["-nogpulib".into(), "-lomptarget.devicertl".into()],
            _ => ["-nogpulib", "-lomptarget.devicertl", "-foffload-lto", "--cuda-feature=+ptx70"]
                .map(String::from)
                .into(),
        };
        let cc = openmp(version, name).args(target).args(runtime).args(["-O2", "-nogpuinc"]);
        let cc = cc.arg(format!("--cuda-path={}", folder.display()));
        let cc = cc.args(["-Wno-unknown-cuda-version", "-Wno-unused-command-line-argument"]);
        // It is where the linker wrapper finds `ld.lld`.
        let path = format!("{}:/usr/lib/llvm-22/bin", std::env::var("PATH").unwrap());
        let cc = cc.env("PATH", path);
        if name.contains("library") { cc.shared(output) } else { cc.build(output) }
    })
}

/// A folder that clang takes for a CUDA toolkit and for ROCm's device libraries. It has NVIDIA's
/// assembler and linker, and empty libraries: clang 16 links its device runtime only beside those.
fn vendor_stand_ins() -> PathBuf {
    once("vendor-stand-ins", |folder| {
        _ = fs::remove_dir_all(&folder);
        for part in ["include", "lib64", "nvvm"] {
            fs::create_dir_all(folder.join(part)).unwrap();
        }
        for part in ["bin", "nvvm/libdevice"] {
            symlink(tools().join("cuda").join(part), folder.join(part)).unwrap();
        }
        let empty = Cc::with(tools().join("bin/clang-16")).source(folder.join("empty.c"), "");
        let options =
            ["--target=amdgcn-amd-amdhsa", "-nogpulib", "-c", "-emit-llvm", "-Qunused-arguments"];
        let empty = empty.args(options).build(folder.join("ocml.bc"));
        let switches =
            ["daz_opt", "unsafe_math", "finite_only", "correctly_rounded_sqrt", "wavefrontsize64"];
        let switches =
            switches.iter().flat_map(|it| [format!("oclc_{it}_on"), format!("oclc_{it}_off")]);
        let others = ["ockl", "opencl", "hip", "oclc_isa_version_1100", "oclc_abi_version_400"];
        for name in switches.chain(others.map(String::from)) {
            symlink(&empty, folder.join(format!("{name}.bc"))).unwrap();
        }
        folder
    })
}

pub fn library(version: u32) -> PathBuf {
    once(&format!("library-{version}.so"), |output| clang(version, "library.c").shared(output))
}

/// A command that sees none of the caller's OpenMP settings, and leaves no core file.
pub fn isolated(program: &Path) -> Command {
    let mut command = command(program);
    for (name, _) in std::env::vars_os() {
        if ["OMP_", "KMP_", "LIBOMPTARGET_", "TENON_"]
            .iter()
            .any(|it| name.to_string_lossy().starts_with(it))
        {
            command.env_remove(name);
        }
    }
    let no_core = || {
        // SAFETY: it only reads the limit.
        unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
        Ok(())
    };
    // SAFETY: `setrlimit` may be called between `fork` and `exec`.
    unsafe { command.pre_exec(no_core) };
    command.env("OMP_WAIT_POLICY", "passive");
    command
}

/// All that it takes to run a program on Tenon.
pub fn on_tenon(program: &Path) -> Command {
    let mut command = isolated(program);
    command.env("LD_LIBRARY_PATH", lib().join("tenon/openmp"));
    command
}

/// Asserts that the runtime ended the program with an error that has these words in it.
#[track_caller]
pub fn assert_terminated(run: &Finished, words: &[&str]) {
    assert_eq!(run.status.signal(), Some(libc::SIGABRT), "{run}");
    assert_says(run, &[&["libomptarget (Tenon): error: "], words].concat());
}

#[track_caller]
pub fn assert_says(run: &Finished, words: &[&str]) {
    for word in words {
        assert!(run.stderr.contains(word), "no `{word}` in {run}");
    }
}
