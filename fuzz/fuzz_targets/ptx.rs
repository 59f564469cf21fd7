//! NVIDIA's assembly text.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use tenon_formats::image::Format;

fuzz_target!(|bytes: &[u8]| -> Corpus { tenon_fuzz::image::check(Format::Ptx, bytes) });
