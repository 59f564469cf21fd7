//! An OpenMP program's file, as `tenon inspect` reads it.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_formats::offload::Program;
use tenon_fuzz::{accepted, assert_within, in_linear_memory};

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    let Some(program) = accepted(Program::parse(bytes)).flatten() else { return };
    program.images.iter().for_each(|binary| assert_within(bytes, binary.image));
    assert!(program.entries.iter().all(|entry| !entry.name.contains('\0')));
}
