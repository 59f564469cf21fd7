//! Starting, the walk over devices, exit, and sharing a process.

use std::fs;

use tenon_sim::{Driver, EmulatedGpu};
use tenon_test_support::{Cc, Run, stage};

use crate::toolchain::{
    LLVM, against_llvm, cpu_image, lib, on_tenon, once, program, source, third_party, without_gpus,
};

/// What `lifecycle walk` prints with two simulated drivers and a third party's plugin.
fn walk(hip: Driver, stop_at: &str) -> String {
    let simulators = [hip.install(), Driver::cuda().install()];
    let mut command = on_tenon(program("lifecycle"));
    command.args(["walk", stop_at]).env("TENON_PLUGIN_PATH", third_party());
    for simulator in &simulators {
        simulator.apply(&mut command);
    }
    command.run().success().stdout
}

#[test]
fn the_walk_has_llvms_order_and_starts_each_platform_when_it_reaches_it() {
    let expected = "init:\nAMDGPU 2: amdhip64\nAMDGPU 2: amdhip64\n\
                    CUDA 1: amdhip64 libcuda\nCUDA 1: amdhip64 libcuda\n\
                    frozen 0: amdhip64 libcuda frozen\nHost 4: amdhip64 libcuda frozen tenon_cpu\n\
                    end: amdhip64 libcuda frozen tenon_cpu\n";
    assert_eq!(walk(Driver::hip6(), "none"), expected);
    assert_eq!(walk(Driver::hip6(), "AMDGPU"), "init:\nAMDGPU 2: amdhip64\nend: amdhip64\n");
}

#[test]
fn a_platform_that_fails_to_start_hides_no_other() {
    let printed = walk(Driver::hip6().fail("*", 0, 999), "none");
    let names: Vec<_> = printed.lines().filter_map(|line| line.split([' ', ':']).next()).collect();
    assert_eq!(names, ["init", "CUDA", "CUDA", "frozen", "Host", "end"]);
}

#[test]
fn init_is_counted_on_any_thread_and_in_a_forked_child() {
    for case in ["counted", "racing", "fork"] {
        without_gpus(program("lifecycle")).args([case, "Host"]).run().success();
    }
}

#[test]
fn what_is_held_at_exit_is_released_in_time_and_a_later_shutdown_succeeds() {
    let exit = |platform| {
        let mut command = on_tenon(program("lifecycle"));
        command.args(["exit", platform]);
        command
    };
    // The simulator fails the test if it is called after its own exit handler.
    let simulator = Driver::cuda().install();
    let runs = [
        simulator.apply(&mut exit("CUDA")).run(),
        EmulatedGpu::default().apply(&mut exit("AMDGPU")).run(),
        tenon_sim::hide_real_drivers(&mut exit("Host")).run(),
    ];
    for run in runs {
        assert_eq!(run.success().stdout, "shut down\n");
    }
}

#[test]
fn the_sites_policy_applies_and_leaves_a_host_device_for_copies() {
    let (folder, simulator) = (tempfile::tempdir().unwrap(), Driver::cuda().install());
    let policy = folder.path().join("policy.toml");
    let run = |text: &str, args: [&str; 2]| {
        fs::write(&policy, text).unwrap();
        let mut command = on_tenon(program("lifecycle"));
        simulator.apply(command.args(args).env("TENON_POLICY", &policy)).run()
    };
    let walked = run("schema = 1\n[plugins.cuda]\nenabled = false\n", ["walk", "none"]).success();
    assert_eq!(walked.stdout, "init:\nHost 4: tenon_cpu\nend: tenon_cpu\n");
    run("schema = 1\n[plugins.cpu]\nenabled = false\n", ["no-cpu", "CUDA"]).success();
    let refused = run("schema = ", ["walk", "none"]).code(1);
    assert!(refused.stderr.contains("policy.toml"), "{refused}");
}

#[test]
fn a_trace_shows_the_work() {
    let folder = tempfile::tempdir().unwrap();
    let trace = folder.path().join("trace.json");
    let mut command = without_gpus(program("work"));
    command.arg("Host").arg(cpu_image("kernels")).env("TENON_TRACE", &trace).run().success();
    let trace: serde_json::Value = serde_json::from_slice(&fs::read(trace).unwrap()).unwrap();
    let text = trace.to_string();
    for word in ["scale", "fill", "copy", "callback"] {
        assert!(text.contains(word), "no {word} in the trace");
    }
}

#[test]
fn llvms_own_tool_describes_every_device() {
    let mut command = on_tenon(format!("{LLVM}/bin/llvm-offload-device-info"));
    let run = EmulatedGpu::default().apply(command.env("TENON_PLUGIN_PATH", third_party())).run();
    let words: Vec<_> = run.success().stdout.split_whitespace().map(str::to_owned).collect();
    let text = words.join(" ");
    for expected in [
        "Num Devices: 4",
        "Platform Backend: AMDGPU Name: gfx1100 ",
        "Platform Name: frozen Platform Vendor Name: Unknown Platform Version: 0.1.0",
        "UID: HOST Type: HOST",
    ] {
        assert!(text.contains(expected), "no `{expected}` in {text}");
    }
}

#[test]
fn one_process_uses_openmp_this_api_and_tenons_own_on_the_same_memory() {
    stage(&["openmp"]);
    let program = once("together", |output| {
        let clang = Cc::with("clang-22").args(["-fopenmp", "-fopenmp-targets=x86_64-pc-linux-gnu"]);
        against_llvm(clang.arg(source("together.c"))).arg(lib().join("libtenon.so.1")).build(output)
    });
    let folders = [lib().join("tenon/offload"), lib().join("tenon/openmp"), lib()];
    let mut command = without_gpus(program);
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
    command.env("OMP_TARGET_OFFLOAD", "mandatory").arg("Host").arg(cpu_image("kernels"));
    assert_eq!(command.run().success().stdout, "passed\n");
}
