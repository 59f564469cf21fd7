//! A tool's record on Tenon, against its record on LLVM 22's runtime.

use std::process::Command;

use tenon_test_support::{Cc, Run};

use crate::toolchain::{isolated, on_tenon, once, program, source};

fn record(mut command: Command, emi: bool) -> String {
    let build = |output| Cc::with("clang-22").arg(source("ompt_tool.c")).shared(output);
    command
        .env("OMP_TOOL_LIBRARIES", once("ompt_tool.so", build))
        .envs(emi.then_some(("EMI", "1")));
    command.run().success().stdout
}

#[test]
fn a_tool_gets_the_record_that_llvm_gives_it() {
    for version in [19, 22] {
        let ours = program(version, "ompt_program.c");
        let llvms = program(22, "ompt_program.c");
        for emi in [false, true] {
            let (ours, llvms) = (record(on_tenon(&ours), emi), record(isolated(&llvms), emi));
            assert!(llvms.lines().count() > 50, "{llvms}");
            let (ours, llvms) = (comparable(&ours), comparable(&with_consistent_ids(&llvms)));
            assert_eq!(ours, llvms, "clang {version}");
        }
    }
}

/// Leaves out what depends on the compiler: the image's size and the program's name.
fn comparable(record: &str) -> Vec<String> {
    let line = |line: &str| {
        let sized = |word: &&str| line.starts_with("load") && word.starts_with("bytes=");
        let words: Vec<_> = line.split(' ').filter(|word| !sized(word)).collect();
        words.join(" ").replace(".c-19", ".c-22")
    };
    record.lines().map(line).collect()
}

/// Within `target enter data`, LLVM gives operations another id than it gave the construct. The
/// specification says that they are the same, and so they are here.
fn with_consistent_ids(record: &str) -> String {
    let mut entering = false;
    let line = |line: &str| {
        if line.starts_with("target") {
            entering = line.starts_with("target kind=2 endpoint=1");
        }
        if entering { line.replace("in_region=0", "in_region=1") } else { line.into() }
    };
    record.lines().map(line).collect::<Vec<_>>().join("\n")
}

#[test]
fn a_tool_that_ends_early_hears_of_each_devices_end_by_then() {
    let mut command = on_tenon(&program(22, "ompt_program.c"));
    command.env("END_EARLY", "1");
    let record = record(command, false);
    let (before, after) = record.split_once("the program goes on\n").unwrap();
    assert_eq!((before.matches("finalize device").count(), after), (4, ""), "{record}");
}
