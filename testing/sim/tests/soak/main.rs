//! Long runs through the C API, from four threads, must leave the process no larger.
//!
//! `cargo test -p tenon-sim --test soak -- --nocapture` prints the figures.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;

use tenon_sim::Driver;
use tenon_test_support::{Cc, Run, command, stage, workspace};

const ROUNDS: usize = 20;

/// What `soak.c` counts, and by how much each may rise without being a leak: queues keep the room
/// that they once needed, and workers start when they are first wanted, which may be late.
fn census(work: &str) -> [(&'static str, u64); 5] {
    [
        // An open device makes each shard of its tables at first use, 64 KiB in all, mostly early.
        ("heap bytes", if work == "cycles" { 4 << 10 } else { 32 << 10 }),
        ("resident bytes", 2 << 20),
        ("mappings", 32),
        ("descriptors", 0),
        ("threads", 8),
    ]
}

/// Without its caches, the C library counts as used only what has not been freed.
const NO_CACHES: &str =
    "glibc.malloc.tcache_count=0:glibc.malloc.arena_max=1:glibc.pthread.stack_cache_size=0";

static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let libraries = stage(&["capi", "cpu", "cuda"]).join("lib");
    Cc::c()
        .arg(workspace().join("testing/sim/tests/soak/soak.c"))
        .arg(libraries.join("libtenon.so.1"))
        .args(["-pthread", &format!("-Wl,-rpath,{}", libraries.display())])
        .build(Path::new(env!("CARGO_TARGET_TMPDIR")).join("soak"))
});

static CPU_IMAGE: LazyLock<PathBuf> = LazyLock::new(|| {
    let image = Path::new(env!("CARGO_TARGET_TMPDIR")).join("soak-kernels.so");
    Cc::c().arg(workspace().join("conformance/kernels/main.c")).shared(image)
});

fn soak(plugin: &str, image: &Path) -> Command {
    let mut soak = command(&*PROGRAM);
    for name in ["TENON_PLUGIN_PATH", "TENON_POLICY", "TENON_LOG", "TENON_TRACE"] {
        soak.env_remove(name);
    }
    soak.env("GLIBC_TUNABLES", NO_CACHES).arg(plugin).arg(image);
    soak
}

/// Names whatever grew. A pool that fills or a thread that is still ending moves single rounds,
/// so this compares the most of the early rounds with the least of the late ones.
fn growth(soak: &mut Command, work: &str, steps: usize) -> Vec<&'static str> {
    soak.arg(work).args([ROUNDS, steps / ROUNDS].map(|number| number.to_string()));
    let output = soak.run_within(Duration::from_secs(900)).success().stdout;
    let numbers: Vec<u64> = output.split_whitespace().map(|it| it.parse().unwrap()).collect();
    let census = census(work);
    assert_eq!(numbers.len(), ROUNDS * census.len(), "{output}");

    let mut grown = Vec::new();
    for (column, (what, allowance)) in census.into_iter().enumerate() {
        let rounds: Vec<u64> = numbers.chunks(census.len()).map(|round| round[column]).collect();
        println!("{steps} {work}: {what}: {rounds:?}");
        let early = rounds[..ROUNDS / 2].iter().max().unwrap();
        let late = rounds[ROUNDS - 3..].iter().min().unwrap();
        if *late > early + allowance {
            grown.push(what);
        }
    }
    grown
}

#[track_caller]
fn assert_flat(soak: &mut Command, work: &str, steps: usize) {
    let grown = growth(soak, work, steps);
    assert!(grown.is_empty(), "{steps} {work} left more {grown:?}");
}

#[test]
fn a_million_launches_leave_nothing_behind() {
    assert_flat(&mut soak("cpu", &CPU_IMAGE), "launches", 1_000_000);
}

#[test]
fn ten_thousand_module_loads_leave_nothing_behind() {
    assert_flat(&mut soak("cpu", &CPU_IMAGE), "modules", 10_000);
}

#[test]
fn a_thousand_init_cycles_leave_nothing_behind() {
    assert_flat(&mut soak("cpu", &CPU_IMAGE), "cycles", 1_000);
}

#[test]
fn the_cuda_plugin_leaves_nothing_behind_over_a_simulated_driver() {
    let image = workspace().join("conformance/kernels/images/sm_75/main.ptx");
    for (work, steps) in [("launches", 8_000), ("modules", 4_000), ("cycles", 100)] {
        let simulator = Driver::cuda().install();
        assert_flat(simulator.apply(&mut soak("cuda", &image)), work, steps);
    }
}

#[test]
fn a_leak_of_each_kind_is_noticed() {
    let grown = growth(&mut soak("cpu", &CPU_IMAGE), "leaks", 2 * ROUNDS);
    assert_eq!(grown, census("leaks").map(|(what, _)| what));
}
