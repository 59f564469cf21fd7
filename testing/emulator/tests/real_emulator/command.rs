//! `tenon-simulate gfx1100`.

use std::path::PathBuf;
use std::sync::LazyLock;

use tenon_sim::EmulatedGpu;
use tenon_test_support::{Finished, Run, cdylib, command};

use crate::build::cargo_build;

fn gfx1100(args: &[&str]) -> Finished {
    static PROGRAM: LazyLock<PathBuf> =
        LazyLock::new(|| cargo_build("tenon-simulate", &["--package", "tenon-sim"]));
    let mut simulate = command(&*PROGRAM);
    simulate.arg("gfx1100").args(args).env("LD_LIBRARY_PATH", "/callers/own").run()
}

#[test]
fn it_adds_the_chosen_hip_to_the_callers_library_path_and_passes_on_the_status() {
    let emulator = cdylib("tenon-emulator");
    let show = ["sh", "-c", "echo $LD_PRELOAD $LD_LIBRARY_PATH; exit 7"];
    let choices = [(&[][..], EmulatedGpu::default()), (&["--hip", "6.0"], EmulatedGpu::HIP_6_0)];
    for (options, gpu) in choices {
        let run = gfx1100(&[options, &show].concat()).code(7);
        let expected =
            format!("{} /callers/own:{}/lib\n", emulator.display(), gpu.root().display());
        assert_eq!(run.stdout, expected);
        assert!(run.stderr.starts_with("EMULATED: ") && run.stderr.lines().count() == 1, "{run}");
    }
}

#[test]
fn it_refuses_an_unknown_hip_or_command() {
    for args in [&["--hip", "5.2", "true"][..], &["--hip", "6.1"], &[]] {
        assert!(gfx1100(args).code(2).stderr.contains("[--hip 6.0|6.1|6.3]"));
    }
    assert!(gfx1100(&["/no/such/program"]).code(2).stderr.contains("/no/such/program: No such"));
}
