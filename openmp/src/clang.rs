//! The structures that clang 16 to 22 pass.

use std::ffi::{CStr, c_char, c_void};
use std::{ptr, slice};

/// Where a construct is in the source.
#[derive(Debug)]
#[repr(C)]
pub struct Ident {
    reserved: [i32; 4],
    /// `;file;function;line;column;;`
    pub source: *const c_char,
}

// SAFETY: it is never written, nor is its text.
unsafe impl Sync for Ident {}

impl Ident {
    /// For calls of our own to libomp.
    pub const fn unknown() -> Self {
        Self { reserved: [0, 2, 0, 0], source: c";unknown;unknown;0;0;;".as_ptr() }
    }
}

/// Bytes from one pointer up to another.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Span {
    start: *const u8,
    end: *const u8,
}

impl Span {
    /// # Safety
    /// The bytes are readable and unchanged for `'a`.
    pub unsafe fn bytes<'a>(self) -> &'a [u8] {
        // SAFETY: the caller's promise.
        unsafe { array(self.start, self.end.addr().saturating_sub(self.start.addr())) }
    }
}

#[derive(Debug)]
#[repr(C)]
pub struct DeviceImage {
    /// An offload binary from clang 16 and 17; from later ones, what is inside it.
    pub bytes: Span,
    /// The same as the descriptor's.
    entries: Span,
}

/// What an executable or a shared library registers.
#[derive(Debug)]
#[repr(C)]
pub struct Descriptor {
    pub image_count: i32,
    pub images: *const DeviceImage,
    pub entries: Span,
}

/// Code that lists the components of an item: `(list, base, begin, size, map type, name)`.
pub type Mapper = unsafe extern "C" fn(*mut c_void, usize, usize, usize, u64, *const c_char);

/// The list items of a construct: arrays of one length.
#[derive(Clone, Copy, Debug)]
#[repr(C)]
pub struct Lists {
    pub bases: *mut usize,
    pub begins: *const usize,
    pub sizes: *const usize,
    pub types: *const u64,
    /// Null without debug information. Each is `;expression;file;line;column;;`.
    pub names: *const *const c_char,
    /// Null if no item has a mapper.
    pub mappers: *const Option<Mapper>,
}

impl Lists {
    /// Lists with no names and no mappers.
    pub fn plain(
        bases: *mut usize,
        begins: *const usize,
        sizes: *const usize,
        types: *const u64,
    ) -> Self {
        Self { bases, begins, sizes, types, names: ptr::null(), mappers: ptr::null() }
    }
}

/// The argument block of clang 16 to 18.
pub const ARGUMENTS_2: u32 = 2;
/// Laid out as version 2, for kernels that take a pointer to a GPU's launch environment first.
/// Those from clang 18 take one too, which only their image can tell.
pub const ARGUMENTS_3: u32 = 3;

/// The launch flag of a `nowait` region.
pub const NOWAIT: u64 = 1;
/// That flag, and two that say what device code does when there is too little team-private memory.
pub const KNOWN_LAUNCH_FLAGS: u64 = NOWAIT | 0b1100;

/// The argument block of a target region.
#[derive(Debug)]
#[repr(C)]
pub struct KernelArguments {
    pub version: u32,
    pub count: u32,
    pub lists: Lists,
    /// The iterations of the loop that is spread over the teams, or 0.
    pub trip_count: u64,
    pub flags: u64,
    /// The clauses, or 0. On a CPU, the region's own code passes them on to libomp.
    pub teams: [u32; 3],
    pub thread_limit: [u32; 3],
    pub team_memory: u32,
}

const _: () = assert!(size_of::<KernelArguments>() == 104);

/// A C array, whose pointer may be null if it is empty.
///
/// # Safety
/// As for [`slice::from_raw_parts`], unless `start` is null.
#[inline]
pub unsafe fn array<'a, T>(start: *const T, length: usize) -> &'a [T] {
    // SAFETY: the caller's promise.
    if start.is_null() { &[] } else { unsafe { slice::from_raw_parts(start, length) } }
}

/// # Safety
/// `text` is null, or NUL-terminated and unchanged for `'a`.
pub unsafe fn text<'a>(text: *const c_char) -> &'a CStr {
    // SAFETY: the caller's promise.
    if text.is_null() { c"" } else { unsafe { CStr::from_ptr(text) } }
}
