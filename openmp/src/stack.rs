//! Who has called us, as the calling thread's stack shows it.

use std::ffi::{c_int, c_void};
use std::slice;

type Visit = unsafe extern "C" fn(frame: *mut c_void, state: *mut c_void) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visit, state: *mut c_void) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    /// The linker puts these at the start of this library and at the end of its code.
    static __ehdr_start: u8;
    static __etext: u8;
}

/// The innermost return address outside this library, or 0. Rust has no other way to read a return
/// address, and this one costs nothing when no tool asks.
pub fn return_address() -> usize {
    let ours = (&raw const __ehdr_start).addr()..(&raw const __etext).addr();
    find(&|address| !ours.contains(&address)).unwrap_or(0)
}

/// Whether the dynamic loader may have called us, as it does for a library's constructors and
/// destructors, while it holds its lock.
pub fn is_in_loader() -> bool {
    // SAFETY: it has no preconditions.
    let base = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    if base == 0 {
        return true;
    }
    // SAFETY: the loader's ELF header and program headers are mapped at its base.
    let segments = unsafe {
        let header = &*(base as *const libc::Elf64_Ehdr);
        let first = (base + header.e_phoff as usize) as *const libc::Elf64_Phdr;
        slice::from_raw_parts(first, header.e_phnum.into())
    };
    let size = segments.iter().map(|it| (it.p_vaddr + it.p_memsz) as usize).max().unwrap_or(0);
    find(&|address| (base..base + size).contains(&address)).is_some()
}

/// The innermost return address that is wanted.
fn find(wanted: &dyn Fn(usize) -> bool) -> Option<usize> {
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;
    struct Search<'a> {
        wanted: &'a dyn Fn(usize) -> bool,
        found: Option<usize>,
    }
    unsafe extern "C" fn visit(frame: *mut c_void, state: *mut c_void) -> c_int {
        // SAFETY: the unwinder passes a live frame, and the state is the variable below.
        let (address, search) = unsafe { (_Unwind_GetIP(frame), &mut *state.cast::<Search<'_>>()) };
        search.found = (search.wanted)(address).then_some(address);
        if search.found.is_some() { STOP } else { GO_ON }
    }
    let mut search = Search { wanted, found: None };
    // SAFETY: `visit` takes the state that it is given.
    unsafe { _Unwind_Backtrace(visit, (&raw mut search).cast()) };
    search.found
}
