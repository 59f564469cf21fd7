//! A compressed bundle, as the AMDGPU plugin decompresses it and chooses its code.

#![no_main]

use libfuzzer_sys::{Corpus, fuzz_target};
use tenon_formats::image::{Compressed, Device};
use tenon_fuzz::{accepted, assert_within};

// The module alone, since the plugin is a shared object that needs a driver.
#[path = "../../plugins/amdgpu/src/image.rs"]
mod image;

/// What that module asks of HIP.
mod driver {
    pub struct Driver {
        pub release: (i32, i32),
    }

    impl Driver {
        pub fn name(&self) -> String {
            format!("HIP {:?}", self.release)
        }
    }
}

/// Memory follows the length that a bundle claims, not its own, so larger claims are left out.
const MOST_CLAIMED: u64 = 1 << 20;

fuzz_target!(|bytes: &[u8]| -> Corpus {
    match accepted(Compressed::parse(bytes)).flatten() {
        Some(header) if header.length <= MOST_CLAIMED => check(bytes, header),
        _ => return Corpus::Reject,
    }
    Corpus::Keep
});

fn check(bytes: &[u8], header: Compressed) {
    assert_within(bytes, header.data);
    let Some(bundle) = accepted(image::decompressed(bytes)) else { return };
    assert_eq!(bundle.len() as u64, header.length);
    let device = Device::parse("gfx90a:sramecc+:xnack-").unwrap();
    for release in [(6, 0), (7, 0)] {
        if let Some(code) = accepted(image::choose(&bundle, &driver::Driver { release }, &device)) {
            assert_within(&bundle, code.member.bytes);
            let is_readable = matches!(code.member.code_object_version(), Some(3..=6));
            assert!(code.rank > 0 && (code.contents.is_some() || !is_readable));
        }
    }
}
