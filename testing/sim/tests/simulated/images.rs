//! What a plugin makes of images that the driver refuses, and of wrong descriptions.

use tenon_abi::status;
use tenon_sim::Driver;

use crate::app::kit_image;
use crate::host::{assert_fails, with_device};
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

#[test]
fn a_stripped_code_object_is_refused_with_the_remedy() {
    const SHT_SYMTAB: u8 = 2;
    let driver = Driver::hip6();
    with_device(&driver, |host, device| {
        let mut image = kit_image(&driver, 0, "second");
        let table = usize::from_le_bytes(image[40..48].try_into().unwrap());
        let mut sections = image[table..].chunks_exact_mut(64);
        sections.find(|header| header[4..8] == [SHT_SYMTAB, 0, 0, 0]).unwrap().fill(0);
        assert_fails(host.load(device, &image), status::INVALID_IMAGE, &[".symtab", "--strip-all"]);
    });
}
