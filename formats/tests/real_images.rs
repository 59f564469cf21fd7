//! Reads the images that clang, `ptxas`, `fatbinary` and `clang-offload-bundler` write.

use std::fs;
use std::path::PathBuf;

use tempfile::TempDir;
use tenon_formats::image::{Contents, Device, Format, Image, extent, identify};
use tenon_test_support::{Run, command, tools, workspace};

const SOURCE: &str = "
#include <tenon/kernel.h>
typedef struct { tenon_u8 a; double b; tenon_u16 c[3]; } record;
TENON_VARIABLE tenon_u32 counter = 7;
TENON_VARIABLE tenon_u8 table[40];
TENON_KERNEL(none) { counter += table[3]; }
TENON_KERNEL(mixed, (tenon_u8, a), (float *, out), (tenon_u16, b), (record, r), (float, f)) {
    out[tenon_global_id(0)] = a + b + r.c[1] + f;
}";
const MIXED: [(u32, u32); 5] = [(0, 1), (8, 8), (16, 2), (24, 24), (48, 4)];

/// A folder in which tools are run.
struct Bench(TempDir);

impl Bench {
    fn new() -> Self {
        let bench = Self(TempDir::new().unwrap());
        bench.write("k.c", SOURCE);
        bench
    }

    fn write(&self, name: &str, text: &str) {
        fs::write(self.0.path().join(name), text).unwrap();
    }

    /// Runs a tool that writes `output`, and gives that file's bytes.
    fn run(&self, tool: impl Into<PathBuf>, args: &str, output: &str) -> Vec<u8> {
        let mut command = command(tool.into());
        command.args(args.split(' ')).env("CPATH", workspace().join("headers"));
        command.current_dir(self.0.path()).run().success();
        fs::read(self.0.path().join(output)).unwrap()
    }

    fn clang(&self, args: &str, output: &str) -> Vec<u8> {
        self.run("clang-22", &format!("{args} -O2 -ffreestanding -nogpulib -o {output}"), output)
    }

    fn ptx(&self) -> Vec<u8> {
        self.clang(
            "--target=nvptx64-nvidia-cuda -march=sm_75 --cuda-feature=+ptx63 -S k.c",
            "k.ptx",
        )
    }

    fn cubin(&self, target: &str) -> Vec<u8> {
        let args = format!("-arch={target} k.ptx -o {target}");
        self.run(tools().join("cuda/bin/ptxas"), &args, target)
    }

    fn code_object(&self, target: &str, version: u32) -> Vec<u8> {
        let options = format!("-mcpu={target} -mcode-object-version={version}");
        self.clang(&format!("--target=amdgcn-amd-amdhsa {options} k.c"), target)
    }
}

/// Parses an image, and checks that no shorter part of it parses.
#[track_caller]
fn whole(bytes: &[u8], format: Format) -> Image<'_> {
    assert_eq!(identify(bytes), Some(format));
    assert_eq!(extent(|offset, length| &bytes[offset..][..length]), Some(bytes.len()));
    for length in (0..bytes.len()).rev().step_by(7) {
        assert!(Image::parse(&bytes[..length]).is_err(), "{length} of {} bytes", bytes.len());
    }
    Image::parse(bytes).unwrap()
}

fn targets(image: &Image) -> Vec<String> {
    image.members.iter().map(|member| member.target.to_string()).collect()
}

fn contents(bytes: &[u8]) -> Contents {
    Image::parse(bytes).unwrap().members[0].contents().unwrap().unwrap()
}

fn layout(contents: &Contents, kernel: &str) -> Vec<(u32, u32)> {
    let params = contents.kernel(kernel.as_bytes()).unwrap().params.as_ref().unwrap();
    params.iter().map(|param| (param.offset, param.size)).collect()
}

#[track_caller]
fn assert_is_the_source(contents: &Contents) {
    assert_eq!(contents.kernels.len(), 2);
    assert_eq!((layout(contents, "none"), layout(contents, "mixed")), (vec![], MIXED.to_vec()));
    let globals: Vec<_> = contents.globals.iter().map(|it| (&*it.name, it.size)).collect();
    assert_eq!(globals, [("counter", 4), ("table", 40)]);
}

#[test]
fn ptx_and_its_cubins_tell_the_sources_kernels_and_globals() {
    let bench = Bench::new();
    assert_is_the_source(&contents(&bench.ptx()));
    for target in ["sm_75", "sm_86", "sm_90", "sm_90a", "sm_100a", "sm_100f", "sm_120"] {
        let cubin = bench.cubin(target);
        assert_eq!(targets(&whole(&cubin, Format::Cubin)), [target.trim_end_matches('f')]);
        assert_is_the_source(&contents(&cubin));
    }
}

#[test]
fn ptx_parameters_are_where_ptxas_puts_them_unless_over_aligned() {
    let bench = Bench::new();
    let text = ".version 8.1\n.target sm_75\n.address_size 64
        .entry large(.param .u8 a, .param .align 16 .b8 b[20000], .param .u16 c) .maxntid 64,2,1 {}
        .entry odd(.param .u16 a, .param .align 2 .u32 b, .param .u8 c, .param .align 16 .u32 d,
            .param .u8 e, .param .align 1 .b32 f[2], .param .u8 g,
            .param .u64 .ptr .global .align 256 h) .reqntid 32 {}
        .entry wide(.param .u8 a, .param .align 64 .b8 b[64]) {}";
    bench.write("k.ptx", text);
    let ptx = contents(text.as_bytes());
    assert!(ptx.kernel(b"wide").unwrap().over_aligned);
    assert_eq!(layout(&ptx, "wide"), [(0, 1), (64, 64)]);
    for (target, wide_offset) in [("sm_75", 32), ("sm_90", 48), ("sm_120", 64)] {
        let cubin = contents(&bench.cubin(target));
        assert_eq!(cubin.kernels[..2], ptx.kernels[..2]);
        assert_eq!(layout(&cubin, "wide"), [(0, 1), (wide_offset, 64)]);
    }
}

#[test]
fn a_fatbin_is_read_with_each_kind_of_compression() {
    let bench = Bench::new();
    bench.ptx();
    let mut members = "--image3=kind=ptx,sm=75,file=k.ptx".to_owned();
    for sm in ["80", "90a", "100f"] {
        bench.cubin(&format!("sm_{sm}"));
        members += &format!(" --image3=kind=elf,sm={sm},file=sm_{sm}");
    }
    for (options, readable) in [
        ("--compress=false", true),
        ("--compress-all", false),
        ("--compress-all --compress-mode=speed", false),
    ] {
        let args = format!("-64 {options} --create=k.fatbin {members}");
        let bytes = bench.run(tools().join("cuda/bin/fatbinary"), &args, "k.fatbin");
        let image = whole(&bytes, Format::Fatbin);
        for (device, expected) in [(86, "sm_80"), (90, "sm_90a"), (103, "sm_100f"), (120, "sm_75")]
        {
            let member = image.select(&Device::Sm(device)).unwrap().member;
            assert_eq!(member.target.to_string(), expected);
            let contents = member.contents().unwrap().inspect(assert_is_the_source);
            assert_eq!(contents.is_some(), readable, "{options}");
        }
        assert!(image.select(&Device::Sm(70)).is_err());
    }
}

#[test]
fn code_objects_of_each_version_tell_the_sources_kernels_and_globals() {
    let bench = Bench::new();
    for (target, version) in
        [("gfx906:xnack-", 4), ("gfx90a:sramecc+:xnack+", 5), ("gfx1201", 6), ("gfx11-generic", 6)]
    {
        let bytes = bench.code_object(target, version);
        assert_eq!(targets(&whole(&bytes, Format::AmdgpuCodeObject)), [target]);
        assert_is_the_source(&contents(&bytes));
    }
}

#[test]
fn a_code_object_linked_from_two_files_has_the_kernels_of_both() {
    let bench = Bench::new();
    bench.write("other.c", "#include <tenon/kernel.h>\nTENON_KERNEL(other, (int, a)) {}");
    let linked = contents(&bench.clang("--target=amdgcn-amd-amdhsa -mcpu=gfx90a k.c other.c", "k"));
    assert_eq!(
        (layout(&linked, "other"), layout(&linked, "mixed")),
        (vec![(0, 4)], MIXED.to_vec())
    );
}

#[test]
fn a_bundle_is_read_and_a_compressed_one_is_left_to_the_driver() {
    let bench = Bench::new();
    let mut ids = "-targets=host-x86_64-unknown-linux-gnu".to_owned();
    let mut inputs = "-input=/dev/null".to_owned();
    for target in ["gfx11-generic", "gfx1100", "gfx90a:xnack-"] {
        bench.code_object(target, 6);
        ids += &format!(",hipv4-amdgcn-amd-amdhsa--{target}");
        inputs += &format!(" -input={target}");
    }
    let bundle = |options: &str| {
        let args = format!("{options} -type=o {ids} {inputs} -output=bundle");
        bench.run("env", &args, "bundle")
    };

    let bytes = bundle("clang-offload-bundler-22 -bundle-align=4096");
    let image = whole(&bytes, Format::ClangOffloadBundle);
    for (device, expected) in [("gfx1100", "gfx1100"), ("gfx1151", "gfx11-generic")] {
        let member = image.select(&Device::parse(device).unwrap()).unwrap().member;
        assert_eq!(member.target.to_string(), expected);
        assert_is_the_source(&member.contents().unwrap().unwrap());
    }
    assert!(image.select(&Device::parse("gfx90a:xnack+").unwrap()).is_err());

    for version in [2, 3] {
        let tool = "clang-offload-bundler-22 -compress";
        let bytes = bundle(&format!("COMPRESSED_BUNDLE_FORMAT_VERSION={version} {tool}"));
        let image = whole(&bytes, Format::ClangOffloadBundle);
        assert!(image.select(&Device::parse("gfx942").unwrap()).unwrap().member.opaque);
    }
}

#[test]
fn a_host_shared_object_is_told_from_gpu_code() {
    let bench = Bench::new();
    bench.write("plain.c", "void plain(void) {}");
    for (source, format) in [("k.c", Format::CpuGrid), ("plain.c", Format::CpuFunction)] {
        let bytes = bench.run("cc", &format!("-shared -fPIC {source} -o k.so"), "k.so");
        assert_eq!(identify(&bytes), Some(format));
        assert!(Image::parse(&bytes).is_err());
    }
}
