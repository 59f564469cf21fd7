//! The C scaffold under each compiler and linker, with the flags of two distributions.

#[path = "gate/fixture.rs"]
#[expect(dead_code, reason = "shared with the other gate tests")]
mod fixture;

use std::fs;
use std::path::PathBuf;

use fixture::*;
use tenon_test_support::{Run, tools};

/// What `dpkg-buildflags` gives with `hardening=+all optimize=+lto`, for compiling and for linking.
const DEBIAN: [&str; 2] = [
    "-g -O2 -flto=auto -ffat-lto-objects -fstack-protector-strong -fstack-clash-protection \
     -Wformat -Werror=format-security -fcf-protection -Wdate-time -D_FORTIFY_SOURCE=2",
    "-Wl,-z,relro -Wl,-z,now",
];

/// Fedora's `%build_cflags` and `%build_ldflags`, less those that need its spec files. Its start
/// files are marked for CET and Debian's are not, so the mark is forced.
const FEDORA: [&str; 2] = [
    "-O2 -flto=auto -ffat-lto-objects -fexceptions -g -grecord-gcc-switches -pipe -Wall \
     -Werror=format-security -Wp,-U_FORTIFY_SOURCE,-D_FORTIFY_SOURCE=3 -fstack-protector-strong \
     -m64 -mtune=generic -fasynchronous-unwind-tables -fstack-clash-protection -fcf-protection \
     -fno-omit-frame-pointer -mno-omit-leaf-frame-pointer",
    "-Wl,-z,relro -Wl,--as-needed -Wl,-z,now -Wl,--build-id=sha1 -Wl,-z,shstk -Wl,--gc-sections",
];

/// A name for each linker, the name that a compiler's `-fuse-ld` knows it by, and its file.
fn linkers() -> [(&'static str, &'static str, PathBuf); 5] {
    [
        ("bfd", "bfd", "/usr/bin/ld.bfd".into()),
        ("gold", "gold", "/usr/bin/ld.gold".into()),
        ("lld", "lld", "/usr/bin/ld.lld-22".into()),
        ("mold-1", "mold", "/usr/bin/mold".into()),
        ("mold-2", "mold", tools().join("packagers/bin/mold")),
    ]
}

/// The options that choose a linker, for either compiler.
fn using(here: &Scratch, name: &str) -> String {
    let (_, kind, file) = linkers().into_iter().find(|it| it.0 == name).unwrap();
    let folder = here.path(name);
    if fs::create_dir(&folder).is_ok() {
        std::os::unix::fs::symlink(file, folder.join(format!("ld.{kind}"))).unwrap();
    }
    format!("-B{} -fuse-ld={kind}", folder.display())
}

/// Links the scaffold again, and compiles what is not compiled yet.
fn link(here: &Scratch, compiler: &str, compile: &str, link: &str, output: &str) {
    let mut make = here.command("make", "-C acme PKG_CONFIG=false");
    make.args([format!("CC={compiler}"), format!("CFLAGS={compile}"), format!("LDFLAGS={link}")]);
    make.run().success();
    fs::rename(here.path("acme/libtenon_acme.so"), here.path(output)).unwrap();
}

fn scaffold() -> Scratch {
    let here = Scratch::new();
    here.tenon("new acme --lang c").run().success();
    here
}

fn each_linker_gives_a_sound_plugin(compiler: &str, [compile, link_flags]: [&str; 2]) {
    let here = scaffold();
    for (name, ..) in linkers() {
        let mut flags = format!("{link_flags} {}", using(&here, name));
        if name == "gold" {
            flags = flags.replace("-Wl,-z,shstk", "");
        }
        let file = format!("{name}.so");
        link(&here, compiler, compile, &flags, &file);
        for stripped in [false, true] {
            if stripped {
                here.command("llvm-strip-22", "--strip-sections").arg(&file).run().success();
            }
            let checked = here.tenon("check").arg(&file).run().success();
            assert!(
                checked.stdout.starts_with("accepted") && checked.stderr.is_empty(),
                "{checked}"
            );
        }
        here.tenon(&format!("conform ./{file} --filter launch.every-thread-once")).run().success();
    }
}

#[test]
fn gcc_with_debians_flags() {
    each_linker_gives_a_sound_plugin("gcc", DEBIAN);
}

#[test]
fn gcc_with_fedoras_flags() {
    each_linker_gives_a_sound_plugin("gcc", FEDORA);
}

#[test]
fn clang_with_debians_flags() {
    each_linker_gives_a_sound_plugin("clang-22", DEBIAN);
}

#[test]
fn clang_with_fedoras_flags() {
    let thin = FEDORA[0].replace("-flto=auto", "-flto=thin");
    each_linker_gives_a_sound_plugin("clang-22", [&thin, FEDORA[1]]);
}

#[test]
fn check_warns_of_what_a_newer_or_stricter_loader_refuses() {
    let here = scaffold();
    let assemble = |name: &str, source: &str| {
        here.write(format!("{name}.s"), source);
        here.command("cc", &format!("-c {name}.s")).run().success();
        here.path(format!("{name}.o")).display().to_string()
    };
    let no_stack_note = assemble("bare", ".text\n");
    let relocated = assemble("relocated", ".text\n.quad puts\n.section .note.GNU-stack\n");
    let unmarked = format!("{} -Wl,--pack-dyn-relocs=relr", using(&here, "lld"));
    for (flags, warning) in [
        (no_stack_note, "executable stack"),
        (relocated, "relocations in its code"),
        (unmarked, "GLIBC_ABI_DT_RELR"),
        (format!("{} -Wl,--pack-dyn-relocs=android", using(&here, "lld")), "Android's format"),
        ("-Wl,-z,pack-relative-relocs".into(), ""),
    ] {
        link(&here, "gcc", "-O0", &flags, "a.so");
        let said = here.tenon("check a.so").run().success().stderr;
        assert!(said.contains(warning) && said.is_empty() == warning.is_empty(), "{flags}: {said}");
    }
    // The warning is this machine's verdict too.
    link(
        &here,
        "gcc",
        "-O0",
        &format!("{} -Wl,--pack-dyn-relocs=relr", using(&here, "lld")),
        "plugins.so",
    );
    let opened = here.command("env", "LD_PRELOAD=./plugins.so true").run();
    assert_says(opened.stderr, &["DT_RELR without GLIBC_ABI_DT_RELR"]);
}
