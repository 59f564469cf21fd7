//! No image or name reaches HIP if it would crash there.

use std::fmt::Debug;

use tenon_runtime::abi::Status;
use tenon_runtime::{Device, Ptr, Result, Shape, status};
use tenon_sim::EmulatedGpu;

use crate::built::{image, load, on_each_hip};

#[track_caller]
fn assert_fails<T: Debug>(result: Result<T>, status: Status, words: &str) {
    let error = result.unwrap_err();
    assert!(error.status() == status && error.to_string().contains(words), "{error:?}");
}

#[track_caller]
fn assert_refused(device: &Device, name: &str, status: Status, words: &str) {
    assert_fails(device.rank_image(&image(name)), status, words);
    assert_fails(load(device, name), status, words);
}

fn assert_runs(device: &Device, name: &str) {
    let out = device.zeroed::<u32>(1).unwrap();
    let store = load(device, name).unwrap().kernel::<(Ptr<u32>, u32)>("store").unwrap();
    // SAFETY: it writes one word.
    unsafe { store.launch(Shape::covering(1, 1), (&out, 20)) }.unwrap();
    assert_eq!(out.to_vec().unwrap(), [47], "{name}");
}

#[test]
fn an_image_runs_or_is_refused_with_a_reason() {
    on_each_hip(|gpu, devices| {
        let device = &devices[0];
        assert_refused(device, "stripped", status::INVALID_IMAGE, "--strip-all");
        assert_refused(device, "compressed-stripped", status::INVALID_IMAGE, "--strip-all");
        assert_refused(device, "half-managed", status::INVALID_IMAGE, "x.managed");
        assert_refused(device, "compressed-gfx90a", status::WRONG_ARCHITECTURE, "gfx90a");
        assert_runs(device, "compressed-19");
        assert_runs(device, "compressed-22");
        match gpu {
            EmulatedGpu::HIP_6_3 => {
                assert_runs(device, "version-6");
                assert_runs(device, "with-debug-information");
            }
            _ => assert_refused(
                device,
                "version-6",
                status::WRONG_ARCHITECTURE,
                "-mcode-object-version=5",
            ),
        }
        load(device, "empty").unwrap();
        assert_fails(load(device, "undefined"), status::INVALID_IMAGE, "\"missing\"");
        assert_fails(load(device, "bundled-bitcode"), status::INVALID_IMAGE, "no code object");
        let module = load(device, "no-bytes").unwrap();
        // SAFETY: the result is not used.
        assert_fails(unsafe { module.global::<u8>("nothing") }, status::NOT_FOUND, "nothing");
    });
}

#[test]
fn a_kernel_is_found_only_by_its_own_name_and_gets_what_it_was_compiled_for() {
    on_each_hip(|_, devices| {
        let (device, out) = (&devices[0], devices[0].zeroed::<u32>(1).unwrap());
        let (plain, opencl) = (load(device, "plain").unwrap(), load(device, "opencl").unwrap());
        for name in ["twice", "counter", "store.kd", ""] {
            assert_fails(plain.kernel::<()>(name), status::NOT_FOUND, name);
        }
        for name in ["twice", "store", "store.kd", "counter", ""] {
            // SAFETY: the result is not used.
            assert_fails(unsafe { plain.global::<u8>(name) }, status::NOT_FOUND, name);
        }
        assert_fails(opencl.kernel::<(Ptr<u32>, u64)>("samples"), status::UNSUPPORTED, "sampler");

        let shared_size = plain.kernel::<(Ptr<u32>,)>("shared_size").unwrap();
        let fixed = opencl.kernel::<(Ptr<u32>,)>("fixed").unwrap();
        assert_eq!(fixed.info(0).unwrap().required_block, [4, 2, 1]);
        // SAFETY: each writes one word.
        unsafe {
            shared_size.launch(Shape::covering(1, 1).with_shared(48), (&out,)).unwrap();
            assert_eq!(out.to_vec().unwrap(), [48]);
            assert_fails(
                fixed.launch(Shape::covering(8, 8), (&out,)),
                status::INVALID_LAUNCH,
                "requires",
            );
            fixed.launch(Shape::new([1; 3], [4, 2, 1]), (&out,)).unwrap();
            assert_eq!(out.to_vec().unwrap(), [8]);
        }
    });
}
