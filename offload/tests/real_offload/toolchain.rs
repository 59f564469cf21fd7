//! Builds the test programs and their images, each once, and runs them on Tenon.

use std::collections::BTreeMap;
use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::{Arc, Mutex, OnceLock};

use tenon_test_support::{Cc, Run, command, stage, workspace};

pub const LLVM: &str = "/usr/lib/llvm-22";

pub fn source(name: &str) -> PathBuf {
    workspace().join("offload/tests/real_offload/sources").join(name)
}

/// The `lib` folder of the staged prefix.
pub fn lib() -> PathBuf {
    stage(&["offload", "cuda", "amdgpu"]).join("lib")
}

/// Builds a file of this name, unless this run has done so.
pub fn once(name: &str, build: impl FnOnce(PathBuf) -> PathBuf) -> PathBuf {
    static BUILT: Mutex<BTreeMap<String, Arc<OnceLock<PathBuf>>>> = Mutex::new(BTreeMap::new());
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join("offload").join(name);
    fs::create_dir_all(output.with_file_name("")).unwrap();
    let built = BUILT.lock().unwrap().entry(name.into()).or_default().clone();
    built.get_or_init(|| build(output)).clone()
}

/// Links against LLVM's own library, as it does for a user who has never heard of Tenon.
pub fn against_llvm(cc: Cc) -> Cc {
    cc.args(["-pthread", "-ldl", "-lLLVMOffload"])
        .args([format!("-isystem{LLVM}/include"), format!("-L{LLVM}/lib")])
}

pub fn program(name: &str) -> PathBuf {
    once(name, |output| against_llvm(Cc::c().arg(source(&format!("{name}.c")))).build(output))
}

pub fn cpu_image(name: &str) -> PathBuf {
    once(&format!("{name}.so"), |output| Cc::c().arg(source(&format!("{name}.c"))).shared(output))
}

pub fn gpu_image(name: &str, options: &[&str]) -> PathBuf {
    let clang = Cc::with("clang-22").args(["-O2", "-ffreestanding", "-nogpulib"]).args(options);
    once(name, |output| clang.arg(source(name).with_extension("c")).build(output))
}

/// A folder with a third party's plugin: the one that is frozen at ABI 1.0.
pub fn third_party() -> PathBuf {
    let plugin = once("plugins/frozen.so", |output| {
        let frozen = workspace().join("testing/compat/frozen/1.0");
        let files = fs::read_dir(frozen.join("plugin")).unwrap().map(|it| it.unwrap().path());
        let mut cc = command("cc");
        cc.args(["-D_GNU_SOURCE", "-shared", "-fPIC", "-fvisibility=hidden", "-I"]);
        cc.arg(frozen.join("include"))
            .args(files.filter(|it| it.extension() == Some("c".as_ref())));
        cc.args(["-ldl", "-pthread", "-o"]).arg(&output).run().success();
        output
    });
    plugin.with_file_name("")
}

/// All that it takes to run a program on Tenon.
pub fn on_tenon(program: impl AsRef<Path>) -> Command {
    let mut command = command(program.as_ref());
    for name in ["TENON_PLUGIN_PATH", "TENON_POLICY", "TENON_LOG", "TENON_TRACE"] {
        command.env_remove(name);
    }
    command.env("LD_LIBRARY_PATH", lib().join("tenon/offload"));
    command
}

/// The same, on a machine that seems to have no GPU driver.
pub fn without_gpus(program: impl AsRef<Path>) -> Command {
    let mut command = on_tenon(program);
    tenon_sim::hide_real_drivers(&mut command);
    command
}
