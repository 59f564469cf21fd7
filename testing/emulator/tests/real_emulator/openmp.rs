//! Clang's OpenMP programs under LLVM's own libomptarget, which other tests use as a reference.

use std::env;

use tenon_sim::EmulatedGpu;
use tenon_test_support::{Cc, Run, command, tools};

use crate::build::{LINKER_FOLDER, clang, scratch, sources};

fn assert_gives_the_hosts_results(version: u32, levels: &[&str]) {
    let folder = scratch(&format!("openmp-{version}"));
    let source = sources().join("programs/openmp.c");
    let on_host = Cc::c().arg("-fopenmp").arg(&source).build(folder.join("host"));
    let expected = command(on_host).run().success().stdout;

    let root = tools().join(format!("clang-{version}/usr/lib"));
    let libraries = [root.join(format!("llvm-{version}/lib")), root.join("x86_64-linux-gnu")];
    for level in levels {
        let program = folder.join(format!("program{level}"));
        let mut clang = command(clang(version));
        clang.env("PATH", format!("{}:{LINKER_FOLDER}", env::var("PATH").unwrap()));
        clang.args([level, "-Wall", "-Wextra", "-Werror", "-fopenmp", "--offload-arch=gfx1100"]);
        clang.arg(&source).args(["-nogpulib", "-lomptarget.devicertl", "-o"]).arg(&program);
        clang.run().success();

        let mut program = command(program);
        program.env("LD_LIBRARY_PATH", env::join_paths(&libraries).unwrap());
        let run = EmulatedGpu::default().apply(&mut program).run().success();
        assert_eq!((&run.stdout, run.stderr.as_str()), (&expected, "ran on the device\n"), "{run}");
    }
}

#[test]
fn clang_19s_programs_give_the_hosts_results() {
    // At -O1 it crashes while it links its device runtime, even into a program of one loop.
    assert_gives_the_hosts_results(19, &["-O2", "-O3"]);
}

#[test]
fn clang_16s_programs_give_the_hosts_results() {
    assert_gives_the_hosts_results(16, &["-O1", "-O2", "-O3"]);
}
