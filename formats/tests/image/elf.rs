//! Cubins and code objects.

use tenon_formats::image::{Error, Image, MAX_NESTING};

use crate::build::{self, LAYOUT, Section, code_object_with, cubin_with, nv_info};
use crate::{contents, layout, refusal, targets};

fn layout_of(image: &[u8]) -> Option<Vec<(u32, u32)>> {
    layout(contents(image).unwrap().unwrap().kernel(b"k").unwrap())
}

#[test]
fn a_cubin_names_its_target_in_the_way_of_its_abi_version() {
    assert_eq!(targets(&cubin_with(7, 0x4b_055a, vec![])), ["sm_90"]);
    assert_eq!(targets(&cubin_with(7, 0x5a_0d5a, vec![])), ["sm_90a"]);
    assert_eq!(targets(&cubin_with(8, 0x600_6402, vec![])), ["sm_100"]);
    assert_eq!(targets(&cubin_with(8, 0x600_640a, vec![])), ["sm_100a"]);
}

#[test]
fn an_elf_file_of_an_unknown_version_is_left_to_the_driver() {
    for image in [cubin_with(9, 90, vec![nv_info(0x17)]), code_object_with(5, vec![0xc1])] {
        assert_eq!(targets(&image), ["a target that only the driver can read"]);
        assert_eq!(contents(&image), Ok(None));
    }
}

#[test]
fn parameters_are_in_order_and_without_the_hidden_ones() {
    assert_eq!(layout_of(&build::cubin(90)).unwrap(), LAYOUT);
    assert_eq!(layout_of(&build::code_object("gfx90a")).unwrap(), LAYOUT);
}

#[test]
fn a_code_object_tells_its_version_and_where_its_hidden_arguments_end() {
    for version in 3..=6 {
        let image = code_object_with(version - 2, build::metadata("gfx90a"));
        let member = &tenon_formats::image::Image::parse(&image).unwrap().members[0];
        assert_eq!(member.code_object_version(), Some(version.into()));
        assert_eq!(member.contents().unwrap().unwrap().kernels[0].hidden.end, 24);
    }
}

#[test]
fn parameters_in_an_unknown_attribute_are_unknown_and_not_absent() {
    assert_eq!(layout_of(&cubin_with(8, 90 << 8, vec![nv_info(0x7e)])), None);
}

#[test]
fn a_section_that_ends_past_the_file_is_refused() {
    let mut image = build::cubin(90);
    let size_of_last_section = image.len() - 32;
    image[size_of_last_section..][..8].fill(0xff);
    assert!(matches!(Image::parse(&image), Err(Error::Truncated { needed: u64::MAX, .. })));
}

#[test]
fn a_code_object_that_cannot_be_loaded_says_why() {
    let mut unlinked = build::code_object("gfx90a");
    unlinked[16] = 1;
    assert!(refusal(&unlinked).ends_with("has not been linked"));

    let mut metadata = build::metadata("gfx90a");
    metadata.pop();
    assert!(refusal(&code_object_with(3, metadata)).ends_with("its metadata is cut short"));
}

#[test]
fn metadata_may_nest_up_to_the_limit() {
    let nested = |depth| code_object_with(3, [vec![0x91; depth], b"\xa1x".to_vec()].concat());
    contents(&nested(MAX_NESTING)).unwrap();
    for depth in [MAX_NESTING + 1, 1 << 20] {
        assert!(refusal(&nested(depth)).ends_with("at most 32 levels of nesting"));
    }
}

#[test]
fn many_sections_that_share_one_long_name_are_refused() {
    let long = "n".repeat(1 << 16);
    let section = |name| Section { name, kind: 0x7000_0000, bytes: vec![] };
    let sections = [&*long].into_iter().chain([""; 100]).map(section).collect();
    let mut image = cubin_with(8, 90 << 8, sections);
    contents(&image).unwrap();
    let headers = image.len() - 101 * 64;
    for header in image[headers..].chunks_mut(64) {
        header[..4].copy_from_slice(&3_u32.to_le_bytes());
    }
    assert!(refusal(&image).ends_with("at most 8 times its size in overlapping parts"));
}
