//! Which image runs on which device, and which is preferred.

use tenon_abi::status::{INVALID_IMAGE, WRONG_ARCHITECTURE};
use tenon_formats::image::{Device, Error, Image};

use crate::build::{code_object, cubin, entry, fatbin, ptx};

fn rank(image: &[u8], device: &str) -> Result<u32, Error> {
    Ok(Image::parse(image)?.select(&Device::parse(device).unwrap())?.rank)
}

/// The devices, of those named, that an image runs on.
fn runs_on(image: &[u8], devices: &str) -> String {
    let running: Vec<_> = devices.split(' ').filter(|it| rank(image, it).is_ok()).collect();
    running.join(" ")
}

#[track_caller]
fn assert_best_first(images: &[Vec<u8>], device: &str) {
    let ranks: Vec<_> = images.iter().map(|image| rank(image, device).unwrap()).collect();
    assert!(ranks.is_sorted_by(|better, worse| better > worse), "{ranks:?}");
}

const NVIDIA: &str = "sm_80 sm_86 sm_89 sm_90 sm_100 sm_101 sm_103 sm_110 sm_120";

#[test]
fn a_cubin_runs_on_later_minor_versions_of_its_major() {
    assert_eq!(runs_on(&cubin(86), NVIDIA), "sm_86 sm_89");
    assert_eq!(runs_on(&cubin(100), NVIDIA), "sm_100 sm_103");
}

#[test]
fn ptx_runs_on_later_devices_unless_its_suffix_narrows_it() {
    assert_eq!(runs_on(&ptx("sm_101"), NVIDIA), "sm_101 sm_103 sm_110 sm_120");
    assert_eq!(runs_on(&ptx("sm_103"), NVIDIA), "sm_103 sm_110 sm_120");
    assert_eq!(runs_on(&ptx("sm_90a"), NVIDIA), "sm_90");
    assert_eq!(runs_on(&ptx("sm_100f"), NVIDIA), "sm_100 sm_103");
    assert_eq!(runs_on(&ptx("sm_103f"), NVIDIA), "sm_103");
}

#[test]
fn machine_code_beats_ptx_and_newer_beats_older() {
    let unknown = fatbin(&[entry(8, 0, 0, b"")]);
    let images = [cubin(86), cubin(80), ptx("sm_89"), ptx("sm_75"), unknown];
    assert_best_first(&images, "sm_89");
    assert_best_first(&[ptx("sm_100a"), ptx("sm_100f"), ptx("sm_100")], "sm_100");
}

#[test]
fn a_stated_feature_must_be_the_devices() {
    let devices = "gfx90a:sramecc+:xnack- gfx90a:sramecc-:xnack+ gfx90a gfx908:sramecc+:xnack-";
    let runs = |target| runs_on(&code_object(target), devices);
    assert_eq!(runs("gfx90a"), "gfx90a:sramecc+:xnack- gfx90a:sramecc-:xnack+ gfx90a");
    assert_eq!(runs("gfx90a:xnack+"), "gfx90a:sramecc-:xnack+");
    assert_eq!(runs("gfx90a:sramecc+:xnack+"), "");
}

#[test]
fn a_generic_target_covers_its_list_and_leaves_newcomers_to_the_driver() {
    let devices = "gfx906 gfx908 gfx90a gfx942 gfx1012 gfx1030 gfx1100 gfx1199 gfx1250 gfx1300";
    let runs = |target| runs_on(&code_object(target), devices);
    assert_eq!(runs("gfx9-generic"), "gfx906");
    assert_eq!(runs("gfx9-4-generic"), "gfx942");
    assert_eq!(runs("gfx10-3-generic"), "gfx1030");
    assert_eq!(runs("gfx11-generic"), "gfx1100 gfx1199");
    assert_eq!(runs("gfx12-generic"), "");
    assert_eq!(runs("gfx13-generic"), "gfx1300");
}

#[test]
fn the_devices_own_processor_beats_a_generic_target() {
    let targets = ["gfx906:sramecc+:xnack-", "gfx906:xnack-", "gfx906", "gfx9-generic:xnack-"];
    assert_best_first(&targets.map(code_object), "gfx906:sramecc+:xnack-");
}

#[test]
fn the_wrong_architecture_is_named_with_the_devices() {
    let image = fatbin(&[entry(2, 90, 0x10_0000, &cubin(90)), entry(2, 80, 0, &cubin(80))]);
    let error = rank(&image, "sm_75").unwrap_err();
    assert_eq!(error.status(), WRONG_ARCHITECTURE);
    assert_eq!(error.to_string(), "the fatbin image is for sm_80, sm_90a, and the device is sm_75");
}

#[test]
fn another_vendors_image_is_invalid() {
    assert_eq!(rank(&cubin(90), "gfx90a").unwrap_err().status(), INVALID_IMAGE);
    assert_eq!(rank(&code_object("gfx90a"), "sm_90").unwrap_err().status(), INVALID_IMAGE);
}
