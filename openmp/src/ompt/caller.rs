//! The program's address that a tool is given for a construct.

use std::ffi::{c_int, c_void};

type Visit = unsafe extern "C" fn(frame: *mut c_void, state: *mut usize) -> c_int;

unsafe extern "C" {
    fn _Unwind_Backtrace(visit: Visit, state: *mut usize) -> c_int;
    fn _Unwind_GetIP(frame: *mut c_void) -> usize;
    /// The linker puts these at the start of this library and at the end of its code.
    static __ehdr_start: u8;
    static __etext: u8;
}

/// The innermost return address outside this library, or 0. Rust has no other way to read a return
/// address, and this one costs nothing when no tool asks.
pub fn return_address() -> usize {
    const GO_ON: c_int = 0;
    const STOP: c_int = 5;
    unsafe extern "C" fn visit(frame: *mut c_void, found: *mut usize) -> c_int {
        // SAFETY: the unwinder passes a live frame.
        let address = unsafe { _Unwind_GetIP(frame) };
        if ((&raw const __ehdr_start).addr()..(&raw const __etext).addr()).contains(&address) {
            return GO_ON;
        }
        // SAFETY: the state is the variable below.
        unsafe { found.write(address) };
        STOP
    }
    let mut found = 0;
    // SAFETY: `visit` takes the state that it is given.
    unsafe { _Unwind_Backtrace(visit, &mut found) };
    found
}
