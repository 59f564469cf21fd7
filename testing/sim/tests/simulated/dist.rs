//! The archive that `make dist` builds for a machine with a GPU.

use std::fs;
use std::time::Duration;

use tenon_sim::{Driver, hide_real_drivers};
use tenon_test_support::{Run, command, workspace};

use crate::kit::json;

#[test]
fn the_archive_runs_the_kit_wherever_it_is_unpacked_with_no_toolchain() {
    let [made, unpacked] = [(); 2].map(|()| tempfile::tempdir().unwrap());
    let mut make = command("make");
    make.args(["dist", "PROFILE=dev"]).arg(format!("DIST={}", made.path().display()));
    make.current_dir(workspace()).run_within(Duration::from_secs(1200)).success();
    let name = format!("tenon-{}-{}-linux", env!("CARGO_PKG_VERSION"), std::env::consts::ARCH);
    let archive = made.path().join(format!("{name}.tar.gz"));
    assert!(fs::metadata(&archive).unwrap().len() < 20 << 20);

    let listing = command("tar").arg("-xvf").arg(&archive).current_dir(&unpacked).run().success();
    let files = listing.stdout.lines().filter(|line| !line.ends_with('/'));
    assert_eq!(
        files.map(|line| &line[name.len() + 1..]).collect::<Vec<_>>(),
        [
            "LICENSE-APACHE",
            "LICENSE-MIT",
            "README.md",
            "bin/tenon",
            "lib/tenon/plugins/libtenon_amdgpu.so",
            "lib/tenon/plugins/libtenon_cpu.so",
            "lib/tenon/plugins/libtenon_cuda.so",
        ]
    );
    let root = unpacked.path().canonicalize().unwrap().join("moved elsewhere");
    fs::rename(unpacked.path().join(name), &root).unwrap();

    for (plugin, driver) in [("cuda", Driver::cuda()), ("amdgpu", Driver::hip6())] {
        let conform = || {
            let mut tenon = command(root.join("bin/tenon"));
            tenon.env_clear().current_dir("/").args(["conform", plugin, "--json"]);
            tenon
        };
        // `kit` runs every check; this one shows that the kernels came along.
        let simulator = driver.install();
        let report =
            json(&simulator.apply(conform().args(["--filter", "LAUNCH-03"])).run().success());
        assert_eq!(report["checks"][0]["outcome"], "pass");
        assert!(report["plugin"]["path"].as_str().unwrap().starts_with(root.to_str().unwrap()));

        let no_device = driver.devices(&[]).install();
        for run in [no_device.apply(&mut conform()).run(), hide_real_drivers(&mut conform()).run()]
        {
            assert_eq!(json(&run.code(3))["verdict"], "incomplete");
        }
    }
}
