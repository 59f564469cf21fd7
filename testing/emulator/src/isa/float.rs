//! Vector instructions on floats and doubles.
//!
//! Results are rounded to nearest and subnormals are kept, as clang sets kernels up by default.
//! Where the hardware only approximates, as for a reciprocal, this gives the host's result.

use std::array;
use std::f64::consts::TAU;

use super::syntax::{Operand, Place, Syntax, VCC};
use super::{Action, action};

pub fn translate(op: &mut Syntax) -> Option<Action> {
    let name = op.mnemonic.strip_prefix("v_")?;
    let destination = *op.operands.first()?;
    let action = conversion(name, op)
        .or_else(|| single::translate(name.strip_suffix("_f32")?, op))
        .or_else(|| double::translate(name.strip_suffix("_f64")?, op))
        .or_else(|| single_only(name.strip_suffix("_f32")?, op))?;
    // The first type in a name is the result's.
    match name.split('_').find(|part| ["f32", "f64", "i32", "u32"].contains(part)) {
        Some("f32") => single::with_output_modifiers(op, destination, action),
        Some("f64") => double::with_output_modifiers(op, destination, action),
        _ => Some(action),
    }
}

/// The hardware converts as `as` does: it saturates, and turns NaN into 0.
fn conversion(name: &str, op: &mut Syntax) -> Option<Action> {
    match name.strip_prefix("cvt_")? {
        "f32_i32" => op.unary(|a: i32| a as f32),
        "f32_u32" => op.unary(|a: u32| a as f32),
        "f32_f64" => op.unary(|a: f64| a as f32),
        "f64_i32" => op.unary(|a: i32| f64::from(a)),
        "f64_u32" => op.unary(|a: u32| f64::from(a)),
        "f64_f32" => op.unary(|a: f32| f64::from(a)),
        "i32_f32" => op.unary(|a: f32| a as i32),
        "u32_f32" => op.unary(|a: f32| a as u32),
        "i32_f64" => op.unary(|a: f64| a as i32),
        "u32_f64" => op.unary(|a: f64| a as u32),
        "floor_i32_f32" => op.unary(|a: f32| a.floor() as i32),
        "nearest_i32_f32" => op.unary(|a: f32| (a + 0.5).floor() as i32),
        other => {
            let byte: u32 = other.strip_prefix("f32_ubyte")?.parse().ok()?;
            op.unary(move |a: u32| f32::from((a >> (8 * byte)) as u8))
        }
    }
}

fn single_only(name: &str, op: &mut Syntax) -> Option<Action> {
    use single::{max, min};
    match name {
        "sub" => op.binary(|a: f32, b: f32| a - b),
        "subrev" => op.binary(|a: f32, b: f32| b - a),
        "fmac" => op.accumulating().ternary(f32::mul_add),
        "fmaak" | "fmamk" => op.ternary(f32::mul_add),
        "mul_dx9_zero" => {
            op.binary(|a: f32, b: f32| if a == 0.0 || b == 0.0 { 0.0 } else { a * b })
        }
        "min3" => op.ternary(|a, b, c| min(min(a, b), c)),
        "max3" => op.ternary(|a, b, c| max(max(a, b), c)),
        "minmax" => op.ternary(|a, b, c| max(min(a, b), c)),
        "maxmin" => op.ternary(|a, b, c| min(max(a, b), c)),
        "med3" => {
            op.ternary(|a: f32, b: f32, c: f32| match a.is_nan() || b.is_nan() || c.is_nan() {
                true => min(min(a, b), c),
                false => max(min(a, b), min(max(a, b), c)),
            })
        }
        "rcp_iflag" => op.unary(f32::recip),
        "exp" => op.unary(f32::exp2),
        "log" => op.unary(f32::log2),
        // The argument is in whole turns.
        "sin" => op.unary(|a: f32| (f64::from(a).fract() * TAU).sin() as f32),
        "cos" => op.unary(|a: f32| (f64::from(a).fract() * TAU).cos() as f32),
        _ => None,
    }
}

unsafe extern "C" {
    safe fn ldexpf(value: f32, exponent: i32) -> f32;
    safe fn ldexp(value: f64, exponent: i32) -> f64;
    safe fn frexpf(value: f32, exponent: &mut i32) -> f32;
    safe fn frexp(value: f64, exponent: &mut i32) -> f64;
}

/// What floats and doubles have in common. Division scales its operands by 2 to the `$scale` when
/// their exponents differ by `$gap` or more, and when a step would underflow.
macro_rules! precision {
    ($module:ident, $float:ty, $ldexp:ident, $frexp:ident, $scale:literal, $gap:literal) => {
        mod $module {
            use super::*;

            type Float = $float;

            pub fn translate(name: &str, op: &mut Syntax) -> Option<Action> {
                match name {
                    "add" => op.binary(|a: Float, b: Float| a + b),
                    "mul" => op.binary(|a: Float, b: Float| a * b),
                    "fma" => op.ternary(Float::mul_add),
                    "min" => op.binary(min),
                    "max" => op.binary(max),
                    "floor" => op.unary(Float::floor),
                    "ceil" => op.unary(Float::ceil),
                    "trunc" => op.unary(Float::trunc),
                    "rndne" => op.unary(Float::round_ties_even),
                    "fract" => {
                        op.unary(|a: Float| (a - a.floor()).clamp(0.0, Float::next_down(1.0)))
                    }
                    "rcp" => op.unary(Float::recip),
                    "sqrt" => op.unary(Float::sqrt),
                    "rsq" => op.unary(|a: Float| f64::from(a).sqrt().recip() as Float),
                    "ldexp" => op.binary(|a, exponent| $ldexp(a, exponent)),
                    "frexp_mant" => op.unary(|a| $frexp(a, &mut 0)),
                    "frexp_exp_i32" => op.unary(|a: Float| {
                        let mut exponent = 0;
                        $frexp(a, &mut exponent);
                        if a.is_finite() { exponent } else { 0 }
                    }),
                    "div_scale" => op.with_mask(div_scale),
                    "div_fmas" => div_fmas(op),
                    "div_fixup" => op.ternary(div_fixup),
                    _ => None,
                }
            }

            /// Ignores a NaN, and puts -0 below +0.
            pub fn min(a: Float, b: Float) -> Float {
                if a == b { Float::from_bits(a.to_bits() | b.to_bits()) } else { a.min(b) }
            }

            pub fn max(a: Float, b: Float) -> Float {
                -min(-a, -b)
            }

            fn biased_exponent(value: Float) -> i32 {
                (value.abs().to_bits() >> (Float::MANTISSA_DIGITS - 1)) as i32
            }

            /// Scales `value`, which is the numerator or the denominator, and says whether the
            /// quotient changes.
            fn div_scale(value: Float, denominator: Float, numerator: Float) -> (Float, bool) {
                let scaled_if = |it: Float| if value == it { $ldexp(value, $scale) } else { value };
                if biased_exponent(numerator) - biased_exponent(denominator) >= $gap {
                    (scaled_if(denominator), true)
                } else if denominator.is_subnormal() {
                    ($ldexp(value, $scale), false)
                } else if denominator.recip().is_subnormal() {
                    ($ldexp(value, -$scale), false)
                } else if (numerator / denominator).is_subnormal() {
                    (scaled_if(numerator), true)
                } else if biased_exponent(numerator) <= Float::MANTISSA_DIGITS as i32 {
                    ($ldexp(value, $scale), false)
                } else {
                    (value, false)
                }
            }

            /// The last step of a division. It undoes the scaling in the lanes that VCC names.
            fn div_fmas(op: &mut Syntax) -> Option<Action> {
                let [destination, sources @ ..] = op.padded::<4>()?;
                action(move |wave| {
                    wave.each_half(|wave| {
                        let [a, b, c] = sources.map(|source| wave.read::<Float>(source));
                        let scaled = wave.read::<bool>(Operand::new(Place::Scalar(VCC)));
                        let quotients = array::from_fn(|lane| {
                            let quotient = a[lane].mul_add(b[lane], c[lane]);
                            let scale = if c[lane].abs() >= 2.0 { $scale } else { -$scale };
                            if scaled[lane] { $ldexp(quotient, scale) } else { quotient }
                        });
                        wave.write(destination, &quotients);
                    });
                })
            }

            /// Keeps an ordinary quotient. The host divides in the special cases.
            fn div_fixup(quotient: Float, denominator: Float, numerator: Float) -> Float {
                let exact = numerator / denominator;
                if exact.is_normal() { quotient.copysign(exact) } else { exact }
            }

            /// Follows `first` with any `mul:N`, `div:2` and `clamp`.
            pub fn with_output_modifiers(
                op: &mut Syntax,
                destination: Operand,
                first: Action,
            ) -> Option<Action> {
                let [times, over] =
                    ["mul", "div"].map(|it| op.take_integer(it).unwrap_or(1) as Float);
                let (factor, clamp) = (times / over, op.take_flag("clamp"));
                if factor == 1.0 && !clamp {
                    return Some(first);
                }
                let finish = move |it| if clamp { min(max(it, 0.0), 1.0) } else { it };
                let operands = vec![destination; 2];
                let second = Syntax { mnemonic: op.mnemonic, operands, modifiers: Vec::new() }
                    .unary(move |result: Float| finish(result * factor))?;
                Some(Box::new(move |wave, memory| {
                    first(wave, memory).and_then(|()| second(wave, memory))
                }))
            }
        }
    };
}

precision!(single, f32, ldexpf, frexpf, 64, 96);
precision!(double, f64, ldexp, frexp, 128, 768);
