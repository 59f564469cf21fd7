use std::fs;
use std::ptr::null_mut;

use tenon_sdk::status;
use tenon_test_support::Cc;

use crate::device::{Device, call, image};

#[test]
fn a_function_gets_any_number_of_arguments() {
    let device = Device::open();
    let counts = [0, 6, 7, 8, 9, 32, 33, 128].into_iter();
    let counts: Vec<u64> = counts
        .chain(cfg!(target_arch = "x86_64").then_some([129, 4096]).into_iter().flatten())
        .collect();
    let function = |&count: &u64| {
        let params: Vec<_> = (0..count).map(|n| format!("unsigned long a{n}")).collect();
        let params = if count == 0 { "void".into() } else { params.join(", ") };
        let terms: String = (0..count).map(|n| format!("sum += a{n} * {};", n + 1)).collect();
        format!("void f{count}({params}) {{ sum = 1; {terms} }}\n")
    };
    let source = format!("unsigned long sum;\n{}", counts.iter().map(function).collect::<String>());
    let module = device.load(&image(Cc::c(), "k.c", &source)).unwrap();

    for count in counts {
        let name = std::ffi::CString::new(format!("f{count}")).unwrap();
        let kernel = device.kernel(module, &name, count as u32).unwrap();
        let args: Vec<u64> = (0..count).map(|n| (1 << 32) + n).collect();
        assert_eq!(device.launch(null_mut(), kernel, 1, &args), status::OK);
        let expected = 1 + args.iter().zip(1..).map(|(arg, weight)| arg * weight).sum::<u64>();
        assert_eq!(device.global(module, c"sum").unwrap(), expected.to_ne_bytes(), "{count}");
        assert_eq!(device.launch(null_mut(), kernel, 2, &args), status::INVALID_LAUNCH);
    }
}

#[test]
fn only_the_images_own_symbols_are_found() {
    let device = Device::open();
    let source = "#include <stdio.h>\nint count; void f(void) { puts(\"\"); }";
    let module = device.load(&image(Cc::c(), "k.c", source)).unwrap();
    assert_eq!(device.kernel(module, c"puts", 0), Err(status::NOT_FOUND));
    assert_eq!(device.kernel(module, c"count", 0), Err(status::NOT_FOUND));
    assert_eq!(device.global(module, c"stdout"), Err(status::NOT_FOUND));
    assert_eq!(device.global(module, c"f"), Err(status::NOT_FOUND));
    assert_eq!(device.global(module, c"count"), Ok(&[0; 4][..]));
}

#[test]
fn a_grid_kernel_refuses_a_wrong_description() {
    let device = Device::open();
    let source = "#include <tenon/kernel.h>\nTENON_KERNEL(k, (tenon_u32, a)) { (void)a; }";
    let module = device.load(&image(Cc::c(), "k.c", source)).unwrap();
    assert_eq!(device.kernel(module, c"k", 0), Err(status::INVALID_ARGUMENT));
    assert_eq!(device.kernel(module, c"k", 1), Err(status::INVALID_ARGUMENT));
}

#[test]
fn each_load_has_its_own_globals_whatever_the_dynamic_loader_would_share() {
    let device = Device::open();
    // libc exports `optind`, g++ makes `inlined` unique, and a `nodelete` image keeps its path.
    let source =
        "int optind = 5; inline int inlined = 5; extern \"C\" void f() { optind++, inlined++; }";
    let image = image(Cc::cxx().arg("-Wl,-z,nodelete"), "k.cc", source);
    for _ in 0..3 {
        let module = device.load(&image).unwrap();
        let kernel = device.kernel(module, c"f", 0).unwrap();
        assert_eq!(device.launch(null_mut(), kernel, 1, &[]), status::OK);
        assert_eq!(device.global(module, c"optind").unwrap(), 6i32.to_ne_bytes());
        assert_eq!(device.global(module, c"inlined").unwrap(), 6i32.to_ne_bytes());
        assert_eq!(call!(device, kernel_close(device.handle, kernel)), status::OK);
        assert_eq!(call!(device, module_unload(device.handle, module)), status::OK);
    }
}

#[test]
fn a_bad_image_is_refused_and_leaves_no_descriptor() {
    let device = Device::open();
    let whole = image(Cc::c().arg("-Wl,--hash-style=sysv"), "k.c", "void f(void) {}");
    let unresolved = image(Cc::c(), "k.c", "void g(void); void f(void) { g(); }");
    let descriptors = || fs::read_dir("/proc/self/fd").unwrap().count();
    let before = descriptors();

    for length in 0..whole.len() {
        assert_eq!(device.load(&whole[..length]), Err(status::INVALID_IMAGE), "{length} bytes");
    }
    assert_eq!(device.load(&unresolved), Err(status::INVALID_IMAGE));
    let mut other_machine = whole.clone();
    other_machine[18] = 22;
    assert_eq!(device.load(&other_machine), Err(status::WRONG_ARCHITECTURE));

    let module = device.load(&whole).unwrap();
    assert_eq!(call!(device, module_unload(device.handle, module)), status::OK);
    assert_eq!(descriptors(), before);
}
