//! RPM packages of the installed files, with the installed file attribute.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_test_support::{Run, command, workspace};

use crate::plugins::{self, FITS, NEEDY, NEWER};
use crate::root::*;

/// Packages `file` in `LIBDIR/place`, with the line that the manual gives for a spec file.
fn package(here: &Path, name: &str, file: &Path, place: &str, options: &[&str]) -> PathBuf {
    let manual = fs::read_to_string(workspace().join("docs/packaging.md")).unwrap();
    let filter = manual.lines().find(|line| line.starts_with("%global")).unwrap();
    let spec = format!(
        "{filter}\nName: {name}\nVersion: 1\nRelease: 1\nSummary: test\nLicense: MIT\n\
         %description\ntest\n%install\ninstall -D -t %{{buildroot}}%{{_libdir}}/{place} '{}'\n\
         %files\n%{{_libdir}}/*\n",
        file.display()
    );
    write(here.join("package.spec"), spec);

    // Beside RPM's own attribute for ELF, which is what would offer a private library.
    let attributes = here.join("fileattrs");
    fs::create_dir_all(&attributes).unwrap();
    let own = output(command("rpm").args(["--eval", "%{_fileattrsdir}/elf.attr"]));
    let ours = INSTALLED.path("usr/share/tenon/rpm/tenon.attr");
    command("cp").arg(own).arg(&ours).arg(&attributes).run().success();

    let mut build = INSTALLED.command("rpmbuild");
    build.current_dir(here).env("HOME", here).args(["-bb", "package.spec"]).args(options);
    build.arg("--load").arg(ours);
    for definition in [
        &format!("_fileattrsdir {}", attributes.display()),
        &format!("_rpmdir {}", here.display()),
        "_rpmfilename %%{NAME}.rpm",
        "_build_id_links none",
        "_binary_payload w.ufdio",
    ] {
        build.args(["--define", definition]);
    }
    build.run().success();
    here.join(name).with_extension("rpm")
}

#[test]
fn rpm_refuses_a_plugin_that_the_runtime_cannot_serve() {
    let here = folder("rpm-plugins");
    // The scratch database has no C library.
    let alone = ["--define", r"__requires_exclude ^(lib|ld-|rtld)"];
    let library = INSTALLED.libdir().join("libtenon.so.1");
    let runtime = package(&here, "runtime", &library, "", &alone);
    let other_isa = [&alone[..], &["--define", "_isa (other-32)"]].concat();
    let foreign = package(&here, "foreign", &library, "", &other_isa);
    let [fits, newer, needy] = [FITS, NEWER, NEEDY]
        .map(|it| package(&here, it.0, &plugins::build(it, &here), "tenon/plugins", &alone));

    let install = |runtime: &Path, plugin: &Path| {
        let mut rpm = INSTALLED.command("rpm");
        rpm.args(["--install", "--test", "--dbpath"])
            .args([&here.join("db"), runtime, plugin])
            .run()
    };
    install(&runtime, &fits).success();
    let isa = output(command("rpm").args(["--eval", "%{_isa}"]));
    for (runtime, plugin, why) in [
        (&runtime, &newer, format!("tenon-abi-1{isa} >= 1.99 is needed by newer")),
        (&runtime, &needy, format!("tenon-ext-absent-1{isa} is needed by needy")),
        (&foreign, &fits, format!("tenon-abi-1{isa} >= 1.0 is needed by fits")),
    ] {
        let refused = install(runtime, plugin);
        assert!(!refused.status.success(), "{refused}");
        assert_has(&refused.stderr, &why);
    }
}

#[test]
fn the_private_libomptarget_is_not_offered_in_place_of_llvms() {
    let here = folder("rpm-openmp");
    let library = INSTALLED.libdir().join("tenon/openmp/libomptarget.so.22.1");
    let offers = |name, place| {
        let package = package(&here, name, &library, place, &[]);
        let mut query = command("rpm");
        query.args(["--query", "--provides", "--dbpath"]).arg(here.join("db"));
        output(query.arg("--package").arg(package))
    };
    assert_has(&offers("public", ""), "libomptarget.so.22.1");
    let private = offers("private", "tenon/openmp");
    assert!(!private.contains("libomptarget"), "{private}");
}

#[test]
fn the_spec_states_the_version_and_the_relations_that_the_files_have() {
    let here = folder("rpm-spec");
    let isa = output(command("rpm").args(["--eval", "%{_isa}"]));
    let stated = |tag: &str, package: &str| {
        let mut query = command("rpmspec");
        query.arg("--dbpath").arg(here.join("db")).args(["--query", "--queryformat"]);
        query.arg(format!("[%{{=NAME}} %{{{tag}}}\n]"));
        let all = output(query.arg(workspace().join("packaging/rpm/tenon.spec")));
        let own = all.lines().filter_map(|line| line.strip_prefix(&format!("{package} ")));
        own.map(|relation| relation.replace(&isa, "")).collect::<Vec<_>>()
    };
    assert_eq!(stated("VERSION", "tenon"), [env!("CARGO_PKG_VERSION")]);

    let plugins = ["cpu", "cuda", "amdgpu"].map(|name| {
        let (package, file) =
            (format!("tenon-plugin-{name}"), format!("tenon/plugins/libtenon_{name}.so"));
        (package, file, "--requires", "REQUIRENEVRS")
    });
    let runtime = ("tenon-libs".into(), "libtenon.so.1".into(), "--provides", "PROVIDENEVRS");
    for (package, file, option, tag) in plugins.into_iter().chain([runtime]) {
        let mut deps = INSTALLED.command("tenon");
        let derived = output(
            deps.args(["deps", "--format", "rpm", option]).arg(INSTALLED.libdir().join(file)),
        );
        let mut stated = stated(tag, &package);
        stated.retain(|it| it.starts_with("tenon-abi-") || it.starts_with("tenon-ext-"));
        stated.dedup();
        assert_eq!(stated, derived.lines().collect::<Vec<_>>(), "{package}");
    }
}
