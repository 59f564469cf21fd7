//! Finding out who called the current thread's code, by unwinding its stack.
//!
//! glibc has no call that says whether a thread holds the loader's lock, or is inside `exit`.

use std::ffi::{c_int, c_void};
use std::ops::Range;
use std::{ptr, slice};

type Context = *mut c_void;

unsafe extern "C" {
    fn _Unwind_Backtrace(
        visit: unsafe extern "C" fn(Context, *mut c_void) -> c_int,
        data: *mut c_void,
    ) -> c_int;
    fn _Unwind_GetIP(context: Context) -> usize;
    fn _Unwind_GetRegionStart(context: Context) -> usize;
}

struct Frame {
    /// 0 in the frame past the outermost one, which only a complete walk reaches.
    address: usize,
    function: usize,
}

fn walk(mut each: &mut dyn FnMut(Frame)) {
    unsafe extern "C" fn visit(context: Context, each: *mut c_void) -> c_int {
        // SAFETY: the unwinder gave the context, and `walk` the closure.
        unsafe {
            let (address, function) = (_Unwind_GetIP(context), _Unwind_GetRegionStart(context));
            (*each.cast::<&mut dyn FnMut(Frame)>())(Frame { address, function });
        }
        0
    }
    // SAFETY: `visit` takes this argument, which outlives the call.
    unsafe { _Unwind_Backtrace(visit, (&raw mut each).cast()) };
}

/// True in a library's constructor or destructor, and wherever the stack cannot be read to its end.
pub fn may_hold_loader_lock() -> bool {
    let Some(loader) = loader_addresses() else { return true };
    let (mut in_loader, mut complete) = (false, false);
    walk(&mut |frame| {
        in_loader |= loader.contains(&frame.address);
        complete = frame.address == 0;
    });
    in_loader || !complete
}

/// True in an exit handler or a static destructor.
pub fn is_inside_exit() -> bool {
    let mut inside = false;
    walk(&mut |frame| inside |= frame.function == libc::exit as *const () as usize);
    inside
}

/// Where the dynamic loader is mapped. Asking it would take one of its locks.
fn loader_addresses() -> Option<Range<usize>> {
    // SAFETY: it takes an integer.
    let base = unsafe { libc::getauxval(libc::AT_BASE) } as usize;
    // SAFETY: the loader's ELF header and program headers are mapped at its base.
    let segments = unsafe {
        let header = ptr::with_exposed_provenance::<libc::Elf64_Ehdr>(base).as_ref()?;
        let first = ptr::with_exposed_provenance(base + header.e_phoff as usize);
        slice::from_raw_parts::<libc::Elf64_Phdr>(first, header.e_phnum.into())
    };
    let end = segments.iter().map(|segment| segment.p_vaddr + segment.p_memsz).max()?;
    Some(base..base + end as usize)
}
