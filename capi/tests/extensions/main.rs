//! The calls of 1.2 give one program the same results on plugins with the extensions and without.

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use tenon_sim::Driver;
use tenon_test_support::{Cc, Run, command, stage, workspace};

const ON_THE_CPU: &str =
    "host-memory/1 peer-copy/1 host-callback/1 managed-memory/1 strided-copy/1 pattern-fill/1";

/// The program, and the frozen plugin of 1.0 in the folder `plugins` beside it.
static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| {
    let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("capi-extensions");
    fs::create_dir_all(folder.join("plugins")).unwrap();
    let frozen = workspace().join("testing/compat/frozen/1.0");
    let files = fs::read_dir(frozen.join("plugin")).unwrap().map(|entry| entry.unwrap().path());
    let mut cc = command("cc");
    cc.args(["-D_GNU_SOURCE", "-shared", "-fPIC", "-fvisibility=hidden", "-I"]);
    cc.arg(frozen.join("include")).args(files.filter(|it| it.extension() == Some("c".as_ref())));
    cc.args(["-ldl", "-pthread", "-o"]).arg(folder.join("plugins/frozen.so")).run().success();

    let lib = stage(&["capi", "cpu", "cuda"]).join("lib");
    let sources = ["main.c", "copies.c", "ranges.c", "tools.c"];
    Cc::c()
        .args(sources.map(|name| workspace().join("capi/tests/extensions").join(name)))
        .arg(lib.join("libtenon.so.1"))
        .arg(format!("-Wl,-rpath,{}", lib.display()))
        .build(folder.join("program"))
});

/// Runs every case on the first device of `plugin`. Peer copies go to the last device of `peer`.
fn program(plugin: &str, peer: &str) -> Command {
    let mut command = command(&*PROGRAM);
    command.args([plugin, peer]).env("TENON_PLUGIN_PATH", PROGRAM.with_file_name("plugins"));
    command.env_remove("TENON_POLICY").env_remove("TENON_TRACE");
    command
}

#[test]
fn the_fallbacks_serve_the_frozen_plugin_of_1_0() {
    assert_eq!(program("frozen", "cpu").run().success().stdout, "offered:\n");
}

#[test]
fn the_cpu_plugin_serves_them() {
    assert_eq!(program("cpu", "frozen").run().success().stdout, format!("offered: {ON_THE_CPU}\n"));
}

#[test]
fn the_cuda_plugin_serves_them_on_the_simulated_driver() {
    let simulator = Driver::cuda().install();
    for peer in ["cuda", "frozen"] {
        let run = simulator.apply(&mut program("cuda", peer)).run().success();
        assert_eq!(run.stdout, format!("offered: {ON_THE_CPU} device-limits/1\n"));
    }
}
