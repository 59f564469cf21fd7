//! The check that compares random programs with a model.

use super::*;

fn failure(seed: &str) -> String {
    let args = ["--filter", "STREAM-06", "--json", "--seed", seed];
    let report = json(&Folder::new().unruly("short-fill", &args).run().code(1));
    assert_eq!(report["checks"][0]["rule"], "STREAM-06");
    text(&report["checks"][0]["actual"]).to_owned()
}

#[test]
fn a_fault_that_needs_a_combination_is_found_and_shrunk() {
    let actual = failure("1");
    assert_has(&actual, "\nseed 1, ");
    let calls: Vec<_> = actual.lines().skip(2).collect();
    let position = |call| calls.iter().position(|line| line.contains(call)).expect(&actual);
    assert!(
        position("stream_wait_event") < calls.iter().rposition(|l| l.contains("fill")).unwrap()
    );
    // Unshrunk, a program has about a hundred calls.
    assert!(calls.len() < 25, "{actual}");
}

#[test]
fn the_seed_decides_the_programs() {
    let length = |actual: String| actual.split_once("shrunk from ").unwrap().1[..3].to_owned();
    let [first, again, other] = ["1", "1", "2"].map(failure).map(length);
    assert!(first == again && first != other, "{first} {again} {other}");
}
