//! The path of a plugin's author, against an installed Tenon: the manual, and the OpenCL example.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;
use std::time::Duration;
use std::{env, fs};

use serde_json::Value;
use tempfile::TempDir;
use tenon_test_support::{Cc, Finished, Run, command, workspace};

const LIMIT: Duration = Duration::from_secs(1500);

/// pkg-config escapes the space in its name.
static PREFIX: LazyLock<PathBuf> = LazyLock::new(|| {
    let prefix = Path::new(env!("CARGO_TARGET_TMPDIR")).join("authors prefix");
    if prefix.exists() {
        fs::remove_dir_all(&prefix).unwrap();
    }
    let mut make = command("make");
    make.args(["install", "PROFILE=dev", "DESTDIR="]).arg(format!("PREFIX={}", prefix.display()));
    make.current_dir(workspace()).run_within(LIMIT).success();
    prefix
});

/// A command in the shell of an author who has installed Tenon, and whose C may have no warning.
fn as_author(program: impl AsRef<Path>, folder: &TempDir) -> Command {
    let path = format!("{}/bin:{}", PREFIX.display(), env::var("PATH").unwrap());
    let mut command = command(program.as_ref());
    command.current_dir(folder).env("PATH", path);
    command.env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"));
    command.env("CFLAGS", "-O2 -Wall -Wextra -Werror -Wno-unused-parameter");
    command.env("POCL_CACHE_DIR", folder.path().join("pocl")).env("OCL_ICD_VENDORS", "pocl.icd");
    command.env_remove("CARGO_TARGET_DIR").env_remove("TENON_PLUGIN_PATH");
    command
}

/// The text of each of a page's fenced blocks in one language.
fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

#[test]
fn the_manuals_commands_work_and_print_what_it_shows() {
    let page = fs::read_to_string(workspace().join("docs/writing-a-plugin.md")).unwrap();
    let home = tempfile::tempdir().unwrap();
    let script: String = blocks(&page, "sh").collect();
    let session = as_author("sh", &home).args(["-euc", &script]).run_within(LIMIT).success();

    let mut rest = session.stdout.as_str();
    for line in blocks(&page, "text").flat_map(str::lines) {
        rest = rest.split_once(line).unwrap_or_else(|| panic!("no {line:?} in {session}")).1;
    }
    let lines = |start| session.stdout.lines().filter(|line| line.starts_with(start)).count();
    let ends = ["conformant:", "conformant-with-waivers:", "exit status 1"];
    assert_eq!(ends.map(lines), [3, 1, 2], "{session}");

    assert!(session.stdout.contains("--kernels main.img --kernels second.img"), "{session}");

    // The template took its headers and its plugin folder from the installation.
    let included = fs::read_to_string(home.path().join("acme/build/plugin.d")).unwrap();
    assert!(included.replace("\\ ", " ").contains(PREFIX.to_str().unwrap()), "{included}");
    let listed = as_author("tenon", &home).args(["devices", "acme"]).run().success();
    assert!(listed.stdout.contains("Host processor"), "{listed}");
}

/// Builds a copy of the example outside the checkout.
fn opencl_plugin() -> TempDir {
    let home = tempfile::tempdir().unwrap();
    let example = workspace().join("examples/opencl-plugin");
    let sources = ["Makefile", "src"].map(|name| example.join(name));
    as_author("cp", &home).arg("-r").args(sources).arg(".").run().success();
    as_author("make", &home).run().success();
    home
}

fn json(finished: &Finished) -> Value {
    let start = finished.stdout.find('{').unwrap_or_else(|| panic!("{finished}"));
    serde_json::from_str(&finished.stdout[start..]).unwrap()
}

#[test]
fn the_opencl_example_conforms_on_pocl() {
    let home = opencl_plugin();
    let mut check = as_author("make", &home);
    check.args(["conform", "CONFORM_FLAGS=--json --timeout 180"]);
    let report = json(&check.run_within(LIMIT).success());
    assert_eq!(report["verdict"], "conformant");
    assert!(report["driver"].as_str().unwrap().contains("PoCL"), "{report}");

    let checks = report["checks"].as_array().unwrap();
    // PoCL installs a handler of SIGFPE when it starts.
    let warns = |check: &&Value| check["outcome"] == "warn" && check["rule"] != "INIT-12";
    assert_eq!(checks.iter().find(warns), None);
    // These need a stream that is still busy when its call has returned.
    let busy = ["pool.released-busy", "pool.no-wait", "stream.wait-binds-to-its-record"];
    for id in busy.into_iter().chain(["managed.beside-a-kernel"]) {
        let check = checks.iter().find(|check| check["id"] == id).unwrap();
        assert!(check["outcome"] == "pass" && check["best_effort"] == false, "{check}");
    }
}

#[test]
fn the_opencl_example_is_incomplete_without_a_platform_or_without_kernels() {
    let home = opencl_plugin();
    fs::create_dir(home.path().join("none")).unwrap();
    let conform = |vendors: &Path, options: &[&str], code: &str| {
        let mut conform = as_author("tenon", &home);
        conform.args(["conform", "./libtenon_opencl.so", "--json"]).args(options);
        let report = json(&conform.env("OCL_ICD_VENDORS", vendors).run_within(LIMIT).code(3));
        assert_eq!(report["verdict"], "incomplete");
        assert_eq!(report["reason"]["code"], code);
        report["reason"]["message"].to_string()
    };
    let why = conform(&home.path().join("none"), &[], "no-device");
    assert!(why.contains("no OpenCL platform is installed"), "{why}");
    conform(Path::new("pocl.icd"), &["--filter", "LAUNCH-01"], "no-kernels");
}

#[test]
fn the_opencl_example_is_checked_and_installed_on_a_builder_with_no_device() {
    let home = opencl_plugin();
    let mut make = as_author("make", &home);
    make.args(["check", "install", "DESTDIR=package"]).env("OCL_ICD_VENDORS", "absent.icd");
    let made = make.run().success();
    assert!(made.stdout.contains("accepted ./libtenon_opencl.so"), "{made}");
    let plugin = format!("package{}/lib/tenon/plugins/libtenon_opencl.so", PREFIX.display());
    assert!(home.path().join(plugin).is_file(), "{made}");
}

#[test]
fn the_opencl_example_shares_its_queues_and_explains_what_it_refuses() {
    let home = opencl_plugin();
    let host = Cc::c()
        .arg(workspace().join("cli/tests/opencl_host.c"))
        .args([home.path().join("libtenon_opencl.so"), "-lOpenCL".into()])
        .build(home.path().join("host"));
    as_author(host, &home).run().success();
}
