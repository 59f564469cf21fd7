//! A third party's plugin, built from the C scaffold, which knows nothing of OpenMP.

use std::fs;
use std::process::Command;

use tenon_test_support::{Cc, Run, workspace};

use crate::refusals::{caller, cpu_image};
use crate::toolchain::{CLANGS, assert_terminated, on_tenon, once, program, source};

/// Puts the plugin on a command's search path, and picks it.
fn on_accelerator(mut command: Command) -> Command {
    let folder = once("accelerator", |folder| {
        fs::create_dir_all(&folder).unwrap();
        let scaffold = workspace().join("cli/templates/c/src");
        let files = fs::read_dir(&scaffold).unwrap().map(|entry| entry.unwrap().path());
        let cc = Cc::c().args(files.filter(|path| path.extension() == Some("c".as_ref())));
        let cc = cc.arg(source("accelerator.c")).arg("-I").arg(scaffold);
        cc.arg("-Wno-unused-parameter").shared(folder.join("libtenon_accelerator.so"));
        folder
    });
    command.env("TENON_PLUGIN_PATH", folder).env("TENON_OPENMP_PLUGINS", "accelerator");
    command.env("OMP_TARGET_OFFLOAD", "mandatory");
    command
}

/// It is no CPU, so each construct's work goes on a stream.
#[test]
fn the_mapping_rules_hold_on_it() {
    for version in CLANGS {
        let run = on_accelerator(on_tenon(&program(version, "mapping.c"))).run().success();
        assert_eq!(run.stderr, "");
    }
}

#[test]
fn an_image_in_its_own_format_goes_to_it_alone() {
    let image = tempfile::NamedTempFile::new().unwrap();
    fs::write(&image, [b"ACME", &*fs::read(cpu_image()).unwrap()].concat()).unwrap();
    let mut command = on_accelerator(caller("none", image.path()));
    let run = command.env_remove("TENON_OPENMP_PLUGINS").run().success();
    assert_eq!((&*run.stdout, &*run.stderr), ("device, 2 devices\n", ""));
}

#[test]
fn it_is_not_granted_shared_memory() {
    let run = on_accelerator(on_tenon(&program(22, "shared_memory.c"))).run();
    assert_terminated(&run, &["requires unified_shared_memory, which none of its devices has"]);
}
