//! Calls a C function with any number of pointer-sized arguments.
//!
//! In every C calling convention on Linux the caller owns the arguments, so a function ignores
//! those that it does not take. A few fixed arities therefore serve all.

use std::ffi::c_void;
use std::mem::transmute;

pub(crate) const MAX_ARGS: usize = if cfg!(target_arch = "x86_64") { 4096 } else { 128 };

/// # Safety
///
/// `function` takes the 8-byte integers or pointers in `args`, at most [`MAX_ARGS`] of them.
#[inline]
pub(crate) unsafe fn call(function: *const c_void, args: &[u8]) {
    let call = match args.len() / size_of::<u64>() {
        ..=8 => call_8,
        9..=32 => call_32,
        #[cfg(target_arch = "x86_64")]
        129.. => call_max,
        _ => call_128,
    };
    // SAFETY: the caller vouches for the function.
    unsafe { call(function, args) }
}

#[inline]
fn words<const N: usize>(args: &[u8]) -> [u64; N] {
    let mut words = [0; N];
    for (word, bytes) in words.iter_mut().zip(args.as_chunks().0) {
        *word = u64::from_ne_bytes(*bytes);
    }
    words
}

/// Defines a call with the listed indices as arguments, doubled once for each `x`. Each is a
/// function of its own, so that a short call does not pay for a long one's stack.
macro_rules! arity {
    ($name:ident $count:literal [$($index:tt)*] x $($more:tt)*) => {
        arity!($name $count [$((2 * $index) (2 * $index + 1))*] $($more)*);
    };
    ($name:ident $count:literal [$($index:tt)*]) => {
        #[inline(never)]
        unsafe fn $name(function: *const c_void, args: &[u8]) {
            type Function = unsafe extern "C" fn($(arity!(@word $index)),*);
            let words = words::<$count>(args);
            // SAFETY: the caller vouches for the function.
            unsafe { transmute::<*const c_void, Function>(function)($(words[$index]),*) }
        }
    };
    (@word $index:tt) => { u64 };
}

arity!(call_8 8 [0] x x x);
arity!(call_32 32 [0] x x x x x);
arity!(call_128 128 [0] x x x x x x x);

/// A call spelt out at this length takes a minute to compile. On x86-64, a struct passed by value
/// lies on the stack just where the arguments after the sixth would.
#[cfg(target_arch = "x86_64")]
#[inline(never)]
unsafe fn call_max(function: *const c_void, args: &[u8]) {
    #[repr(C)]
    struct Rest([u64; MAX_ARGS - 6]);
    type Function = unsafe extern "C" fn(u64, u64, u64, u64, u64, u64, Rest);
    let ([a, b, c, d, e, f], rest) = (words(args), Rest(words(&args[6 * size_of::<u64>()..])));
    // SAFETY: the caller vouches for the function.
    unsafe { transmute::<*const c_void, Function>(function)(a, b, c, d, e, f, rest) }
}
