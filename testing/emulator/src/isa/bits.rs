//! Integer operations that the scalar and vector units share. A failed search gives all ones.

pub fn mask(width: u32) -> u64 {
    1_u64.checked_shl(width).unwrap_or(0).wrapping_sub(1)
}

pub fn extract_unsigned(value: u64, offset: u32, width: u32) -> u64 {
    value >> offset & mask(width)
}

pub fn extract_signed(value: i64, offset: u32, width: u32) -> i64 {
    let unused = 64_u32.saturating_sub(width);
    (value >> offset).checked_shl(unused).map_or(0, |field| field >> unused)
}

/// The position of the lowest one.
pub fn first_one(value: u64) -> u32 {
    if value == 0 { u32::MAX } else { value.trailing_zeros() }
}

/// How far the highest one is from the top of a value that is `width` bits wide.
pub fn leading_zeros(value: u64, width: u32) -> u32 {
    if value == 0 { u32::MAX } else { value.leading_zeros() - (64 - width) }
}

/// How far from the top the first bit is that differs from the sign.
pub fn leading_signs(value: i64, width: u32) -> u32 {
    leading_zeros((value ^ value >> 63) as u64, width)
}

pub fn add_with_carry(a: u32, b: u32, carry: bool) -> (u32, bool) {
    let (sum, first) = a.overflowing_add(b);
    let (sum, second) = sum.overflowing_add(carry.into());
    (sum, first | second)
}

pub fn sub_with_borrow(a: u32, b: u32, borrow: bool) -> (u32, bool) {
    let (difference, first) = a.overflowing_sub(b);
    let (difference, second) = difference.overflowing_sub(borrow.into());
    (difference, first | second)
}

pub fn mul_high_unsigned(a: u32, b: u32) -> u32 {
    ((u64::from(a) * u64::from(b)) >> 32) as u32
}

pub fn mul_high_signed(a: i32, b: i32) -> i32 {
    ((i64::from(a) * i64::from(b)) >> 32) as i32
}
