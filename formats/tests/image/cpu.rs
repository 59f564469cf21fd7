//! Shared objects for the CPU plugin, whole and damaged.

use std::fs;
use std::sync::LazyLock;

use object::LittleEndian as LE;
use object::elf::{FileHeader64, SHT_GNU_HASH};
use object::read::elf::{FileHeader, SectionHeader};
use proptest::prelude::*;
use proptest::sample::Index;
use proptest::test_runner::RngSeed;
use tenon_formats::cpu_image::{CpuImage, Error};
use tenon_test_support::{Cc, workspace};

/// With each kind of hash table, and so little padding that most changes hit a table.
static IMAGES: LazyLock<[Vec<u8>; 2]> = LazyLock::new(|| {
    let folder = tempfile::tempdir().unwrap();
    ["gnu", "sysv"].map(|style| {
        let cc = Cc::c().arg(workspace().join("conformance/kernels/globals.c"));
        let link = format!("-Wl,-z,norelro,-z,noseparate-code,--hash-style={style}");
        let image = cc.args(["-s", "-nostdlib", &link]).shared(folder.path().join(style));
        fs::read(image).unwrap()
    })
});

#[test]
fn a_cpu_image_gives_its_symbols_and_no_part_of_it_passes() {
    for image in &*IMAGES {
        let symbols = CpuImage::parse(image).unwrap().symbols;
        assert!(symbols.iter().any(|it| it.name == c"kit_bytes" && it.size == 37));
        for length in 4..image.len() {
            let error = CpuImage::parse(&image[..length]).unwrap_err();
            assert!(matches!(error, Error::Truncated { .. }), "at {length}: {error}");
        }
    }
}

#[test]
fn a_hash_table_that_counts_past_32_bits_is_damaged() {
    let mut image = IMAGES[0].clone();
    let sections = FileHeader64::<LE>::parse(&*image).unwrap().section_headers(LE, &*image);
    let table = sections.unwrap().iter().find(|it| it.sh_type(LE) == SHT_GNU_HASH).unwrap();
    let table = table.sh_offset(LE) as usize;
    let first_bucket = table + 16 + 8 * usize::from(image[table + 8]);
    for first_symbol in [table + 4, first_bucket] {
        image[first_symbol..][..4].fill(0xff);
    }
    assert!(matches!(CpuImage::parse(&image), Err(Error::Damaged(_))));
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 2000,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn a_corrupt_cpu_image_is_refused_or_has_its_symbols_within_it(
        style in 0..2_usize,
        edits in prop::collection::vec((any::<Index>(), any::<u8>(), 1..9_usize), 1..9),
    ) {
        let mut image = IMAGES[style].clone();
        crate::corrupt(&mut image, edits);
        for symbol in CpuImage::parse(&image).into_iter().flat_map(|image| image.symbols) {
            prop_assert!(image.as_ptr_range().contains(&symbol.name.as_ptr().cast()));
            prop_assert!(symbol.unique_at.is_none_or(|at| image[at] >> 4 == 10));
        }
    }
}
