use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use serde_json::{Value, json};

use super::*;

static RELEASED: LazyLock<Snapshot> = LazyLock::new(|| {
    let path = tenon_test_support::workspace().join("abi/snapshots/1.0.json");
    Snapshot::parse(&fs::read(path).unwrap()).unwrap()
});

fn with_items(items: Value) -> Vec<u8> {
    let snapshot = json!({ "schema": 1, "interface": "plugin", "version": "1.0", "items": items });
    snapshot.to_string().into()
}

fn with_struct(name: &str, fields: &[&str]) -> Result<Snapshot, String> {
    let field = |name| json!({ "name": name, "offset": 0, "size": 4, "type": "int" });
    let fields: Vec<_> = fields.iter().map(field).collect();
    let item =
        json!({ "kind": "struct", "size": 4, "alignment": 4, "growable": true, "fields": fields });
    Snapshot::parse(&with_items(json!({ name: item }))).map_err(|error| error.to_string())
}

#[test]
fn names_that_would_make_a_diff_quadratic_are_refused() {
    let (longest, too_long) = ("é".repeat(MAX_NAME / 2), "a".repeat(MAX_NAME + 1));
    with_struct(&longest, &[&longest, "b"]).unwrap();
    assert!(with_struct(&too_long, &[]).unwrap_err().contains("longer than 256 bytes"));
    assert!(with_struct("s", &[&too_long]).unwrap_err().contains("longer than 256 bytes"));
    assert!(with_struct("s", &["a", "b", "a"]).unwrap_err().contains("`s` has two fields `a`"));
}

#[test]
fn deep_nesting_is_refused_in_a_declaration_and_skipped_elsewhere() {
    let deep = "[".repeat(100_000) + &"]".repeat(100_000);
    let text = String::from_utf8(with_items(json!({ "h": { "kind": "handle" } }))).unwrap();
    let before = |key: &str| text.replace(key, &format!("\"unknown\":{deep},{key}"));
    let error = Snapshot::parse(before("\"kind\"").as_bytes()).unwrap_err();
    assert!(error.to_string().contains("recursion limit"), "{error}");
    assert_eq!(Snapshot::parse(before("\"items\"").as_bytes()).unwrap().items.len(), 1);
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 1000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_damaged_declaration_is_refused_or_reads_back_and_differs_both_ways(
        item: Index,
        edits in prop::collection::vec((any::<Index>(), select(b"{}[]\",:\\019az".to_vec())), 0..3),
    ) {
        let (name, item) = RELEASED.items.iter().nth(item.index(RELEASED.items.len())).unwrap();
        let mut bytes = with_items(json!({ name: item }));
        let old = Snapshot::parse(&bytes).unwrap();
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        if let Ok(new) = Snapshot::parse(&bytes) {
            prop_assert_eq!(&Snapshot::parse(&serde_json::to_vec(&new).unwrap()).unwrap(), &new);
            prop_assert_eq!(diff(&old, &new).is_empty(), diff(&new, &old).is_empty());
            prop_assert!(new != old || diff(&old, &new).is_empty());
        }
    }
}
