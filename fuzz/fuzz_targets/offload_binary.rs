//! The containers of a program's device images.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_formats::offload::Binary;
use tenon_fuzz::{accepted, assert_within, in_linear_memory};

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    if let Some(first) = accepted(Binary::parse(bytes)) {
        assert_within(&bytes[..first.size], first.image);
        assert_eq!(Binary::parse(&bytes[..first.size]).as_ref(), Ok(&first));
        assert!(Binary::parse(&bytes[..first.size - 1]).is_err());
    }
    if let Some(all) = accepted(Binary::parse_all(bytes)) {
        assert!(all.iter().map(|binary| binary.size).sum::<usize>() <= bytes.len());
    }
}
