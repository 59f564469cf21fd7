//! The library as a file, its header, and the example that ships with it.

use std::collections::BTreeSet;
use std::fs;

use tenon_test_support::{Cc, Run, command, workspace};

use crate::fixture::{FOLDER, PREFIX, in_folder};

fn readelf(option: &str) -> String {
    let library = PREFIX.join("lib/libtenon.so.1");
    command("readelf").args(["--wide", option]).arg(library).run().success().stdout
}

#[test]
fn it_exports_what_the_header_declares_with_versions_and_nothing_else() {
    let header = fs::read_to_string(workspace().join("headers/tenon/runtime.h")).unwrap();
    let functions = header.lines().filter_map(|line| line.strip_prefix("extern ")?.split_once('('));
    let declared: BTreeSet<_> = functions.filter_map(|it| it.0.rsplit([' ', '*']).next()).collect();
    let symbols = readelf("--dyn-syms");
    let defined = symbols
        .lines()
        .filter(|it| it.contains("GLOBAL") && !it.contains(" UND ") && !it.contains(" ABS "));
    let exported: BTreeSet<_> = defined
        .map(|line| line.rsplit(' ').next().unwrap().split_once("@@TENON_1.").expect(line).0)
        .collect();
    assert!(declared.contains("tenon_init"));
    assert_eq!(exported, declared);
}

#[test]
fn each_symbol_has_the_version_whose_snapshot_first_holds_it() {
    let snapshot = |minor| workspace().join(format!("capi/snapshots/1.{minor}.json"));
    let snapshots: Vec<_> = (0..).map_while(|it| fs::read_to_string(snapshot(it)).ok()).collect();
    let symbols = readelf("--dyn-syms");
    let versioned = symbols.split_whitespace().filter_map(|word| word.split_once("@@TENON_1."));
    let mut minors = BTreeSet::new();
    for (name, minor) in versioned.filter(|(name, _)| name.starts_with("tenon_")) {
        let first = snapshots.iter().position(|text| text.contains(&format!("\"{name}\":")));
        assert_eq!(first, minor.parse().ok(), "{name}");
        minors.insert(minor);
    }
    assert!(minors.contains("0") && minors.contains("1"));
}

#[test]
fn it_has_its_soname_and_its_note_and_is_never_unloaded() {
    let dynamic = readelf("--dynamic");
    assert!(dynamic.contains("[libtenon.so.1]") && dynamic.contains("NODELETE"), "{dynamic}");
    assert!(readelf("--notes").contains("Tenon"));
}

#[test]
fn the_header_and_its_macros_compile_as_strict_c99_and_cxx() {
    let folder = tempfile::tempdir().unwrap();
    let source = r#"
        #include <tenon/runtime.h>
        TENON_EMBED(image, "kernels.so");
        struct args { float a; uint64_t x; };
        static const tenon_param kernel[] = {
            TENON_VALUE(struct args, a), TENON_POINTER(struct args, x), TENON_SHARED_MEMORY};
        static int bare, table[4];
        static const tenon_image images[] = {TENON_IMAGE(image)};
        static const tenon_entry entries[] = {TENON_KERNEL_ENTRY(kernel, struct args),
            TENON_BARE_KERNEL_ENTRY(bare), TENON_GLOBAL_ENTRY(table)};
        TENON_PROGRAM(program, images, entries);
        int main(void) { TENON_DECLARE_ERROR(error); return !program || TENON_INIT(&error); }
    "#;
    for (compiler, file) in
        [(Cc::c().arg("-std=c99"), "a.c"), (Cc::cxx().arg("-std=c++11"), "b.cc")]
    {
        let program =
            (compiler.args(["-pedantic", "-O2"]).source(folder.path().join(file), source))
                .arg(format!("-Wa,-I{}", FOLDER.display()))
                .arg(FOLDER.join("libtenon.so.1"))
                .build(folder.path().join("program"));
        in_folder(program).env("LD_LIBRARY_PATH", &*FOLDER).run().success();
    }
}

#[test]
fn the_c_example_runs_on_the_plugin_beside_the_library() {
    let (folder, example) = (tempfile::tempdir().unwrap(), workspace().join("examples/saxpy"));
    Cc::c().arg("-O2").arg(example.join("kernel.c")).shared(folder.path().join("saxpy.so"));
    let program = (Cc::c().arg(example.join("saxpy.c")))
        .arg(format!("-Wa,-I{}", folder.path().display()))
        .args([format!("-L{}/lib", PREFIX.display()), "-ltenon".into()])
        .build(folder.path().join("saxpy"));
    let run = in_folder(program).env("LD_LIBRARY_PATH", PREFIX.join("lib")).run().success();
    assert!(run.stdout.starts_with("1048576 of 1048576 elements are right"), "{run}");
}
