//! Programs for GPUs: on the emulated gfx1100, and over a CUDA driver that only records launches.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::{Path, PathBuf};
use std::process::Command;

use tenon_sim::{Driver, EmulatedGpu};
use tenon_test_support::{Cc, Finished, Run, stage, tools, workspace};

use crate::toolchain::{Gpu, assert_says, gpu_program, isolated, lib, once, source};

const LLVM_22: &str = "/usr/lib/llvm-22/lib";

fn ours() -> PathBuf {
    stage(&["cuda", "amdgpu"]);
    lib().join("tenon/openmp")
}

fn with_libraries(program: &Path, folders: &[PathBuf]) -> Command {
    let mut command = isolated(program);
    command.env("LD_LIBRARY_PATH", std::env::join_paths(folders).unwrap());
    command.env("OMP_TARGET_OFFLOAD", "mandatory");
    command
}

fn emulated(program: &Path) -> Command {
    let mut command = with_libraries(program, &[ours()]);
    EmulatedGpu::default().apply(&mut command);
    command
}

/// A program over the recording driver, on the libomptarget in a folder.
fn recorded(program: &Path, runtime: PathBuf) -> Command {
    let driver = once("recording-cuda", |folder| {
        _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        let rest = Cc::c().arg(workspace().join("bench/clients/null_cuda.c"));
        let rest = rest.shared(folder.join("libnull_cuda.so"));
        let recorder = Cc::c().arg(source("recording_cuda.c")).arg("-Wl,--no-as-needed").arg(rest);
        recorder.arg("-Wl,-soname,libcuda.so.1").shared(folder.join("libcuda.so.1"));
        symlink("libcuda.so.1", folder.join("libcuda.so")).unwrap();
        folder
    });
    with_libraries(program, &[runtime, driver])
}

/// LLVM 22's library, under the name that clang 19's programs ask for.
fn llvm_22() -> PathBuf {
    once("llvm-22", |folder| {
        _ = fs::remove_dir_all(&folder);
        fs::create_dir(&folder).unwrap();
        let library = Path::new(LLVM_22).join("libomptarget.so.22.1");
        symlink(library, folder.join("libomptarget.so.19.1")).unwrap();
        folder
    })
}

fn lines_starting<'a>(run: &'a Finished, word: &str) -> Vec<&'a str> {
    run.stdout.lines().filter(|line| line.starts_with(word)).collect()
}

#[test]
fn both_emulated_gpus_give_the_answers_teams_and_threads_that_llvm_gives() {
    let program = gpu_program(19, Gpu::Amd, "gpu_shapes.c");
    // LLVM 22 does not give clang 19's device runtime its heap, without which generic mode faults.
    let root = tools().join("clang-19/usr/lib");
    let mut llvms =
        with_libraries(&program, &[root.join("llvm-19/lib"), root.join("x86_64-linux-gnu")]);
    // It would otherwise spin for two seconds in each wait.
    llvms.env("LIBOMPTARGET_AMDGPU_STREAM_BUSYWAIT", "0");
    let llvms = EmulatedGpu::default().apply(&mut llvms).run().success();
    let run = emulated(&program).run().success();
    assert_eq!((&run.stdout, &*run.stderr), (&llvms.stdout, ""));
    assert_eq!(lines_starting(&run, "reduction"), ["reduction, 1000: 499505"; 2]);

    // Clang 16 bounds no kernel's threads, so only the answers are the same.
    let older = emulated(&gpu_program(16, Gpu::Amd, "gpu_shapes.c")).run().success();
    let answers = |run: &Finished| -> Vec<String> {
        run.stdout.lines().map(|line| line.split(" from ").next().unwrap().into()).collect()
    };
    assert_eq!(answers(&older), answers(&run));
}

#[test]
fn the_device_runtime_the_routines_and_static_destructors_work_on_the_emulated_gpus() {
    for version in [16, 19] {
        let run = emulated(&gpu_program(version, Gpu::Amd, "gpu_features.cpp")).run().success();
        assert_eq!(
            (&*run.stdout, &*run.stderr),
            ("early object saw 2\nlate object destroyed\n", "")
        );
    }
}

#[test]
fn nvidia_gets_the_launches_that_llvm_22_makes() {
    let settings: [&[(&str, &str)]; 3] = [
        &[],
        &[
            ("OMP_NUM_TEAMS", "9"),
            ("OMP_TEAMS_THREAD_LIMIT", "56"),
            ("LIBOMPTARGET_SHARED_MEMORY_SIZE", "64"),
        ],
        &[
            ("LIBOMPTARGET_MIN_THREADS_FOR_LOW_TRIP_COUNT", "8"),
            ("LIBOMPTARGET_REUSE_BLOCKS_FOR_HIGH_TRIP_COUNT", "false"),
            ("LIBOMPTARGET_DEVICE_RTL_DEBUG", "1"),
            ("LIBOMPTARGET_STACK_SIZE", "4096"),
            ("LIBOMPTARGET_HEAP_SIZE", "65536"),
        ],
    ];
    for (name, launches) in [("gpu_shapes.c", 22), ("gpu_launches.cpp", 5)] {
        let program = gpu_program(19, Gpu::Nvidia, name);
        for settings in settings {
            let run = |runtime| recorded(&program, runtime).envs(settings.to_vec()).run().success();
            let (run, llvms) = (run(ours()), run(llvm_22()));
            assert_eq!(lines_starting(&llvms, "launch").len(), launches, "{llvms}");
            assert_eq!((&run.stdout, &*run.stderr), (&llvms.stdout, ""), "{settings:?}");
        }
    }
}

/// LLVM 22 takes these kernels for bare ones, so it is no reference.
#[test]
fn clang_16s_kernels_for_nvidia_get_their_modes_and_constructors() {
    let run = recorded(&gpu_program(16, Gpu::Nvidia, "gpu_launches.cpp"), ours()).run().success();
    let launches = lines_starting(&run, "launch");
    let expected = [
        "_ctor grid 1 1 1 block 1 1 1 shared 0: environment 0x100000000 0",
        "_ctor grid 1 1 1 block 1 1 1",
        "grid 1 1 1 block 128 1 1 shared 0: {21} 0x11 {31} {23} environment",
        "grid 1 1 1 block 128 1 1 shared 96: {21} environment",
        "_dtor grid 1 1 1 block 1 1 1",
        "_dtor grid 1 1 1 block 1 1 1",
    ];
    assert_eq!(launches.len(), expected.len(), "{run}");
    assert!(launches.iter().zip(expected).all(|(line, words)| line.contains(words)), "{run}");
}

#[test]
fn a_steady_region_makes_one_driver_call_for_each_copy_its_launch_and_one_wait() {
    let client = |name: &str| workspace().join("bench/clients").join(name);
    let folder = tempfile::tempdir().unwrap();
    let driver = Cc::c().args(["null_cuda.c", "count_calls.c"].map(client));
    driver
        .args(["-finstrument-functions", "-Wl,-soname,libcuda.so.1"])
        .shared(folder.path().join("libcuda.so.1"));
    let program = gpu_program(19, Gpu::Nvidia, "gpu_steady.c");
    let run = with_libraries(&program, &[ours(), folder.path().into()]).run().success();
    let expected = ["small: 8 calls", "large: 8 calls", "reduction: 5 calls"];
    assert_eq!(run.stdout, expected.map(|calls| format!("{calls}, 2 switches\n")).concat());
}

#[test]
fn interop_and_the_routines_share_handles_and_memory_with_the_simulated_cuda_driver() {
    let simulator = Driver::cuda().devices(&["sm_75", "sm_75"]).install();
    let mut command = with_libraries(&gpu_program(19, Gpu::Nvidia, "gpu_driver.c"), &[ours()]);
    assert_eq!(simulator.apply(&mut command).run().success().stderr, "");
}

#[test]
fn a_forked_childs_region_runs_on_the_host_or_aborts_but_is_never_skipped() {
    let child = |arguments: [&str; 2], policy| {
        let mut command = recorded(&gpu_program(19, Gpu::Nvidia, "gpu_fork.c"), ours());
        command.args(arguments).env("OMP_TARGET_OFFLOAD", policy).run().success()
    };
    for region in ["0", "1", "2", "3"] {
        let run = child([region, "idle"], "default");
        assert_eq!(lines_starting(&run, "1 on"), ["1 on the host"], "{run}");
        assert_says(&run, &["cannot offload a region", "fork"]);
        let run = child([region, "idle"], "mandatory");
        assert_eq!(lines_starting(&run, "signal"), ["signal 6"], "{run}");
    }
    for with_data_on_the_gpu in [["0", "mapped"], ["0", "busy"], ["4", "idle"]] {
        let run = child(with_data_on_the_gpu, "default");
        assert_eq!(lines_starting(&run, "signal"), ["signal 6"], "{run}");
        assert_says(&run, &["nor can it run on the host"]);
    }
}

#[test]
fn a_region_after_the_drivers_exit_runs_on_the_host_unless_it_has_device_pointers() {
    let run = recorded(&gpu_program(19, Gpu::Nvidia, "gpu_exit.c"), ours()).run().success();
    assert_eq!(lines_starting(&run, "ran"), ["ran 0, 0 and 1"], "{run}");
    assert_says(&run, &["points into that data, and is skipped", "runs on the host"]);
}

fn devices_of_mixed_program(plugins: &str) -> Finished {
    let program = gpu_program(19, Gpu::NvidiaAndCpu, "devices.c");
    recorded(&program, ours()).env("TENON_OPENMP_PLUGINS", plugins).run()
}

#[test]
fn gpus_come_first_unless_the_environment_picks_and_orders_the_plugins() {
    let cpus = "cpu-0 cpu-1 cpu-2 cpu-3 ";
    let cases = [
        ("", format!("cuda-0 {cpus}host, started: cpu cuda")),
        ("cpu, cuda", format!("{cpus}cuda-0 host, started: cpu cuda")),
        ("amdgpu,cuda", "cuda-0 host, started: cuda".into()),
        ("cpu", format!("{cpus}host, started: cpu")),
    ];
    for (plugins, expected) in cases {
        let run = devices_of_mixed_program(plugins).success();
        assert_eq!((run.stdout.trim(), &*run.stderr), (&*expected, ""), "{plugins}");
    }
    let run = devices_of_mixed_program("cdua").success();
    assert_eq!(run.stdout.trim(), "host, started:");
    assert_says(&run, &["names `cdua`, which is no accepted plugin", "there is no device"]);
}

#[test]
fn a_library_that_is_opened_later_adds_devices_after_the_others() {
    let library = gpu_program(19, Gpu::Nvidia, "gpu_library.c");
    let mut command = recorded(&crate::toolchain::program(22, "devices.c"), ours());
    let run = command.arg(library).env("OMP_TARGET_OFFLOAD", "default").run().success();
    let cpus = "cpu-0 cpu-1 cpu-2 cpu-3";
    let expected =
        [format!("{cpus} host, started: cpu"), format!("{cpus} cuda-0 host, started: cpu cuda")];
    assert_eq!(lines_starting(&run, "cpu-0"), expected);
    assert_eq!(lines_starting(&run, "launch").len(), 1, "{run}");
    assert_says(&run, &["has no image for device 0 (x86_64); the construct runs on the host"]);
}

#[test]
fn more_shared_memory_than_a_gpu_has_is_warned_of_and_ignored() {
    let mut command = recorded(&gpu_program(19, Gpu::Nvidia, "gpu_launches.cpp"), ours());
    let usual = command.run().success();
    let run = command.env("LIBOMPTARGET_SHARED_MEMORY_SIZE", "100000").run().success();
    assert_eq!(run.stdout, usual.stdout);
    assert_says(&run, &["LIBOMPTARGET_SHARED_MEMORY_SIZE is ignored on device 0"]);
}
