//! The same work and the same mistakes, on each kind of device.

use std::path::Path;
use std::process::Command;

use tenon_sim::{Driver, EmulatedGpu};
use tenon_test_support::{Run, command, tools};

use crate::toolchain::{cpu_image, gpu_image, on_tenon, program, third_party, without_gpus};

const PTX: [&str; 4] =
    ["--target=nvptx64-nvidia-cuda", "-march=sm_75", "--cuda-feature=+ptx63", "-S"];

fn both_programs(platform: &str, image: &Path, run: impl Fn(&Path) -> Command) {
    for name in ["work", "misuse"] {
        let finished = run(&program(name)).arg(platform).arg(image).run().success();
        assert_eq!(finished.stdout, "passed\n", "{finished}");
    }
}

#[test]
fn on_the_host_device() {
    both_programs("Host", &cpu_image("kernels"), |program| without_gpus(program));
}

#[test]
fn on_a_third_partys_plugin_for_abi_1_0() {
    both_programs("frozen", &cpu_image("kernels"), |program| {
        let mut command = without_gpus(program);
        command.env("TENON_PLUGIN_PATH", third_party());
        command
    });
}

#[test]
fn on_the_simulated_cuda_driver() {
    let simulator = Driver::cuda().kernels(cpu_image("kernels")).install();
    both_programs("CUDA", &gpu_image("kernels.ptx", &PTX), |program| {
        let mut command = on_tenon(program);
        simulator.apply(&mut command);
        command
    });
}

#[test]
fn a_cubins_constructors_and_destructors_run_on_the_simulated_cuda_driver() {
    let ptx = gpu_image("constructed.ptx", &PTX);
    let (mut ptxas, cubin) = (command(tools().join("cuda/bin/ptxas")), ptx.with_extension("cubin"));
    ptxas.arg("-arch=sm_90").arg(&ptx).arg("-o").arg(&cubin).run().success();
    let simulator = Driver::cuda().kernels(cpu_image("constructed")).install();
    let run = simulator.apply(on_tenon(program("constructors")).arg("CUDA").arg(cubin)).run();
    assert_eq!(run.success().stdout, "passed\n");
}

#[test]
fn on_the_emulated_gpu() {
    let options = ["--target=amdgcn-amd-amdhsa", "-mcpu=gfx1100", "-mcode-object-version=5"];
    both_programs("AMDGPU", &gpu_image("kernels.hsaco", &options), |program| {
        let mut command = on_tenon(program);
        EmulatedGpu::default().apply(&mut command);
        command
    });
}

#[test]
fn the_host_device_runs_plain_functions_and_keeps_queues_apart() {
    let run = without_gpus(program("host")).arg("Host").arg(cpu_image("functions")).run().success();
    assert_eq!(run.stdout, "passed\n");
}
