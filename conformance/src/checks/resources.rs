//! What this process holds, as `/proc` and the dynamic loader tell it.

use std::collections::BTreeSet;
use std::ffi::{CStr, c_int, c_void};
use std::path::PathBuf;
use std::{fs, io};

use crate::check::{Checked, Stop};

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

fn resident_kib() -> Checked<usize> {
    // Freed memory that the allocator keeps is no leak, and glibc may keep every aligned block.
    // SAFETY: it only gives free pages back to the kernel.
    unsafe { libc::malloc_trim(0) };
    let status = known(fs::read("/proc/self/status"))?;
    let status = String::from_utf8_lossy(&status);
    let field = status.lines().find_map(|line| line.strip_prefix("VmRSS:"));
    let kib = field.and_then(|field| field.split_whitespace().next()?.parse().ok());
    known(kib.ok_or_else(|| io::Error::other("its status has no VmRSS")))
}

/// A cycle should touch this much memory, so that leaking it stands out from an allocator's noise.
pub(super) const LEAK_SIZE: usize = 4 << 20;

/// Repeats `cycle`, and fails if threads, descriptors or memory keep growing.
///
/// Drivers and allocators keep what they have warmed up, and a joined thread lingers briefly.
/// So only what grows in every round is a leak, and a sound plugin is done after one or two.
pub(super) fn expect_flat(what: &str, mut cycle: impl FnMut() -> Checked) -> Checked {
    const ROUNDS: usize = 8;
    const CYCLES: usize = 2;
    const UNITS: [&str; 3] = ["threads", "descriptors", "KiB of resident memory"];
    const LEAST_GROWTH: [usize; 3] = [1, 1, CYCLES * LEAK_SIZE / 1024 / 2];
    let count = || Ok::<_, Stop>([threads()?, open_files()?.len(), resident_kib()?]);

    cycle()?;
    let first = count()?;
    let (mut last, mut suspects) = (first, vec![0, 1, 2]);
    for _ in 0..ROUNDS {
        (0..CYCLES).try_for_each(|_| cycle())?;
        let now = count()?;
        suspects.retain(|&kind| now[kind] >= last[kind] + LEAST_GROWTH[kind]);
        if suspects.is_empty() {
            return Ok(());
        }
        last = now;
    }
    let (kind, cycles) = (suspects[0], ROUNDS * CYCLES);
    Err(Stop::broken(
        format_args!("nothing to be left behind by {what}"),
        format_args!(
            "a steady rise from {} to {} {} in {cycles} cycles",
            first[kind], last[kind], UNITS[kind]
        ),
    ))
}
