//! `libtenon.so.1` under tools that `make tools` installs.

use std::fs;

use tenon_test_support::{Run, command, workspace};

use self::fixture::{PREFIX, cases, in_folder};

#[path = "host/fixture.rs"]
mod fixture;

/// Runs every sixth case from each of these, so that several tests share the work.
fn under_valgrind(firsts: &[usize]) {
    let cases = cases();
    for case in firsts.iter().flat_map(|&first| cases.iter().skip(first).step_by(6)) {
        let options =
            ["--quiet", "--error-exitcode=99", "--fair-sched=yes", "--read-inline-info=no"];
        // A child abandons what its parent's threads were using.
        let forks = ["fork", "child", "descendants"].iter().any(|word| case.contains(word));
        let leak_check = if forks { "--leak-check=no" } else { "--leak-check=full" };
        let leaks = [leak_check, "--show-leak-kinds=definite", "--errors-for-leak-kinds=definite"];
        in_folder("valgrind").args(options).args(leaks).args(["./host", case]).run().success();
    }
}

#[test]
fn a_sixth_of_the_cases_are_clean_under_valgrind() {
    under_valgrind(&[0]);
}

#[test]
fn another_sixth_are_clean_under_valgrind() {
    under_valgrind(&[1]);
}

#[test]
#[ignore = "`make test-release` runs it"]
fn the_other_even_cases_are_clean_under_valgrind() {
    under_valgrind(&[2, 4]);
}

#[test]
#[ignore = "`make test-release` runs it"]
fn the_other_odd_cases_are_clean_under_valgrind() {
    under_valgrind(&[3, 5]);
}

#[test]
fn pkg_config_finds_the_plugin_folder() {
    let mut query = command("pkg-config");
    query
        .args(["--variable=plugindir", "tenon"])
        .env("PKG_CONFIG_PATH", PREFIX.join("lib/pkgconfig"));
    let folder = fs::canonicalize(query.run().success().stdout.trim()).unwrap();
    assert_eq!(folder, fs::canonicalize(PREFIX.join("lib/tenon/plugins")).unwrap());
}

#[test]
fn cmake_builds_the_example_against_the_package() {
    let folder = tempfile::tempdir().unwrap();
    let project = "
        cmake_minimum_required(VERSION 3.16)
        project(saxpy C)
        find_package(Tenon 1.0 REQUIRED)
        add_library(kernel MODULE ${EXAMPLE}/kernel.c)
        set_target_properties(kernel PROPERTIES PREFIX \"\" OUTPUT_NAME saxpy)
        target_link_libraries(kernel Tenon::headers)
        add_executable(saxpy ${EXAMPLE}/saxpy.c)
        target_link_libraries(saxpy Tenon::runtime)
        add_dependencies(saxpy kernel)
    ";
    fs::write(folder.path().join("CMakeLists.txt"), project).unwrap();
    let cmake = |args: &[&str]| command("cmake").args(args).current_dir(&folder).run().success();
    let prefix = format!("-DCMAKE_PREFIX_PATH={}", PREFIX.display());
    cmake(&[".", &prefix, &format!("-DEXAMPLE={}/examples/saxpy", workspace().display())]);
    cmake(&["--build", "."]);
    in_folder(folder.path().join("saxpy")).run().success();
}
