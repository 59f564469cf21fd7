use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;
use std::time::Duration;

use tenon_test_support::{Cc, Run, command, workspace};

use crate::fixture::*;

/// Exits with the number of CPU devices, or with the status of the first failure. With an
/// argument, it asks after the main thread has ended and the current folder has changed.
const CLIENT: &str = r#"
#include <pthread.h>
#include <stdlib.h>
#include <tenon/runtime.h>
#include <unistd.h>
static pthread_t main_thread;
static void *count_devices(void *after_main) {
    uint32_t count = 0;
    if (after_main && (pthread_join(main_thread, NULL) || usleep(100000) || chdir("/")))
        abort();
    tenon_status status = tenon_init(1, 0, NULL);
    if (status == TENON_OK)
        status = tenon_devices("cpu", NULL, 0, &count, NULL);
    exit(status == TENON_OK ? (int)count : status);
}
int main(int argc, char **argv) {
    pthread_t other;
    main_thread = pthread_self();
    if (argc == 1)
        count_devices(NULL);
    pthread_create(&other, NULL, count_devices, argv);
    pthread_exit(NULL);
}
"#;

fn cpu_path(here: &Scratch, prefix: &Path) -> String {
    let found = json(&here.command(prefix.join("bin/tenon"), "list --json").run().success());
    let is_cpu = |it: &&serde_json::Value| it["name"] == "cpu" && it["verdict"] == "accepted";
    found["plugins"].as_array().unwrap().iter().find(is_cpu).unwrap()["path"].to_string()
}

#[test]
fn an_install_with_a_multiarch_libdir_works_after_it_is_moved() {
    let here = Scratch::new();
    command("make")
        .current_dir(workspace())
        .args(["install", "PROFILE=dev", "PREFIX=/opt/t", "LIBDIR=/opt/t/lib/some-linux-gnu"])
        .arg(format!("DESTDIR={}", here.path("a root").display()))
        .run_within(Duration::from_secs(1500))
        .success();
    fs::rename(here.path("a root/opt/t"), here.path("moved")).unwrap();
    let prefix = here.path("moved").canonicalize().unwrap();
    let libdir = prefix.join("lib/some-linux-gnu");

    for file in [
        "include/tenon/plugin.h",
        "share/man/man1/tenon.1",
        "share/man/man1/tenon-check.1",
        "share/zsh/site-functions/_tenon",
        "share/fish/vendor_completions.d/tenon.fish",
    ] {
        assert!(prefix.join(file).is_file(), "{file}");
    }
    let completions = prefix.join("share/bash-completion/completions/tenon");
    let completions = fs::read_to_string(completions).unwrap();
    assert!(completions.contains("--host-abi") && !completions.contains("__manuals"));

    let cpu = libdir.join("tenon/plugins/libtenon_cpu.so");
    assert_says(cpu_path(&here, &prefix), &[cpu.to_str().unwrap()]);
    let tenon = |arguments: &str| here.command(prefix.join("bin/tenon"), arguments).run();
    let runtime = "moved/lib/some-linux-gnu/libtenon.so.1";
    let check = format!("check --runtime {runtime} moved/lib/some-linux-gnu/tenon/plugins");
    assert_eq!(tenon(&check).success().stderr, "");
    assert_says(tenon(&format!("deps --format deb {runtime}")).stdout, &["Provides: tenon-abi-1"]);
    let pc = fs::read_to_string(libdir.join("pkgconfig/tenon.pc")).unwrap();
    assert_says(pc, &["prefix=${pcfiledir}/../../..\n", "libdir=${pcfiledir}/..\n"]);

    let client = Cc::c().source(here.path("client.c"), CLIENT).arg("-L").arg(&libdir);
    let client = client.args(["-ltenon", "-pthread"]).build(here.path("client"));
    let run_client = |libdir: &Path| here.command(&client, "").env("LD_LIBRARY_PATH", libdir).run();
    run_client(&libdir).code(4);
    run_client(Path::new("moved/lib/some-linux-gnu")).code(4);
    let mut late = here.command(&client, "late");
    late.env("LD_LIBRARY_PATH", "moved/lib/some-linux-gnu").run().code(4);

    // A profile of links, with a policy of its own. One folder is linked as a whole.
    here.command("cp", "-rs").arg(&prefix).arg("profile").run().success();
    let linked_folder = here.path("profile/lib/some-linux-gnu/tenon/openmp");
    fs::remove_dir_all(&linked_folder).unwrap();
    symlink(libdir.join("tenon/openmp"), &linked_folder).unwrap();
    here.write("profile/etc/tenon/policy.toml", "plugins.cpu.version = '<0.1'");
    for folder in [here.path("profile/lib/some-linux-gnu"), linked_folder.join("../..")] {
        run_client(&folder).code(tenon_abi::status::PLUGIN_REFUSED);
    }

    here.write("moved/etc/tenon/policy.toml", "plugins.cpu.version = '<0.1'");
    assert_says(tenon("list").code(1).stdout, &["moved/etc/tenon/policy.toml requires <0.1"]);
    run_client(&libdir).code(tenon_abi::status::PLUGIN_REFUSED);
}

#[test]
fn the_command_finds_its_plugins_for_any_libdir_without_a_rebuild() {
    let here = Scratch::new();
    here.write("stage/lib/tenon/plugins/cpu.so", plugin(&["name = 'cpu'"]));
    fs::create_dir(here.path("stage/bin")).unwrap();
    // By another process: a descriptor that is open for writing here could leak into a child.
    here.command("cp", "").args([env!("CARGO_BIN_EXE_tenon"), "stage/bin"]).run().success();
    // One root throughout, so that each install must also undo the last one's pointer.
    for (libdir, place) in
        [("lib64", "usr/lib64"), ("/else/where", "else/where"), ("lib", "usr/lib")]
    {
        let arguments = format!("stage root /usr {libdir}");
        here.command(workspace().join("packaging/install-tree"), &arguments).run().success();
        let expected = format!("root/{place}/tenon/plugins/cpu.so");
        assert_says(cpu_path(&here, &here.path("root/usr")), &[&expected]);
    }

    // Only a folder called `bin` marks a prefix.
    fs::rename(here.path("root/usr/bin"), here.path("root/usr/build")).unwrap();
    let listed = here.command(here.path("root/usr/build/tenon"), "list --verbose").run();
    assert!(!listed.stdout.contains("root/usr"), "{listed}");
}

#[test]
fn plugins_and_policies_beside_each_link_to_the_command_are_found() {
    let here = Scratch::new();
    for (prefix, name) in [("store", "real"), ("profile", "linked"), ("user", "outer")] {
        let manifest = format!("name = '{name}'");
        here.write(format!("{prefix}/lib/tenon/plugins/{name}.so"), plugin(&[&manifest]));
    }
    for folder in ["store/bin", "profile/bin", "user/etc"] {
        fs::create_dir(here.path(folder)).unwrap();
    }
    here.command("cp", "").args([env!("CARGO_BIN_EXE_tenon"), "store/bin"]).run().success();
    symlink("../../store/bin/tenon", here.path("profile/bin/tenon")).unwrap();
    symlink(here.path("profile/bin"), here.path("user/bin")).unwrap();
    // Through the shell, which passes a relative name on as it is.
    let tenon = |line: &str| here.command("sh", "-c").arg(line).run();

    let listed = tenon("profile/bin/tenon list").success().stdout;
    assert_says(&listed, &["real.so", "linked.so"]);
    assert!(!listed.contains("outer.so"), "{listed}");
    assert_says(tenon("$PWD/user/bin/tenon list").success().stdout, &["real.so", "outer.so"]);
    assert!(!tenon("store/bin/tenon list").stdout.contains("linked.so"));
    tenon("profile/bin/tenon devices linked; test -e trace").success();

    symlink("/nowhere", here.path("user/etc/tenon")).unwrap();
    let refused = tenon("user/bin/tenon list").code(2).stderr;
    assert_says(refused, &["user/etc/tenon is a dangling link to /nowhere"]);
}
