//! What the packages declare, and what dpkg makes of it.

use std::path::PathBuf;
use std::time::Duration;

use tenon_abi::Version;
use tenon_test_support::{Run, command};

use crate::plugins::{self, FITS, NEEDY, NEWER, Plugin};
use crate::root::*;

fn field(package: &str, field: &str) -> String {
    output(command("dpkg-deb").arg("--field").arg(deb(&DIST, package)).arg(field))
}

#[test]
fn lintian_finds_no_error() {
    let mut lintian = command("lintian");
    lintian.args(["--no-cfg", "--no-override", "--fail-on", "error"]).args(files(&DIST, "changes"));
    lintian.run_within(Duration::from_secs(900)).success();
}

#[test]
fn the_packages_have_the_version_of_the_crates() {
    let version = field("libtenon1", "Version");
    assert_eq!(version, env!("CARGO_PKG_VERSION"), "add an entry to packaging/debian/changelog");
}

#[test]
fn each_plugin_depends_on_the_abi_that_the_runtime_provides() {
    assert_has(&field("libtenon1", "Provides"), &format!("tenon-abi-1 (= {})", Version::CURRENT));
    for plugin in ["cpu", "cuda", "amdgpu"] {
        assert_has(&field(&format!("tenon-plugin-{plugin}"), "Depends"), "tenon-abi-1 (>= 1.0)");
    }
}

#[test]
fn the_private_libomptarget_is_not_offered_in_place_of_llvms() {
    assert!(INSTALLED.libdir().join("tenon/openmp/libomptarget.so.22.1").is_file());
    assert_eq!(field("tenon-openmp", "Provides"), "");
    let info = INSTALLED.path("var/lib/dpkg/info");
    let offers = [files(&info, "shlibs"), files(&info, "symbols")].concat();
    let offers = output(command("cat").args(offers));
    assert_has(&offers, "libtenon 1 libtenon1");
    assert!(!offers.contains("libomptarget"), "{offers}");
}

/// Packages these plugins as docs/packaging.md says to, with the installed `dh-tenon`.
fn package(plugins: &[Plugin]) -> PathBuf {
    const MAINTAINER: &str = "Test <test@tenon.invalid>";
    let folder = folder("acme");
    let source = folder.join("source");
    let debian = source.join("debian");
    write(debian.join("rules"), "#!/usr/bin/make -f\n%:\n\tdh $@\n");
    let date = "Thu, 01 Jan 2026 00:00:00 +0000";
    let entry =
        format!("acme (1) unstable; urgency=low\n\n  * Test.\n\n -- {MAINTAINER}  {date}\n");
    write(debian.join("changelog"), entry);
    let mut control = format!(
        "Source: acme\nMaintainer: {MAINTAINER}\nRules-Requires-Root: no\n\
         Build-Depends: debhelper-compat (= 13), dh-sequence-tenon\n"
    );
    for plugin @ (name, _) in plugins {
        plugins::build(*plugin, &source);
        let line = format!("libtenon_{name}.so usr/lib/${{DEB_HOST_MULTIARCH}}/tenon/plugins\n");
        write(debian.join(format!("{name}.install")), line);
        control += &format!(
            "\nPackage: {name}\nArchitecture: any\nDepends: ${{tenon:Depends}}\nDescription: test\n"
        );
    }
    write(debian.join("control"), control);
    let mut build = INSTALLED.command("dpkg-buildpackage");
    build.args(["--build=binary", "--no-sign", "--no-check-builddeps", "--no-pre-clean"]);
    build.current_dir(source).env("DEB_BUILD_OPTIONS", "noautodbgsym").run().success();
    folder
}

#[test]
fn dpkg_refuses_a_plugin_that_the_runtime_cannot_serve() {
    let built = package(&[FITS, NEWER, NEEDY]);
    let root = Root::new("root-for-plugins");
    let install = |name| root.install([deb(&built, name)]);

    assert_has(&install("fits").code(1).stderr, "Package tenon-abi-1 is not installed");
    root.install([deb(&DIST, "libtenon1")]).success();
    install("fits").success();
    assert_has(&install("newer").code(1).stderr, "newer depends on tenon-abi-1 (>= 1.99)");
    assert_has(&install("needy").code(1).stderr, "needy depends on tenon-ext-absent-1");

    let removal = root.dpkg().args(["--remove", "libtenon1"]).run();
    assert_has(&removal.code(1).stderr, "fits depends on tenon-abi-1 (>= 1.0)");
}
