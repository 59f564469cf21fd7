//! The kit under a sanitizer and a debugger.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::Value;
use tenon_test_support::{Run, command, stage};

fn tenon() -> PathBuf {
    stage(&["cli"]).join("bin/tenon")
}

/// Builds the C scaffold with these flags, after replacing some text in its `memory.c`.
fn scaffold(folder: &Path, flags: &str, (old, new): (&str, &str)) -> PathBuf {
    command(tenon()).args(["new", "x", "--lang=c"]).current_dir(folder).run().success();
    let (project, memory) = (folder.join("x"), folder.join("x/src/memory.c"));
    let text = fs::read_to_string(&memory).unwrap();
    assert!(text.contains(old), "{old} is not in {text}");
    fs::write(memory, text.replace(old, new)).unwrap();
    command("make").args(["PKG_CONFIG=false", flags]).current_dir(&project).run().success();
    project.join("libtenon_x.so")
}

fn sanitized(edit: (&str, &str), options: &[&str]) -> Value {
    let folder = tempfile::tempdir().unwrap();
    let plugin = scaffold(folder.path(), "CFLAGS=-O1 -g -fsanitize=address", edit);
    let runtime = command("cc").arg("-print-file-name=libasan.so").run().success().stdout;
    let mut conform = command(tenon());
    conform.args(["conform", "--json"]).arg(plugin).args(options);
    let run = conform.env("LD_PRELOAD", runtime.trim()).run();
    assert!(!run.stderr.contains("LeakSanitizer"), "{run}");
    serde_json::from_str(&run.stdout).unwrap()
}

#[test]
fn a_sanitized_plugin_conforms_even_if_it_hands_impossible_sizes_to_malloc() {
    let report = sanitized(("length <= device->instance->memory_size", "length < 1ull << 63"), &[]);
    assert_eq!(report["verdict"], "conformant", "{report:#}");
}

#[test]
fn a_leak_in_a_sanitized_plugin_is_still_found() {
    let edit = ("return address ?", "return address && kind == TENON_MEMORY_PINNED ?");
    let result = &sanitized(edit, &["--filter=init.memory-stays-flat"])["checks"][0];
    assert_eq!([&result["outcome"], &result["rule"]], ["fail", "INIT-03"], "{result:#}");
}

#[test]
fn a_debugger_stops_at_the_failed_expectation() {
    let folder = tempfile::tempdir().unwrap();
    let plugin = scaffold(folder.path(), "CFLAGS=-g", ("value, length);", "value, length & ~3);"));
    let mut gdb = command("gdb");
    gdb.args(["-batch", "-nx", "-ex", "run", "-ex", "backtrace", "-ex", "continue", "--args"]);
    gdb.arg(tenon()).arg("conform").arg(plugin);
    let run = gdb.args(["--in-process", "--filter=mem.exact-copies"]).run();
    for part in ["received signal SIGTRAP", "checks::memory::exact_copies", "exited with code 01"] {
        assert!(run.stdout.contains(part), "{part}: {run}");
    }
}
