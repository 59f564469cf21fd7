//! The latest calls into the plugin, for the report of a failure, and the printing of them all.
//!
//! They are kept in shared memory, so that a supervisor can read them after its worker has crashed.

use std::fs::File;
use std::io::Write;
use std::ptr;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering};

use tenon_abi::Status;
use tenon_loader::trace::{Arguments, Record};

const KEPT: usize = 64;
/// How many of them a failure shows.
const SHOWN: usize = 8;

struct Ring {
    made: AtomicU64,
    records: [Record; KEPT],
}

/// Threads write to the ring without a lock, which would hide a plugin's races. At worst a record
/// is torn, and any bytes are a valid one.
struct Shared(*mut Ring);

// SAFETY: see above.
unsafe impl Send for Shared {}
// SAFETY: see above.
unsafe impl Sync for Shared {}

static RING: OnceLock<Shared> = OnceLock::new();
static PRINTER: OnceLock<(File, String)> = OnceLock::new();

/// Starts keeping calls, those of a child that is forked later included.
pub(crate) fn keep_calls() {
    let (access, flags) =
        (libc::PROT_READ | libc::PROT_WRITE, libc::MAP_SHARED | libc::MAP_ANONYMOUS);
    // SAFETY: a new anonymous mapping overlaps nothing.
    let ring = unsafe { libc::mmap(ptr::null_mut(), size_of::<Ring>(), access, flags, -1, 0) };
    if ring != libc::MAP_FAILED {
        RING.get_or_init(|| Shared(ring.cast()));
    }
}

/// Starts printing each call to `file` when it returns, behind `label`.
pub(crate) fn print_calls(file: File, label: String) {
    PRINTER.get_or_init(|| (file, label));
}

impl Shared {
    fn made(&self) -> &AtomicU64 {
        // SAFETY: the ring is never unmapped.
        unsafe { &(*self.0).made }
    }

    fn place(&self, number: u64) -> *mut Record {
        // SAFETY: as above.
        unsafe { &raw mut (*self.0).records[number as usize % KEPT] }
    }

    /// Stores a call, unless later ones have taken its place.
    fn store(&self, number: u64, record: Record) {
        if self.made().load(Ordering::Relaxed).wrapping_sub(number) <= KEPT as u64 {
            // SAFETY: the place is within the ring.
            unsafe { self.place(number).write_volatile(record) };
        }
    }
}

/// Makes `call`, which passes these arguments to the plugin's `slot`.
///
/// # Safety
///
/// As for [`Record::new`].
pub(crate) unsafe fn traced(
    slot: &str,
    arguments: impl Arguments,
    call: impl FnOnce() -> Status,
) -> Status {
    let Some(ring) = RING.get() else { return call() };
    // SAFETY: the caller makes the same promise.
    let mut record = unsafe { Record::new(slot, arguments) };
    let number = ring.made().fetch_add(1, Ordering::Relaxed);
    ring.store(number, record);
    let status = call();
    // SAFETY: the outputs are the caller's.
    unsafe { record.finish(status) };
    ring.store(number, record);
    if let Some((file, label)) = PRINTER.get() {
        // In one write, so that the lines of threads and of checks do not mix.
        let _ = (&*file).write_all(format!("{label}: {record}\n").as_bytes());
    }
    status
}

/// The calls that are kept, oldest first.
fn kept() -> Vec<Record> {
    let Some(ring) = RING.get() else { return Vec::new() };
    let made = ring.made().load(Ordering::Relaxed);
    let numbers = made.saturating_sub(KEPT as u64)..made;
    // SAFETY: each place is within the ring.
    numbers.map(|number| unsafe { ring.place(number).read_volatile() }).collect()
}

/// The last few calls, oldest first. A call that is repeated, as a query is, takes one line.
pub(crate) fn last_calls() -> Vec<String> {
    let lines: Vec<_> = kept().iter().map(Record::to_string).collect();
    let runs = lines.chunk_by(PartialEq::eq).map(|run| match run.len() {
        1 => run[0].clone(),
        _ => format!("{} (repeatedly)", run[0]),
    });
    let mut lines: Vec<_> = runs.collect();
    lines.drain(..lines.len().saturating_sub(SHOWN));
    lines
}

static STOPS: AtomicBool = AtomicBool::new(false);

/// Makes each failed expectation from now on stop a debugger.
pub(crate) fn stop_at_failures() {
    STOPS.store(true, Ordering::Relaxed);
}

/// A debugger is told of a signal that the process ignores, so this needs no symbols, and does
/// nothing without one.
#[inline(always)]
pub(crate) fn stop_in_debugger() {
    if STOPS.load(Ordering::Relaxed) {
        // SAFETY: zeroes are a valid `sigaction`, and the earlier one is put back.
        unsafe {
            let (mut ignore, mut earlier): (libc::sigaction, _) = std::mem::zeroed();
            ignore.sa_sigaction = libc::SIG_IGN;
            libc::sigaction(libc::SIGTRAP, &ignore, &mut earlier);
            libc::raise(libc::SIGTRAP);
            libc::sigaction(libc::SIGTRAP, &earlier, ptr::null_mut());
        }
    }
}

/// The slot of the oldest recent call that has not returned.
pub(crate) fn unfinished_call() -> Option<String> {
    kept().iter().find(|call| !call.has_returned()).map(|call| call.slot().to_owned())
}
