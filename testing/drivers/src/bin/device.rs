//! The process in which a simulated context's kernels run.
//!
//! Its arguments are the start and the end of the simulator's range of addresses. Standard input is
//! a socket to the driver, and standard output is the file that backs the range. A kernel's fault
//! kills it, which is how the driver learns of one.

use std::collections::BTreeMap;
use std::ffi::{CStr, CString, OsStr, c_void};
use std::fs::File;
use std::io::{self, BufRead, BufReader, Read, Write};
use std::os::fd::{AsFd, AsRawFd, FromRawFd};
use std::os::unix::ffi::OsStrExt;
use std::{env, ptr, slice, thread};

use libc::{MAP_ANONYMOUS, MAP_FIXED, MAP_PRIVATE, MAP_SHARED, PROT_NONE, PROT_READ, PROT_WRITE};

/// `tenon_cpu_blocks` of `tenon/kernel.h`.
#[repr(C)]
struct Blocks {
    grid: [u64; 3],
    first: [u64; 3],
    count: u64,
    shared: u64,
    block: [u32; 3],
    reserved: u32,
}

/// The first field of a `tenon_cpu_kernel`.
type Run = unsafe extern "C" fn(*const Blocks, *const u8);

/// One load of a host build.
struct Module {
    library: *mut c_void,
    base: u64,
    /// Open while the library is, because the loader knows a library by its path.
    _copy: File,
}

fn main() -> io::Result<()> {
    let [start, end] = numbers(env::args().skip(1))[..] else { panic!("expected two addresses") };
    // SAFETY: the limit is a valid struct.
    unsafe { libc::setrlimit(libc::RLIMIT_CORE, &libc::rlimit { rlim_cur: 0, rlim_max: 0 }) };
    map(start, end - start, PROT_NONE, MAP_SHARED | libc::MAP_FIXED_NOREPLACE, 0);

    let socket: &File = Box::leak(File::from(io::stdin().as_fd().try_clone_to_owned()?).into());
    let reply = move |ticket: u64| _ = { socket }.write_all(&ticket.to_ne_bytes());
    let (mut requests, mut line) = (BufReader::new(socket), String::new());
    let mut modules = BTreeMap::new();
    // A program that exits with replies unread resets the connection, which is an end as well.
    while requests.read_line(&mut line).is_ok() && line.ends_with('\n') {
        let request = std::mem::take(&mut line);
        let (verb, rest) = request.split_once(' ').expect("a request has a ticket");
        let [ticket, ref fields @ .., length] = numbers(rest.split_whitespace())[..] else {
            panic!("short request: {request}")
        };
        let mut bytes = vec![0; length as usize];
        requests.read_exact(&mut bytes)?;
        match (verb, fields) {
            ("show", &[from, to]) => protect(from, to, PROT_READ | PROT_WRITE),
            ("hide", &[from, to]) => protect(from, to, PROT_NONE),
            ("load", &[module]) => {
                modules.insert(module, Module::load(OsStr::from_bytes(&bytes))?);
                reply(ticket);
            }
            ("alias", &[module, offset, length, address]) => {
                alias(modules[&module].base + offset, length, address - start);
                reply(ticket);
            }
            ("unload", &[module]) => {
                modules.remove(&module);
                reply(ticket);
            }
            ("launch", &[module, entry, gx, gy, gz, bx, by, bz, shared]) => {
                // SAFETY: `entry` is the offset of a `tenon_cpu_kernel` in this library.
                let run = unsafe { *((modules[&module].base + entry) as *const Run) };
                thread::spawn(move || {
                    launch(run, [gx, gy, gz], [bx, by, bz].map(|it| it as u32), shared, &bytes);
                    reply(ticket);
                });
            }
            _ => panic!("unknown request: {request}"),
        }
    }
    // SAFETY: it ends the process, without unloading code that a kernel may still be running.
    unsafe { libc::_exit(0) }
}

fn numbers(words: impl Iterator<Item = impl AsRef<str>>) -> Vec<u64> {
    words.map(|word| word.as_ref().parse().expect("a decimal number")).collect()
}

impl Module {
    fn load(path: &OsStr) -> io::Result<Self> {
        // SAFETY: the name is terminated, and the descriptor is checked before it is owned.
        let mut copy = unsafe {
            let descriptor = libc::memfd_create(c"host-build".as_ptr(), 0);
            assert!(descriptor >= 0, "memfd_create: {}", io::Error::last_os_error());
            File::from_raw_fd(descriptor)
        };
        io::copy(&mut File::open(path)?, &mut copy)?;
        let name = CString::new(format!("/proc/self/fd/{}", copy.as_raw_fd()))?;
        // SAFETY: a test supplied the library. A `link_map` begins with the load address.
        unsafe {
            let library = libc::dlopen(name.as_ptr(), libc::RTLD_NOW);
            assert!(!library.is_null(), "{path:?}: {:?}", CStr::from_ptr(libc::dlerror()));
            let mut link_map: *const u64 = ptr::null();
            libc::dlinfo(library, libc::RTLD_DI_LINKMAP, (&raw mut link_map).cast());
            Ok(Self { library, base: *link_map, _copy: copy })
        }
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: the driver unloads no module whose kernels are running.
        unsafe { libc::dlclose(self.library) };
    }
}

/// Moves the pages that hold a global into the simulator's memory, at the same address here.
fn alias(global: u64, length: u64, offset: u64) {
    let before = global % page();
    let (start, length) = (global - before, (before + length).next_multiple_of(page()));
    // SAFETY: the pages are a loaded library's, and none of its code is running yet.
    let saved = unsafe { slice::from_raw_parts(start as *const u8, length as usize) }.to_vec();
    map(start, length, PROT_READ | PROT_WRITE, MAP_SHARED | MAP_FIXED, offset - before);
    // SAFETY: they have just been mapped writable.
    unsafe { ptr::copy_nonoverlapping(saved.as_ptr(), start as *mut u8, saved.len()) };
}

fn launch(run: Run, grid: [u64; 3], block: [u32; 3], shared: u64, arguments: &[u8]) {
    // Shared memory ends at a guard page, so that a launch with too little of it faults.
    let length = shared.next_multiple_of(page());
    let start = map(0, length + page(), PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, 0);
    protect(start, start + length, PROT_READ | PROT_WRITE);
    let shared = start + length - shared.next_multiple_of(16);
    for z in 0..grid[2] {
        for y in 0..grid[1] {
            let row = Blocks { grid, first: [0, y, z], count: grid[0], shared, block, reserved: 0 };
            // SAFETY: the arguments have the image's layout. A kernel that goes astray can harm
            // only this process, as it could only its context on a GPU.
            unsafe { run(&row, arguments.as_ptr()) };
        }
    }
    // SAFETY: it is the mapping made above, and the kernel has ended.
    unsafe { libc::munmap(start as _, (length + page()) as usize) };
}

/// Maps the simulator's memory, or with `MAP_ANONYMOUS` new memory.
fn map(address: u64, length: u64, access: i32, flags: i32, offset: u64) -> u64 {
    let file = if flags & MAP_ANONYMOUS == 0 { libc::STDOUT_FILENO } else { -1 };
    // SAFETY: the only pages that are ever replaced are a host build's, and no Rust object's.
    let mapped = unsafe { libc::mmap(address as _, length as _, access, flags, file, offset as _) };
    assert_ne!(mapped, libc::MAP_FAILED, "mmap at {address:#x}: {}", io::Error::last_os_error());
    mapped as u64
}

fn protect(start: u64, end: u64, access: i32) {
    // SAFETY: the range is one that `map` made, and holds no Rust object.
    let result = unsafe { libc::mprotect(start as _, (end - start) as usize, access) };
    assert_eq!(result, 0, "mprotect at {start:#x}: {}", io::Error::last_os_error());
}

fn page() -> u64 {
    // SAFETY: it has no precondition.
    unsafe { libc::sysconf(libc::_SC_PAGESIZE) as u64 }
}
