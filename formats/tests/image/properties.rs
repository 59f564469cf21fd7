//! What holds for every image, and for whatever can be made of one.

use proptest::prelude::*;
use proptest::sample::{Index, select};
use proptest::test_runner::RngSeed;
use tenon_formats::image::{Device, DriverCopy, Error, Image, extent, identify};

use crate::{build, contents, corrupt, layout};

#[test]
fn every_truncation_of_a_binary_image_is_refused() {
    for image in build::binaries() {
        for length in 0..image.len() {
            let error = Image::parse(&image[..length]).unwrap_err();
            let expected = matches!(error, Error::Truncated { .. } | Error::Unrecognised { .. });
            assert!(expected, "at {length} of {}: {error}", image.len());
        }
    }
}

#[test]
fn the_extent_is_found_without_reading_past_it() {
    for image in build::binaries() {
        assert_eq!(extent(|offset, length| &image[offset..][..length]), Some(image.len()));
    }
    let text = build::ptx("sm_75");
    assert_eq!(extent(|offset, length| &text[offset..][..length]), None);
}

fn samples() -> Vec<Vec<u8>> {
    [build::binaries(), vec![build::ptx("sm_90a, debug")]].concat()
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_corrupt_image_is_refused_or_keeps_its_members_within_it(
        mut image in select(samples()),
        edits in prop::collection::vec((any::<Index>(), any::<u8>(), 1..9_usize), 1..5),
    ) {
        corrupt(&mut image, edits);
        if let Ok(parsed) = Image::parse(&image) {
            prop_assert_eq!(identify(&image), Some(parsed.format));
            for member in &parsed.members {
                let (whole, part) = (image.as_ptr_range(), member.bytes.as_ptr_range());
                prop_assert!(whole.start <= part.start && part.end <= whole.end);
                _ = (member.contents(), member.is_stripped(), member.check_linking());
            }
            for device in ["sm_90", "gfx90a:xnack-"] {
                _ = parsed.select(&Device::parse(device).unwrap());
            }
        }
    }

    #[test]
    fn ptx_parameters_are_laid_out_as_a_c_struct(
        params in prop::collection::vec((0..4_u32, 0..5_u32, 1..9_u32), 0..8),
    ) {
        let (mut text, mut expected, mut end) = (Vec::new(), Vec::new(), 0_u32);
        for (element, alignment, count) in params {
            let (element, alignment) = (1 << element, 1 << alignment);
            text.push(format!(".param .align {alignment} .b{} p[{count}]", 8 * element));
            let offset = end.next_multiple_of(u32::max(element, alignment));
            end = offset + element * count;
            expected.push((offset, element * count));
        }
        let text = format!(".version 8.0 .entry k({}) {{}}", text.join(","));
        let contents = contents(text.as_bytes()).unwrap().unwrap();
        prop_assert_eq!(layout(&contents.kernels[0]), Some(expected));
    }

    #[test]
    fn a_drivers_copy_is_aligned_and_terminated(image in prop::collection::vec(any::<u8>(), 0..40)) {
        let copy = DriverCopy::new(&image).unwrap();
        prop_assert_eq!(copy.as_ptr().addr() % 16, 0);
        // SAFETY: the copy is one byte longer than the image.
        let copied = unsafe { std::slice::from_raw_parts(copy.as_ptr().cast::<u8>(), image.len() + 1) };
        prop_assert_eq!(copied, [&image[..], &[0]].concat());
    }
}
