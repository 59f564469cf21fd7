//! Finds the installations that the running library or program belongs to.
//!
//! There is the one that holds its file. A Nix profile or a conda environment may reach that file
//! through links, and have plugins and a policy of its own beside them.

use std::ffi::{CStr, OsStr, c_int, c_void};
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::MetadataExt;
use std::path::{self, Component, Path, PathBuf};
use std::{fs, iter, slice};

use once_cell::race::OnceBox;

/// As many as Linux follows.
const MAX_LINKS: usize = 40;

/// The two folders that `make install` was given, wherever they have been moved since.
pub(crate) struct Install {
    pub(crate) prefix: PathBuf,
    pub(crate) libdir: PathBuf,
}

impl Install {
    /// That of the real file first, and then that of each link on the way to it.
    pub(crate) fn detect() -> Vec<Self> {
        // SAFETY: `getauxval` has no preconditions.
        let privileged = unsafe { libc::getauxval(libc::AT_SECURE) } != 0;
        // Remembered, since a forked child may have inherited the lock that finding it takes.
        static NAME: OnceBox<Option<PathBuf>> = OnceBox::new();
        match NAME.get_or_init(|| tenon_fork::without_fork(own_object_name).into()).clone() {
            None => Vec::new(),
            // Anyone can link a privileged program into a prefix of their own.
            Some(name) if name.as_os_str().is_empty() && privileged => Vec::new(),
            Some(name) if name.as_os_str().is_empty() => {
                let real = in_proc("exe", fs::read_link);
                paths(real, program_name()).iter().filter_map(|it| Self::of_program(it)).collect()
            }
            Some(name) => {
                let real = if name.is_absolute() { Some(resolve(&name)) } else { own_mapping() };
                let paths = paths(real, Some(name).filter(|_| !privileged));
                paths.iter().filter_map(|it| Self::of_library(it)).collect()
            }
        }
    }

    fn of_library(library: &Path) -> Option<Self> {
        let folder = library.parent()?;
        let prefix =
            follow(folder, "tenon/prefix").or_else(|| folder.parent()?.canonicalize().ok());
        Some(Self { prefix: prefix?, libdir: folder.canonicalize().ok()? })
    }

    fn of_program(program: &Path) -> Option<Self> {
        // Only `bin` marks a prefix: `/tmp/build/app` must not load from `/tmp/lib`.
        let prefix = program.parent().filter(|folder| folder.ends_with("bin"))?.parent()?;
        let prefix = prefix.canonicalize().ok()?;
        let libdir = follow(&prefix, "lib/tenon/libdir").unwrap_or_else(|| prefix.join("lib"));
        Some(Self { prefix, libdir })
    }
}

/// A file's real path, and then each link that leads to it from the name that it was loaded by.
/// Without `/proc` the real path may be unknown, and is then taken from that name.
fn paths(real: Option<PathBuf>, name: Option<PathBuf>) -> Vec<PathBuf> {
    let name = name.and_then(|name| absolute_if_trusted(&name));
    let Some(real) = real.or_else(|| name.as_ref()?.canonicalize().ok()) else { return Vec::new() };
    let target = |link: &PathBuf| Some(link.parent()?.join(link.read_link().ok()?));
    let links = iter::successors(name, target).take(MAX_LINKS).map(|link| without_dots(&link));
    let links = links.filter(|link| link.canonicalize().is_ok_and(|it| it == real));
    iter::once(real.clone()).chain(links).collect()
}

/// The process may have moved to a folder such as `/tmp` since it was given a relative name, and
/// another user may have put a link of that name there.
fn absolute_if_trusted(name: &Path) -> Option<PathBuf> {
    // SAFETY: `geteuid` has no preconditions.
    let trusted = [0, unsafe { libc::geteuid() }];
    let is_trusted = |it: &Path| it.symlink_metadata().is_ok_and(|it| trusted.contains(&it.uid()));
    let absolute = path::absolute(name).ok()?;
    (name.is_absolute() || absolute.ancestors().take(2).all(is_trusted)).then_some(absolute)
}

/// Takes `a/b/..` for `a`, even if `b` is a link: a profile links whole folders where it can.
fn without_dots(path: &Path) -> PathBuf {
    let mut plain = PathBuf::new();
    for component in path.components() {
        if component == Component::ParentDir {
            plain.pop();
        } else {
            plain.push(component);
        }
    }
    plain
}

/// A package upgrade may have removed the file that is running, but not its folder.
fn resolve(file: &Path) -> PathBuf {
    let in_real_folder = || Some(file.parent()?.canonicalize().ok()?.join(file.file_name()?));
    file.canonicalize().ok().or_else(in_real_folder).unwrap_or_else(|| file.to_owned())
}

/// Where `LIBDIR` is not `PREFIX/lib`, each has a file with the relative path to the other.
fn follow(base: &Path, pointer: &str) -> Option<PathBuf> {
    let pointer = Some(base.join(pointer)).filter(|path| path.is_file())?;
    let text = fs::read(pointer).ok()?;
    fs::canonicalize(base.join(OsStr::from_bytes(text.trim_ascii_end()))).ok()
}

/// The process's entries are empty once its main thread has ended. They are tried first, since an
/// emulator such as QEMU gives the emulated program's only under that name.
fn in_proc<T>(entry: &str, read: impl Fn(PathBuf) -> std::io::Result<T>) -> Option<T> {
    ["/proc/self", "/proc/thread-self"].iter().find_map(|it| read(Path::new(it).join(entry)).ok())
}

/// The name that the program was started by.
fn program_name() -> Option<PathBuf> {
    // SAFETY: the value is 0, or points to a C string that lasts as long as the process.
    let name = unsafe {
        CStr::from_ptr((libc::getauxval(libc::AT_EXECFN) as *const libc::c_char).as_ref()?)
    };
    Some(OsStr::from_bytes(name.to_bytes()).into())
}

fn own_address() -> u64 {
    own_address as *const () as u64
}

/// The name that the object holding this code was loaded by, which is empty for the program.
///
/// `dladdr` would say the same, but waits for any thread that is running a constructor.
fn own_object_name() -> Option<PathBuf> {
    unsafe extern "C" fn visit(info: *mut libc::dl_phdr_info, _: usize, out: *mut c_void) -> c_int {
        // SAFETY: the C library passes a valid record, and `out` is the variable below.
        unsafe {
            let info = &*info;
            let address = own_address().wrapping_sub(info.dlpi_addr);
            let is_ours = slice::from_raw_parts(info.dlpi_phdr, info.dlpi_phnum.into())
                .iter()
                .any(|s| s.p_type == libc::PT_LOAD && address.wrapping_sub(s.p_vaddr) < s.p_memsz);
            if is_ours {
                let name = OsStr::from_bytes(CStr::from_ptr(info.dlpi_name).to_bytes());
                *out.cast::<Option<PathBuf>>() = Some(name.into());
            }
            is_ours.into()
        }
    }
    let mut name: Option<PathBuf> = None;
    // SAFETY: `visit` takes the pointer for what it is.
    unsafe { libc::dl_iterate_phdr(Some(visit), (&raw mut name).cast()) };
    name
}

/// The file that this code is mapped from. A relative name means nothing after a `chdir`.
fn own_mapping() -> Option<PathBuf> {
    let own_file = |line: &[u8]| {
        let range = str::from_utf8(line.split(|&byte| byte == b' ').next()?).ok()?;
        let (start, end) = range.split_once('-')?;
        let range = u64::from_str_radix(start, 16).ok()?..u64::from_str_radix(end, 16).ok()?;
        let path = &line[line.iter().position(|&byte| byte == b'/')?..];
        range.contains(&own_address()).then(|| OsStr::from_bytes(path).into())
    };
    in_proc("maps", |maps| {
        let found = fs::read(maps)?.split(|&byte| byte == b'\n').find_map(own_file);
        found.ok_or(std::io::ErrorKind::NotFound.into())
    })
}
