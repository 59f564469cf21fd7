//! The headers compile strictly, agree with the snapshots, and write the right note.

use std::fmt::Write;
use std::fs;

use object::elf::PT_NOTE;
use object::read::elf::{ElfFile64, ProgramHeader};
use object::{LittleEndian, Object};
use tenon_abi::Version;
use tenon_formats::snapshot::{Item, Snapshot};
use tenon_test_support::{Cc, Run, command, workspace};

const PLUGIN: &str = r#"
#include <tenon/plugin.h>
TENON_MANIFEST("acme", "2.3.0-rc.1", 1.0, 1.0, TENON_FORMATS("ptx", "cubin") TENON_NEEDS("x/1"));
struct tenon_device { int its_own; };
static tenon_plugin table;
tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    return tenon_answer(&tenon_manifest, &table, host, plugin);
}
"#;

const KERNELS: &str = "
#include <tenon/kernel.h>
TENON_KERNEL(nothing) {}
TENON_SHARED_KERNEL(store, (tenon_u8, value), (TENON_GLOBAL tenon_u8 *, to)) {
    to[tenon_global_id(0)] = tenon_shared()[0] = value;
}
";

/// Each compiler with the extension of its source files.
fn strict_compilers() -> [(Cc, &'static str); 2] {
    let c99 = Cc::c().args(["-std=c99", "-U_GNU_SOURCE", "-pedantic"]);
    [(c99, "c"), (Cc::cxx().arg("-pedantic"), "cpp")]
}

fn build_strictly(source: &str, options: &[&str]) -> [Vec<u8>; 2] {
    let folder = tempfile::tempdir().unwrap();
    strict_compilers().map(|(cc, extension)| {
        let cc =
            cc.args(options).source(folder.path().join("it").with_extension(extension), source);
        fs::read(cc.shared(folder.path().join("it.so"))).unwrap()
    })
}

#[test]
fn every_header_compiles_alone_and_with_the_others_as_c99_and_cxx17() {
    let headers = fs::read_dir(workspace().join("headers/tenon")).unwrap();
    let includes: Vec<_> = headers
        .map(|entry| format!("#include <tenon/{}>\n", entry.unwrap().file_name().display()))
        .collect();
    assert!(includes.len() >= 3, "{includes:?}");
    for include in &includes {
        build_strictly(&include.repeat(2), &[]);
    }
    build_strictly(&includes.concat(), &[]);
}

#[test]
fn kernels_compile_as_c99_and_cxx17_under_their_specified_names() {
    for image in build_strictly(KERNELS, &["-O2", "-fvisibility=hidden"]) {
        assert_eq!(exports(&image), ["tenon_grid1", "tenon_grid1_nothing", "tenon_grid1_store"]);
    }
}

#[test]
fn the_manifest_macro_writes_the_note_and_exports_only_the_entry_point() {
    let fingerprint = Version::new(1, 0).fingerprint().unwrap();
    for plugin in build_strictly(PLUGIN, &["-O2", "-fvisibility=hidden", "-Wl,--gc-sections", "-s"])
    {
        assert_eq!(exports(&plugin), ["tenon_plugin_register"]);
        let [text] = manifests(&plugin).try_into().unwrap();
        let mut manifest: toml::Table = text.parse().unwrap();
        assert_eq!(manifest.remove("layouts").unwrap()["1.0"].as_str(), Some(fingerprint));
        let expected = "name = 'acme'\nversion = '2.3.0-rc.1'\nabi = '1.0'\nabi-min = '1.0'\n\
                        formats = ['ptx', 'cubin']\nneeds = ['x/1']";
        assert_eq!(manifest, expected.parse().unwrap());
    }
}

#[test]
fn a_compiler_that_lays_structs_out_differently_is_stopped() {
    let header = workspace().join("headers/tenon/plugin.h");
    let folder = tempfile::tempdir().unwrap();
    let edited = fs::read_to_string(header).unwrap().replace("uint32_t kind;", "uint64_t kind;");
    fs::write(folder.path().join("plugin.c"), edited).unwrap();
    let mut cc = command("cc");
    let refused = cc.args(["-fsyntax-only", "plugin.c"]).current_dir(&folder).run().code(1);
    assert!(refused.stderr.contains("tenon_device_info_size_"), "{refused}");
}

#[test]
fn the_c_compiler_agrees_with_every_snapshot_of_this_version() {
    let mut source = "#include <tenon/plugin.h>\n#include <tenon/runtime.h>\n".to_owned();
    for folder in ["abi", "capi"] {
        let path = workspace().join(format!("{folder}/snapshots/{}.json", Version::CURRENT));
        for (name, item) in Snapshot::parse(&fs::read(path).unwrap()).unwrap().items {
            let mut holds = |fact: String| writeln!(source, "_Static_assert({fact}, \"{name}\");");
            match item {
                Item::Constant { value } if !value.starts_with('"') => {
                    holds(format!("{name} == {value}")).unwrap();
                }
                Item::Function(signature) => {
                    let ty = signature.prototype("(*)");
                    holds(format!("_Generic(&{name}, {ty}: 1)")).unwrap();
                }
                Item::Struct(layout) => {
                    holds(format!("sizeof({name}) == {}", layout.size)).unwrap();
                    holds(format!("_Alignof({name}) == {}", layout.alignment)).unwrap();
                    for it in layout.fields {
                        let field = format!("__typeof__((({name} *)0)->{})", it.name);
                        holds(format!("offsetof({name}, {}) == {}", it.name, it.offset)).unwrap();
                        holds(format!("__builtin_types_compatible_p({field}, {})", it.ty)).unwrap();
                    }
                }
                _ => {}
            }
        }
    }
    let folder = tempfile::tempdir().unwrap();
    Cc::c().source(folder.path().join("facts.c"), &source).shared(folder.path().join("facts.so"));
}

fn exports(file: &[u8]) -> Vec<String> {
    let exports = ElfFile64::<LittleEndian>::parse(file).unwrap().exports().unwrap();
    let mut names: Vec<_> = exports.iter().map(|it| it.name().escape_ascii().to_string()).collect();
    names.sort();
    names
}

fn manifests(file: &[u8]) -> Vec<String> {
    let elf = ElfFile64::<LittleEndian>::parse(file).unwrap();
    let segments = elf.elf_program_headers().iter().filter(|it| it.p_type(LittleEndian) == PT_NOTE);
    let notes = segments.flat_map(|segment| segment.notes(LittleEndian, file).unwrap().unwrap());
    let ours = notes.map(Result::unwrap).filter(|note| note.name_bytes() == b"Tenon\0");
    ours.inspect(|note| assert_eq!(note.n_type(LittleEndian), 1))
        .map(|note| String::from_utf8(note.desc().to_vec()).unwrap())
        .collect()
}
