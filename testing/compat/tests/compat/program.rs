//! The frozen program on today's `libtenon.so.1`.

use std::fs;
use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tenon_test_support::{Run, cdylib, stage};

use crate::frozen::{BUILT, KERNEL, PLUGIN, build, cc, path};
use crate::{assert_computed, unconfigured};

/// Linked against a stand-in for the library of 1.0, so that it asks for that library's soname and
/// symbol versions. It refers to every function, and all are bound when it starts.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let map = fs::read_to_string(path("libtenon.map")).unwrap();
    let names = map.lines().map(|line| line.trim().trim_end_matches(';'));
    let names: Vec<_> = names.filter(|name| name.starts_with("tenon_")).collect();
    let stubs: String = names.iter().map(|name| format!("void {name}(void) {{}}\n")).collect();
    let uses = format!("#include <tenon/runtime.h>\nvoid *uses[] = {{{}}};\n", names.join(", "));
    fs::write(BUILT.join("stubs.c"), stubs).unwrap();
    fs::write(BUILT.join("uses.c"), uses).unwrap();

    let script =
        format!("-Wl,-soname,libtenon.so.1,--version-script={}", path("libtenon.map").display());
    let stand_in = build("stand-in.so", cc().args(["-shared", "stubs.c", &script]));
    LazyLock::force(&KERNEL);
    build("program", cc().arg(path("program.c")).args(["uses.c", "-Wl,-z,now"]).arg(stand_in))
});

fn assert_runs_on(name: &str, plugin: &Path) {
    let plugins = tempfile::tempdir().unwrap();
    fs::copy(plugin, plugins.path().join("plugin.so")).unwrap();
    let mut program = unconfigured(&*PROGRAM);
    program.env("LD_LIBRARY_PATH", stage(&["capi"]).join("lib"));
    assert_computed(program.env("TENON_PLUGIN_PATH", plugins.path()).arg(name).run(), name);
}

#[test]
fn it_runs_on_todays_cpu_plugin() {
    assert_runs_on("cpu", &cdylib("tenon-cpu"));
}

#[test]
fn it_runs_on_the_frozen_plugin() {
    assert_runs_on("frozen", &PLUGIN);
}
