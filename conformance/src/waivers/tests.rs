use proptest::prelude::*;
use proptest::test_runner::RngSeed;

use super::*;

const SAMPLE: &str = "schema = 1\n\n[[waiver]]\nrule = \"POOL-05\"\nreason = \"\"\"\nold\ndriver\"\"\"\n\n\
                      [[waiver]]\ncheck = \"a-check\"\nreason = 'slow'\n";

#[track_caller]
fn refused(text: impl AsRef<[u8]>, line: usize, part: &str) {
    let error = parse(text.as_ref()).unwrap_err();
    assert!(error.line == line && error.message.contains(part), "{error}");
}

#[test]
fn a_file_saved_on_windows_reads_as_a_clean_one() {
    let expected = [
        Waiver { scope: Scope::Rule("POOL-05".into()), reason: "old\ndriver".into(), line: 4 },
        Waiver { scope: Scope::Check("a-check".into()), reason: "slow".into(), line: 10 },
    ];
    for text in [SAMPLE.to_owned(), format!("\u{feff}{}", SAMPLE.replace('\n', "\r\n"))] {
        assert_eq!(parse(text.as_bytes()).unwrap(), expected);
    }
}

#[test]
fn an_empty_file_waives_nothing() {
    assert_eq!(parse(b"# none left\n").unwrap(), []);
}

#[test]
fn each_fault_is_named_with_its_line() {
    refused(SAMPLE.replace("reason = 'slow'", "resaon = 'slow'"), 11, "`resaon`");
    refused(SAMPLE.replace("[[waiver]]", "[[waivers]]"), 3, "`waivers`");
    refused(SAMPLE.replace("reason = 'slow'", ""), 9, "needs a `reason`");
    refused(SAMPLE.replace("'slow'", "' '"), 9, "needs a `reason`");
    refused(SAMPLE.replace("check = \"a-check\"", ""), 9, "either `check` or `rule`");
    refused(format!("{SAMPLE}rule = 'MEM-01'"), 9, "not both");
    refused(SAMPLE.replace("check = \"a-check\"", "rule = 'pool-05'"), 10, "waived on line 4");
    refused(b"schema = 1\n# caf\xe9\n", 2, "UTF-8");
}

#[test]
fn a_later_schema_is_named_before_its_keys_are_judged() {
    refused("expires = 2030-01-01\nschema = 2\n", 2, "schema 2 is not known");
    refused("schema = '1'", 1, "this tenon reads `schema = 1`");
}

#[test]
fn size_and_nesting_are_limited() {
    refused("#".repeat(MAX_SIZE + 1), 1, "256 KiB");
    refused(format!("waiver = {}", "[".repeat(100_000)), 1, "nested");
    refused(format!("{}a = 1", "a.".repeat(100_000)), 1, "nested");
    refused(format!("\nschema = {}", "{a.a.a.a.a.a.a.a = ".repeat(8)), 2, "nested");
}

#[test]
fn a_pasted_no_break_space_is_named() {
    let error = parse("[[waiver]]\nrule\u{a0}= 'POOL-05'".as_bytes()).unwrap_err().to_string();
    assert!(
        error.starts_with("line 2:") && error.contains("column 5 is a no-break space"),
        "{error}"
    );
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn what_is_written_is_read_back(
        entries in prop::collection::btree_map("[a-z][a-z0-9-]{0,12}", "[a-z](?s:.){0,20}[a-z]", 0..6),
        newline in "\n|\r\n",
        mark in "\u{feff}?",
    ) {
        let mut text = format!("{mark}schema = 1{newline}");
        let mut expected = Vec::new();
        for (index, (id, reason)) in entries.into_iter().enumerate() {
            let escaped: String = reason.chars().map(|c| format!("\\U{:08x}", c as u32)).collect();
            text += &format!("[[waiver]]{newline}check = '{id}'{newline}reason = \"{escaped}\"{newline}");
            let reason = reason.replace("\r\n", "\n");
            expected.push(Waiver { scope: Scope::Check(id), reason, line: 3 + 3 * index });
        }
        prop_assert_eq!(parse(text.as_bytes()), Ok(expected));
    }

    #[test]
    fn a_damaged_file_gives_waivers_with_reasons_or_a_line_that_it_has(
        edits in prop::collection::vec((0..SAMPLE.len(), 0..8usize, any::<Option<u8>>()), 1..4),
    ) {
        let mut bytes = SAMPLE.as_bytes().to_vec();
        for (at, removed, inserted) in edits {
            bytes.splice(at.min(bytes.len())..(at + removed).min(bytes.len()), inserted);
        }
        match parse(&bytes) {
            Ok(waivers) => prop_assert!(waivers.iter().all(|waiver| !waiver.reason.is_empty())),
            Err(error) => {
                let lines = bytes.split(|&byte| byte == b'\n').count();
                prop_assert!((1..=lines).contains(&error.line) && !error.message.is_empty());
            }
        }
    }
}

#[test]
fn a_pasted_dash_in_an_id_is_named_and_a_pasted_quote_in_a_comment_is_not() {
    let error = |text: &str| parse(text.as_bytes()).unwrap_err().to_string();
    let dash = error("[[waiver]]\nrule = 'MEM\u{2011}03'\nreason = 'x'");
    assert!(dash.starts_with("line 2") && dash.contains("a dash (U+2011)"), "{dash}");
    let quote = error("[[waiver]]\nrlue = 'MEM-03' # it\u{2019}s ours");
    assert!(quote.contains("rlue") && !quote.contains("curly"), "{quote}");
}
