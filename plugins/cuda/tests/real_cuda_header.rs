//! Holds the plugin's declarations to NVIDIA's `cuda.h`.

#[path = "../src/driver/api.rs"]
mod api;

use tenon_plugin_support::header::{Declaration, assertions};
use tenon_test_support::{Finished, Run, command, tools};

/// Makes the header declare the symbols that it otherwise renames to their successors.
const OLDER_SYMBOLS: &str = "#define __CUDA_API_VERSION_INTERNAL\n";

fn compile(preamble: &str, declarations: &[Declaration]) -> Finished {
    let source = tempfile::Builder::new().suffix(".c").tempfile().unwrap();
    std::fs::write(&source, format!("{preamble}#include <cuda.h>\n{}", assertions(declarations)))
        .unwrap();
    let include = format!("cuda/targets/{}-linux/include", std::env::consts::ARCH);
    command("cc").args(["-fsyntax-only", "-I"]).arg(tools().join(include)).arg(source.path()).run()
}

#[test]
fn every_declaration_agrees_with_the_header() {
    let (older, current): (Vec<_>, Vec<_>) =
        api::DECLARATIONS.iter().copied().partition(|it| it.name() == "cuEventElapsedTime");
    compile("", &current).success();
    compile(OLDER_SYMBOLS, &older).success();
}

#[test]
fn each_kind_of_wrong_declaration_is_caught() {
    use Declaration::{Constant, Field, Function, Type};
    let result = "CUresult";
    for (wrong, complaint) in [
        (Type { name: "CUdeviceptr", rust: "u32", size: 4 }, "differs"),
        (Type { name: "CUstream", rust: "u64", size: 8 }, "differs"),
        (Field { name: "CUDA_MEMCPY2D", field: "srcY", rust: "usize", offset: 0 }, "differs"),
        (Field { name: "CUDA_MEMCPY2D", field: "srcY", rust: "c_uint", offset: 8 }, "differs"),
        (Constant { name: "END", expression: "CU_LAUNCH_PARAM_END", value: 3 }, "differs"),
        (Function { name: "cuInit", params: &["usize"], result }, "differs"),
        (Function { name: "cuInit", params: &[], result }, "differs"),
        (Function { name: "cuMemFree", params: &["CUdeviceptr"], result }, "renames"),
    ] {
        let compiled = compile("", &[wrong]).code(1);
        assert!(compiled.stderr.contains(complaint), "{compiled}");
    }
}
