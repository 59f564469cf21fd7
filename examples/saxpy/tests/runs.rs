//! The example runs with nothing installed.

use tenon_test_support::{Run, command};

#[test]
fn saxpy_gets_every_element_right() {
    let run = command(env!("CARGO_BIN_EXE_saxpy")).env_clear().run().success();
    assert!(run.stdout.starts_with("1048576 of 1048576 elements are right"), "{run}");
}
