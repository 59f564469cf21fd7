//! Scalar arithmetic, logic and comparisons.

use super::compare::Relation;
use super::lanewise::Pure;
use super::syntax::{EXEC, M0, Operand, Place, Syntax};
use super::value::Value;
use super::{Action, action, bits};

impl Syntax<'_> {
    /// An instruction that computes its result and SCC from two sources and SCC.
    fn scalar<A: Value, B: Value, D: Value>(
        &mut self,
        f: impl Fn(A, B, bool) -> (D, bool) + Pure,
    ) -> Option<Action> {
        let [destination, a, b] = self.padded()?;
        action(move |wave| {
            let (result, scc) = f(wave.get(a), wave.get(b), wave.scc);
            wave.set(destination, result);
            wave.scc = scc;
        })
    }

    fn keeping_scc<A: Value, B: Value, D: Value>(
        &mut self,
        f: impl Fn(A, B) -> D + Pure,
    ) -> Option<Action> {
        self.scalar(move |a, b, scc| (f(a, b), scc))
    }

    fn scc_if_nonzero<A: Value, B: Value, D: Value + PartialEq>(
        &mut self,
        f: impl Fn(A, B) -> D + Pure,
    ) -> Option<Action> {
        self.scalar(move |a, b, _| (f(a, b), f(a, b) != D::default()))
    }

    /// An instruction whose only result is SCC.
    fn test<A: Value, B: Value>(&mut self, f: impl Fn(A, B) -> bool + Pure) -> Option<Action> {
        self.operands.insert(0, Operand::NULL);
        self.scalar(move |a, b, _| ((), f(a, b)))
    }

    /// Makes the destination the first source too.
    fn in_place(&mut self) -> &mut Self {
        self.operands.insert(0, self.operands[0]);
        self
    }

    /// Sign-extends the 16-bit constant of a `k` instruction, which is printed unsigned.
    fn signed_constant(&mut self) -> Option<&mut Self> {
        let constant = self.operands.last_mut()?;
        *constant = Operand::integer((constant.constant()? as i16).into());
        Some(self)
    }
}

pub fn translate(op: &mut Syntax) -> Option<Action> {
    let name = op.mnemonic.strip_prefix("s_")?;
    arithmetic(name, op)
        .or_else(|| comparison(name, op))
        .or_else(|| bitwise::<u32>(name.strip_suffix("_b32")?, op))
        .or_else(|| bitwise::<u64>(name.strip_suffix("_b64")?, op))
}

fn arithmetic(name: &str, op: &mut Syntax) -> Option<Action> {
    // A field's offset is in the low bits, and its width from bit 16.
    let width = |field: u32| field >> 16 & 127;
    match name {
        "add_u32" => op.scalar(|a: u32, b, _| a.overflowing_add(b)),
        "sub_u32" => op.scalar(|a: u32, b, _| a.overflowing_sub(b)),
        "add_i32" => op.scalar(|a: i32, b, _| a.overflowing_add(b)),
        "sub_i32" => op.scalar(|a: i32, b, _| a.overflowing_sub(b)),
        "addc_u32" => op.scalar(bits::add_with_carry),
        "subb_u32" => op.scalar(bits::sub_with_borrow),
        "mul_i32" => op.keeping_scc(i32::wrapping_mul),
        "mul_hi_u32" => op.keeping_scc(bits::mul_high_unsigned),
        "mul_hi_i32" => op.keeping_scc(bits::mul_high_signed),
        "min_u32" => op.scalar(|a: u32, b, _| (a.min(b), a < b)),
        "min_i32" => op.scalar(|a: i32, b, _| (a.min(b), a < b)),
        "max_u32" => op.scalar(|a: u32, b, _| (a.max(b), a >= b)),
        "max_i32" => op.scalar(|a: i32, b, _| (a.max(b), a >= b)),
        "abs_i32" => op.scc_if_nonzero(|a: i32, ()| a.wrapping_abs()),
        "absdiff_i32" => op.scc_if_nonzero(|a: i32, b| a.wrapping_sub(b).wrapping_abs()),
        "lshl1_add_u32" | "lshl2_add_u32" | "lshl3_add_u32" | "lshl4_add_u32" => {
            let count: u32 = name["lshl".len()..][..1].parse().ok()?;
            op.scalar(move |a: u32, b: u32, _| {
                let sum = (u64::from(a) << count) + u64::from(b);
                (sum as u32, sum >> 32 != 0)
            })
        }

        "movk_i32" => op.signed_constant()?.keeping_scc(|a: i32, ()| a),
        "cmovk_i32" => bitwise::<u32>("cmov", op.signed_constant()?),
        "addk_i32" => arithmetic("add_i32", op.signed_constant()?.in_place()),
        "mulk_i32" => arithmetic("mul_i32", op.signed_constant()?.in_place()),

        "ashr_i32" => op.scc_if_nonzero(i32::wrapping_shr),
        "ashr_i64" => op.scc_if_nonzero(i64::wrapping_shr),
        "sext_i32_i8" => op.keeping_scc(|a: i32, ()| i32::from(a as i8)),
        "sext_i32_i16" => op.keeping_scc(|a: i32, ()| i32::from(a as i16)),
        "bfe_u32" => op.scc_if_nonzero(move |a: u32, field: u32| {
            bits::extract_unsigned(a.into(), field & 31, width(field)) as u32
        }),
        "bfe_i32" => op.scc_if_nonzero(move |a: i32, field: u32| {
            bits::extract_signed(a.into(), field & 31, width(field)) as i32
        }),
        "bfe_u64" => {
            op.scc_if_nonzero(move |a, it: u32| bits::extract_unsigned(a, it & 63, width(it)))
        }
        "bfe_i64" => {
            op.scc_if_nonzero(move |a, it: u32| bits::extract_signed(a, it & 63, width(it)))
        }
        "clz_i32_u32" => op.keeping_scc(|a: u32, ()| bits::leading_zeros(a.into(), 32)),
        "clz_i32_u64" => op.keeping_scc(|a, ()| bits::leading_zeros(a, 64)),
        "cls_i32" => op.keeping_scc(|a: i32, ()| bits::leading_signs(a.into(), 32)),
        "cls_i32_i64" => op.keeping_scc(|a, ()| bits::leading_signs(a, 64)),
        "pack_ll_b32_b16" => op.keeping_scc(|a: u32, b: u32| a & 0xffff | b << 16),
        "pack_lh_b32_b16" => op.keeping_scc(|a: u32, b: u32| a & 0xffff | b & !0xffff),
        "pack_hl_b32_b16" => op.keeping_scc(|a: u32, b: u32| a >> 16 | b << 16),
        "pack_hh_b32_b16" => op.keeping_scc(|a: u32, b: u32| a >> 16 | b & !0xffff),
        _ => None,
    }
}

fn comparison(name: &str, op: &mut Syntax) -> Option<Action> {
    let [kind @ ("cmp" | "cmpk"), relation, format] = *name.split('_').collect::<Vec<_>>() else {
        return None;
    };
    let relation = Relation::named(relation)?;
    match (kind, format) {
        ("cmpk", "i32") => op.signed_constant()?.test(move |a: i32, b| relation.holds(a, b)),
        (_, "i32") => op.test(move |a: i32, b| relation.holds(a, b)),
        (_, "u32") => op.test(move |a: u32, b| relation.holds(a, b)),
        (_, "u64") => op.test(move |a: u64, b| relation.holds(a, b)),
        _ => None,
    }
}

fn logic(name: &str) -> Option<fn(u64, u64) -> u64> {
    Some(match name {
        "and" => |a, b| a & b,
        "or" => |a, b| a | b,
        "xor" => |a, b| a ^ b,
        "nand" => |a, b| !(a & b),
        "nor" => |a, b| !(a | b),
        "xnor" => |a, b| !(a ^ b),
        "and_not0" => |a, b| !a & b,
        "or_not0" => |a, b| !a | b,
        "and_not1" => |a, b| a & !b,
        "or_not1" => |a, b| a | !b,
        _ => return None,
    })
}

/// The instructions that come in 32 and 64 bits. `T` is unsigned.
fn bitwise<T: Value + PartialEq>(name: &str, op: &mut Syntax) -> Option<Action> {
    let (raw, value) = (T::to_raw, T::from_raw);
    let bit = |index: u32| 1_u64 << (index % T::BITS);
    if let Some(f) = logic(name) {
        return op.scc_if_nonzero(move |a, b| value(f(raw(a), raw(b))));
    }
    match name {
        "mov" => op.keeping_scc(|a: T, ()| a),
        "cmov" => op.in_place().scalar(|old: T, new, scc| (if scc { new } else { old }, scc)),
        "cselect" => op.scalar(|a: T, b, scc| (if scc { a } else { b }, scc)),
        "not" => op.scc_if_nonzero(move |a, ()| value(!raw(a))),
        "lshl" => op.scc_if_nonzero(move |a, count: u32| value(raw(a) << (count % T::BITS))),
        "lshr" => op.scc_if_nonzero(move |a, count: u32| value(raw(a) >> (count % T::BITS))),
        "bfm" => op.keeping_scc(move |width, at: u32| value((bit(width) - 1) << (at % T::BITS))),
        "brev" => op.keeping_scc(move |a, ()| value(raw(a).reverse_bits() >> (64 - T::BITS))),
        "bcnt0_i32" => op.scc_if_nonzero(move |a, ()| T::BITS - raw(a).count_ones()),
        "bcnt1_i32" => op.scc_if_nonzero(move |a, ()| raw(a).count_ones()),
        "ctz_i32" => op.keeping_scc(move |a, ()| bits::first_one(raw(a))),
        "bitset0" => op.in_place().keeping_scc(move |a, index| value(raw(a) & !bit(index))),
        "bitset1" => op.in_place().keeping_scc(move |a, index| value(raw(a) | bit(index))),
        "bitcmp0" => op.test(move |a, index| raw(a) & bit(index) == 0),
        "bitcmp1" => op.test(move |a, index| raw(a) & bit(index) != 0),
        "movrels" | "movreld" => {
            let ([to, from], indexes_source) = (op.padded()?, name == "movrels");
            action(move |wave| {
                let index = wave.scalars[M0] as usize;
                let (to, from) =
                    if indexes_source { (to, from.after(index)) } else { (to.after(index), from) };
                wave.set(to, wave.get::<T>(from));
            })
        }
        _ => {
            // These combine a mask with EXEC, and give EXEC's old or new value.
            let (f, saves) = match name.rsplit_once('_')? {
                (name, "saveexec") => (logic(name)?, true),
                (name, "wrexec") => (logic(name)?, false),
                _ => return None,
            };
            let ([destination, source], exec) = (op.padded()?, Operand::new(Place::Scalar(EXEC)));
            action(move |wave| {
                let old = wave.get::<T>(exec);
                let new = value(f(raw(wave.get(source)), raw(old)));
                wave.set(exec, new);
                wave.set(destination, if saves { old } else { new });
                wave.scc = new != T::default();
            })
        }
    }
}
