//! What a plugin makes of images that the driver refuses, and of wrong descriptions.

use std::ffi::CStr;
use std::ptr::null_mut;

use ruzstd::encoding::{CompressionLevel, compress_to_vec};
use tenon_abi::{KERNEL_PACKED_ARGS, KernelDesc, KernelInfo, LaunchDesc, Status, status};
use tenon_sim::Driver;

use crate::app::kit_image;
use crate::host::{Host, assert_fails, make, one_thread, slot, with_device, with_host};
use crate::workload::STORE;

#[test]
fn a_failed_compilation_returns_its_log() {
    const LOG: &str = "ptxas application ptx input, line 7; error : Unknown symbol 'x'";
    let driver = Driver::cuda().jit_error(LOG);
    with_device(&driver, |host, device| {
        assert_fails(
            host.load(device, &kit_image(&driver, 0, "main")),
            status::INVALID_IMAGE,
            &[LOG],
        );
    });
}

#[test]
fn ptx_that_is_newer_than_the_driver_is_refused_with_the_compilers_words() {
    with_device(&Driver::cuda().version(11_040), |host, device| {
        let loaded = host.load(device, b".version 8.5\n.target sm_75\n.address_size 64\n");
        assert_fails(loaded, status::UNSUPPORTED, &["Unsupported .version 8.5"]);
    });
}

#[test]
fn a_wrong_description_is_refused_when_the_kernel_is_opened() {
    let wrong: [&[(u32, u32)]; 6] = [
        &[],
        &[(0, 8)],
        &[(0, 8), (8, 4)],
        &[(0, 8), (10, 2)],
        &[(0, 2), (8, 8)],
        &[(0, 8), (8, 2), (12, 4)],
    ];
    for driver in Driver::all() {
        with_device(&driver, |host, device| {
            let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
            for params in wrong {
                let opened = host.kernel(device, module, c"kit_store", params);
                assert_fails(opened, status::INVALID_ARGUMENT, &["kit_store"]);
            }
            host.kernel(device, module, c"kit_store", STORE).unwrap();
        });
    }
}

#[test]
fn a_truncated_code_object_never_reaches_the_driver() {
    let driver = Driver::hip6();
    with_device(&driver, |host, device| {
        let image = kit_image(&driver, 0, "second");
        for length in (0..image.len() - 1).step_by(97) {
            assert_fails(host.load(device, &image[..length]), status::INVALID_IMAGE, &[]);
        }
        assert_eq!(host.probe.report().calls.get("hipModuleLoadData"), None);
    });
}

#[test]
fn an_image_for_the_other_device_is_refused_with_both_names() {
    let driver = Driver::hip6();
    with_device(&driver, |host, device| {
        let loaded = host.load(device, &kit_image(&driver, 1, "main"));
        assert_fails(loaded, status::WRONG_ARCHITECTURE, &["gfx1100", "gfx942"]);
    });
}

pub const HIP_6_0: i32 = 60_032_831;
pub const HIP_6_1: i32 = 60_140_091;
pub const ZLIB: u16 = 0;
const ZSTD: u16 = 1;

pub fn stripped(mut image: Vec<u8>) -> Vec<u8> {
    const SHT_SYMTAB: u8 = 2;
    let table = usize::from_le_bytes(image[40..48].try_into().unwrap());
    let mut sections = image[table..].chunks_exact_mut(64);
    sections.find(|header| header[4..8] == [SHT_SYMTAB, 0, 0, 0]).unwrap().fill(0);
    image
}

/// A bundle of one code object for the first device of HIP 6.
pub fn bundled(code: &[u8]) -> Vec<u8> {
    let id = b"hipv4-amdgcn-amd-amdhsa--gfx942";
    let numbers = [1, 4096, code.len(), id.len()].map(usize::to_le_bytes);
    let mut bundle = [b"__CLANG_OFFLOAD_BUNDLE__", numbers.as_flattened(), id].concat();
    bundle.resize(4096, 0);
    [&bundle, code].concat()
}

pub fn compressed(version: u16, method: u16, bundle: &[u8]) -> Vec<u8> {
    let data = match method {
        ZLIB => miniz_oxide::deflate::compress_to_vec_zlib(bundle, 1),
        _ => compress_to_vec(bundle, CompressionLevel::Fastest),
    };
    let width = if version < 3 { 4 } else { 8 };
    let lengths = [16 + 2 * width + data.len(), bundle.len()].map(usize::to_le_bytes);
    let lengths = lengths[usize::from(version == 1)..].iter().flat_map(|it| &it[..width]);
    let header = [&b"CCOB"[..], &version.to_le_bytes(), &method.to_le_bytes()].concat();
    header.iter().chain(lengths).chain(&[0; 8]).chain(&data).copied().collect()
}

/// Asserts that checking and loading an image both fail, and that HIP never saw it.
#[track_caller]
fn assert_refused(host: &Host, image: &[u8], status: Status, words: &[&str]) {
    let (instance, start, length) =
        (host.init().unwrap(), image.as_ptr().cast(), image.len() as u64);
    assert_fails(slot!(host, image_check, instance, 0, start, length, &mut 0), status, words);
    assert_fails(host.load(host.open(instance, 0).unwrap(), image), status, words);
    assert_eq!(host.calls("hipModuleLoadData"), 0);
}

/// Replaces each occurrence from the `first` on.
fn replace(image: &mut [u8], first: usize, old: &[u8], new: &[u8]) {
    let found: Vec<_> = (0..image.len()).filter(|&at| image[at..].starts_with(old)).collect();
    assert!(found.len() > first);
    found[first..].iter().for_each(|&at| image[at..][..new.len()].copy_from_slice(new));
}

#[test]
fn a_stripped_code_object_is_refused_with_the_remedy_however_it_is_wrapped() {
    let driver = Driver::hip6();
    with_host(&driver, |host| {
        let mut partly = kit_image(&driver, 0, "second");
        let wholly = stripped(partly.clone());
        // The name is in the metadata, then among the dynamic symbols, and last in `.symtab`.
        replace(&mut partly, 2, b"kit_store.kd", b"kit_other.kd");
        for image in [compressed(2, ZSTD, &bundled(&wholly)), bundled(&wholly), wholly, partly] {
            assert_refused(host, &image, status::INVALID_IMAGE, &[".symtab", "--strip-all"]);
        }
    });
}

/// HIP 6.3 crashes on each of these.
#[test]
fn a_code_object_whose_tables_disagree_is_refused() {
    let driver = Driver::hip6();
    with_host(&driver, |host| {
        let image = kit_image(&driver, 0, "globals");
        let number = |at: usize, width| {
            image[at..][..width].iter().rev().fold(0, |sum, &it| sum << 8 | usize::from(it))
        };
        let section =
            |kind| (number(40, 8)..).step_by(64).find(|&at| number(at + 4, 4) == kind).unwrap();
        let first_load = (number(32, 8)..).step_by(56).find(|&at| number(at, 4) == 1).unwrap();
        let [program_bits, symbols, hash] = [1, 2, 5].map(section);
        let last_symbol = number(symbols + 24, 8) + number(symbols + 32, 8) - 24;
        let strings_name = image.windows(8).rposition(|it| it == b"\0.strtab").unwrap();
        let key = b".kernarg_segment_size";
        let room = image.windows(key.len()).position(|it| it == key).unwrap();
        let value_of = |key: &str| {
            image.windows(key.len()).position(|it| it == key.as_bytes()).unwrap() + key.len()
        };
        let [registers, alignment] = [".vgpr_count", ".kernarg_segment_align"].map(value_of);
        for (at, bits, words) in [
            (registers, !image[registers], "has no .vgpr_count from 0"),
            (alignment, 1, "not a power of two"),
            (program_bits + 4, 1 ^ 8, "misplaced"),
            (hash + 4, 5 ^ 9, "-z rel"),
            (hash + 4, 5 ^ 19, "--pack-dyn-relocs"),
            (room + 1, 1, "has no .kernarg_segment_size"),
            (room + key.len(), image[room + key.len()], "arguments past"),
            (first_load + 20, 1, "segments overlap"),
            (first_load, 0x40, "not where a segment loads it"),
            (program_bits + 16, 0x40, "not where a segment loads it"),
            (program_bits + 4, 1, "wrong type"),
            (hash + 4, 1, "relocation"),
            (last_symbol + 6, 0x40, "misplaced"),
            (last_symbol + 4, 0x40, "misplaced"),
            (strings_name + 2, 1, "no .strtab"),
        ] {
            let mut damaged = image.clone();
            damaged[at] ^= bits;
            assert_refused(host, &damaged, status::INVALID_IMAGE, &[words]);
        }
    });
}

#[test]
fn a_compressed_bundle_of_any_format_runs_on_a_hip_that_would_crash_on_it() {
    let driver = Driver::hip6().version(HIP_6_1);
    with_device(&driver, |host, device| {
        let (bundle, out) = (bundled(&kit_image(&driver, 0, "main")), host.filled(device, 0, 4));
        for (version, method) in [(1, ZLIB), (1, ZSTD), (2, ZLIB), (2, ZSTD), (3, ZLIB), (3, ZSTD)]
        {
            let module = host.load(device, &compressed(version, method, &bundle)).unwrap();
            let wrong = host.kernel(device, module, c"kit_store", &[(0, 8)]);
            assert_fails(wrong, status::INVALID_ARGUMENT, &[]);
            let (kernel, value) =
                (host.kernel(device, module, c"kit_store", STORE).unwrap(), 2 * version + method);
            host.launch(device, null_mut(), kernel, &[out, value.into()]).unwrap();
            assert_eq!(host.read(device, out), Ok(value.into()));
        }
    });
}

#[test]
fn a_compressed_bundle_for_another_gpu_is_refused_with_both_names() {
    let driver = Driver::hip7();
    with_host(&driver, |host| {
        let image = compressed(3, ZSTD, &bundled(&kit_image(&driver, 1, "second")));
        assert_refused(host, &image, status::WRONG_ARCHITECTURE, &["gfx1100", "gfx942"]);
    });
}

#[test]
fn a_damaged_compressed_bundle_is_refused_with_its_fault() {
    let driver = Driver::hip6();
    with_host(&driver, |host| {
        let bundle = bundled(&kit_image(&driver, 0, "second"));
        for method in [ZLIB, ZSTD] {
            let whole = compressed(3, method, &bundle);
            let with = |at: usize, bytes: &[u8]| {
                [&whole[..at], bytes, &whole[at + bytes.len()..]].concat()
            };
            for (image, words) in [
                (whole[..whole.len() - 1].to_vec(), "truncated"),
                (with(4, &[9]), "version 9"),
                (with(6, &[7]), "method 7"),
                (with(16, &(bundle.len() + 1).to_le_bytes()), "does not hold"),
                (with(16, &(bundle.len() - 1).to_le_bytes()), "damaged"),
                (with(16, &u64::MAX.to_le_bytes()), "past a limit"),
                (with(32, &[0xff; 8]), "damaged"),
                (compressed(3, method, &whole), "holds no bundle"),
            ] {
                assert_refused(host, &image, status::INVALID_IMAGE, &[words]);
            }
        }
    });
}

#[test]
fn a_code_object_that_is_newer_than_hip_is_refused_with_the_remedy() {
    const ABI_VERSION: usize = 8;
    let mut image = kit_image(&Driver::hip6(), 0, "second");
    image[ABI_VERSION] = 4;
    with_host(&Driver::hip6().version(HIP_6_1), |host| {
        let words = ["version 6", "HIP runtime 6.1", "-mcode-object-version=5"];
        assert_refused(host, &image, status::WRONG_ARCHITECTURE, &words);
    });
    with_device(&Driver::hip6(), |host, device| _ = host.load(device, &image).unwrap());
}

#[test]
fn a_name_of_the_wrong_kind_is_not_found() {
    for driver in Driver::all() {
        with_device(&driver, |host, device| {
            let module = host.load(device, &kit_image(&driver, 0, "globals")).unwrap();
            for name in [c"kit_bump", c"kit_bump.kd"] {
                let found = slot!(host, global_find, device, module, name.as_ptr(), &mut 0, &mut 0);
                assert_fails(found, status::NOT_FOUND, &["kit_bump"]);
            }
            for name in [c"kit_counter", c"kit_bump.kd"] {
                assert_fails(host.kernel(device, module, name, &[]), status::NOT_FOUND, &["kit_"]);
            }
        });
    }
}

/// The simulator ends the process unless the size is where that release reads it.
#[test]
fn hip_6_0_is_given_the_size_of_shared_memory_among_the_arguments() {
    let driver = Driver::hip6().version(HIP_6_0);
    let image = kit_image(&driver, 0, "main");
    assert!(image.windows(23).any(|it| it == b"hidden_dynamic_lds_size"));
    with_device(&driver, |host, device| {
        let module = host.load(device, &image).unwrap();
        let kernel = host.kernel(device, module, c"kit_shared", &[(0, 8), (8, 4)]).unwrap();
        let args = [host.filled(device, 0, 4), 48];
        let desc = LaunchDesc { shared_size: 48, ..one_thread(&args) };
        slot!(host, launch, device, null_mut(), kernel, &desc).unwrap();
        assert_eq!(host.read(device, args[0]), Ok(48));
    });
}

#[test]
fn a_kernel_opened_with_packed_arguments_takes_its_layout_from_the_image() {
    for driver in Driver::all() {
        with_device(&driver, |host, device| {
            let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
            let open = |name: &CStr| {
                let desc = KernelDesc {
                    name: name.as_ptr(),
                    flags: KERNEL_PACKED_ARGS,
                    ..Default::default()
                };
                make!(host, kernel_open, device, module, &desc)
            };
            assert_fails(open(c"kit_missing"), status::NOT_FOUND, &["kit_missing"]);
            let (kernel, out) = (open(c"kit_store").unwrap(), host.filled(device, 0, 4));
            assert_fails(
                host.launch(device, null_mut(), kernel, &[out]),
                status::INVALID_LAUNCH,
                &[],
            );
            host.launch(device, null_mut(), kernel, &[out, 9, 0]).unwrap();
            assert_eq!(host.read(device, out), Ok(9));
        });
    }
}

#[test]
fn a_kernel_that_requires_a_block_says_so_and_refuses_any_other() {
    const PTX: &[u8] = b".version 6.3\n.target sm_75\n.address_size 64\n\
                         .visible .entry kit_nothing() .reqntid 4, 2 { ret; }";
    with_device(&Driver::cuda(), |host, device| {
        let kernel =
            host.kernel(device, host.load(device, PTX).unwrap(), c"kit_nothing", &[]).unwrap();
        let mut info = KernelInfo::default();
        slot!(host, kernel_info, device, kernel, 0, &mut info).unwrap();
        assert_eq!(info.required_block, [4, 2, 1]);
        let launch = |block| {
            slot!(
                host,
                launch,
                device,
                null_mut(),
                kernel,
                &LaunchDesc { block, ..one_thread(&[]) }
            )
        };
        assert_fails(launch([2, 4, 1]), status::INVALID_LAUNCH, &["requires [4, 2, 1]"]);
        launch([4, 2, 1]).unwrap();
    });
}
