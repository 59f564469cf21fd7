//! The installed files at work, under Debian's multiarch `LIBDIR`.

use serde_json::Value;
use tenon_test_support::{Run, command, workspace};

use crate::root::*;

#[test]
fn the_command_checks_the_installed_cpu_plugin_and_not_the_built_in_one() {
    let root = Root::new("root-for-command");
    let checked = || {
        let mut conform = root.command("tenon");
        let report = output(conform.args(["conform", "cpu", "--json", "--filter", "POOL-01"]));
        serde_json::from_str::<Value>(&report).unwrap()["plugin"].clone()
    };
    root.install([deb(&DIST, "tenon")]).success();
    assert_eq!(checked().get("path"), Some(&Value::Null));

    root.install(["libtenon1", "tenon-plugin-cpu"].map(|name| deb(&DIST, name))).success();
    let file = root.libdir().join("tenon/plugins/libtenon_cpu.so");
    assert_eq!(checked()["path"], file.to_str().unwrap());
}

#[test]
fn manuals_and_completions_are_where_debian_looks() {
    for file in [
        "man/man1/tenon.1.gz",
        "man/man1/tenon-deps.1.gz",
        "man/man1/dh_tenon.1.gz",
        "bash-completion/completions/tenon",
        "fish/vendor_completions.d/tenon.fish",
        "zsh/vendor-completions/_tenon",
    ] {
        assert!(INSTALLED.path("usr/share").join(file).is_file(), "{file}");
    }
}

#[test]
fn pkg_config_names_the_plugin_folder() {
    let mut query = command("pkg-config");
    query.env("PKG_CONFIG_LIBDIR", INSTALLED.libdir().join("pkgconfig"));
    let folder = output(query.args(["--variable=plugindir", "tenon"]));
    let inside = folder.strip_prefix('/').unwrap();
    assert_eq!(INSTALLED.path(inside), INSTALLED.libdir().join("tenon/plugins"));
}

#[test]
fn a_cmake_project_builds_an_application_and_a_plugin() {
    let build = folder("cmake");
    let configure = |version: &str| {
        let mut cmake = command("cmake");
        cmake.arg("-S").arg(workspace().join("packaging/tests/real_packages/cmake"));
        cmake.arg("-B").arg(&build).arg(format!("-DWANTED={version}"));
        cmake.arg(format!("-DCMAKE_PREFIX_PATH={}", INSTALLED.path("usr").display())).run()
    };
    for too_new in ["1.999", "2.0"] {
        assert_has(&configure(too_new).code(1).stderr, "considered but not accepted");
    }
    let plugins = INSTALLED.libdir().join("tenon/plugins");
    let line = format!("Plugins go in {}\n", plugins.display());
    assert_has(&configure("1.0").success().stdout, &line);
    command("cmake").arg("--build").arg(&build).run().success();

    assert_eq!(output(&mut INSTALLED.command(build.join("application"))), "4 CPU devices");
    let verdict = output(INSTALLED.command("tenon").arg("check").arg(build.join("libacme.so")));
    assert_has(&verdict, "accepted");
}
