//! A shared object, as the CPU plugin reads it before `dlopen`.

#![no_main]

use libfuzzer_sys::fuzz_target;
use tenon_formats::cpu_image::CpuImage;
use tenon_fuzz::{accepted, assert_within, in_linear_memory};

const STB_GNU_UNIQUE: u8 = 10;

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    let Some(image) = accepted(CpuImage::parse(bytes)) else { return };
    for symbol in image.symbols {
        assert_within(bytes, symbol.name.to_bytes_with_nul());
        // The plugin overwrites this byte in its copy.
        assert!(symbol.unique_at.is_none_or(|at| bytes[at] >> 4 == STB_GNU_UNIQUE));
    }
}
