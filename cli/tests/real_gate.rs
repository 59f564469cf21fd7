//! The gate and the packaging glue against the tools that packagers use.

#[path = "gate/fixture.rs"]
#[expect(dead_code, reason = "shared with the other gate tests")]
mod fixture;

use std::path::Path;
use std::process::Command;
use std::{env, fs};

use fixture::*;
use tenon_test_support::{Cc, Run, workspace};

const NEEDY: [&str; 3] = ["abi = '1.9'", "abi-min = '1.9'", "needs = ['trace/1']"];

/// A tool that finds `tenon` and `dh_tenon` on its path.
fn tool(here: &Scratch, program: &str, arguments: &str) -> Command {
    let ours = [
        Path::new(env!("CARGO_BIN_EXE_tenon")).parent().unwrap().to_owned(),
        workspace().join("packaging/debhelper"),
    ];
    let path = env::var_os("PATH").unwrap();
    let path = env::join_paths(ours.into_iter().chain(env::split_paths(&path))).unwrap();
    let mut command = here.command(program, arguments);
    command.env("PATH", path).env("HOME", here.path(""));
    command
}

#[test]
fn a_plugin_passes_and_loads_after_patchelf() {
    let here = Scratch::new();
    here.write("plugins/a.so", plugin(&[]));
    let grow = format!("--set-rpath {} plugins/a.so", "/a/long/path:".repeat(500));
    for (program, arguments) in [
        ("strip", "--strip-all plugins/a.so"),
        ("patchelf", &grow),
        ("patchelf", "--add-needed libm.so.6 plugins/a.so"),
    ] {
        here.command(program, arguments).run().success();
        assert_says(here.tenon("check plugins").run().success().stdout, &["accepted"]);
        assert_says(here.tenon("devices acme").run().success().stdout, &["Acme 1"]);
    }
}

#[test]
fn a_real_cross_build_by_another_linker_is_judged_for_its_machine() {
    let here = Scratch::new();
    let source = r#"
        __attribute__((used, section(".note.tenon"), aligned(4))) static const struct {
            unsigned owner_size, text_size, type;
            char owner[8], text[20000];
        } note = {6, 20000, 1, "Tenon", "NOTES GO HERE"};
        int tenon_plugin_register(void) { return 6; }"#;
    let build = |target: &str| {
        let cc = Cc::with("clang-22").args(["-target", target, "-nostdlib", "-fuse-ld=lld"]);
        let built = cc.source(here.path("a.c"), source).shared(here.path("a.so"));
        with_notes(&fs::read(built).unwrap(), &[(1, manifest(&[]).as_bytes())])
    };
    let power = build("powerpc64le-linux-gnu");
    assert_eq!(here.judge(&power, "--machine ppc64el"), "accepted 1.0");
    assert_says(here.judge(&power, "--machine arm64"), &["wrong-machine", "ppc64le"]);
    assert_says(here.judge(build("i686-linux-gnu"), ""), &["wrong-machine", "32-bit x86"]);
}

#[test]
fn debhelper_puts_the_relations_in_the_control_files() {
    let here = Scratch::new();
    let person = "Tenon <test@tenon.invalid>";
    let package = |name| {
        format!(
            "\nPackage: {name}\nArchitecture: any\nDepends: ${{tenon:Depends}}\n\
             Provides: ${{tenon:Provides}}\nDescription: test\n"
        )
    };
    let source =
        format!("Source: test\nMaintainer: {person}\nBuild-Depends: debhelper-compat (= 13)\n");
    here.write("debian/control", source + &package("plugin") + &package("runtime"));
    let entry = format!(
        "test (1) unstable; urgency=low\n\n  * Test.\n\n -- {person}  Thu, 01 Jan 2026 00:00:00 +0000\n"
    );
    here.write("debian/changelog", entry);
    here.write("debian/rules", "%:\n\tdh $@\n");
    here.command("chmod", "+x debian/rules").run().success();
    here.write("debian/plugin/usr/lib/some-linux-gnu/tenon/plugins/a.so", plugin(&NEEDY));
    here.write("debian/runtime/usr/lib/some-linux-gnu/libtenon.so.1", runtime());

    let add_on = fs::read(workspace().join("packaging/debhelper/tenon.pm")).unwrap();
    here.write("perl/Debian/Debhelper/Sequence/tenon.pm", add_on);
    let plan = tool(&here, "dh", "binary --with tenon --no-act").env("PERL5LIB", "perl").run();
    assert_says(plan.success().stdout, &["dh_tenon\n   dh_gencontrol"]);

    tool(&here, "dh_tenon", "").run().success();
    tool(&here, "dh_gencontrol", "").env("DEB_RULES_REQUIRES_ROOT", "no").run().success();
    let control = |name| fs::read_to_string(here.path(format!("debian/{name}/DEBIAN/control")));
    assert_says(control("plugin").unwrap(), &["Depends: tenon-abi-1 (>= 1.9), tenon-ext-trace-1"]);
    assert_says(control("runtime").unwrap(), &["Provides: tenon-abi-1 (= 1.1), tenon-ext-trace-1"]);

    here.write("debian/plugin/usr/lib/some-linux-gnu/tenon/plugins/b.so", "text");
    assert!(!tool(&here, "dh_tenon", "").run().status.success());
}
