//! The range of addresses that holds all device and pinned memory, and the file behind it.

use std::collections::BTreeMap;
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::{AsRawFd, FromRawFd};
use std::os::unix::fs::FileExt;

use crate::abort;

/// A multiple of the page size on every supported machine.
pub(crate) const GRAIN: u64 = 64 << 10;
const SIZE: u64 = 16 << 30;
/// Far from where a new process puts anything, so that the device process finds the range free.
const HINT: u64 = 0x2d00_0000_0000;
const RESERVED: i32 = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS | libc::MAP_NORESERVE;

/// Addresses that the host cannot touch, except for the blocks that it `expose`s.
#[derive(Debug)]
pub(crate) struct Arena {
    pub file: File,
    pub range: Range<u64>,
    /// The end of each block, by its start.
    blocks: BTreeMap<u64, u64>,
    next: u64,
}

impl Arena {
    pub fn new() -> Self {
        // SAFETY: the name is terminated, and the descriptor is checked before it is owned.
        let file = unsafe {
            let descriptor = libc::memfd_create(c"simulated-memory".as_ptr(), libc::MFD_CLOEXEC);
            check(descriptor >= 0, "memfd_create");
            File::from_raw_fd(descriptor)
        };
        check(file.set_len(SIZE).is_ok(), "ftruncate");
        // SAFETY: without `MAP_FIXED` it replaces nothing.
        let start = unsafe { libc::mmap(HINT as _, SIZE as _, libc::PROT_NONE, RESERVED, -1, 0) };
        check(start != libc::MAP_FAILED, "mmap");
        let start = start as u64;
        Self { file, range: start..start + SIZE, blocks: BTreeMap::new(), next: start }
    }

    /// Takes a block of at least `length` bytes, with a gap on both sides. Addresses come round
    /// again as late as can be, so that a stale pointer stays bad.
    pub fn take(&mut self, length: u64) -> Option<Range<u64>> {
        let length = length.checked_next_multiple_of(GRAIN).filter(|&length| length < SIZE)?;
        let block = [self.next, self.range.start].into_iter().find_map(|from| {
            let mut start = from + GRAIN;
            for (&taken, &end) in self.blocks.range(from..) {
                if start + length < taken {
                    break;
                }
                start = end + GRAIN;
            }
            (start + length < self.range.end).then_some(start..start + length)
        })?;
        self.blocks.insert(block.start, block.end);
        self.next = block.end;
        Some(block)
    }

    /// Lets the host read and write a block.
    pub fn expose(&self, block: &Range<u64>) {
        let (access, offset) = (libc::PROT_READ | libc::PROT_WRITE, self.offset(block.start));
        self.map(block, access, libc::MAP_SHARED, self.file.as_raw_fd(), offset);
    }

    pub fn give_back(&mut self, block: &Range<u64>) {
        self.map(block, libc::PROT_NONE, RESERVED, -1, 0);
        let mode = libc::FALLOC_FL_PUNCH_HOLE | libc::FALLOC_FL_KEEP_SIZE;
        let (offset, length) = (self.offset(block.start), block.end - block.start);
        // SAFETY: it touches no memory of this process.
        unsafe { libc::fallocate(self.file.as_raw_fd(), mode, offset as _, length as _) };
        self.blocks.remove(&block.start);
    }

    pub fn write(&self, to: u64, bytes: &[u8]) -> io::Result<()> {
        self.file.write_all_at(bytes, self.offset(to))
    }

    pub fn read(&self, from: u64, bytes: &mut [u8]) -> io::Result<()> {
        self.file.read_exact_at(bytes, self.offset(from))
    }

    pub fn fill(&self, to: u64, pattern: &[u8], length: u64) -> io::Result<()> {
        let bytes = pattern.repeat(length.min(GRAIN) as usize / pattern.len());
        (0..length).step_by(GRAIN as usize).try_for_each(|done| {
            self.write(to + done, &bytes[..(length - done).min(GRAIN) as usize])
        })
    }

    fn offset(&self, address: u64) -> u64 {
        address - self.range.start
    }

    fn map(&self, block: &Range<u64>, access: i32, flags: i32, descriptor: i32, offset: u64) {
        let (length, flags) = ((block.end - block.start) as usize, flags | libc::MAP_FIXED);
        // SAFETY: a block lies within the reserved range, which holds no Rust object.
        let mapped =
            unsafe { libc::mmap(block.start as _, length, access, flags, descriptor, offset as _) };
        check(mapped != libc::MAP_FAILED, "mmap");
    }
}

fn check(worked: bool, call: &str) {
    if !worked {
        abort(format_args!("cannot simulate memory: {call}: {}", io::Error::last_os_error()));
    }
}
