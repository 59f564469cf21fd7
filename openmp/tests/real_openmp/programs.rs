//! Whole programs, which check their own results and that each region was offloaded.

use std::fs;
use std::process::Command;

use tenon_test_support::{Cc, Finished, Run, command};

use crate::toolchain::{CLANGS, assert_says, assert_terminated, lib, on_tenon, program};

fn run_each(name: &str) -> [Finished; 3] {
    CLANGS.map(|version| on_tenon(&program(version, name)).run().success())
}

fn case(version: u32, name: &str) -> Command {
    let mut command = on_tenon(&program(version, "policy.c"));
    command.arg(name);
    command
}

#[test]
fn the_mapping_rules_hold() {
    for run in run_each("mapping.c") {
        assert_eq!(run.stderr, "", "{run}");
    }
}

#[test]
fn the_device_routines_work_and_say_why_they_fail() {
    for run in run_each("routines.c") {
        let reasons = ["a pointer is null", "no device 5", "does not fit", "was not associated"];
        assert_says(&run, &reasons);
        assert_says(&run, &["memory of device 0 was given as device 1's"]);
        assert_says(&run, &["omp_target_associate_ptr: the range passes the end of the 16 bytes"]);
    }
}

#[test]
fn shared_memory_is_used_in_place_unless_it_is_close() {
    for run in run_each("shared_memory.c") {
        assert_eq!(run.stderr, "", "{run}");
    }
}

#[test]
fn constructors_destructors_and_forked_children_offload() {
    for run in run_each("lifetime.cpp") {
        let destroyed = "device object destroyed\n".repeat(2);
        let expected = format!("constructor saw 41\ndestructor saw 42\n{destroyed}");
        assert_eq!((&*run.stdout, &*run.stderr), (&*expected, ""), "{run}");
    }
}

#[test]
fn the_environment_chooses_the_device() {
    let cases = [
        ("OMP_TARGET_OFFLOAD", "MANDATORY", "device, data on 0 of 4\n", ""),
        ("OMP_TARGET_OFFLOAD", "disabled", "host, data on -1 of 0\n", ""),
        ("OMP_TARGET_OFFLOAD", "perhaps", "device, data on 0 of 4\n", "is `perhaps`"),
        ("OMP_DEFAULT_DEVICE", "3", "device, data on 3 of 4\n", ""),
        ("OMP_DEFAULT_DEVICE", "4", "host, data on -1 of 4\n", ""),
        ("OMP_DEFAULT_DEVICE", "9", "host, data on -1 of 4\n", "there is no device 9"),
    ];
    for version in CLANGS {
        for (name, value, output, warning) in cases {
            let run = case(version, "region").env(name, value).run().success();
            assert_eq!(
                (&*run.stdout, run.stderr.is_empty()),
                (output, warning.is_empty()),
                "{run}"
            );
            assert_says(&run, &[warning]);
        }
        let missing = [("OMP_DEFAULT_DEVICE", "9"), ("OMP_TARGET_OFFLOAD", "mandatory")];
        assert_terminated(&case(version, "region").envs(missing).run(), &["no device 9"]);
    }
}

#[test]
fn libomp_counts_the_devices_also_when_it_is_loaded_second() {
    let ours = lib().join("tenon/openmp/libomptarget.so");
    let run = case(22, "region").env("LD_PRELOAD", ours).run().success();
    assert_eq!(run.stdout, "device, data on 0 of 4\n");
}

/// No package has these two compilers' library, so clang 19's program is given their names for it.
#[test]
fn programs_that_need_the_library_of_llvm_20_or_21_find_ours() {
    let folder = tempfile::tempdir().unwrap();
    for name in ["libomptarget.so.20.1", "libomptarget.so.21.1"] {
        let renamed = folder.path().join("program");
        let mut patchelf = command("patchelf");
        patchelf.args(["--replace-needed", "libomptarget.so.19.1", name, "--output"]);
        patchelf.arg(&renamed).arg(program(19, "policy.c")).run().success();
        let run = on_tenon(&renamed).arg("region").env("LD_DEBUG", "libs").run().success();
        assert_eq!(run.stdout, "device, data on 0 of 4\n");
        assert_says(&run, &[&format!("tenon/openmp/{name}")]);
    }
}

#[test]
fn without_the_cpu_plugin_the_reason_is_given_and_the_policy_applies() {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("policy.toml");
    fs::write(&policy, "[plugins.cpu]\nenabled = false\n").unwrap();
    let mut command = case(22, "region");
    let run = command.env("TENON_POLICY", &policy).run().success();
    assert_eq!(run.stdout, "host, data on -1 of 0\n");
    assert_says(&run, &["there is no device to offload to", "policy"]);
    assert_terminated(&command.env("OMP_TARGET_OFFLOAD", "mandatory").run(), &["mandatory"]);
}

#[test]
fn a_mapping_error_names_the_variable_and_the_line() {
    let cases = [
        ("not_present", "`absent_array`", "`present` modifier"),
        ("extension", "`grown_array[2:4]`", "overlaps the 16 bytes"),
        ("update_not_present", "`absent_scalar`", "`present` modifier"),
    ];
    for version in CLANGS {
        for (name, variable, fault) in cases {
            let run = case(version, name).run();
            assert_terminated(
                &run,
                &[variable, fault, &format!("policy.c:{}:", run.stdout.trim())],
            );
        }
    }
}

#[test]
fn a_strided_member_that_an_older_compiler_describes_wrongly_is_refused() {
    for version in [16, 19] {
        assert_terminated(&case(version, "strided_member").run(), &["holder.m", "clang 19"]);
    }
}

#[test]
fn no_plugin_is_mapped_before_main_and_none_that_does_not_list_the_format_ever() {
    let folder = tempfile::tempdir().unwrap();
    let manifest = r#"#include <tenon/plugin.h>
        TENON_MANIFEST("vendor", "1.0.0", 1.0, 1.0, TENON_FORMATS("ptx", "cubin", "cpu-grid"));
        int32_t tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
            (void)host, (void)plugin;
            __builtin_trap();
        }"#;
    let plugin = Cc::c().source(folder.path().join("vendor.c"), manifest);
    plugin.shared(folder.path().join("libtenon_vendor.so"));
    for version in CLANGS {
        let run = case(version, "maps").env("TENON_PLUGIN_PATH", folder.path()).run().success();
        let (before, after) = run.stdout.split_once("--- after a region").unwrap();
        let ours = lib().join("tenon/openmp/libomptarget.so.22.1").canonicalize().unwrap();
        assert!(before.contains(ours.to_str().unwrap()) && !before.contains("libtenon_"), "{run}");
        assert!(after.contains("libtenon_cpu.so"), "{run}");
        for foreign in ["libtenon_vendor", "libcuda", "libamdhip", "libLLVM"] {
            assert!(!after.contains(foreign), "{foreign} in {run}");
        }
    }
}

#[test]
fn exit_is_clean_from_a_region_and_beside_threads_that_offload() {
    for version in CLANGS {
        case(version, "exit_in_a_region").run().code(7);
        for _ in 0..5 {
            let mut command = case(version, "exit_beside_other_threads");
            command.env("OMP_TARGET_OFFLOAD", "mandatory").run().code(7);
        }
    }
}

/// Clang 16 leaves constructors to the library, as every clang does on a GPU.
#[test]
fn threads_wait_for_an_image_that_is_slow_to_start() {
    assert_eq!(on_tenon(&program(16, "slow_start.cpp")).run().success().stderr, "");
}
