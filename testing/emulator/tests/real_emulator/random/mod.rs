//! Holds the interpreter to results that it did not produce: those of the host's compiler and CPU.

mod generate;

use std::path::{Path, PathBuf};
use std::sync::LazyLock;
use std::{env, fs};

use tenon_sim::EmulatedGpu;
use tenon_test_support::{Cc, Finished, Run, command};

use crate::build::{amdgpu, hip_program, scratch, sources};

const KERNELS: usize = 6;

/// Makes what is undefined or left to the compiler the same everywhere. Random code is silly code,
/// so it is not warned about.
const OPTIONS: [&str; 5] =
    ["-fwrapv", "-ffp-contract=off", "-fno-math-errno", "-fno-strict-aliasing", "-w"];

/// A compiler and its options for the GPU. A seed chooses one of them.
const BUILDS: [(u32, &str); 9] = [
    (22, "-O2 -DWAVE=32"),
    (22, "-O1 -DWAVE=32"),
    (22, "-O3 -DWAVE=32 -mllvm -amdgpu-atomic-optimizer-strategy=DPP"),
    (22, "-O2 -DWAVE=64 -mwavefrontsize64 -mllvm -amdgpu-atomic-optimizer-strategy=DPP"),
    (19, "-O1 -DWAVE=64 -mwavefrontsize64"),
    (19, "-O3 -DWAVE=32"),
    (16, "-O2 -DWAVE=32"),
    (16, "-O1 -DWAVE=32"),
    (19, "-O0 -DWAVE=32"),
];

fn build(source: &str, (clang, options): (u32, &str), folder: &Path) -> [PathBuf; 2] {
    let path = folder.join("kernels.c");
    fs::write(&path, source).unwrap();
    let common = |cc: Cc| cc.args(OPTIONS).arg("-I").arg(sources().join("random")).arg(&path);
    let host = common(Cc::c()).arg("-lm").shared(folder.join("host.so"));
    [host, common(amdgpu(clang)).args(options.split(' ')).build(folder.join("gpu.hsaco"))]
}

fn compare(builds: [&Path; 2]) -> Finished {
    static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| hip_program("random/compare.c"));
    EmulatedGpu::default().apply(command(&*PROGRAM).args(builds)).run()
}

/// `SEEDS=100..200` tries others.
#[test]
fn random_kernels_give_the_results_of_their_host_builds() {
    let seeds = env::var("SEEDS").map_or(0..BUILDS.len() as u64, |range| {
        let (first, end) = range.split_once("..").expect("SEEDS is FIRST..END");
        first.parse().unwrap()..end.parse().unwrap()
    });
    let mut failures = Vec::new();
    for seed in seeds {
        let folder = scratch(&format!("random-{seed}"));
        let options = BUILDS[seed as usize % BUILDS.len()];
        let [host, gpu] = build(&generate::kernels(seed, KERNELS), options, &folder);
        let run = compare([&host, &gpu]);
        if run.status.success() && run.stdout == format!("{KERNELS} of {KERNELS} kernels agree\n") {
            fs::remove_dir_all(folder).unwrap();
        } else {
            let Finished { status, stdout, stderr, .. } = run;
            failures.push(format!("{}, {options:?}: {status}\n{stdout}{stderr}", folder.display()));
            eprintln!("{}", failures.last().unwrap());
        }
    }
    assert!(failures.is_empty(), "{} seeds failed", failures.len());
}

#[test]
fn a_kernel_that_differs_from_its_host_build_is_noticed() {
    let source = generate::kernels(0, 1);
    let changed = source.replace("\nEND", "\nresults[5] += id == 100;\nEND");
    let [host, _] = build(&source, BUILDS[0], &scratch("random-same"));
    let [_, gpu] = build(&changed, BUILDS[0], &scratch("random-changed"));
    let run = compare([&host, &gpu]).code(1);
    assert!(run.stdout.starts_with("kernel_0: results[5] of thread 100 is "), "{run}");
}
