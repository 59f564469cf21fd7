//! `tenon inspect` on what clang built.

use std::fs;
use std::path::Path;
use std::process::Command;

use serde_json::{Value, json};
use tenon_test_support::{Cc, Run, stage};

use crate::toolchain::{CLANGS, FOR_THE_CPU, clang, isolated, library, program};

fn inspect(file: &Path) -> Command {
    let mut command = isolated(&stage(&["cli"]).join("bin/tenon"));
    command.arg("inspect").arg(file);
    command
}

fn report(command: &mut Command, status: i32) -> Value {
    serde_json::from_str(&command.arg("--json").run().code(status).stdout).unwrap()
}

#[test]
fn a_programs_images_and_entries_are_shown() {
    for version in CLANGS {
        let file = program(version, "mapping.c");
        let text = inspect(&file).run().success().stdout;
        for words in ["cpu-function", "x86_64-pc-linux-gnu", "taken by     cpu", "4  counter"] {
            assert!(text.contains(words), "no `{words}` in {text}");
        }

        let report = report(&mut inspect(&file), 0);
        assert_eq!((&report["schema"], &report["kind"]), (&json!(1), &json!("program")));
        let image = &report["images"][0];
        assert_eq!(
            (&image["format"], &image["plugins"]),
            (&json!("cpu-function"), &json!(["cpu"]))
        );
        let entry = |name: &str| {
            let mut entries = report["entries"].as_array().unwrap().iter();
            let entry = entries.find(|entry| entry["name"].as_str().unwrap().contains(name));
            entry.map(|entry| (entry["kind"].as_str().unwrap(), entry["size"].as_u64().unwrap()))
        };
        assert_eq!(entry("counter"), Some(("variable", 4)));
        assert_eq!(entry("linked"), Some(("link", 8)));
        assert_eq!(entry("device_memory_is_separate"), Some(("kernel", 0)));
    }
}

#[test]
fn a_plugin_that_the_policy_disables_takes_no_image() {
    let folder = tempfile::tempdir().unwrap();
    let policy = folder.path().join("policy.toml");
    fs::write(&policy, "[plugins.cpu]\nenabled = false\n").unwrap();
    let report = report(inspect(&library(22)).env("TENON_POLICY", policy), 0);
    assert_eq!(report["images"][0]["plugins"], json!([]));
}

#[test]
fn the_environment_leaves_plugins_out_as_it_does_for_the_program() {
    let report = report(inspect(&library(22)).env("TENON_OPENMP_PLUGINS", "cuda"), 0);
    assert_eq!(report["images"][0]["plugins"], json!([]));
}

#[test]
fn an_image_that_the_library_refuses_is_taken_by_none() {
    let mut bytes = fs::read(library(22)).unwrap();
    let image = 1 + bytes[1..].windows(4).position(|it| it == b"\x7fELF").unwrap();
    bytes[image..][..4].copy_from_slice(b"BC\xc0\xde");
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let image = &report(&mut inspect(file.path()), 0)["images"][0];
    assert_eq!(image["plugins"], json!([]));
    assert!(image["refusal"].as_str().unwrap().contains("LLVM bitcode"), "{image}");
}

#[test]
fn entries_are_found_after_each_linker_and_after_a_partial_link() {
    let folder = tempfile::tempdir().unwrap();
    let at = |name: &str| folder.path().join(name);
    let object = clang(22, "gpu_library.c").args(["-fPIC", "-c"]).build(at("whole.o"));
    let link = |input: &Path| Cc::with("clang-22").args(["-fopenmp", FOR_THE_CPU]).arg(input);
    let with =
        |linker| link(&object).arg(format!("--ld-path=/usr/bin/{linker}")).shared(at(linker));
    let partial = link(&object).args(["-r", "-Qunused-arguments"]).build(at("partial.o"));
    let partial = Cc::c().arg(partial).shared(at("partial"));
    for file in ["ld.bfd", "ld.gold", "ld.lld-22", "mold"].map(with).iter().chain([&partial]) {
        let text = inspect(file).run().success().stdout;
        assert!(text.contains("_run_on_l3") && text.contains("taken by     cpu"), "{text}");
    }
}

#[test]
fn a_container_of_an_unknown_version_is_refused_by_number() {
    let mut bytes = fs::read(library(22)).unwrap();
    let at = bytes.windows(5).position(|it| it == [0x10, 0xff, 0x10, 0xad, 1]).unwrap();
    bytes[at + 4] = 6;
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, bytes).unwrap();
    let reason = &report(&mut inspect(file.path()), 1)["reason"];
    assert_eq!(reason["code"], "damaged");
    assert!(reason["message"].as_str().unwrap().contains("has version 6"), "{reason}");
}
