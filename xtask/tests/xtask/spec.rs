//! The parts of the specification that are not generated agree with the headers.

use std::fmt::Write;
use std::fs;

use tenon_test_support::{Cc, workspace};

fn section(heading: &str) -> String {
    let page = fs::read_to_string(workspace().join("docs/spec.md")).unwrap();
    let (_, rest) = page.split_once(&format!("\n### {heading}\n")).unwrap();
    rest.split("\n### ").next().unwrap().to_owned()
}

fn code<'a>(section: &'a str, language: &str) -> &'a str {
    section.split(&format!("```{language}\n")).nth(1).unwrap().split("```").next().unwrap()
}

#[test]
fn the_cpu_grid_example_builds_and_its_tables_are_those_of_the_header() {
    let text = section("`cpu-grid`");
    let mut source = code(&text, "c").to_owned();
    let tables: Vec<_> = text.split("\n\n").filter(|it| it.starts_with("| Offset")).collect();
    assert_eq!(tables.len(), 2);
    for (table, name) in tables.into_iter().zip(["tenon_cpu_kernel", "tenon_cpu_blocks"]) {
        let mut end = 0;
        for row in table.lines().skip(2) {
            let cells: Vec<_> = row.split('|').map(|cell| cell.trim().trim_matches('`')).collect();
            let [offset, size] = [cells[1], cells[2]].map(|cell| cell.parse::<u32>().unwrap());
            let field = cells[3].split([')', '[']).next().unwrap();
            let field = field.rsplit([' ', '*']).next().unwrap();
            let (stated, actual) =
                (format!("((struct {{ {}; }} *)0)", cells[3]), format!("(({name} *)0)"));
            writeln!(
                source,
                "_Static_assert(offsetof({name}, {field}) == {offset} && sizeof {actual}->{field} == {size} && \
                 __builtin_types_compatible_p(__typeof__({stated}->{field}), __typeof__({actual}->{field})), \"\");"
            )
            .unwrap();
            end = offset + size;
        }
        writeln!(source, "_Static_assert(sizeof({name}) == {end}, \"\");").unwrap();
    }
    let folder = tempfile::tempdir().unwrap();
    Cc::c().source(folder.path().join("grid.c"), &source).shared(folder.path().join("grid.so"));
}

#[test]
fn the_example_manifest_is_one_that_the_gate_reads() {
    let text = section("The manifest");
    let manifest = tenon_formats::plugin::Manifest::parse(code(&text, "toml").as_bytes()).unwrap();
    assert_eq!((manifest.name.as_str(), manifest.layouts.len()), ("acme", 1));
}
