//! Fatbins and bundles.

use tenon_formats::image::{Device, Error, Format, Image, MAX_MEMBERS};

use crate::build::{AMD, HOST, bundle, code_object, cubin, entry, fatbin, ptx};
use crate::{contents, refusal, targets};

#[test]
fn a_compressed_member_has_a_target_and_no_contents() {
    let image = fatbin(&[entry(1, 100, 0x20_8011, b"squeezed")]);
    assert_eq!(targets(&image), ["sm_100f"]);
    assert_eq!(contents(&image), Ok(None));
}

#[test]
fn a_member_of_an_unknown_kind_is_the_last_resort() {
    let bytes = fatbin(&[entry(8, 90, 0, b"bitcode"), entry(1, 90, 0, &ptx("sm_90"))]);
    let image = Image::parse(&bytes).unwrap();
    let chosen = |sm| image.select(&Device::Sm(sm)).unwrap().member.format;
    assert_eq!([chosen(90), chosen(75)], [Format::Ptx, Format::Fatbin]);
}

#[test]
fn a_member_that_is_cut_short_damages_its_container() {
    let (cubin, code_object) = (cubin(90), code_object("gfx90a"));
    for image in [
        fatbin(&[entry(1, 75, 0, &ptx("sm_75")), entry(2, 90, 0, &cubin[..cubin.len() - 1])]),
        bundle(&[(HOST, 0), (AMD, 1)], &[b"", &code_object[..code_object.len() - 1]]),
    ] {
        assert!(refusal(&image).contains("is damaged: in member 1, the"));
    }
}

#[test]
fn a_bundle_without_amd_code_is_for_no_gpu() {
    let bytes = bundle(&[(HOST, 0), ("openmp-nvptx64-nvidia-cuda--sm_90", 1)], &[b"x", &cubin(90)]);
    let error =
        Image::parse(&bytes).unwrap().select(&Device::parse("gfx90a").unwrap()).unwrap_err();
    assert!(error.to_string().ends_with("is for no GPU, and the device is gfx90a"));
}

#[test]
fn a_container_may_have_members_up_to_the_limit() {
    let fat = |count| fatbin(&vec![entry(8, 0, 0, b"x"); count]);
    let bundled = |count| bundle(&vec![(AMD, 0); count], &[b"x"]);
    for container in [&fat as &dyn Fn(usize) -> Vec<u8>, &bundled] {
        assert_eq!(Image::parse(&container(MAX_MEMBERS)).unwrap().members.len(), MAX_MEMBERS);
        assert!(refusal(&container(MAX_MEMBERS + 1)).ends_with("at most 4096 members"));
    }
}

#[test]
fn many_entries_that_share_one_large_member_are_refused() {
    let image = bundle(&[(AMD, 0); 100], &[&[b' '; 1 << 16]]);
    assert!(matches!(Image::parse(&image), Err(Error::PastLimit { limit: 8, .. })));
}
