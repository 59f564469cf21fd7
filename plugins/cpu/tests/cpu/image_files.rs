//! Where an image is loaded from, and what that leaves behind.

use std::ffi::CString;
use std::os::fd::AsRawFd;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::{fs, iter, thread};

use tenon_sdk::status;
use tenon_test_support::Cc;

use crate::child::{end_thread, in_child, refuse_call, set_variable};
use crate::device::{Device, call, image, take_turn};

/// Its constructor notes where it was loaded from, and which of 0, 1 and 2 were open.
const WITNESS: &str = "
#include <dlfcn.h>
#include <fcntl.h>
#include <string.h>
char path[4096];
char standard;
__attribute__((constructor)) static void note(void) {
    Dl_info info;
    if (dladdr(path, &info)) strcpy(path, info.dli_fname);
    for (int n = 0; n < 3; n++) standard += fcntl(n, F_GETFD) != -1;
}";

fn witness() -> Vec<u8> {
    image(Cc::c(), "k.c", WITNESS)
}

fn load_path(device: &Device, image: &[u8]) -> String {
    let path = device.global(device.load(image).unwrap(), c"path").unwrap();
    String::from_utf8_lossy(path).trim_end_matches('\0').to_owned()
}

fn entries(folder: impl AsRef<std::path::Path>) -> usize {
    fs::read_dir(folder).unwrap().count()
}

#[test]
fn a_loaded_module_holds_no_descriptor_and_its_path_leads_to_no_later_file() {
    let device = Device::open();
    let (image, before) = (witness(), entries("/proc/self/fd"));
    let path = load_path(&device, &image);
    assert!(path.starts_with("/proc/"), "{path}");
    assert_eq!(entries("/proc/self/fd"), before);
    let _later = [(); 4].map(|()| tempfile::tempfile().unwrap());
    assert!(fs::metadata(&path).is_err(), "{path}");
}

#[test]
fn another_loader_of_anonymous_files_does_not_get_our_module() {
    let device = Device::open();
    let theirs = image(Cc::c(), "k.c", "int theirs;");
    device.load(&witness()).unwrap();
    let file = tempfile::NamedTempFile::new().unwrap();
    fs::write(&file, theirs).unwrap();
    let path =
        CString::new(format!("/proc/{}/fd/{}", std::process::id(), file.as_raw_fd())).unwrap();
    // SAFETY: the library has no code.
    unsafe {
        let library = libc::dlopen(path.as_ptr(), libc::RTLD_NOW);
        assert!(!library.is_null() && !libc::dlsym(library, c"theirs".as_ptr()).is_null());
        libc::dlclose(library);
    }
}

#[test]
fn without_proc_or_memfd_an_image_loads_from_a_file_that_is_then_removed() {
    #[cfg(target_arch = "x86_64")]
    let readlink = libc::SYS_readlink;
    #[cfg(not(target_arch = "x86_64"))]
    let readlink = libc::SYS_readlinkat;
    let _turn = take_turn();
    let (image, folder) = (witness(), tempfile::tempdir().unwrap());
    for (number, errno) in [(libc::SYS_memfd_create, libc::EPERM), (readlink, libc::ENOENT)] {
        in_child(|| {
            set_variable("TMPDIR", folder.path());
            refuse_call(number, errno);
            let device = Device::open_in_turn();
            let paths = [(); 2].map(|()| load_path(&device, &image));
            assert!(paths[0].starts_with(folder.path().to_str().unwrap()), "{paths:?}");
            assert_ne!(paths[0], paths[1]);
            assert_eq!(entries(&folder), 0);

            set_variable("TMPDIR", folder.path().join("missing"));
            assert!(load_path(&Device::open_in_turn(), &image).contains("/tenon-"));
        });
    }
}

#[test]
fn an_image_loads_after_the_main_thread_has_ended() {
    let _turn = take_turn();
    let image = witness();
    in_child(|| {
        thread::spawn(move || {
            while fs::read_dir("/proc/self/fd").is_ok_and(|mut it| it.next().is_some()) {
                thread::yield_now();
            }
            let loaded = Device::open_in_turn().load(&image);
            // SAFETY: it ends the child.
            unsafe { libc::_exit(loaded.is_err().into()) }
        });
        end_thread(2);
    });
}

#[test]
fn the_setting_keeps_the_file_of_each_image_that_loads() {
    let _turn = take_turn();
    let unresolved = image(Cc::c(), "k.c", "void g(void); void f(void) { g(); }");
    let (image, root) = (witness(), tempfile::tempdir().unwrap());
    let folder = root.path().join("new/images");
    in_child(|| {
        set_variable("TENON_CPU_IMAGE_DIR", &folder);
        let device = Device::open_in_turn();
        let paths = [(); 2].map(|()| load_path(&device, &image));
        assert_eq!(device.load(&unresolved), Err(status::INVALID_IMAGE));
        drop(device);
        assert!(paths.iter().all(|path| fs::read(path).unwrap() == image), "{paths:?}");
        assert_eq!(entries(&folder), 2);

        for unusable in [paths[0].clone().into(), folder.join("$ORIGIN")] {
            set_variable("TENON_CPU_IMAGE_DIR", unusable);
            assert_eq!(Device::open_in_turn().load(&image), Err(status::FAILED));
        }
    });
}

#[test]
fn for_a_memory_checker_images_are_real_files_and_allocations_are_exact() {
    let _turn = take_turn();
    let image = witness();
    for (name, value) in [("TENON_DEBUG_MEMORY", "1"), ("LD_PRELOAD", "/x/vgpreload_core.so")] {
        in_child(|| {
            set_variable(name, value);
            let (device, mut address) = (Device::open_in_turn(), 0);
            assert!(load_path(&device, &image).ends_with(".so"));
            assert_eq!(
                call!(device, memory_alloc(device.handle, 0, 1000, 0, &mut address)),
                status::OK
            );
            // SAFETY: if the allocation is exact, the address is one that `malloc` gave.
            assert!((1000..1064).contains(&unsafe { libc::malloc_usable_size(address as _) }));
        });
    }
}

#[test]
fn under_a_debugger_the_path_of_an_image_stays_readable_until_it_is_unloaded() {
    let _turn = take_turn();
    let image = witness();
    in_child(|| {
        // SAFETY: it makes the parent the tracer, and the child gets no signal that would stop it.
        assert_eq!(unsafe { libc::ptrace(libc::PTRACE_TRACEME, 0, 0, 0) }, 0);
        let device = Device::open_in_turn();
        let path = load_path(&device, &image);
        assert!(fs::read(&path).unwrap() == image);
        drop(device);
        assert!(fs::metadata(&path).is_err(), "{path}");
    });
}

#[test]
fn closed_standard_descriptors_stay_closed() {
    let _turn = take_turn();
    let image = witness();
    in_child(|| {
        for standard in 0..3 {
            // SAFETY: the child does not use it again.
            unsafe { libc::close(standard) };
        }
        let device = Device::open_in_turn();
        assert_eq!(device.global(device.load(&image).unwrap(), c"standard").unwrap(), [0]);

        let loading = AtomicBool::new(true);
        let written = thread::scope(|scope| {
            // SAFETY: the byte is readable.
            let write = || unsafe { libc::write(1, c"x".as_ptr().cast(), 1) };
            let attempts = iter::repeat_with(write).take_while(|_| loading.load(SeqCst));
            let writer = scope.spawn(|| attempts.filter(|&count| count > 0).count());
            let loaded = (0..300).all(|_| device.load(&image).is_ok());
            loading.store(false, SeqCst);
            (loaded, writer.join().unwrap())
        });
        assert_eq!(written, (true, 0));
    });
}

#[test]
fn descriptors_that_a_constructor_has_replaced_are_left_open() {
    let _turn = take_turn();
    let source = "#include <fcntl.h>\n#include <unistd.h>
        __attribute__((constructor)) static void daemonize(void) {
            int null = open(\"/dev/null\", O_RDONLY);
            for (int n = 3; n < 64; n++) dup2(null, n);
        }";
    let image = image(Cc::c(), "k.c", source);
    in_child(|| {
        let device = Device::open_in_turn();
        let module = device.load(&image).unwrap();
        assert_eq!(call!(device, module_unload(device.handle, module)), status::OK);
        // SAFETY: the request changes nothing.
        assert_eq!((3..64).find(|&n| unsafe { libc::fcntl(n, libc::F_GETFD) } == -1), None);
    });
}

#[test]
fn a_limit_on_file_size_or_address_space_is_a_status() {
    let _turn = take_turn();
    let image = image(Cc::c(), "k.c", "char huge[1ul << 40]; void f(void) {}");
    let limits = [
        (libc::RLIMIT_FSIZE, 4096, status::FAILED),
        (libc::RLIMIT_AS, 1 << 39, status::OUT_OF_MEMORY),
    ];
    for (resource, bytes, expected) in limits {
        in_child(|| {
            let limit = libc::rlimit { rlim_cur: bytes, rlim_max: bytes };
            // SAFETY: the struct is whole.
            assert_eq!(unsafe { libc::setrlimit(resource, &limit) }, 0);
            assert_eq!(Device::open_in_turn().load(&image), Err(expected));
        });
    }
}
