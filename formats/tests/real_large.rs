//! The limits lie above what the largest real files need.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_formats::cpu_image::CpuImage;
use tenon_formats::image::Image;
use tenon_formats::offload::{MAX_NAME, Program};
use tenon_formats::plugin::SharedObject;
use tenon_test_support::{Run, command, tools, workspace};

/// A library, and a function of its own.
fn large_libraries() -> [(PathBuf, &'static str); 4] {
    let installed = |name: &str| {
        let found = command("clang-22").arg(format!("-print-file-name={name}")).run().success();
        PathBuf::from(found.stdout.trim())
    };
    [
        (installed("libLLVM-22.so"), "LLVMModuleCreateWithName"),
        (installed("libamdhip64.so.5"), "hipMalloc"),
        (tools().join("hip-6/lib/libamdhip64.so.6"), "hipMalloc"),
        (tools().join("cuda/cuda-compat/libcuda.so.1"), "cuInit"),
    ]
}

/// How many functions and variables the library defines, according to `readelf`.
fn exported(library: &Path) -> usize {
    let listing = command("readelf").args(["--dyn-syms", "--wide"]).arg(library).run().success();
    let is_exported = |line: &&str| {
        let columns: Vec<_> = line.split_whitespace().collect();
        matches!(columns[..], [_, _, _, "FUNC" | "OBJECT", binding, _, section, ..]
            if binding != "LOCAL" && section != "UND" && section != "ABS")
    };
    listing.stdout.lines().filter(is_exported).count()
}

#[test]
fn the_vendors_libraries_are_within_every_readers_limits() {
    for (library, function) in large_libraries() {
        let object = SharedObject::open(&library).unwrap_or_else(|e| panic!("{library:?} {e}"));
        assert!(object.exports(function).unwrap() && !object.exports("absent").unwrap());
        assert!(object.notes(tenon_abi::NOTE_TYPE).unwrap().is_empty());

        let bytes = fs::read(&library).unwrap();
        assert!(Program::parse(&bytes).unwrap().is_none());
        let symbols = CpuImage::parse(&bytes).unwrap().symbols;
        assert_eq!(symbols.len(), exported(&library), "{library:?}");
        let longest = symbols.iter().map(|symbol| symbol.name.count_bytes()).max().unwrap();
        println!(
            "{library:?}: {} bytes, {} symbols, names to {longest}",
            bytes.len(),
            symbols.len()
        );
        assert!(longest < MAX_NAME / 8);
    }
}

#[test]
fn megabytes_of_ptx_give_every_kernel() {
    const COPIES: usize = 1000;
    let text = fs::read_to_string(workspace().join("conformance/kernels/images/sm_75/main.ptx"));
    let text = text.unwrap();
    let (head, body) = text.split_once(".address_size 64").unwrap();
    let copies = (0..COPIES).map(|copy| body.replace("kit_", &format!("kit{copy}_")));
    let large: String = [format!("{head}.address_size 64")].into_iter().chain(copies).collect();
    let kernels = |text: &str| {
        Image::parse(text.as_bytes()).unwrap().members[0].contents().unwrap().unwrap().kernels.len()
    };
    assert_eq!(kernels(&large), COPIES * kernels(&text));
}
