//! A file on the search path: its headers, notes and symbols, as the gate reads them.

#![no_main]

use std::fs::File;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::LazyLock;

use libfuzzer_sys::fuzz_target;
use tenon_formats::plugin::SharedObject;
use tenon_fuzz::{accepted, in_linear_memory, judge};
use tenon_loader::{Policy, Source};

/// The gate takes a path. This one is in memory, and goes when the process does.
static FILE: LazyLock<File> = LazyLock::new(|| tempfile::tempfile_in("/dev/shm").unwrap());

fuzz_target!(|bytes: &[u8]| in_linear_memory(bytes, || check(bytes)));

fn check(bytes: &[u8]) {
    FILE.write_all_at(bytes, 0).unwrap();
    FILE.set_len(bytes.len() as u64).unwrap();
    let path = PathBuf::from(format!("/proc/self/fd/{}", FILE.as_raw_fd()));
    let is_accepted = judge(Source::File(path.clone()), Policy::default()).is_accepted();
    let Some(object) = accepted(SharedObject::open(&path)) else { return assert!(!is_accepted) };
    accepted(tenon_loader::runtime_info(&object));
    accepted(object.hazards());
    object.has_note_section(tenon_abi::NOTE_TYPE);
    assert!(accepted(object.exports(tenon_abi::ENTRY_POINT)) == Some(true) || !is_accepted);
}
