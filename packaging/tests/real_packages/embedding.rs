//! The installed CMake files at work: `tenon_embed`, the example, and the scaffold.

use std::path::Path;
use std::process::Command;

use tenon_test_support::{Run, workspace};

use crate::root::*;

fn configure(source: &Path, build: &Path) -> Command {
    let mut cmake = INSTALLED.command("cmake");
    cmake.arg("-S").arg(source).arg("-B").arg(build);
    cmake.arg(format!("-DCMAKE_PREFIX_PATH={}", INSTALLED.path("usr").display()));
    cmake
}

fn build(folder: &Path, target: &str) -> String {
    output(INSTALLED.command("cmake").arg("--build").arg(folder).args(["--target", target]))
}

/// The image is alone in an archive member, in another folder than the link's.
const PROJECT: &str = r#"
cmake_minimum_required(VERSION 3.16)
project(embedding C)
find_package(Tenon REQUIRED)
add_compile_options(-Wall -Wextra -Werror)
add_library(images STATIC)
tenon_embed(images text "an image/a.txt")
add_executable(print print.c)
target_link_libraries(print images Tenon::headers)
"#;

const PRINT: &str = r#"
#include <stdio.h>
#include <tenon/runtime.h>
TENON_DECLARE_EMBED(text);
int main(void) { return !fwrite(text_start, (size_t)(text_end - text_start), 1, stdout); }
"#;

#[test]
fn an_embedded_image_is_current_under_link_time_optimisation() {
    for (compiler, compile, link) in [
        ("gcc", "-flto", ""),
        ("clang-22", "-flto -fwhole-program-vtables", "-fuse-ld=lld"),
        ("clang-22", "-flto=thin", "-fuse-ld=lld -Wl,--thinlto-cache-dir=cache"),
    ] {
        let here = folder(&format!("embed-{compiler}{}", compile.replace(' ', "")));
        write(here.join("CMakeLists.txt"), PROJECT);
        write(here.join("print.c"), PRINT);
        write(here.join("an image/a.txt"), "");
        let mut cmake = configure(&here, &here.join("build"));
        cmake.env("CC", compiler).env("CFLAGS", format!("-O2 {compile}")).env("LDFLAGS", link);
        cmake.run().success();
        for text in ["first", "later"] {
            write(here.join("an image/a.txt"), text);
            build(&here.join("build"), "all");
            assert_eq!(output(&mut INSTALLED.command(here.join("build/print"))), text, "{compile}");
        }
    }
}

#[test]
fn a_target_that_cannot_hold_or_be_an_image_is_named() {
    for (name, lines, words) in [
        ("object", "add_library(a OBJECT a.c)\ntenon_embed(a text a.c)", "a is not an executable"),
        ("custom", "add_library(a a.c)\nadd_custom_target(b)\ntenon_embed(a text b)", "b has no"),
    ] {
        let here = folder(&format!("embed-{name}"));
        let head = PROJECT.split_once("add_compile_options").unwrap().0;
        write(here.join("CMakeLists.txt"), format!("{head}{lines}\n"));
        write(here.join("a.c"), "");
        assert_has(&configure(&here, &here.join("build")).run().code(1).stderr, words);
    }
}

#[test]
fn the_example_embeds_the_kernel_that_it_builds() {
    let here = folder("saxpy");
    let mut cmake = configure(&workspace().join("examples/saxpy"), &here);
    cmake.arg("-DCMAKE_INTERPROCEDURAL_OPTIMIZATION=ON").run().success();
    build(&here, "all");
    assert_has(&output(&mut INSTALLED.command(here.join("saxpy"))), "1048576 of 1048576");
}

#[test]
fn the_cmake_scaffold_builds_is_checked_and_installs() {
    let here = folder("cmake-scaffold");
    let mut new = INSTALLED.command("tenon");
    new.args(["new", "acme", "--lang", "c", "--build", "cmake"]).current_dir(&here).run().success();
    let (source, installed, vendored) = (here.join("acme"), here.join("one"), here.join("two"));
    assert!(!source.join("Makefile").exists());

    configure(&source, &installed).run().success();
    assert_has(&build(&installed, "conform"), "conformant");
    assert_has(&build(&installed, "test"), "100% tests passed");
    let mut install = INSTALLED.command("cmake");
    install.arg("--install").arg(&installed).env("DESTDIR", here.join("root")).run().success();
    let plugin = INSTALLED.libdir().join("tenon/plugins/libtenon_acme.so");
    assert!(here.join("root").join(plugin.strip_prefix("/").unwrap()).is_file());

    let mut alone = configure(&source, &vendored);
    alone
        .args(["-DCMAKE_DISABLE_FIND_PACKAGE_Tenon=ON", "-DCMAKE_BUILD_TYPE=Debug"])
        .run()
        .success();
    build(&vendored, "all");
    let nowhere = INSTALLED.command("cmake").arg("--install").arg(&vendored).run().code(1);
    assert_has(&nowhere.stderr, "set PLUGINDIR");

    // Tenon is found at a later configuration of the same folder.
    configure(&source, &vendored).arg("-DCMAKE_DISABLE_FIND_PACKAGE_Tenon=OFF").run().success();
    let mut install = INSTALLED.command("cmake");
    install.arg("--install").arg(&vendored).env("DESTDIR", here.join("later")).run().success();
}
