//! Device memory, and host memory that queued copies use.

use std::ops::Range;
use std::ptr;

use tenon_abi::{MEMORY_DEVICE, MEMORY_PINNED};

use super::{Call, Device, Handle, call, keep_until_exit};

/// An allocation of either kind, freed when dropped.
pub(crate) struct Buffer<'d> {
    pub address: u64,
    pub length: usize,
    device: &'d Device,
    kind: u32,
}

/// Host memory, pinned or not, that the device may read and write while the check holds it.
pub(crate) struct Staging<'d> {
    start: Handle<u8>,
    length: usize,
    owner: Owner<'d>,
}

enum Owner<'d> {
    Plugin { _buffer: Buffer<'d> },
    Heap(&'d Device),
}

/// A range of [`Staging`].
#[derive(Clone, Copy)]
pub(crate) struct Span {
    pub start: *mut u8,
    pub length: usize,
}

impl Device {
    pub fn alloc_with(&self, kind: u32, length: u64, flags: u32) -> Call<Buffer<'_>> {
        // Not 0, so that a plugin which does not write it is noticed.
        let (table, mut address) = (self.table(), u64::MAX);
        // SAFETY: the device is open.
        unsafe { call!(table.memory_alloc(self.raw(), kind, length, flags, &mut address)) }?;
        Ok(Buffer { address, length: length as usize, device: self, kind })
    }

    pub fn alloc(&self, length: usize) -> Call<Buffer<'_>> {
        self.alloc_with(MEMORY_DEVICE, length as u64, 0)
    }

    /// Device memory that holds `bytes`.
    pub fn buffer(&self, bytes: &[u8]) -> Call<Buffer<'_>> {
        let buffer = self.alloc(bytes.len())?;
        self.write(buffer.address, bytes).map(|()| buffer)
    }

    /// Pinned memory that holds `bytes`.
    pub fn pinned(&self, bytes: &[u8]) -> Call<Staging<'_>> {
        self.pinned_of(bytes.len()).inspect(|staging| staging.write(bytes))
    }

    /// Pinned memory that holds anything.
    pub fn pinned_of(&self, length: usize) -> Call<Staging<'_>> {
        let buffer = self.alloc_with(MEMORY_PINNED, length as u64, 0)?;
        let start = Handle(ptr::with_exposed_provenance_mut(buffer.address as usize));
        Ok(Staging { start, length, owner: Owner::Plugin { _buffer: buffer } })
    }

    /// Ordinary memory that holds `bytes`.
    pub fn pageable(&self, bytes: &[u8]) -> Staging<'_> {
        self.lend(bytes.into())
    }

    /// Ordinary memory that holds zeroes.
    pub fn pageable_of(&self, length: usize) -> Staging<'_> {
        self.lend(vec![0; length].into())
    }

    fn lend(&self, bytes: Box<[u8]>) -> Staging<'_> {
        let length = bytes.len();
        Staging { start: Handle(Box::into_raw(bytes).cast()), length, owner: Owner::Heap(self) }
    }

    /// A blocking upload.
    pub fn write(&self, to: u64, bytes: &[u8]) -> Call {
        self.blocking().upload(to, Span { start: bytes.as_ptr().cast_mut(), length: bytes.len() })
    }

    /// A blocking download.
    pub fn read(&self, from: u64, length: usize) -> Call<Vec<u8>> {
        let mut bytes = vec![0; length];
        self.blocking().download(Span { start: bytes.as_mut_ptr(), length }, from).map(|()| bytes)
    }

    /// A blocking download of one 32-bit word.
    pub fn read_word(&self, from: u64) -> Call<u32> {
        self.read(from, 4).map(|word| u32::from_le_bytes([word[0], word[1], word[2], word[3]]))
    }
}

impl Buffer<'_> {
    /// A blocking download of all of it.
    pub fn read(&self) -> Call<Vec<u8>> {
        self.device.read(self.address, self.length)
    }
}

impl Drop for Buffer<'_> {
    fn drop(&mut self) {
        let Self { device, kind, address, .. } = *self;
        // SAFETY: this is the allocation's last use.
        device.free(|table| unsafe { call!(table.memory_free(device.raw(), kind, address)) });
    }
}

impl Staging<'_> {
    /// Its address, for a kernel that can use host memory.
    pub fn address(&self) -> u64 {
        self.start.0.expose_provenance() as u64
    }

    pub fn all(&self) -> Span {
        self.span(0..self.length)
    }

    pub fn span(&self, range: Range<usize>) -> Span {
        assert!(range.end <= self.length);
        Span { start: self.start.0.wrapping_add(range.start), length: range.len() }
    }

    /// Overwrites its first bytes.
    pub fn write(&self, bytes: &[u8]) {
        // SAFETY: `span` checks the range, and no reference into the memory exists.
        unsafe { self.span(0..bytes.len()).start.copy_from(bytes.as_ptr(), bytes.len()) }
    }

    /// Its bytes in place, for when no unfinished work uses them.
    pub fn bytes(&mut self) -> &mut [u8] {
        // SAFETY: the memory is live for as long as `self`, which is borrowed.
        unsafe { std::slice::from_raw_parts_mut(self.start.0, self.length) }
    }

    pub fn read(&self) -> Vec<u8> {
        // SAFETY: the memory is live for as long as `self`.
        unsafe { self.all().read() }
    }
}

impl Span {
    /// No bytes, at the null pointer.
    pub const EMPTY: Self = Self { start: ptr::null_mut(), length: 0 };

    /// # Safety
    ///
    /// The memory has not been freed.
    pub unsafe fn read(self) -> Vec<u8> {
        // SAFETY: the caller vouches for the memory, which was initialised when it was made.
        unsafe { std::slice::from_raw_parts(self.start, self.length) }.to_vec()
    }
}

impl Drop for Staging<'_> {
    fn drop(&mut self) {
        if let Owner::Heap(device) = self.owner {
            let bytes = ptr::slice_from_raw_parts_mut(self.start.0, self.length);
            // SAFETY: `lend` made it from a box of this length.
            let bytes = unsafe { Box::from_raw(bytes) };
            if device.leaves_to_close() {
                keep_until_exit(bytes);
            }
        }
    }
}
