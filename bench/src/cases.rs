//! What is measured, beside which peer, and to what target.

use std::env;
use std::ffi::OsStr;
use std::process::Command;

use tenon_test_support::command;

use crate::clients::Clients;

pub struct Case {
    pub name: &'static str,
    pub peer: &'static str,
    pub unit: Unit,
    pub target: Target,
    pub ours: Command,
    pub theirs: Command,
}

#[derive(Clone, Copy)]
pub enum Unit {
    Time,
    Bytes,
    Speedup,
    Count,
}

#[derive(Clone, Copy)]
pub enum Target {
    /// Ours over the peer's is at most this.
    Ratio(f64),
    AtLeast(f64),
    AtMost(f64),
    Under(f64),
    /// The difference is only reported.
    None,
}

pub fn all(clients: &Clients) -> Vec<Case> {
    [openmp, openmp_on_cuda, c_api, cpu_plugin, gate]
        .iter()
        .flat_map(|group| group(clients))
        .collect()
}

fn openmp(clients: &Clients) -> Vec<Case> {
    use {Target::*, Unit::*};
    let case = |name, client, case, unit, target| {
        let side = || {
            let side = with(clients.command(client, case), "OMP_TARGET_OFFLOAD", "mandatory");
            with_args(side, (client == "start").then(|| clients.path("one_region")))
        };
        let ours = with(side(), "LD_LIBRARY_PATH", clients.prefix.join("lib/tenon/openmp"));
        let theirs = with(side(), "LD_LIBRARY_PATH", "/usr/lib/llvm-22/lib");
        Case { name, peer: "LLVM 22", unit, target, ours, theirs }
    };
    vec![
        case("OpenMP: start to exit with one empty region", "start", "time", Time, Ratio(0.2)),
        case("OpenMP: that program's peak memory", "start", "memory", Bytes, Ratio(0.1)),
        case("OpenMP: empty region", "openmp", "empty", Time, Ratio(0.1)),
        case("OpenMP: 3 arrays already mapped", "openmp", "present", Time, Ratio(0.15)),
        case("OpenMP: the same among 10,000 mappings", "openmp", "crowded", Time, Ratio(0.15)),
        case("OpenMP: 3 arrays mapped and copied", "openmp", "copied", Time, Ratio(0.15)),
        case(
            "OpenMP: 2 threads over 1, already mapped",
            "openmp",
            "threads-present",
            Speedup,
            AtLeast(1.6),
        ),
        case("OpenMP: 2 threads over 1, copied", "openmp", "threads-copied", Speedup, AtLeast(1.6)),
        case("OpenMP: memory for a million mappings", "openmp", "million", Bytes, Ratio(1.0)),
    ]
}

fn openmp_on_cuda(clients: &Clients) -> Vec<Case> {
    use {Target::*, Unit::*};
    let case = |name, case, unit, target| {
        let driver = clients.path(if matches!(unit, Count) { "counting" } else { "" });
        let side = |runtime| {
            let side =
                with(clients.command("openmp-sm_75", case), "OMP_TARGET_OFFLOAD", "mandatory");
            with(side, "LD_LIBRARY_PATH", env::join_paths([runtime, driver.clone()]).unwrap())
        };
        let [ours, theirs] =
            [clients.prefix.join("lib/tenon/openmp"), clients.path("llvm")].map(side);
        Case { name, peer: "LLVM 22", unit, target, ours, theirs }
    };
    vec![
        case("OpenMP, do-nothing driver: empty region", "empty", Time, Ratio(0.15)),
        case("OpenMP, do-nothing driver: 3 arrays already mapped", "present", Time, Ratio(0.15)),
        case("OpenMP, do-nothing driver: the same among 10,000", "crowded", Time, Ratio(0.15)),
        case("OpenMP, do-nothing driver: 3 arrays copied", "copied", Time, Ratio(0.15)),
        case("OpenMP: that region's driver calls that do work", "work-calls", Count, AtMost(8.0)),
        case("OpenMP: its calls that switch the context", "context-calls", Count, AtMost(2.0)),
        case("OpenMP: its calls on other state of the thread", "local-calls", Count, None),
    ]
}

fn c_api(clients: &Clients) -> Vec<Case> {
    let cuda = |client, case| on_device(clients, client, case, "cuda");
    let slow_driver =
        |client| with(on_device(clients, client, "init", "cpu"), "SLOW_CUDA_INIT", "1");
    let beside_liboffload = |name, most, [ours, theirs]: [Command; 2]| {
        timed(name, "liboffload 22", Target::Ratio(most), ours, theirs)
    };
    let both = ["tenon", "liboffload"];
    vec![
        beside_liboffload(
            "Do-nothing driver: launch and sync",
            0.6,
            both.map(|it| cuda(it, "launch")),
        ),
        timed(
            "Do-nothing driver: launch and sync",
            "cust",
            Target::None,
            cuda("tenon", "launch"),
            cuda("cust", "launch"),
        ),
        beside_liboffload(
            "Do-nothing driver: acquire and release",
            0.3,
            both.map(|it| cuda(it, "lease")),
        ),
        beside_liboffload(
            "First CPU device, beside a 200 ms CUDA driver",
            0.01,
            both.map(slow_driver),
        ),
    ]
}

fn cpu_plugin(clients: &Clients) -> Vec<Case> {
    use Target::*;
    let ours = |case| on_device(clients, "tenon", case, "cpu");
    let pocl =
        |case| with(clients.command("pocl", case), "POCL_CACHE_DIR", clients.path("pocl-cache"));
    let host = |case| clients.command("host", case);
    vec![
        timed("CPU: empty kernel and sync", "PoCL", Ratio(0.25), ours("launch"), pocl("launch")),
        timed(
            "CPU: the same on one core",
            "PoCL",
            Ratio(0.25),
            pinned(&ours("launch")),
            pinned(&pocl("launch")),
        ),
        timed(
            "CPU: processor time in 200 ms of idling",
            "PoCL",
            Under(1e6),
            ours("idle"),
            pocl("idle"),
        ),
        timed(
            "CPU: saxpy over 64 Mi floats",
            "host OpenMP",
            Ratio(1.1),
            ours("saxpy"),
            host("saxpy"),
        ),
        timed(
            "CPU: saxpy with a bounds test in each thread",
            "host OpenMP",
            None,
            ours("guarded"),
            host("saxpy"),
        ),
        timed("CPU: 64 MiB copy", "memcpy", Ratio(1.1), ours("copy"), host("copy")),
    ]
}

fn gate(clients: &Clients) -> Vec<Case> {
    let among =
        |count| with(clients.command("tenon", "gate"), "TENON_PLUGIN_PATH", clients.plugins(count));
    let name = "Gate: one plugin among 1,000";
    vec![timed(name, "Tenon, among 100", Target::Under(1e5), among(1000), among(100))]
}

fn timed(
    name: &'static str,
    peer: &'static str,
    target: Target,
    ours: Command,
    theirs: Command,
) -> Case {
    Case { name, peer, unit: Unit::Time, target, ours, theirs }
}

fn on_device(clients: &Clients, client: &str, case: &str, plugin: &str) -> Command {
    with_args(
        clients.command(client, case),
        [plugin.into(), clients.path(&format!("{plugin}.image"))],
    )
}

fn pinned(client: &Command) -> Command {
    let mut pinned = command("taskset");
    pinned.args(["--cpu-list", "0"]).arg(client.get_program()).args(client.get_args());
    pinned.envs(client.get_envs().filter_map(|(name, value)| Some((name, value?))));
    pinned
}

fn with(mut client: Command, name: &str, value: impl AsRef<OsStr>) -> Command {
    client.env(name, value);
    client
}

fn with_args(mut client: Command, args: impl IntoIterator<Item = impl AsRef<OsStr>>) -> Command {
    client.args(args);
    client
}
