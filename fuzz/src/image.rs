//! The check of a GPU image, which is the same in every format.

use libfuzzer_sys::Corpus;
use tenon_formats::image::{Device, Format, Image, identify};

use crate::{accepted, assert_within, in_linear_memory};

const DEVICES: [&str; 4] = ["sm_75", "sm_120", "gfx90a:sramecc+:xnack-", "gfx1199"];

/// Reads an image as a plugin does. One of another format is left to that format's target.
pub fn check(format: Format, bytes: &[u8]) -> Corpus {
    if identify(bytes) != Some(format) {
        return Corpus::Reject;
    }
    in_linear_memory(bytes, || {
        let Some(image) = accepted(Image::parse(bytes)) else { return };
        assert_eq!(image.format, format);
        for member in &image.members {
            assert_within(bytes, member.bytes);
            member.is_stripped();
            member.undefined_symbol();
            member.code_object_version();
            accepted(member.check_linking());
            let Some(contents) = accepted(member.contents()).flatten() else { continue };
            for kernel in &contents.kernels {
                assert_eq!(contents.kernel(kernel.name.as_bytes()).unwrap().name, kernel.name);
                assert!(kernel.required_block.is_none_or(|block| !block.contains(&0)));
                // The plugin writes these 4 bytes into a block that ends where the last one does.
                assert!(kernel.hidden.shared_size.is_none_or(|at| at + 4 <= kernel.hidden.end));
            }
            for global in &contents.globals {
                assert_eq!(contents.global(global.name.as_bytes()).unwrap().name, global.name);
            }
        }
        for device in DEVICES {
            if let Some(choice) = accepted(image.select(&Device::parse(device).unwrap())) {
                assert!(choice.rank > 0);
            }
        }
    });
    Corpus::Keep
}
