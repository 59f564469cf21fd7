use std::collections::BTreeMap;
use std::path::Path;

use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use tenon_abi::Version;
use tenon_loader::{Code, Manifest, Policy};

use crate::{built_in, gate, manifest, must_not_run};

const POLICY: &str = "schema = 1\nabi-min = '1.0'\ndefault = 'deny'\n[plugins.acme]\n\
                      version = '>=1.2, <3'\ndeny = ['=1.4.2']\nreason = 'why'\nenabled = true\n";

fn policy(texts: &[&str]) -> Policy {
    let mut policy = Policy::default();
    texts.iter().for_each(|text| policy.add_text(Path::new("p"), text.as_bytes()).unwrap());
    policy
}

/// `text` with a few bytes overwritten, often by ones that mean something in TOML.
fn mutated(text: String) -> impl Strategy<Value = Vec<u8>> {
    let byte = prop_oneof![any::<u8>(), prop::sample::select(b"[]{}=.,'\"\\#\n\r\0 019".to_vec())];
    prop::collection::vec((any::<Index>(), byte), 0..4).prop_map(move |edits| {
        let mut bytes = text.clone().into_bytes();
        edits.into_iter().for_each(|(at, byte)| *at.get_mut(&mut bytes) = byte);
        bytes
    })
}

fn any_policy() -> impl Strategy<Value = String> {
    "(abi-min = '1\\.[01]'\n)?(default = '(allow|deny)'\n)?(\\[plugins\\.(acme|other)\\]\n\
     (version = '[<>=~^][1-3]'\n)?(deny = \\['[<>=][1-3]'\\]\n)?(enabled = (true|false)\n)?)?"
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        cases: 512,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_manifest_reads_back_in_any_order_and_with_any_padding(
        name in "[a-z0-9][a-z0-9-]{0,31}",
        formats in prop::collection::vec("[a-z-]{1,9}", 0..4),
        (oldest, more) in (0..99_u16, 0..99_u16),
        order in Just(Vec::from_iter(0..7)).prop_shuffle(),
        padding in 0..9_usize,
    ) {
        let lines = [
            format!("name = '{name}'"),
            "version = '1.2.3-rc.1'".into(),
            format!("abi = '1.{}'", oldest + more),
            format!("abi-min = '1.{oldest}'"),
            "layouts = {}".into(),
            format!("formats = {formats:?}"),
            "unknown = [{ key = 99999999999999999999 }]".into(),
        ];
        let text: String = order.iter().map(|&at: &usize| format!("{}\n", lines[at])).collect();
        let read = Manifest::parse((text + &"\0".repeat(padding)).as_bytes()).unwrap();
        prop_assert_eq!((read.name, read.formats), (name, formats));
        prop_assert_eq!((read.abi_min.minor, read.abi.minor), (oldest, oldest + more));
    }

    #[test]
    fn a_damaged_manifest_is_an_error_or_still_keeps_the_rules(bytes in mutated(manifest())) {
        match Manifest::parse(&bytes) {
            Ok(read) => {
                prop_assert!(read.abi_min <= read.abi && read.abi_min.major == read.abi.major);
                prop_assert!(read.name.bytes().all(|b| b == b'-' || b.is_ascii_alphanumeric()));
            }
            Err(error) => prop_assert!(!error.to_string().is_empty()),
        }
    }

    #[test]
    fn a_damaged_policy_names_a_line_that_it_has(bytes in mutated(POLICY.into())) {
        if let Err(error) = Policy::default().add_text(Path::new("p"), &bytes) {
            let lines = 1..=bytes.split(|&byte| byte == b'\n').count();
            let is_binary = error.message.contains("binary");
            prop_assert!(is_binary || error.line.is_some_and(|it| lines.contains(&it)), "{error}");
        }
    }

    #[test]
    fn two_policies_accept_exactly_what_both_do(first in any_policy(), second in any_policy()) {
        let accepts = |texts: &[&str]| {
            let mut gate = gate();
            gate.policy = policy(texts);
            gate.judge(built_in(manifest(), must_not_run)).is_accepted()
        };
        prop_assert_eq!(accepts(&[&first, &second]), accepts(&[&first]) && accepts(&[&second]));
    }

    #[test]
    fn the_agreed_version_is_the_highest_that_both_have_with_equal_fingerprints(
        (host, oldest, more) in (0..6_u16, 0..4_u16, 0..4_u16),
        is_equal in any::<[bool; 8]>(),
        major in prop_oneof![9 => Just(1), 1 => Just(2)],
    ) {
        let mut gate = gate();
        gate.host.runtime.abi = Version::new(1, host);
        gate.host.runtime.layouts =
            BTreeMap::from_iter((0..=host).map(|minor| (Version::new(1, minor), "true".into())));
        let newest = oldest + more;
        let mut text = format!(
            "name = 'a'\nversion = '1.0.0'\nformats = []\n\
             abi = '{major}.{newest}'\nabi-min = '{major}.{oldest}'\n[layouts]\n"
        );
        for (minor, is_equal) in is_equal.iter().enumerate() {
            text += &format!("'{major}.{minor}' = '{is_equal}'\n");
        }

        let common = (0..8).filter(|&it| it >= oldest && it <= newest && it <= host);
        let expected = match common.filter(|&minor| is_equal[usize::from(minor)]).max() {
            _ if major != 1 => Err(Code::AbiMajor),
            Some(minor) => Ok(Version::new(1, minor)),
            None if oldest > host => Err(Code::HostTooOld),
            None => Err(Code::Layout),
        };
        let verdict = gate.judge(built_in(text, must_not_run)).verdict;
        prop_assert_eq!(verdict.map_err(|reason| reason.code), expected);
    }
}

#[test]
fn deep_nesting_is_refused_on_a_small_stack() {
    let key = format!("{}a", "a.".repeat(20));
    // The parser goes on after a fault, so the broken forms would nest as deep as the whole one.
    let levels = ["=", "\n=", "=]", "=[", "=[}"].map(|rest| format!("{{{key}{rest}"));
    let nested = levels.iter().map(|level| format!("a = {}", level.repeat(70))).chain([
        format!("a = {}", "[".repeat(16000)),
        format!("a = {}", "{a=".repeat(5000)),
        format!("{}a = 1", "a.".repeat(7000)),
        format!("[{}a]", "a.".repeat(7000)),
    ]);
    let nested: Vec<_> = nested.collect();
    let thread = std::thread::Builder::new().stack_size(256 << 10).spawn(|| {
        for nested in nested {
            let error = Manifest::parse((manifest() + &nested).as_bytes()).unwrap_err();
            assert!(error.to_string().contains("nested more than 32 deep"), "{error}");
            let error = Policy::default().add_text(Path::new("p"), nested.as_bytes()).unwrap_err();
            assert!(error.message.contains("nested more than 32 deep"), "{error}");
        }
    });
    thread.unwrap().join().unwrap();
}

#[test]
fn only_depth_counts_towards_the_limit_of_nesting() {
    let parse = |unknown: String| Manifest::parse((manifest() + &unknown).as_bytes());
    let arrays = |depth| format!("a = {}{}", "[".repeat(depth), "]".repeat(depth));
    assert!(parse(arrays(32)).is_ok() && parse(arrays(33)).is_err());
    parse(format!("a = [{}]", "{ b.c = [1.5], d.e = 2.5 },\n".repeat(100))).unwrap();
    parse(format!("a = '{0}' # {0}", "[{.".repeat(100))).unwrap();
    parse("[[a.b]]\nc.d = 1.5\n".repeat(100)).unwrap();
}
