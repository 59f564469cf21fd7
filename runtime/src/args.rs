//! A kernel's parameters as a tuple of types, and packing its arguments on the stack.

use std::alloc::Layout;
use std::marker::PhantomData;
use std::mem::MaybeUninit;

use tenon_abi::{self as abi, PARAM_POINTER, PARAM_SHARED, PARAM_VALUE};

use crate::{Buffer, ManagedBuffer, PinnedBuffer, Slice};

/// A type that can be copied to and from a device as bytes.
///
/// # Safety
///
/// It has no padding and no interior mutability, and any bytes are a valid value.
pub unsafe trait Plain: Copy + Send + Sync + 'static {}

macro_rules! plain {
    ($($number:ty)*) => {$(
        // SAFETY: every bit pattern is a number.
        unsafe impl Plain for $number {}
    )*};
}
plain!(u8 u16 u32 u64 u128 usize i8 i16 i32 i64 i128 isize f32 f64);

// SAFETY: an array has no bytes but its elements'.
unsafe impl<T: Plain, const N: usize> Plain for [T; N] {}

/// A parameter that points to `T`s. Its argument is a `&Buffer`, a `Slice`, a `&mut ManagedBuffer`,
/// a `&mut PinnedBuffer` (where the device has `CAP_LIVE_PINNED`), or an `Option` of one.
#[derive(Debug)]
pub struct Ptr<T>(PhantomData<T>);

/// The parameter, and the argument, of a kernel that uses dynamic shared memory. It takes no bytes.
#[derive(Clone, Copy, Debug)]
pub struct Shared;

/// In place of a tuple of parameters: the image tells what they are, and a launch passes its
/// arguments as one `&[u8]`, laid out as a C struct of them is. The runtime checks no pointer in it.
///
/// A plugin below ABI 1.2, or an image that does not tell, gives `UNSUPPORTED`.
#[derive(Clone, Copy, Debug)]
pub struct Packed;

/// The type of one parameter: a [`Plain`] value, a [`Ptr`] or [`Shared`].
pub trait Param: sealed::Param {}
/// A tuple of up to 16 [`Param`]s, which are laid out as a C struct of them is; or [`Packed`].
pub trait Params: sealed::Params {}
/// What can be passed for the parameter `P`.
pub trait Arg<P: Param>: sealed::Arg<P> {}
/// A tuple with an [`Arg`] for each of the parameters `P`.
pub trait Args<P: Params>: sealed::Args<P> {}

impl<P: sealed::Param> Param for P {}
impl<P: sealed::Params> Params for P {}
impl<P: Param, A: sealed::Arg<P>> Arg<P> for A {}
impl<P: Params, A: sealed::Args<P>> Args<P> for A {}

mod sealed {
    pub trait Param {
        const KIND: u32;
        type Bytes;
    }

    pub trait Params {
        /// The flags with which such a kernel is opened.
        const FLAGS: u32 = 0;

        /// The parameters, and the size of their packed arguments.
        fn describe() -> (Vec<tenon_abi::Param>, u32);
    }

    pub trait Arg<P: Param> {
        fn bytes(self) -> P::Bytes;
    }

    pub trait Args<P> {
        fn packed<R>(self, then: impl FnOnce(&[u8]) -> R) -> R;
    }
}

impl<T: Plain> sealed::Param for T {
    const KIND: u32 = PARAM_VALUE;
    type Bytes = T;
}

impl<T: Plain> sealed::Param for Ptr<T> {
    const KIND: u32 = PARAM_POINTER;
    type Bytes = u64;
}

impl sealed::Param for Shared {
    const KIND: u32 = PARAM_SHARED;
    type Bytes = ();
}

impl<T: Plain> sealed::Arg<T> for T {
    fn bytes(self) -> T {
        self
    }
}

impl sealed::Arg<Shared> for Shared {
    fn bytes(self) {}
}

impl<T: Plain> sealed::Arg<Ptr<T>> for &Buffer<T> {
    fn bytes(self) -> u64 {
        self.address()
    }
}

impl<T: Plain> sealed::Arg<Ptr<T>> for Slice<'_, T> {
    fn bytes(self) -> u64 {
        self.address()
    }
}

impl<T: Plain> sealed::Arg<Ptr<T>> for &mut PinnedBuffer<T> {
    fn bytes(self) -> u64 {
        if size_of_val(&**self) == 0 { 0 } else { self.as_mut_ptr() as u64 }
    }
}

impl<T: Plain, A: sealed::Arg<Ptr<T>>> sealed::Arg<Ptr<T>> for Option<A> {
    fn bytes(self) -> u64 {
        self.map_or(0, A::bytes)
    }
}

impl<T: Plain> sealed::Arg<Ptr<T>> for &mut ManagedBuffer<T> {
    fn bytes(self) -> u64 {
        self.on_device().address()
    }
}

impl sealed::Params for Packed {
    const FLAGS: u32 = abi::KERNEL_PACKED_ARGS;

    fn describe() -> (Vec<abi::Param>, u32) {
        (Vec::new(), 0)
    }
}

impl sealed::Args<Packed> for &[u8] {
    fn packed<R>(self, then: impl FnOnce(&[u8]) -> R) -> R {
        then(self)
    }
}

/// Places the next field of a C struct that so far ends at `end`.
#[inline(always)]
fn place<P: sealed::Param>(end: &mut usize) -> usize {
    let layout = Layout::new::<P::Bytes>();
    let offset = end.next_multiple_of(layout.align());
    *end = offset + layout.size();
    offset
}

fn describe<P: sealed::Param>(end: &mut usize) -> abi::Param {
    let (offset, length) = (place::<P>(end) as u32, size_of::<P::Bytes>() as u32);
    abi::Param { kind: P::KIND, offset: if P::KIND == PARAM_SHARED { 0 } else { offset }, length }
}

macro_rules! tuple {
    ($($P:ident $A:ident $a:ident,)*) => { const _: () = {
        #[repr(C)]
        struct Fields<$($P),*>($($P),*);

        impl<$($P: Param),*> sealed::Params for ($($P,)*) {
            fn describe() -> (Vec<abi::Param>, u32) {
                let _end = &mut 0;
                let size = size_of::<Fields<$($P::Bytes),*>>();
                (vec![$(describe::<$P>(_end)),*], size.try_into().unwrap_or(u32::MAX))
            }
        }

        impl<$($P: Param, $A: Arg<$P>),*> sealed::Args<($($P,)*)> for ($($A,)*) {
            #[inline(always)]
            fn packed<R>(self, then: impl FnOnce(&[u8]) -> R) -> R {
                let (($($a,)*), _end) = (self, &mut 0);
                // Zeroed and filled field by field, so that the padding is initialised too.
                let mut packed = MaybeUninit::<Fields<$($P::Bytes),*>>::zeroed();
                let (size, start) = (size_of_val(&packed), packed.as_mut_ptr().cast::<u8>());
                // SAFETY: `place` follows the rule of `repr(C)`, and no argument has padding.
                then(unsafe {
                    $(start.add(place::<$P>(_end)).cast::<$P::Bytes>().write($a.bytes());)*
                    std::slice::from_raw_parts(start, size)
                })
            }
        }
    };};
}

macro_rules! tuples {
    () => { tuple!(); };
    ($P:ident $A:ident $a:ident, $($rest:tt)*) => {
        tuple!($P $A $a, $($rest)*);
        tuples!($($rest)*);
    };
}

tuples! {
    P0 A0 a0, P1 A1 a1, P2 A2 a2, P3 A3 a3, P4 A4 a4, P5 A5 a5, P6 A6 a6, P7 A7 a7,
    P8 A8 a8, P9 A9 a9, P10 A10 a10, P11 A11 a11, P12 A12 a12, P13 A13 a13, P14 A14 a14, P15 A15 a15,
}
