//! Libraries that offload, opened and closed by a program that knows nothing of OpenMP.

use std::fs;
use std::process::Command;

use tenon_test_support::{Cc, Run};

use crate::toolchain::{CLANGS, lib, library, on_tenon, once, source};

fn opener(case: &str) -> Command {
    let program = once("opener", |output| {
        let rpath = format!("-Wl,-rpath,{}", lib().display());
        let cc = Cc::c().arg(source("opener.c")).arg(lib().join("libtenon.so.1"));
        cc.args([&rpath, "-pthread", "-ldl"]).build(output)
    });
    let mut command = on_tenon(&program);
    command.arg(case).env("OMP_TARGET_OFFLOAD", "mandatory");
    command
}

#[test]
fn two_threads_open_use_and_close_libraries_200_times_without_a_hang() {
    let temporary = tempfile::tempdir().unwrap();
    for round in 0..200 {
        let pair = [round % 3, (round + 1 + round / 3 % 2) % 3].map(|at| library(CLANGS[at]));
        let run = opener("race").args(pair).env("TMPDIR", temporary.path()).run().success();
        assert_eq!(run.stderr, "", "{run}");
    }
    assert_eq!(fs::read_dir(temporary.path()).unwrap().count(), 0);
}

#[test]
fn libraries_from_all_three_compilers_share_one_data_environment() {
    let mut libraries = CLANGS.map(library);
    for _ in CLANGS {
        opener("share").args(&libraries).run().success();
        libraries.rotate_left(1);
    }
}

#[test]
fn the_data_environment_lasts_until_the_last_library_or_explicit_init_ends() {
    for version in CLANGS {
        opener("init").arg(library(version)).run().success();
    }
}

#[test]
fn a_c_subscriber_sees_a_target_region_launch() {
    for version in CLANGS {
        let run = opener("subscribe").arg(library(version)).run().success();
        let [line] = run.stdout.lines().collect::<Vec<_>>()[..] else { panic!("{run}") };
        assert!(line.starts_with("cpu launches __omp_offloading_"), "{run}");
        assert!(line.contains("_add_on_device_l"), "{run}");
    }
}
