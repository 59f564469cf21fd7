//! Vector instructions on integers and bits.

use super::syntax::{Operand, Place, Syntax, VCC};
use super::wave::join;
use super::{Action, bits};

pub fn translate(op: &mut Syntax) -> Option<Action> {
    let name = op.mnemonic.strip_prefix("v_")?;
    let modules = [saturating, arithmetic, bitwise, sixteen_bits, packed];
    modules.into_iter().find_map(|translate| translate(name, op))
}

fn u24(value: u32) -> u64 {
    u64::from(value & 0xff_ffff)
}

fn i24(value: i32) -> i64 {
    i64::from(value << 8 >> 8)
}

fn median<T: Ord + Copy>(a: T, b: T, c: T) -> T {
    a.min(b).max(a.max(b).min(c))
}

fn saturating(name: &str, op: &mut Syntax) -> Option<Action> {
    op.modifiers.iter().find(|modifier| modifier.0 == "clamp")?;
    let action = match name {
        "add_nc_u32" => op.binary(u32::saturating_add),
        "sub_nc_u32" => op.binary(u32::saturating_sub),
        "subrev_nc_u32" => op.binary(|a: u32, b: u32| b.saturating_sub(a)),
        "add_nc_i32" => op.binary(i32::saturating_add),
        "sub_nc_i32" => op.binary(i32::saturating_sub),
        "add_nc_u16" => op.binary(u16::saturating_add),
        "sub_nc_u16" => op.binary(u16::saturating_sub),
        "add_nc_i16" => op.binary(i16::saturating_add),
        "sub_nc_i16" => op.binary(i16::saturating_sub),
        "pk_add_u16" => op.packed(|a: u16, b, _| a.saturating_add(b)),
        "pk_sub_u16" => op.packed(|a: u16, b, _| a.saturating_sub(b)),
        "pk_add_i16" => op.packed(|a: i16, b, _| a.saturating_add(b)),
        "pk_sub_i16" => op.packed(|a: i16, b, _| a.saturating_sub(b)),
        _ => return None,
    };
    op.take("clamp");
    action
}

fn arithmetic(name: &str, op: &mut Syntax) -> Option<Action> {
    match name {
        "add_nc_u32" | "add_nc_i32" => op.binary(u32::wrapping_add),
        "sub_nc_u32" | "sub_nc_i32" => op.binary(u32::wrapping_sub),
        "subrev_nc_u32" => op.binary(|a: u32, b: u32| b.wrapping_sub(a)),
        "add_co_u32" => op.with_mask(|a: u32, b, ()| a.overflowing_add(b)),
        "sub_co_u32" => op.with_mask(|a: u32, b, ()| a.overflowing_sub(b)),
        "subrev_co_u32" => op.with_mask(|a, b: u32, ()| b.overflowing_sub(a)),
        "add_co_ci_u32" => op.with_mask(bits::add_with_carry),
        "sub_co_ci_u32" => op.with_mask(bits::sub_with_borrow),
        "subrev_co_ci_u32" => op.with_mask(|a, b, borrow| bits::sub_with_borrow(b, a, borrow)),
        "add3_u32" => op.ternary(|a: u32, b, c| a.wrapping_add(b).wrapping_add(c)),
        "lshl_add_u32" => op.ternary(|a: u32, b, c| a.wrapping_shl(b).wrapping_add(c)),
        "add_lshl_u32" => op.ternary(|a: u32, b, c| a.wrapping_add(b).wrapping_shl(c)),
        "xad_u32" => op.ternary(|a: u32, b: u32, c| (a ^ b).wrapping_add(c)),
        "sad_u32" => op.ternary(|a: u32, b, c| a.abs_diff(b).wrapping_add(c)),

        "mul_lo_u32" => op.binary(u32::wrapping_mul),
        "mul_hi_u32" => op.binary(bits::mul_high_unsigned),
        "mul_hi_i32" => op.binary(bits::mul_high_signed),
        "mul_u32_u24" => op.binary(|a, b| (u24(a) * u24(b)) as u32),
        "mul_i32_i24" => op.binary(|a, b| (i24(a) * i24(b)) as i32),
        "mul_hi_u32_u24" => op.binary(|a, b| ((u24(a) * u24(b)) >> 32) as u32),
        "mul_hi_i32_i24" => op.binary(|a, b| ((i24(a) * i24(b)) >> 32) as i32),
        "mad_u32_u24" => op.ternary(|a, b, c| ((u24(a) * u24(b)) as u32).wrapping_add(c)),
        "mad_i32_i24" => op.ternary(|a, b, c| ((i24(a) * i24(b)) as i32).wrapping_add(c)),
        "mad_u32_u16" => op.ternary(|a: u16, b: u16, c| (a as u32 * b as u32).wrapping_add(c)),
        "mad_i32_i16" => op.ternary(|a: i16, b: i16, c| (a as i32 * b as i32).wrapping_add(c)),
        "mad_u64_u32" => op.with_mask(|a: u32, b: u32, c| (a as u64 * b as u64).overflowing_add(c)),
        "mad_i64_i32" => op.with_mask(|a: i32, b: i32, c: i64| {
            let sum = i128::from(a) * i128::from(b) + i128::from(c);
            (sum as i64, sum < 0)
        }),
        "dot4_u32_u8" => op.ternary(|a: u32, b: u32, c: u32| {
            let bytes = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
            bytes.fold(c, |sum, (a, b)| sum.wrapping_add(u32::from(a) * u32::from(b)))
        }),
        "dot4_i32_iu8" => {
            let signed = op.take_list("neg_lo").unwrap_or(vec![0; 2]);
            let widen =
                |signed: usize| move |it: u8| if signed != 0 { it as i8 as i32 } else { it.into() };
            let (left, right) = (widen(signed[0]), widen(signed[1]));
            op.ternary(move |a: u32, b: u32, c: i32| {
                let bytes = a.to_le_bytes().into_iter().zip(b.to_le_bytes());
                bytes.fold(c, |sum, (a, b)| sum.wrapping_add(left(a) * right(b)))
            })
        }

        "min_u32" => op.binary(u32::min),
        "min_i32" => op.binary(i32::min),
        "max_u32" => op.binary(u32::max),
        "max_i32" => op.binary(i32::max),
        "min3_u32" => op.ternary(|a: u32, b, c| a.min(b).min(c)),
        "min3_i32" => op.ternary(|a: i32, b, c| a.min(b).min(c)),
        "max3_u32" => op.ternary(|a: u32, b, c| a.max(b).max(c)),
        "max3_i32" => op.ternary(|a: i32, b, c| a.max(b).max(c)),
        "minmax_u32" => op.ternary(|a: u32, b, c| a.min(b).max(c)),
        "minmax_i32" => op.ternary(|a: i32, b, c| a.min(b).max(c)),
        "maxmin_u32" => op.ternary(|a: u32, b, c| a.max(b).min(c)),
        "maxmin_i32" => op.ternary(|a: i32, b, c| a.max(b).min(c)),
        "med3_u32" => op.ternary(median::<u32>),
        "med3_i32" => op.ternary(median::<i32>),
        _ => None,
    }
}

fn bitwise(name: &str, op: &mut Syntax) -> Option<Action> {
    match name {
        "mov_b32" => op.unary(|a: u32| a),
        "cndmask_b32" => {
            // Half of a dual instruction does not print its mask.
            if op.operands.len() == 3 {
                op.implied(Operand::new(Place::Scalar(VCC)));
            }
            op.ternary(|a: u32, b, second: bool| if second { b } else { a })
        }
        "not_b32" => op.unary(|a: u32| !a),
        "and_b32" => op.binary(|a: u32, b: u32| a & b),
        "or_b32" => op.binary(|a: u32, b: u32| a | b),
        "xor_b32" => op.binary(|a: u32, b: u32| a ^ b),
        "xnor_b32" => op.binary(|a: u32, b: u32| !(a ^ b)),
        "or3_b32" => op.ternary(|a: u32, b: u32, c: u32| a | b | c),
        "xor3_b32" => op.ternary(|a: u32, b: u32, c: u32| a ^ b ^ c),
        "and_or_b32" => op.ternary(|a: u32, b: u32, c: u32| a & b | c),
        "lshl_or_b32" => op.ternary(|a: u32, b, c: u32| a.wrapping_shl(b) | c),
        "lshlrev_b32" => op.binary(|count, a: u32| a.wrapping_shl(count)),
        "lshrrev_b32" => op.binary(|count, a: u32| a.wrapping_shr(count)),
        "ashrrev_i32" => op.binary(|count, a: i32| a.wrapping_shr(count)),
        "lshlrev_b64" => op.binary(|count, a: u64| a.wrapping_shl(count)),
        "lshrrev_b64" => op.binary(|count, a: u64| a.wrapping_shr(count)),
        "ashrrev_i64" => op.binary(|count, a: i64| a.wrapping_shr(count)),
        "alignbit_b32" => op.ternary(|a, b, c: u16| (join(b, a) >> (c & 31)) as u32),
        "alignbyte_b32" => op.ternary(|a, b, c: u16| (join(b, a) >> (8 * (c & 3))) as u32),
        "bfe_u32" => op.ternary(|a: u32, offset: u32, width: u32| {
            bits::extract_unsigned(a.into(), offset & 31, width & 31) as u32
        }),
        "bfe_i32" => op.ternary(|a: i32, offset: u32, width: u32| {
            bits::extract_signed(a.into(), offset & 31, width & 31) as i32
        }),
        "bfi_b32" => op.ternary(|mask: u32, a: u32, b: u32| mask & a | !mask & b),
        "bfm_b32" => op.binary(|width: u32, at| (bits::mask(width & 31) as u32).wrapping_shl(at)),
        "bfrev_b32" => op.unary(u32::reverse_bits),
        "bcnt_u32_b32" => op.binary(|a: u32, b| a.count_ones().wrapping_add(b)),
        "clz_i32_u32" => op.unary(|a: u32| bits::leading_zeros(a.into(), 32)),
        "ctz_i32_b32" => op.unary(|a: u32| bits::first_one(a.into())),
        "cls_i32" => op.unary(|a: i32| bits::leading_signs(a.into(), 32)),
        "perm_b32" => op.ternary(|a, b, selectors: u32| {
            u32::from_le_bytes(selectors.to_le_bytes().map(|it| select_byte(join(b, a), it)))
        }),
        _ => None,
    }
}

fn select_byte(bytes: u64, selector: u8) -> u8 {
    match selector {
        0..8 => (bytes >> (8 * selector)) as u8,
        // The sign of one of the four 16-bit parts.
        8..12 => ((bytes >> (16 * (selector - 8))) as i16 >> 15) as u8,
        12 => 0,
        _ => 0xff,
    }
}

fn sixteen_bits(name: &str, op: &mut Syntax) -> Option<Action> {
    let pack = |low: u16, high: u16| u32::from(low) | u32::from(high) << 16;
    match name {
        "mov_b16" => op.unary(|a: u16| a),
        "cndmask_b16" => op.ternary(|a: u16, b, second: bool| if second { b } else { a }),
        "not_b16" => op.unary(|a: u16| !a),
        "and_b16" => op.binary(|a: u16, b: u16| a & b),
        "or_b16" => op.binary(|a: u16, b: u16| a | b),
        "xor_b16" => op.binary(|a: u16, b: u16| a ^ b),
        "lshlrev_b16" => op.binary(|count: u16, a: u16| a << (count & 15)),
        "lshrrev_b16" => op.binary(|count: u16, a: u16| a >> (count & 15)),
        "ashrrev_i16" => op.binary(|count: u16, a: i16| a >> (count & 15)),
        "add_nc_u16" | "add_nc_i16" => op.binary(u16::wrapping_add),
        "sub_nc_u16" | "sub_nc_i16" => op.binary(u16::wrapping_sub),
        "mul_lo_u16" => op.binary(u16::wrapping_mul),
        "mad_u16" | "mad_i16" => op.ternary(|a: u16, b, c| a.wrapping_mul(b).wrapping_add(c)),
        "min_u16" => op.binary(u16::min),
        "min_i16" => op.binary(i16::min),
        "max_u16" => op.binary(u16::max),
        "max_i16" => op.binary(i16::max),
        "min3_u16" => op.ternary(|a: u16, b, c| a.min(b).min(c)),
        "min3_i16" => op.ternary(|a: i16, b, c| a.min(b).min(c)),
        "max3_u16" => op.ternary(|a: u16, b, c| a.max(b).max(c)),
        "max3_i16" => op.ternary(|a: i16, b, c| a.max(b).max(c)),
        "med3_u16" => op.ternary(median::<u16>),
        "med3_i16" => op.ternary(median::<i16>),
        "cvt_u32_u16" => op.unary(|a: u16| u32::from(a)),
        "cvt_i32_i16" => op.unary(|a: i16| i32::from(a)),
        "pack_b32_f16" => op.binary(pack),
        "cvt_pk_u16_u32" => op.binary(move |a: u32, b: u32| {
            let narrow = |it: u32| it.min(u16::MAX.into()) as u16;
            pack(narrow(a), narrow(b))
        }),
        "cvt_pk_i16_i32" => op.binary(move |a: i32, b: i32| {
            let narrow = |it: i32| it.clamp(i16::MIN.into(), i16::MAX.into()) as u16;
            pack(narrow(a), narrow(b))
        }),
        "sat_pk_u8_i16" => op.unary(|a: u32| {
            u16::from_le_bytes([a, a >> 16].map(|it| (it as i16).clamp(0, 255) as u8))
        }),
        _ => None,
    }
}

fn packed(name: &str, op: &mut Syntax) -> Option<Action> {
    match name.strip_prefix("pk_")? {
        "add_u16" | "add_i16" => op.packed(|a: u16, b, _| a.wrapping_add(b)),
        "sub_u16" | "sub_i16" => op.packed(|a: u16, b, _| a.wrapping_sub(b)),
        "mul_lo_u16" => op.packed(|a: u16, b, _| a.wrapping_mul(b)),
        "mad_u16" | "mad_i16" => op.packed(|a: u16, b, c| a.wrapping_mul(b).wrapping_add(c)),
        "lshlrev_b16" => op.packed(|count: u16, a, _| a << (count & 15)),
        "lshrrev_b16" => op.packed(|count: u16, a, _| a >> (count & 15)),
        "ashrrev_i16" => op.packed(|count: i16, a, _| a >> (count & 15)),
        "min_u16" => op.packed(|a: u16, b, _| a.min(b)),
        "min_i16" => op.packed(|a: i16, b, _| a.min(b)),
        "max_u16" => op.packed(|a: u16, b, _| a.max(b)),
        "max_i16" => op.packed(|a: i16, b, _| a.max(b)),
        _ => None,
    }
}
