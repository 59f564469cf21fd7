//! Our declarations and exports are LLVM's.

use std::collections::BTreeSet;
use std::fmt::Write;
use std::mem::offset_of;
use std::path::Path;

use tenon_test_support::{Cc, Run, command};

use crate::toolchain::{LLVM, lib};

#[allow(dead_code, reason = "the library uses the rest")]
#[path = "../../src/api/mod.rs"]
mod api;

/// Spells a type as C does. All but pointers and Rust's own types have C's names already.
fn in_c(rust: &str) -> String {
    match rust.trim_start_matches(['*', ' ']).split_once(' ') {
        Some(("mut", target)) => format!("{} *", in_c(target)),
        Some(("const", target)) => format!("{} const *", in_c(target)),
        _ if rust == "usize" => "size_t".into(),
        _ => rust.trim_start_matches("c_").into(),
    }
}

macro_rules! prototypes {
    ($($name:ident, $located:ident => $module:ident::$work:ident($($parameter:ident: $type:ty),* $(,)?);)*) => {
        [$(([stringify!($name), stringify!($located)], &[$(stringify!($type)),*] as &[&str])),*]
    };
}

/// Each field's offset and size. The pattern fails to compile if one is left out.
macro_rules! layouts {
    ($($name:ident { $($field:ident),* })*) => {
        [$({
            fn size<S, F>(_: fn(&S) -> &F) -> usize { size_of::<F>() }
            let _ = |api::$name { $($field: _),* }: api::$name| ();
            let fields = vec![$(
                (stringify!($field), offset_of!(api::$name, $field), size(|it: &api::$name| &it.$field))
            ),*];
            (stringify!($name), size_of::<api::$name>(), fields)
        }),*]
    };
}

#[test]
fn a_c_compiler_finds_them_in_llvms_header() {
    let mut facts = Vec::new();
    for ([name, located], parameters) in api::functions!(prototypes) {
        let mut parameters: Vec<_> = parameters.iter().map(|it| in_c(it)).collect();
        for name in [name, located] {
            let list = if parameters.is_empty() { "void".into() } else { parameters.join(", ") };
            facts.push(format!("_Generic(&{name}, ol_result_t (*)({list}): 1)"));
            parameters.push("ol_code_location_t *".into());
        }
    }
    for (name, values) in api::ENUMERATIONS {
        facts.push(format!("sizeof({name}) == 4"));
        facts.extend(values.iter().map(|(name, value)| format!("{name} == {value}")));
        // Every property is answered, and every kind taken.
        if name.ends_with("_info_t") || ["ol_alloc_type_t", "ol_symbol_kind_t"].contains(name) {
            let last = name.trim_end_matches("_t").to_uppercase();
            facts.push(format!("{last}_LAST == {}", values.len()));
        }
    }
    for (name, size, fields) in layouts! {
        ol_code_location_t { FunctionName, SourceFile, LineNumber, ColumnNumber }
        ol_dimensions_t { x, y, z }
        ol_error_struct_t { Code, Details }
        ol_kernel_launch_size_args_t { Dimensions, NumGroups, GroupSize, DynSharedMemory }
    } {
        facts.push(format!("sizeof({name}) == {size}"));
        for (field, offset, size) in fields {
            facts.push(format!("offsetof({name}, {field}) == {offset}"));
            facts.push(format!("sizeof((({name} *)0)->{field}) == {size}"));
        }
    }
    facts.extend(
        [
            "_Generic((ol_result_t)0, const ol_error_struct_t *: 1)",
            "_Generic((ol_memory_register_flags_t)0, uint32_t: 1)",
            "_Generic((ol_device_iterate_cb_t)0, bool (*)(ol_device_handle_t, void *): 1)",
            "_Generic((ol_host_function_cb_t)0, void (*)(void *): 1)",
        ]
        .map(String::from),
    );

    let mut text = "#include <stdbool.h>\n#include <offload/OffloadAPI.h>\n".to_owned();
    for fact in facts {
        writeln!(text, "_Static_assert({fact}, \"{fact}\");").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    let cc = Cc::c().arg(format!("-isystem{LLVM}/include"));
    cc.source(folder.path().join("facts.c"), &text).shared(folder.path().join("facts.so"));
}

#[test]
fn the_library_has_llvms_soname_symbols_and_versions() {
    let interface = |folder: &Path| -> BTreeSet<String> {
        let mut readelf = command("readelf");
        readelf.args(["--wide", "--dyn-syms", "--dynamic"]).arg(folder.join("libLLVMOffload.so"));
        let text = readelf.run().success().stdout;
        let lines = text.lines().filter(|it| it.contains("@@") || it.contains("(SONAME)"));
        lines.map(|line| line.rsplit(' ').next().unwrap().into()).collect()
    };
    let ours = interface(&lib().join("tenon/offload"));
    assert_eq!(ours, interface(&Path::new(LLVM).join("lib")));
    assert_eq!(ours.len(), 1 + 2 * 35);
}
