//! What the emulated GPUs do and refuse, seen through HIP.

use std::os::unix::process::ExitStatusExt;
use std::path::PathBuf;
use std::process::Command;
use std::sync::LazyLock;

use tenon_sim::EmulatedGpu;
use tenon_test_support::{Finished, Run, command};

use crate::build::{amdgpu, hip_program, scratch, sources};

fn program(gpu: EmulatedGpu, scenario: &str) -> Command {
    static BUILT: LazyLock<[PathBuf; 2]> = LazyLock::new(|| {
        let kernels = amdgpu(22).arg("-O2").arg(sources().join("programs/kernels.c"));
        [hip_program("programs/gpu.c"), kernels.build(scratch("kernels").join("kernels.hsaco"))]
    });
    let [program, kernels] = &*BUILT;
    let folder = kernels.parent().unwrap();
    let mut program = command(program);
    gpu.apply(program.arg(kernels).arg(scenario).current_dir(folder));
    program
}

fn run(scenario: &str) -> Finished {
    program(EmulatedGpu::default(), scenario).run()
}

#[track_caller]
fn assert_killed(run: Finished, signal: i32, message: &str) {
    assert_eq!(run.status.signal(), Some(signal), "{run}");
    assert!(run.stderr.contains(message), "{run}");
}

#[test]
fn each_hip_finds_two_gpus_that_say_they_are_emulated() {
    for gpu in EmulatedGpu::ALL {
        let run = program(gpu, "each-gpu").run().success();
        assert_eq!(run.stdout, "Emulated gfx1100: 10\nEmulated gfx1100: 11\ndone\n");
    }
}

#[test]
fn each_hips_own_copies_and_fills_are_right_with_and_without_copy_queues() {
    for gpu in EmulatedGpu::ALL {
        for copy_queues in ["1", "0"] {
            let run = program(gpu, "copies").env("HSA_ENABLE_SDMA", copy_queues).run().success();
            assert!(run.stdout == "done\n", "{run}");
        }
    }
}

#[test]
fn a_kernel_gets_only_the_work_item_ids_that_it_asks_for() {
    assert_eq!(run("ids").success().stdout, format!("{}\ndone\n", (1 + 2 + 3) * 3 * 2));
}

#[test]
fn each_of_a_long_queue_of_fills_writes_its_own_value() {
    assert_eq!(run("fills").success().stdout, "done\n");
}

#[test]
fn a_kernel_is_told_that_it_rounds_to_nearest() {
    assert_eq!(run("check_rounding").success().stdout, "done\n");
}

#[test]
fn kernels_on_two_streams_run_at_the_same_time() {
    assert_eq!(run("streams").success().stdout, "done\n");
}

#[test]
fn a_workgroup_can_wait_for_a_later_one() {
    assert_eq!(run("groups").success().stdout, "done\n");
}

#[test]
fn the_host_cannot_read_device_memory() {
    assert_killed(run("host-reads-device"), libc::SIGSEGV, "reading");
}

#[test]
fn rocr_reports_a_kernel_that_touches_memory_that_its_gpu_has_not_mapped() {
    assert_killed(run("pageable"), libc::SIGABRT, "Memory access fault by GPU node-1");
    assert_killed(run("other-gpu"), libc::SIGABRT, "Memory access fault by GPU node-2");
}

#[test]
fn hip_reports_a_trap() {
    assert_killed(run("trap"), libc::SIGABRT, "HSA_STATUS_ERROR_EXCEPTION");
}

#[test]
fn what_is_not_emulated_stops_the_run_and_names_itself() {
    for (scenario, message) in [
        ("unknown_mnemonic", "unknown instruction: v_cubeid_f32 v0, v1, v2, v3"),
        ("unknown_modifier", "unknown instruction: v_mad_u32_u24 v0, v1, v2, v3 clamp"),
        ("no_encoding", "unknown instruction: 0xffffffff is no encoding"),
        ("unknown-packet", "unknown AQL packet type 4"),
        ("overflow_stack", "a kernel used byte 1048576 of its private memory"),
    ] {
        assert_killed(run(scenario), libc::SIGABRT, &format!("emulated gfx1100: {message}"));
    }
}
