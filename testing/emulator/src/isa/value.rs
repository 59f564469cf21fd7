//! The types as which an instruction reads and writes its operands.

pub trait Value: Copy + Default + Send + Sync + 'static {
    /// 0 for an operand that is absent, and 1 for a lane's bit in a mask.
    const BITS: u32;

    /// Ignores the bits above `BITS`.
    fn from_raw(bits: u64) -> Self;

    /// The bits above `BITS` are unspecified.
    fn to_raw(self) -> u64;

    /// The bits that a 32-bit literal stands for.
    fn widen(literal: u32) -> u64 {
        literal.into()
    }
}

macro_rules! values {
    ($($type:ty: $bits:literal, $from:expr, $to:expr $(, $widen:expr)?;)*) => {$(
        impl Value for $type {
            const BITS: u32 = $bits;

            fn from_raw(bits: u64) -> Self {
                (($from) as fn(u64) -> Self)(bits)
            }

            fn to_raw(self) -> u64 {
                (($to) as fn(Self) -> u64)(self)
            }

            $(fn widen(literal: u32) -> u64 {
                (($widen) as fn(u32) -> u64)(literal)
            })?
        }
    )*};
}

values! {
    (): 0, |_| (), |()| 0;
    bool: 1, |bits| bits & 1 != 0, u64::from;
    u16: 16, |bits| bits as u16, u64::from;
    i16: 16, |bits| bits as i16, |value| value as u64;
    u32: 32, |bits| bits as u32, u64::from;
    i32: 32, |bits| bits as i32, |value| value as u64;
    f32: 32, |bits| f32::from_bits(bits as u32), |value| value.to_bits().into();
    u64: 64, |bits| bits, |value| value;
    i64: 64, |bits| bits as i64, |value| value as u64, |literal| literal as i32 as u64;
    f64: 64, f64::from_bits, f64::to_bits, |literal| u64::from(literal) << 32;
}
