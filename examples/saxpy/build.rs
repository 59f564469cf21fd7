//! Builds kernel.c as an image for the CPU plugin.

use std::env;
use std::path::Path;

fn main() {
    let image = Path::new(&env::var_os("OUT_DIR").expect("cargo sets OUT_DIR")).join("saxpy.so");
    let mut compiler =
        cc::Build::new().opt_level(2).include("../../headers").get_compiler().to_command();
    let status = compiler.args(["-shared", "kernel.c", "-o"]).arg(image).status();
    assert!(status.expect("cannot run the C compiler").success(), "cannot compile kernel.c");
    println!("cargo::rerun-if-changed=kernel.c");
    println!("cargo::rerun-if-changed=../../headers/tenon/kernel.h");
}
