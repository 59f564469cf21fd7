use tenon_test_support::Run;

use crate::fixture::*;

fn deps(bytes: Vec<u8>, options: &str) -> String {
    let here = Scratch::new();
    here.write("a.so", bytes);
    let run = here.tenon(&format!("deps a.so --format {options}")).run().success();
    assert!(!here.a_plugin_ran());
    run.stdout
}

#[test]
fn a_plugin_depends_on_its_oldest_abi_and_its_extensions() {
    let file = || foreign(plugin(&["abi = '1.9'", "abi-min = '1.2'", "needs = ['trace/1']"]));
    assert_eq!(deps(file(), "deb"), "Depends: tenon-abi-1 (>= 1.2), tenon-ext-trace-1\n");
    assert_eq!(deps(file(), "rpm"), "Requires: tenon-abi-1 >= 1.2, tenon-ext-trace-1\n");
    assert_eq!(deps(file(), "rpm --requires"), "tenon-abi-1 >= 1.2\ntenon-ext-trace-1\n");
    assert_eq!(deps(file(), "rpm --provides"), "");
    assert_says(deps(file(), "deb --json"), &["\"tenon-abi-1 (>= 1.2)\""]);
}

#[test]
fn a_runtime_provides_its_abi_and_its_extensions() {
    assert_eq!(deps(runtime(), "deb"), "Provides: tenon-abi-1 (= 1.1), tenon-ext-trace-1\n");
    assert_eq!(deps(runtime(), "rpm --provides"), "tenon-abi-1 = 1.1\ntenon-ext-trace-1\n");
}

#[test]
fn a_plugin_for_two_majors_takes_either() {
    let (one, two) =
        (manifest(&["needs = ['x/1']"]), manifest(&["abi = '2.0'", "abi-min = '2.0'"]));
    let file = || noted(&[(1, one.as_bytes()), (1, two.as_bytes())]);
    assert_eq!(
        deps(file(), "deb --requires"),
        "tenon-abi-1 (>= 1.0) | tenon-abi-2 (>= 2.0)\ntenon-abi-2 (>= 2.0) | tenon-ext-x-1\n"
    );
    assert_says(deps(file(), "rpm"), &["(tenon-abi-1 >= 1.0 or tenon-abi-2 >= 2.0)"]);
}

#[test]
fn a_manifest_for_another_major_needs_only_its_abi() {
    let file = noted(&[(1, manifest(&[]).as_bytes()), (1, b"abi = '2.1'")]);
    assert_eq!(deps(file, "deb"), "Depends: tenon-abi-1 (>= 1.0) | tenon-abi-2 (>= 2.1)\n");
}

#[test]
fn one_bad_file_gives_no_relations_at_all() {
    let here = Scratch::new();
    here.write("good.so", plugin(&[]));
    for (bytes, why) in [(noted(&[]), "no manifest"), (plugin(&["needs = ['a, b']"]), "\"a, b\"")] {
        here.write("bad.so", bytes);
        let run = here.tenon("deps --format deb good.so bad.so").run().code(1);
        assert_eq!(run.stdout, "");
        assert_says(run.stderr, &["bad.so", why]);
    }
}
