//! PTX text.

use tenon_formats::image::{Contents, Format, identify};

use crate::{contents, layout, targets};

fn read(declarations: &str) -> Option<Contents> {
    contents(format!(".version 8.0 .target sm_75 {declarations}").as_bytes()).unwrap()
}

#[test]
fn only_text_that_starts_with_a_version_is_ptx() {
    assert_eq!(identify(b"// a\n/* b\n */ .version 8.0"), Some(Format::Ptx));
    for other in ["", "// .version 8.0", ".versions", "\x7fTileIR\0", "/*\0*/ .version 8.0"] {
        assert_eq!(identify(other.as_bytes()), None, "{other:?}");
    }
}

#[test]
fn the_target_is_found_among_other_options() {
    assert_eq!(targets(b".version 8.0 // .target sm_50\n.target debug, sm_90a"), ["sm_90a"]);
    assert_eq!(
        targets(b".version 99.0 .target sm_200z"),
        ["a target that only the driver can read"]
    );
}

#[test]
fn comments_strings_functions_and_what_follows_a_nul_declare_nothing() {
    let text = ".file 1 \"{ .entry a() {}\"\n/* .entry b() {} */ .extern .entry c();\n\
                .func (.param .b32 r) d(.param .b64 p) { ld.global.b8 x, [p]; { } }\n\
                .extern .global .u32 e; .entry k { } \0 .entry f() {}";
    let contents = read(text).unwrap();
    assert_eq!(contents.kernels.iter().map(|it| &*it.name).collect::<Vec<_>>(), ["k"]);
    assert_eq!(contents.globals, []);
}

#[test]
fn globals_have_their_sizes() {
    let text = ".global .align 4 .u32 a = 7, b[0x10]; .visible .const .v2 .f32 c[2][3] = {{1}, {2}};\
                .global .attribute(.managed) .u64 d = generic(a); .global .texref e;";
    let globals = read(text).unwrap().globals;
    let sizes: Vec<_> = globals.iter().map(|it| (&*it.name, it.size)).collect();
    assert_eq!(sizes, [("a", 4), ("b", 64), ("c", 48), ("d", 8)]);
}

#[test]
fn a_parameter_of_hidden_size_makes_the_layout_unknown() {
    let contents = read(".entry k(.param .u32 a, .param .texref t, .param .u32 b) {}").unwrap();
    assert_eq!(layout(&contents.kernels[0]), None);
}

#[test]
fn broken_text_is_left_to_the_drivers_compiler() {
    for broken in [".entry k(.param .u32 a {}", ".entry k() { ret;", "}", ".global .u32 a[x];"] {
        assert_eq!(read(broken), None, "{broken}");
    }
}

#[test]
fn deep_nesting_takes_no_stack() {
    let body = "{".repeat(1 << 18) + &"}".repeat(1 << 18);
    assert_eq!(read(&format!(".entry k() {body}")).unwrap().kernels.len(), 1);
}

#[test]
fn a_required_block_is_told_apart_from_a_bound() {
    let text =
        b".version 8.1 .target sm_75 .entry a() .maxntid 8, 2 {} .entry b() .reqntid 8, 2 {}";
    let kernels = crate::contents(text).unwrap().unwrap().kernels;
    let limits: Vec<_> = kernels.iter().map(|it| (it.max_threads, it.required_block)).collect();
    assert_eq!(limits, [(Some(16), None), (Some(16), Some([8, 2, 1]))]);
}
