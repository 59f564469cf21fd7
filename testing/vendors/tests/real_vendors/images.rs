//! Images from the vendors' tools that the kit does not have, run over the simulators.

use std::fs;
use std::path::{Path, PathBuf};

use tenon_runtime::{Device, Plain, Ptr, Result, Runtime, Shape, status};
use tenon_sim::{Driver, inherited};
use tenon_test_support::{Run, command, tools};

use crate::built::{kernels, plugin};

const SOURCE: &str = "
#include <tenon/kernel.h>
typedef struct { _Alignas(64) tenon_u32 words[16]; } wide;
TENON_KERNEL(store, (tenon_u32 *, out), (tenon_u16, value)) { *out = value; }
TENON_KERNEL(pick, (tenon_u32 *, out), (wide, from)) { *out = from.words[15]; }";

/// The folder of every image.
fn build() -> PathBuf {
    static FOLDER: std::sync::OnceLock<PathBuf> = std::sync::OnceLock::new();
    let build = || {
        let folder = Path::new(env!("CARGO_TARGET_TMPDIR")).join("vendor-images");
        fs::create_dir_all(&folder).unwrap();
        fs::write(folder.join("k.c"), SOURCE).unwrap();
        for target in ["host", "sm_75", "gfx942", "gfx11-generic"] {
            kernels(&folder.join("k.c"), target, &folder);
        }
        let run = |tool: PathBuf, args: &str| {
            command(tool).args(args.split(' ')).current_dir(&folder).run().success()
        };
        run(tools().join("cuda/bin/ptxas"), "-arch=sm_90 sm_75 -o sm_90");
        let members = "--image3=kind=elf,sm=90,file=sm_90 --image3=kind=ptx,sm=75,file=sm_75";
        run(
            tools().join("cuda/bin/fatbinary"),
            &format!("--compress=false --create=fat {members}"),
        );
        let ids = "hipv4-amdgcn-amd-amdhsa--gfx11-generic,hipv4-amdgcn-amd-amdhsa--gfx942";
        let files = "-input=/dev/null -input=gfx11-generic -input=gfx942 -output=bundle";
        let args = format!("-type=o -targets=host-x86_64-unknown-linux-gnu,{ids} {files}");
        run("clang-offload-bundler-22".into(), &args);
        folder
    };
    inherited("images", || FOLDER.get_or_init(build).clone())
}

/// Runs `body` with the driver's two devices and the image.
fn over(driver: Driver, name: &str, image: &str, body: impl FnOnce(&[Device], &[u8])) {
    let (folder, plugin) = (build(), plugin("default", name));
    driver.kernels(folder.join("host")).test(|_| {
        let devices = Runtime::with_plugins([plugin]).unwrap().devices().unwrap();
        body(&devices, &fs::read(folder.join(image)).unwrap());
    });
}

/// Runs a kernel that stores one word, and gives that word.
fn run<T: Plain>(device: &Device, image: &[u8], kernel: &str, argument: T) -> Result<u32> {
    let out = device.zeroed::<u32>(1)?;
    // SAFETY: the image is that of `SOURCE`, and the plugin checks the parameters.
    unsafe {
        let kernel = device.load(image)?.kernel::<(Ptr<u32>, T)>(kernel)?;
        kernel.launch(Shape::covering(1, 1), (&out, argument))?;
    }
    Ok(out.to_vec()?[0])
}

#[test]
fn a_fatbin_runs_its_cubin_on_one_device_and_its_ptx_on_the_other() {
    over(Driver::cuda(), "cuda", "fat", |devices, image| {
        assert!(devices[0].rank_image(image).unwrap() > devices[1].rank_image(image).unwrap());
        for device in devices {
            assert_eq!(run(device, image, "store", 513_u16).unwrap(), 513);
            let error = run(device, image, "store", 513_u32).unwrap_err();
            assert_eq!(error.status(), status::INVALID_ARGUMENT);
        }
    });
}

#[test]
fn an_over_aligned_argument_reaches_a_ptx_kernel() {
    #[derive(Clone, Copy)]
    #[repr(C, align(64))]
    struct Wide([u32; 16]);
    // SAFETY: its 64 bytes are all words.
    unsafe impl Plain for Wide {}

    over(Driver::cuda(), "cuda", "sm_75", |devices, image| {
        let wide = Wide(std::array::from_fn(|index| 100 + index as u32));
        assert_eq!(run(&devices[0], image, "pick", wide).unwrap(), 115);
    });
}

#[test]
fn a_bundles_generic_member_runs_from_hip_6_4_on_and_is_refused_by_name_before() {
    over(Driver::hip6(), "amdgpu", "bundle", |devices, image| {
        assert_eq!(run(&devices[0], image, "store", 513_u16).unwrap(), 513);
        let error = devices[1].rank_image(image).unwrap_err();
        assert_eq!(error.status(), status::WRONG_ARCHITECTURE);
        assert!(error.to_string().contains("gfx1100: generic targets need HIP 6.4"), "{error}");
    });
    over(Driver::hip6().version(60_443_482), "amdgpu", "bundle", |devices, image| {
        assert_eq!(run(&devices[1], image, "store", 513_u16).unwrap(), 513);
    });
}
