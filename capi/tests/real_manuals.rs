//! The man pages as `man` finds and sets them.

use std::fs;

use tenon_test_support::{Run, command, stage, workspace};

#[test]
fn man_shows_each_exported_function_under_its_own_name_without_warnings() {
    let pages = stage(&["capi-manuals"]).join("share/man");
    let script = fs::read_to_string(workspace().join("capi/libtenon.map")).unwrap();
    let names = script.lines().filter_map(|line| line.trim().strip_suffix(';'));
    let names: Vec<_> = names.filter(|name| name.starts_with("tenon_")).collect();
    assert!(names.contains(&"tenon_init"));
    let mut shown = std::collections::BTreeMap::new();
    for name in names.into_iter().chain(["libtenon"]) {
        let file = fs::canonicalize(pages.join(format!("man3/{name}.3"))).expect(name);
        let page = shown.entry(file).or_insert_with(|| {
            let mut man = command("man");
            man.args(["--warnings", "-E", "ascii", "-M"]).arg(&pages).args(["3", name]);
            let page = man.env("MANWIDTH", "80").env("LC_ALL", "C").run().success();
            assert_eq!(page.stderr, "");
            page.stdout
        });
        let expected = if name == "libtenon" { "TENON_INIT(".into() } else { format!("{name}(") };
        assert!(page.contains(&expected), "{name}: {page}");
    }
}
