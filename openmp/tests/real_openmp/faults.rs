//! Unusual programs, failures around them, and the ways to see what a program maps.

use std::collections::BTreeSet;
use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::Value;
use tenon_test_support::{Finished, Run, command};

use crate::toolchain::{
    assert_says, assert_terminated, clang, lib, on_tenon, once, program, source,
};

fn case(name: &str) -> Command {
    let mut command = on_tenon(&program(22, "faults.c"));
    command.arg(name);
    command
}

/// The number of the first line of `faults.c` that has these words.
fn line_of(words: &str) -> usize {
    let text = fs::read_to_string(source("faults.c")).unwrap();
    1 + text.lines().position(|line| line.contains(words)).unwrap()
}

#[test]
fn an_image_that_fails_to_load_never_gives_a_wrong_answer() {
    let retried = case("load_fails_in_a_routine").run().success();
    assert_eq!(retried.stdout, "42 on the device\n");
    let given_up = case("load_fails_in_an_update").run().success();
    assert_eq!(given_up.stdout, "42 on the host\n");
    assert_says(&given_up, &["cannot load the image", "Too many open files"]);
    let mapped = case("load_fails_and_a_variable_is_mapped").run();
    assert_terminated(&mapped, &["nor can it run on the host"]);
}

#[test]
fn routines_take_any_memory_and_refuse_to_pass_its_end() {
    let cases = [
        ("routines_stay_within_a_variable", "the range passes the end of the 4 bytes"),
        ("routines_stay_within_an_allocation", "rect: the range passes the end of the 256 bytes"),
        ("only_what_a_routine_allocated_is_freed", "omp_target_free: no live allocation"),
        ("overlapping_ranges_are_moved", ""),
        ("any_memory_can_be_associated_and_held", "`ompx_hold` still holds it"),
        ("locks_of_host_memory_nest", "llvm_omp_target_lock_mem: "),
        ("partly_present_items_are_passed_over", ""),
    ];
    for (name, warning) in cases {
        let run = case(name).run().success();
        assert_says(&run, &[warning]);
        assert_eq!(run.stderr.is_empty(), warning.is_empty(), "{run}");
    }
}

#[test]
fn a_strided_update_that_clang_has_misdescribed_is_warned_of() {
    let run = case("misdescribed_updates").run().success();
    let expected = [
        ("`a[0:4:step]`", "its step"),
        ("`m[1:2:2][0:4]`", "the size of a row"),
        ("`t[1][0:2:2][0:4]`", "the subscript"),
    ];
    assert_eq!(run.stderr.lines().count(), expected.len(), "{run}");
    for (line, (item, why)) in run.stderr.lines().zip(expected) {
        assert!(line.contains(item) && line.contains(why), "{run}");
    }
}

#[test]
fn a_forked_child_exits_whatever_other_threads_were_doing() {
    case("children_exit_whatever_other_threads_were_doing").run().success();
}

#[test]
fn a_child_that_was_forked_during_a_kernel_runs_its_regions_on_the_host() {
    let mut command = case("a_child_uses_the_host_if_a_kernel_was_running");
    let run = command.env("OMP_TARGET_OFFLOAD", "mandatory").run().success();
    assert_says(&run, &["when this process was forked; the construct runs on the host"]);
}

#[test]
fn each_bit_of_libomptarget_info_tells_of_variables_lines_and_counts() {
    let name = format!("`edge[2:4]` ({}:{})", source("faults.c").display(), line_of("double edge"));
    let with = |bits| case("mapping_log").env("LIBOMPTARGET_INFO", bits).run().success();
    let has_line = |run: &Finished, words: [&str; 2]| {
        run.stderr.lines().any(|line| words.iter().all(|word| line.contains(word)))
    };
    let quiet = with("0");
    assert!(
        has_line(&quiet, [&name, "reference count 1"])
            && has_line(&quiet, ["`scale`", "declare target"]),
        "{quiet}"
    );
    assert!(!quiet.stderr.contains("info:"), "{quiet}");

    let region = format!(":{}:1: device 0: ", line_of("omp target map(edge"));
    let kinds = [
        ("1", [format!("tofrom {name}"), "32 bytes".into()]),
        ("2", [format!("{region}found {name}"), "reference count 2".into()]),
        ("4", [format!("{region}present:"), "info:".into()]),
        ("8", [format!("unmapped {name}"), "reference count 0".into()]),
        ("0x10", [format!("{region}launching"), "mapping_log".into()]),
        ("32", [format!("copying {name} to the host"), "32 bytes".into()]),
    ];
    for (bits, _) in &kinds {
        let run = with(bits);
        for (kind, [first, second]) in &kinds {
            assert_eq!(has_line(&run, [first, second]), kind == bits, "{kind} in {run}");
        }
    }
    let all = with("-1");
    assert!(kinds.iter().all(|(_, [first, second])| has_line(&all, [first, second])), "{all}");
}

#[test]
fn an_attachment_is_not_logged_as_a_copy_of_its_section() {
    let run = case("attachment_log").env("LIBOMPTARGET_INFO", "32").run().success();
    assert_says(&run, &["setting the pointer of `s.p[0:8]`"]);
    let copies = run.stderr.lines().filter(|line| line.contains("copying `s.p[0:8]`"));
    assert!(copies.map(|line| line.contains(": 32 bytes")).eq([true; 2]), "{run}");
}

#[test]
fn unmapped_storage_is_not_reused_while_debugging_memory() {
    let reused = |setting| {
        case("count_reused_addresses").env("TENON_DEBUG_MEMORY", setting).run().success().stdout
    };
    assert_ne!(reused("0"), "0\n");
    assert_eq!(reused("1"), "0\n");
}

#[test]
fn storage_that_is_kept_from_reuse_is_freed_past_4096_blocks_or_64_mib() {
    for (size, times, frees) in [(16, 4099, 3), (16 << 20, 6, 2), (65 << 20, 1, 1)] {
        let mut command = case("map_and_unmap");
        command.env("SIZE", size.to_string()).env("TIMES", times.to_string());
        let run =
            command.env("TENON_DEBUG_MEMORY", "1").env("TENON_TRACE_CALLS", "1").run().success();
        assert_eq!(run.stderr.matches("memory_free(").count(), frees, "{size} bytes");
    }
}

#[test]
fn a_trace_names_the_variable_the_construct_and_the_device() {
    let file = tempfile::NamedTempFile::new().unwrap();
    case("mapping_log")
        .env("TENON_TRACE", file.path())
        .env("OMP_DEFAULT_DEVICE", "2")
        .run()
        .success();
    let events: Vec<Value> = serde_json::from_slice(&fs::read(&file).unwrap()).unwrap();
    let label = |category: &str| {
        let event = events.iter().find(|event| event["cat"] == category).unwrap();
        event["args"]["label"].as_str().unwrap().rsplit('/').next().unwrap()
    };
    let [data, region] = ["data map(edge", "target map(edge"].map(line_of);
    assert_eq!(
        label("copy to device"),
        format!("faults.c:{data}:1: target enter data on device 2: edge[2:4]")
    );
    assert_eq!(label("launch"), format!("faults.c:{region}:1: target on device 2"));
}

#[test]
fn valgrind_finds_a_write_past_a_mapped_array_and_its_line() {
    let mut valgrind = on_tenon(Path::new("valgrind"));
    let run = valgrind.arg("-q").arg(program(22, "faults.c")).arg("overrun").run().success();
    let line = format!("(faults.c:{})", line_of("The line that is blamed"));
    assert_says(&run, &["Invalid write of size 8", &line, "0 bytes after a block of size 800"]);
}

#[test]
fn address_sanitizer_finds_a_write_past_a_mapped_array_and_its_line() {
    // Clang would link its static runtime into the device's image too, which fails.
    let options = ["-fsanitize=address", "-fno-sanitize-link-runtime", "-lasan"];
    let program = once("sanitized", |output| clang(22, "faults.c").args(options).build(output));
    let run = on_tenon(&program).arg("overrun").run().code(1);
    let line = format!("faults.c:{}", line_of("The line that is blamed"));
    assert_says(&run, &["heap-buffer-overflow", "WRITE of size 8", &line, "800-byte region"]);

    let run = on_tenon(&program).arg("use_after_unmapping").env("TENON_DEBUG_MEMORY", "1").run();
    assert_says(&run.code(1), &["heap-use-after-free"]);

    // The sanitizer pads the image's variables, and has nothing to report of a correct program.
    let run = on_tenon(&program).arg("partly_present_items_are_passed_over").run().success();
    assert_eq!(run.stderr, "");
}

#[test]
fn a_setting_that_is_ignored_or_malformed_is_warned_of_once() {
    let settings = [
        ("LIBOMPTARGET_PROFILE", "profile.json"),
        ("LIBOMPTARGET_STACK_SIZE", "4096"),
        ("LIBOMPTARGET_HEAP_SIZE", "lots"),
    ];
    let run = case("overlapping_ranges_are_moved").envs(settings).run().success();
    assert_eq!(run.stderr.lines().count(), settings.len(), "{run}");
    assert_says(&run, &settings.map(|(name, _)| name));
}

#[test]
fn every_function_that_llvm_22_exports_is_there() {
    let exports = |library: &Path| -> BTreeSet<String> {
        let listed = command("nm").args(["-Dj", "--defined-only"]).arg(library).run().success();
        listed.stdout.lines().filter(|name| name.contains('@')).map(String::from).collect()
    };
    let llvms = exports(Path::new("/usr/lib/llvm-22/lib/libomptarget.so.22.1"));
    assert!(llvms.len() > 80, "{llvms:?}");
    let ours = exports(&lib().join("tenon/openmp/libomptarget.so"));
    assert_eq!(llvms.difference(&ours).next(), None);
}
