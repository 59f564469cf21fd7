//! What this process holds, as `/proc` and the dynamic loader tell it.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_void};
use std::path::PathBuf;
use std::{fs, io};

use crate::check::{Checked, Stop};
use crate::sanitizer;

fn known<T>(result: io::Result<T>) -> Checked<T> {
    result.map_err(|error| Stop::broken("the kit to be able to read /proc/self", error))
}

pub(super) fn threads() -> Checked<usize> {
    Ok(known(fs::read_dir("/proc/self/task"))?.count())
}

/// What each open descriptor refers to.
pub(super) fn open_files() -> Checked<Vec<PathBuf>> {
    let entries = known(fs::read_dir("/proc/self/fd"))?;
    Ok(entries.filter_map(|entry| fs::read_link(entry.ok()?.path()).ok()).collect())
}

/// The loaded libraries, without their folders, by the names that they were asked for: the file
/// behind a link may be called anything.
pub(super) fn libraries() -> BTreeSet<String> {
    unsafe extern "C" fn note(
        info: *mut libc::dl_phdr_info,
        _: usize,
        names: *mut c_void,
    ) -> c_int {
        // SAFETY: the loader gives a name for each object, and `names` is the set below.
        let (path, names) =
            unsafe { (CStr::from_ptr((*info).dlpi_name), &mut *names.cast::<BTreeSet<String>>()) };
        names.extend(path.to_string_lossy().rsplit('/').next().map(str::to_owned));
        0
    }
    let mut names = BTreeSet::new();
    // SAFETY: `note` takes the set as what it is, and does not keep it.
    unsafe { libc::dl_iterate_phdr(Some(note), (&raw mut names).cast()) };
    names
}

/// The bytes that `malloc` has given out, if the C library tells.
pub(super) fn heap() -> Option<usize> {
    // SAFETY: glibc has declared it so since 2.33.
    let info = || unsafe { sanitizer::call_if_present::<libc::mallinfo2>(c"mallinfo2") };
    sanitizer::heap_in_use().or_else(|| info().map(|info| info.uordblks + info.hblkhd))
}

/// The bytes in a line such as `Rss: 12 kB` of a file in `/proc/self`.
fn field(file: &str, name: &str) -> io::Result<usize> {
    let text = fs::read(format!("/proc/self/{file}"))?;
    let text = String::from_utf8_lossy(&text);
    let value = text.lines().find_map(|line| line.strip_prefix(name)?.split_whitespace().next());
    let kib = value.and_then(|value| value.parse::<usize>().ok());
    kib.map(|kib| kib << 10).ok_or_else(|| io::Error::other(format!("{file} has no {name}")))
}

pub(super) fn resident() -> Checked<usize> {
    // Freed memory that the allocator keeps is no leak, and glibc may keep every aligned block.
    // SAFETY: it only gives free pages back to the kernel.
    unsafe { libc::malloc_trim(0) };
    // The first is exact, and the second may lag by many pages. Older kernels have only that.
    known(field("smaps_rollup", "Rss:").or_else(|_| field("status", "VmRSS:")))
}

pub(super) fn address_space() -> Checked<usize> {
    known(field("status", "VmSize:"))
}
