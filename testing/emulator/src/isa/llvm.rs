//! LLVM's disassembler, opened at run time through its C API.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr;
use std::sync::OnceLock;

use libloading::Library;

use crate::unsupported;

/// One version, since the syntax of 16-bit operands differs between them.
const LIBRARY: &str = "libLLVM.so.22.1";

type Create = unsafe extern "C" fn(
    triple: *const c_char,
    processor: *const c_char,
    symbols: *mut c_void,
    tag_type: c_int,
    operand_callback: *const c_void,
    symbol_callback: *const c_void,
) -> *mut c_void;

type Disassemble = unsafe extern "C" fn(
    context: *mut c_void,
    bytes: *const u8,
    size: u64,
    address: u64,
    text: *mut c_char,
    capacity: usize,
) -> usize;

struct Disassembler {
    context: usize,
    disassemble: Disassemble,
    _library: Library,
}

static DISASSEMBLER: OnceLock<Disassembler> = OnceLock::new();

pub fn open() {
    if DISASSEMBLER.get().is_none() {
        // SAFETY: the library's constructors are harmless.
        let library = unsafe { Library::new(LIBRARY) };
        let opened =
            library.and_then(|it| DISASSEMBLER.get().map_or_else(|| start(it), |_| Ok(())));
        opened.unwrap_or_else(|error| unsupported(format_args!("{error}; run `make tools`")));
    }
}

fn start(library: Library) -> Result<(), libloading::Error> {
    // SAFETY: the types are those of `llvm-c/Target.h` and `llvm-c/Disassembler.h`.
    unsafe {
        let initialize = |part| format!("LLVMInitializeAMDGPU{part}");
        let get = |part| library.get::<extern "C" fn()>(initialize(part).as_bytes()).map(|it| *it);
        let parts = [get("TargetInfo")?, get("TargetMC")?, get("Disassembler")?];
        let create = *library.get::<Create>(b"LLVMCreateDisasmCPU")?;
        let disassemble = *library.get::<Disassemble>(b"LLVMDisasmInstruction")?;
        DISASSEMBLER.get_or_init(|| {
            parts.iter().for_each(|initialize| initialize());
            let (triple, processor) = (c"amdgcn-amd-amdhsa".as_ptr(), c"gfx1100".as_ptr());
            let context = create(triple, processor, ptr::null_mut(), 0, ptr::null(), ptr::null());
            assert!(!context.is_null(), "{LIBRARY} has no disassembler for gfx1100");
            Disassembler { context: context as usize, disassemble, _library: library }
        });
    }
    Ok(())
}

/// The text of the first instruction in `words`, and its length in words.
///
/// # Safety
///
/// No two calls overlap.
pub unsafe fn disassemble(words: &[u32]) -> Option<(String, usize)> {
    let llvm = DISASSEMBLER.get().expect("a compute queue opens the disassembler");
    let (bytes, size) = (words.as_ptr().cast(), size_of_val(words) as u64);
    let mut text = [0_u8; 256];
    // SAFETY: both buffers have the stated sizes, and no other thread is using the context.
    let length = unsafe {
        (llvm.disassemble)(llvm.context as _, bytes, size, 0, text.as_mut_ptr().cast(), text.len())
    };
    let text = CStr::from_bytes_until_nul(&text).ok()?.to_str().ok()?;
    (length > 0).then(|| (text.trim().to_owned(), length / 4))
}
