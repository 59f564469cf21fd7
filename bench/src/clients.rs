//! Builds the clients, and the driver, images and plugins that they run on.

use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::{env, fs};

use tempfile::TempDir;
use tenon_test_support::{Cc, Run, command, tools, workspace};

const LLVM: &str = "/usr/lib/llvm-22";

pub struct Clients {
    folder: TempDir,
    /// Where Tenon is staged.
    pub prefix: PathBuf,
}

impl Clients {
    pub fn build(prefix: &Path) -> Self {
        let clients = Self { folder: tempfile::tempdir().unwrap(), prefix: prefix.into() };
        let at = |name: &str| clients.path(name);
        let source = |name: &str| workspace().join(format!("bench/clients/{name}.c"));
        let clang =
            |name: &str| Cc::with("clang-22").args(["-O2", "-D_GNU_SOURCE"]).arg(source(name));
        let linked = |cc: Cc, folder: &Path, library: &str| {
            cc.arg("-L").arg(folder).arg(format!("-Wl,-rpath,{}", folder.display())).arg(library)
        };

        for name in ["openmp", "one_region"] {
            clang(name).args(["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"]).build(at(name));
        }
        clang("start").build(at("start"));
        clang("host").arg("-fopenmp").build(at("host"));
        clang("pocl").arg("-lOpenCL").build(at("pocl"));
        linked(clang("tenon"), &prefix.join("lib"), "-ltenon").build(at("tenon"));
        let liboffload = clang("liboffload").arg(format!("-isystem{LLVM}/include"));
        linked(liboffload, &Path::new(LLVM).join("lib"), "-lLLVMOffload").build(at("liboffload"));

        fs::copy(prefix.with_file_name("bench-cust"), at("cust")).unwrap();

        clang("null_cuda").arg("-Wl,-soname,libcuda.so.1").shared(at("libcuda.so.1"));
        symlink("libcuda.so.1", at("libcuda.so")).unwrap();
        fs::create_dir(at("counting")).unwrap();
        let counting = clang("null_cuda").arg(source("count_calls")).arg("-finstrument-functions");
        counting.arg("-Wl,-soname,libcuda.so.1").shared(at("counting/libcuda.so.1"));
        symlink("libcuda.so.1", at("counting/libcuda.so")).unwrap();

        // No package has clang 22's device runtime, so LLVM 22 runs clang 19's program.
        Cc::with(tools().join("bin/clang-19"))
            .args(["-O2", "-DNOTHING_RUNS", "-fopenmp", "--offload-arch=sm_75", "-nogpulib"])
            .args(["-foffload-lto", "--cuda-feature=+ptx70", "-lomptarget.devicertl"])
            .env("PATH", format!("{}/cuda/bin:{}", tools().display(), env::var("PATH").unwrap()))
            .arg(source("openmp"))
            .build(at("openmp-sm_75"));
        fs::create_dir(at("llvm")).unwrap();
        symlink(format!("{LLVM}/lib/libomptarget.so.22.1"), at("llvm/libomptarget.so.19.1"))
            .unwrap();

        clang("kernels").shared(at("cpu.image"));
        let nvptx = ["--target=nvptx64-nvidia-cuda", "-march=sm_75", "--cuda-feature=+ptx63"];
        clang("kernels").args(nvptx).args(["-ffreestanding", "-nogpulib", "-S"]).build(at("k.ptx"));
        let mut ptxas = command(tools().join("cuda/bin/ptxas"));
        ptxas.arg("-arch=sm_75").arg(at("k.ptx")).arg("-o").arg(at("cuda.image")).run().success();
        clang("gated_plugin").shared(at("gated_plugin"));
        clients
    }

    pub fn path(&self, name: &str) -> PathBuf {
        self.folder.path().join(name)
    }

    /// A client that finds the do-nothing CUDA driver.
    pub fn command(&self, name: &str, case: &str) -> Command {
        let mut client = command(self.path(name));
        client.arg(case).env("LD_LIBRARY_PATH", self.folder.path());
        client
    }

    /// A folder of `count` plugins with different names.
    pub fn plugins(&self, count: usize) -> PathBuf {
        const NAME: &[u8] = b"gated-0000";
        let folder = self.path(&format!("plugins-{count}"));
        fs::create_dir_all(&folder).unwrap();
        let mut plugin = fs::read(self.path("gated_plugin")).unwrap();
        let at = plugin.windows(NAME.len()).position(|window| window == NAME).unwrap();
        for number in 0..count {
            let name = format!("gated-{number:04}");
            plugin[at..][..NAME.len()].copy_from_slice(name.as_bytes());
            fs::write(folder.join(format!("libtenon_{name}.so")), &plugin).unwrap();
        }
        folder
    }
}
