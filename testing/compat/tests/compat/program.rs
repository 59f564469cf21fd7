//! The frozen programs on today's `libtenon.so.1`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tenon_test_support::{Run, cdylib, stage};

use crate::frozen::{BUILT, KERNEL, PLUGIN_1_0, PLUGIN_1_1, PLUGIN_1_2, build, cc, path, up_to};
use crate::{assert_computed, unconfigured};

static PROGRAM_1_0: LazyLock<PathBuf> = LazyLock::new(|| program("1.0"));
static PROGRAM_1_1: LazyLock<PathBuf> = LazyLock::new(|| program("1.1"));
static PROGRAM_1_2: LazyLock<PathBuf> = LazyLock::new(|| program("1.2"));

/// Linked against a stand-in for the library of its version, so that it asks for that library's
/// soname and symbol versions. It refers to every function, and all are bound when it starts.
fn program(version: &str) -> PathBuf {
    let node = |version: &&str| fs::read_to_string(path(version).join("libtenon.map")).unwrap();
    let map: String = up_to(version).iter().map(node).collect();
    let names = map.lines().map(|line| line.trim().trim_end_matches(';'));
    let names: Vec<_> = names.filter(|name| name.starts_with("tenon_")).collect();
    let stubs: String = names.iter().map(|name| format!("void {name}(void) {{}}\n")).collect();
    let uses = format!("#include <tenon/runtime.h>\nvoid *uses[] = {{{}}};\n", names.join(", "));
    let write = |name: &str, text: &str| {
        let name = format!("{version}-{name}");
        fs::write(BUILT.join(&name), text).unwrap();
        name
    };

    let script = format!("-Wl,-soname,libtenon.so.1,--version-script={}", write("map", &map));
    let mut stand_in = cc(version);
    stand_in.args(["-shared", &write("stubs.c", &stubs), &script]);
    let stand_in = build(&format!("{version}-stand-in.so"), &mut stand_in);
    LazyLock::force(&KERNEL);
    let mut program = cc(version);
    program.arg(path(version).join("program.c")).arg(write("uses.c", &uses));
    build(&format!("program-{version}"), program.arg("-Wl,-z,now").arg(stand_in))
}

fn assert_runs(program: &Path, name: &str, plugin: &Path) {
    let plugins = tempfile::tempdir().unwrap();
    fs::copy(plugin, plugins.path().join("plugin.so")).unwrap();
    let mut program = unconfigured(program);
    program.env("LD_LIBRARY_PATH", stage(&["capi"]).join("lib"));
    assert_computed(program.env("TENON_PLUGIN_PATH", plugins.path()).arg(name).run(), name);
}

#[test]
fn each_runs_on_todays_cpu_plugin() {
    for program in [&PROGRAM_1_0, &PROGRAM_1_1, &PROGRAM_1_2] {
        assert_runs(program, "cpu", &cdylib("tenon-cpu"));
    }
}

#[test]
fn each_runs_on_the_frozen_plugins_of_its_version_and_later() {
    let plugins = [&PLUGIN_1_0, &PLUGIN_1_1, &PLUGIN_1_2];
    for (minor, program) in [&PROGRAM_1_0, &PROGRAM_1_1, &PROGRAM_1_2].into_iter().enumerate() {
        for plugin in &plugins[minor..] {
            assert_runs(program, "frozen", plugin);
        }
    }
}

#[test]
fn that_of_1_2_gets_the_fallbacks_on_the_oldest_plugin() {
    assert_runs(&PROGRAM_1_2, "frozen", &PLUGIN_1_0);
}
