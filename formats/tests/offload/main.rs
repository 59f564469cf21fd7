//! Offload binaries and entry tables, built byte by byte and by the C compiler.

use std::fs;
use std::sync::LazyLock;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenon_formats::offload::{self, Binary, Entry, Error, Program, Role};
use tenon_test_support::Cc;

fn words(values: &[u64]) -> Vec<u8> {
    values.iter().flat_map(|value| value.to_le_bytes()).collect()
}

fn binary(version: u64, triple: &str, image: &[u8]) -> Vec<u8> {
    let strings = format!("triple\0arch\0sm_90\0{triple}\0");
    let (image_at, length) = (104 + strings.len() as u64, image.len() as u64);
    let header = [0xad10_ff10 | version << 32, image_at + length, 32, 40];
    let about = [0x1_0001, 72, 2, image_at, length];
    let labels = [111, 116, 104, 122];
    [words(&header), words(&about), words(&labels), strings.into(), image.into()].concat()
}

fn short(address: u64, size: u64, flags: u64, data: u64) -> Vec<u8> {
    words(&[address, 0x5000, size, flags | data << 32])
}

fn long(address: u64, size: u64, flags: u64, data: u64) -> Vec<u8> {
    words(&[0, 0x1_0001 | flags << 32, address, 0x5000, size, data, 0])
}

/// A file with one image, and a kernel and a variable in the long layout.
fn compiled(options: &[&str]) -> Vec<u8> {
    let image = binary(1, "nvptx64-nvidia-cuda", b"code");
    let image: Vec<_> = image.iter().map(u8::to_string).collect();
    let source = format!(
        r#"
        #define IN(name) __attribute__((used, section(name), aligned(8)))
        IN(".llvm.offloading") const unsigned char image[] = {{{}}};
        int counts[3];
        static char region;
        struct entry {{ long zero; short version, language; int flags;
                        void *address; const char *name; long size, data; void *second; }};
        IN("llvm_offload_entries") struct entry table[] = {{
            {{0, 1, 1, 0, &region, "region_l7", 0, 0, 0}},
            {{0, 1, 1, 0, counts, "counts", sizeof counts, 0, 0}},
        }};
        int main(void) {{ return 0; }}"#,
        image.join(",")
    );
    let folder = tempfile::tempdir().unwrap();
    let cc = Cc::c().source(folder.path().join("p.c"), &source).args(options);
    fs::read(cc.build(folder.path().join("p"))).unwrap()
}

static LIBRARY: LazyLock<Vec<u8>> = LazyLock::new(|| compiled(&["-shared", "-fPIC"]));

#[test]
fn executables_and_libraries_give_their_images_and_entries() {
    for file in [&LIBRARY, &compiled(&["-fPIE", "-pie", "-s"]), &compiled(&["-no-pie"])] {
        let program = Program::parse(file).unwrap().unwrap();
        let [image] = &program.images[..] else { panic!("{:?}", program.images) };
        assert_eq!((&*image.triple, image.image), ("nvptx64-nvidia-cuda", &b"code"[..]));
        let entries = program.entries.iter();
        let entries: Vec<_> = entries.map(|e| (&*e.name, e.entry.role, e.entry.size)).collect();
        assert_eq!(entries, [("region_l7", Role::Kernel, 0), ("counts", Role::Variable, 12)]);
        assert!(program.entries.iter().all(|named| named.entry.address != 0));
    }
}

#[test]
fn an_object_file_is_refused_as_not_linked() {
    let error = Program::parse(&compiled(&["-c"])).unwrap_err();
    assert!(error.to_string().contains("not linked yet"), "{error}");
}

#[test]
fn a_program_that_does_not_offload_has_nothing() {
    assert!(Program::parse(&fs::read("/bin/sh").unwrap()).unwrap().is_none());
}

#[test]
fn both_layouts_give_the_same_roles_whichever_entry_is_first() {
    let cases = [
        (0x4000, 0, 0, 0, Role::Kernel),
        (0x4000, 4, 0, 0, Role::Variable),
        (0x4000, 4, 2, 0, Role::Variable),
        (0x4000, 8, 1, 0, Role::Link),
        (0x4000, 0, 2, 0, Role::Constructor),
        (0x4000, 0, 4, 0, Role::Destructor),
        (0x4000, 8, 8, 0, Role::Indirect),
        (0x4000, 24, 0x20, 0, Role::VirtualTable),
        (0, 0, 0x10, 8, Role::Requires(8)),
        (0x4000, 8, 0x40, 0, Role::Unknown(0x40)),
    ];
    for (address, size, flags, data, role) in cases {
        for layout in [short, long] {
            // 224 bytes are a whole number of entries of either layout.
            let one = layout(address, size, flags, data);
            let count = 224 / one.len();
            let expected = vec![Entry { address, name: 0x5000, size, role }; count];
            assert_eq!(offload::entries(&one.repeat(count)), Ok(expected));
        }
    }
}

#[test]
fn unknown_versions_are_named() {
    assert_eq!(Binary::parse(&binary(7, "", b"")), Err(Error::BinaryVersion(7)));
    let table = [long(1, 0, 0, 0), words(&[0, 0x1_0009, 0])].concat();
    assert_eq!(offload::entries(&table), Err(Error::EntryVersion { index: 1, version: 9 }));
}

#[test]
fn limits_are_exact() {
    let images = |count| Binary::parse_all(&binary(1, "", b"x").repeat(count)).map(|all| all.len());
    assert_eq!(images(offload::MAX_IMAGES), Ok(offload::MAX_IMAGES));
    assert!(matches!(images(offload::MAX_IMAGES + 1), Err(Error::Limit { .. })));

    let label = |length| Binary::parse(&binary(1, &"x".repeat(length), b"")).map(|_| ());
    assert_eq!(label(offload::MAX_LABEL), Ok(()));
    assert!(matches!(label(offload::MAX_LABEL + 1), Err(Error::Limit { .. })));

    let table = vec![0; (offload::MAX_ENTRIES + 1) * 56];
    assert!(matches!(offload::entries(&table), Err(Error::Limit { .. })));
}

proptest! {
    #![proptest_config(ProptestConfig {
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn padded_binaries_read_back(
        parts in prop::collection::vec(("[a-z0-9-]{0,30}", any::<Vec<u8>>(), 0..9usize), 0..5),
    ) {
        let padded = |(triple, image, padding): &(String, Vec<u8>, usize)| {
            [binary(1, triple, image), vec![0; *padding]].concat()
        };
        let bytes: Vec<u8> = parts.iter().flat_map(padded).collect();
        let read = Binary::parse_all(&bytes).unwrap();
        prop_assert_eq!(read.len(), parts.len());
        for (binary, (triple, image, _)) in read.iter().zip(&parts) {
            let found = (&*binary.triple, &*binary.architecture, binary.image);
            prop_assert_eq!(found, (&**triple, "sm_90", &**image));
        }
    }

    #[test]
    fn a_binary_that_is_cut_short_is_refused(image: Vec<u8>, cut: prop::sample::Index) {
        let bytes = binary(1, "amdgcn-amd-amdhsa", &image);
        prop_assert!(Binary::parse(&bytes[..cut.index(bytes.len())]).is_err());
    }

    #[test]
    fn a_binary_with_any_field_changed_is_refused_or_stays_within_itself(
        word in 0..13usize,
        value in prop_oneof![0..200u64, any::<u64>(), Just(u64::MAX)],
    ) {
        let mut bytes = binary(1, "amdgcn-amd-amdhsa", &[7; 20]);
        bytes[word * 8..][..8].copy_from_slice(&value.to_le_bytes());
        if let Ok(binary) = Binary::parse(&bytes) {
            prop_assert!(binary.image.len() <= binary.size && binary.size <= bytes.len());
        }
    }

    #[test]
    fn any_table_is_refused_or_read_whole(table in prop::collection::vec(0..2u8, 0..230)) {
        if let Ok(entries) = offload::entries(&table) {
            prop_assert!([32, 56].iter().any(|size| size * entries.len() == table.len()));
        }
    }

    #[test]
    fn a_damaged_program_is_refused_or_gives_no_more_than_it_holds(
        changes in prop::collection::vec(any::<(prop::sample::Index, u8)>(), 1..60),
    ) {
        let mut file = LIBRARY.clone();
        for (place, byte) in changes {
            *place.get_mut(&mut file) = byte;
        }
        if let Ok(Some(program)) = Program::parse(&file) {
            prop_assert!(program.images.len() <= 1 && program.entries.len() * 32 <= file.len());
        }
    }
}
