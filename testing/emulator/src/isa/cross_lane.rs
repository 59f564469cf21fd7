//! Instructions that move values between lanes, or between registers that they choose as they run.

use std::{array, mem};

use super::syntax::{EXEC, M0, Operand, Place, Syntax};
use super::wave::{LANES, TEMPORARY, join, lanes_in};
use super::{Action, Wave, action, bits};

fn vector_register(operand: Operand) -> Option<usize> {
    if let Place::Vector(register) = operand.place { Some(register) } else { None }
}

fn in_each_half(body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Option<Action> {
    action(move |wave| wave.each_half(&body))
}

pub fn translate(op: &mut Syntax) -> Option<Action> {
    let [to, a, b, c] = op.padded()?;
    match op.mnemonic {
        "v_readlane_b32" => {
            let from = vector_register(a)?;
            action(move |wave| {
                let value = *wave.lane_mut(from, wave.get::<u32>(b) as usize);
                wave.set(to, value);
            })
        }
        "v_readfirstlane_b32" => {
            let from = vector_register(a)?;
            action(move |wave| {
                // With no lane active this is lane 64, which wraps to lane 0.
                let value = *wave.lane_mut(from, wave.mask(EXEC).trailing_zeros() as usize);
                wave.set(to, value);
            })
        }
        "v_writelane_b32" => {
            let to = vector_register(to)?;
            action(move |wave| *wave.lane_mut(to, wave.get::<u32>(b) as usize) = wave.get(a))
        }
        "v_mbcnt_lo_u32_b32" | "v_mbcnt_hi_u32_b32" => {
            let shift = if op.mnemonic.contains("_hi_") { 32 } else { 0 };
            in_each_half(move |wave| {
                let (mask, base) = (wave.read::<u32>(a), wave.read::<u32>(b));
                let below = |lane| (bits::mask((wave.half * LANES + lane) as u32) >> shift) as u32;
                let count = |lane: usize| (mask[lane] & below(lane)).count_ones();
                wave.write(to, &array::from_fn(|lane| count(lane).wrapping_add(base[lane])));
            })
        }
        "v_permlane16_b32" | "v_permlanex16_b32" => {
            let other_row = if op.mnemonic.contains("x16") { 16 } else { 0 };
            let flags = op.take_list("op_sel").unwrap_or(vec![0; 2]);
            let (fetch_inactive, zero_if_inactive) = (flags[0] != 0, flags[1] != 0);
            in_each_half(move |wave| {
                let (values, old) = (wave.read::<u32>(a), wave.read::<u32>(to));
                let selectors = join(wave.get(b), wave.get(c));
                let moved = array::from_fn(|lane| {
                    let from = lane & 16 ^ other_row | (selectors >> (lane % 16 * 4)) as usize & 15;
                    match fetch_inactive || wave.active() >> from & 1 != 0 {
                        true => values[from],
                        false if zero_if_inactive => 0,
                        false => old[lane],
                    }
                });
                wave.write(to, &moved);
            })
        }
        "v_permlane64_b32" => action(move |wave| {
            let mut halves = Vec::new();
            wave.each_half(|wave| halves.push(wave.read::<u32>(a)));
            if let [low, high] = halves[..] {
                wave.each_half(|wave| wave.write(to, if wave.half == 0 { &high } else { &low }));
            }
        }),
        "ds_bpermute_b32" | "ds_permute_b32" => {
            let offset = op.take_integer("offset").unwrap_or(0) as u32;
            let gathers = op.mnemonic == "ds_bpermute_b32";
            in_each_half(move |wave| {
                let (addresses, values) = (wave.read::<u32>(a), wave.read::<u32>(b));
                let mut moved = [0; LANES];
                for lane in lanes_in(wave.active()) {
                    let other = addresses[lane].wrapping_add(offset) as usize / 4 % LANES;
                    if !gathers {
                        moved[other] = values[lane];
                    } else if wave.active() >> other & 1 != 0 {
                        moved[lane] = values[other];
                    }
                }
                wave.write(to, &moved);
            })
        }
        "v_swap_b32" => in_each_half(move |wave| swap::<u32>(wave, to, a)),
        "v_swap_b16" => in_each_half(move |wave| swap::<u16>(wave, to, a)),
        "v_movrels_b32" => in_each_half(move |wave| {
            wave.write(to, &wave.read::<u32>(a.after(wave.scalars[M0] as usize)));
        }),
        "v_movreld_b32" => in_each_half(move |wave| {
            wave.write(to.after(wave.scalars[M0] as usize), &wave.read::<u32>(a));
        }),
        _ => None,
    }
}

fn swap<T: super::value::Value>(wave: &mut Wave, a: Operand, b: Operand) {
    let (first, second) = (wave.read::<T>(a), wave.read::<T>(b));
    wave.write(a, &second);
    wave.write(b, &first);
}

/// The lane from which each lane takes its first source, if the instruction has a DPP modifier.
fn dpp_pattern(op: &mut Syntax) -> Option<[Option<usize>; LANES]> {
    if let Some(lanes) = op.take_list("dpp8").or_else(|| op.take_list("quad_perm")) {
        let size = lanes.len();
        return Some(array::from_fn(|lane| Some(lane - lane % size + lanes[lane % size])));
    }
    // The others work within each row of 16 lanes.
    type Source = fn(usize, usize) -> Option<usize>;
    let patterns: [(&str, Source); 7] = [
        ("row_shl", |lane, count| Some(lane + count).filter(|&from| from < 16)),
        ("row_shr", usize::checked_sub),
        ("row_ror", |lane, count| Some((lane + 16 - count) % 16)),
        ("row_share", |_, from| Some(from)),
        ("row_xmask", |lane, mask| Some(lane ^ mask)),
        ("row_mirror", |lane, _| Some(lane ^ 15)),
        ("row_half_mirror", |lane, _| Some(lane ^ 7)),
    ];
    patterns.into_iter().find_map(|(name, source)| {
        let amount = op.take(name)?.parse().unwrap_or(0);
        Some(array::from_fn(|lane| source(lane % 16, amount).map(|from| lane & 16 | from)))
    })
}

/// Translates an instruction whose first source may come from another lane (DPP).
pub fn with_dpp(op: &mut Syntax, translate: fn(&mut Syntax) -> Option<Action>) -> Option<Action> {
    let is_dpp8 = op.modifiers.iter().any(|modifier| modifier.0 == "dpp8");
    let Some(pattern) = dpp_pattern(op) else { return translate(op) };
    let [rows, banks] = ["row_mask", "bank_mask"].map(|name| op.take_integer(name).unwrap_or(15));
    let zero_if_invalid = op.take_flag("bound_ctrl") || is_dpp8;
    let fetch_inactive = op.take_flag("fi");
    // Its EXEC is put back below, so it must not be an instruction that writes EXEC.
    if op.mnemonic.starts_with("v_cmpx") {
        return None;
    }
    let source = op.operands[1..].iter_mut().find(|it| vector_register(**it).is_some())?;
    let register = vector_register(*source)?;
    source.place = Place::Vector(TEMPORARY);
    let inner = translate(op)?;
    Some(Box::new(move |wave, memory| {
        let mut saved = [0; 2];
        wave.each_half(|wave| {
            let (values, active) = (*wave.vector(register), wave.active());
            let mut written = 0;
            for lane in lanes_in(active) {
                let from = pattern[lane].filter(|from| fetch_inactive || active >> from & 1 != 0);
                wave.vector_mut(TEMPORARY)[lane] = from.map_or(0, |from| values[from]);
                let (row, bank) = (wave.half * 2 + lane / 16, lane / 4 % 4);
                let enabled = rows >> row & banks >> bank & 1 != 0;
                written |= u32::from(enabled && (from.is_some() || zero_if_invalid)) << lane;
            }
            saved[wave.half] = mem::replace(&mut wave.scalars[EXEC + wave.half], written);
        });
        let outcome = inner(wave, memory);
        wave.each_half(|wave| wave.scalars[EXEC + wave.half] = saved[wave.half]);
        outcome
    }))
}
