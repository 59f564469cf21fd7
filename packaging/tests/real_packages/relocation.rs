//! An installation in a sysroot, and behind links.

use std::fs;
use std::os::unix::fs::symlink;
use std::path::Path;

use tenon_test_support::{Cc, Run, command, stage, tools, workspace};

use crate::root::*;

#[test]
fn both_pkg_configs_give_the_right_folders_in_a_sysroot_and_outside_one() {
    let stage = stage(&["capi"]);
    for (relocatable, libdir) in [("yes", "lib"), ("yes", "lib/arch"), ("no", "lib/arch")] {
        let root = folder(&format!("sysroot-{relocatable}-{}", libdir.len()));
        let mut install = command(workspace().join("packaging/install-tree"));
        install.args([&stage, &root]).args(["/usr", libdir]).env("TENON_RELOCATABLE", relocatable);
        install.run().success();
        let expected = [root.join("usr/include"), root.join("usr").join(libdir)];

        for program in ["pkgconf".into(), tools().join("packagers/bin/pkg-config.bin")] {
            let folders = |sysroot: Option<&Path>| {
                let mut query = command(&program);
                query.env("PKG_CONFIG_LIBDIR", expected[1].join("pkgconfig"));
                query.envs(sysroot.map(|it| ("PKG_CONFIG_SYSROOT_DIR", it)));
                query.env("PKG_CONFIG_ALLOW_SYSTEM_CFLAGS", "1");
                let flags = output(query.args(["--cflags-only-I", "--libs-only-L", "tenon"]));
                let real = |flag: &str| fs::canonicalize(&flag[2..]).expect(flag);
                flags.split_whitespace().map(real).collect::<Vec<_>>()
            };
            assert_eq!(folders(Some(&root)), expected, "{program:?}");
            if relocatable == "yes" {
                assert_eq!(folders(None), expected, "{program:?}");
            }
        }
    }
}

/// Opens the library that its argument names, and prints where `libtenon.so.1` then came from.
const OPENER: &str = r#"
#include <dlfcn.h>
#include <stdio.h>
int main(int argc, char **argv) {
    Dl_info runtime;
    if (argc != 2 || !dlopen(argv[1], RTLD_NOW) || !dladdr(dlsym(RTLD_DEFAULT, "tenon_init"), &runtime))
        return 1;
    return puts(runtime.dli_fname) < 0;
}
"#;

#[test]
fn a_link_to_a_drop_in_library_finds_the_runtime() {
    let here = folder("links");
    let opener = Cc::c().source(here.join("opener.c"), OPENER).build(here.join("opener"));
    let open = |library: &Path| command(&opener).arg(library).run();
    let runtime = INSTALLED.libdir().join("libtenon.so.1");
    let folders =
        fs::read_dir(INSTALLED.libdir().join("tenon")).unwrap().map(|it| it.unwrap().path());
    let folders = folders.filter(|it| it.is_dir() && !it.ends_with("plugins"));
    let libraries: Vec<_> = folders.flat_map(|it| files(&it, "so")).collect();
    assert!(!libraries.is_empty());

    for library in libraries {
        let [alone, environment, copied] = ["alone", "environment", "copied"].map(|name| {
            let folder = here.join(library.file_name().unwrap()).join(name).join("lib");
            fs::create_dir_all(&folder).unwrap();
            folder.join(library.file_name().unwrap())
        });
        symlink(&library, &alone).unwrap();
        let found = open(&alone).success().stdout;
        assert_eq!(fs::canonicalize(found.trim_end()).unwrap(), runtime);

        // The runtime's link beside it comes first, so that this environment's plugins are found.
        let beside = environment.with_file_name("libtenon.so.1");
        symlink(&library, &environment).and(symlink(&runtime, &beside)).unwrap();
        assert_eq!(open(&environment).success().stdout.trim_end(), beside.to_str().unwrap());

        fs::copy(&library, &copied).unwrap();
        assert_has(&open(&copied).code(127).stderr, "needs the libtenon.so.1 of its own release");
    }
}
