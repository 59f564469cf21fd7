//! Loads, stores and atomics. Each turns its operands into flat addresses, whatever its space.

use std::sync::atomic::Ordering::SeqCst;
use std::sync::atomic::{AtomicU32, AtomicU64};
use std::{array, ptr};

use super::syntax::{Operand, Place, Syntax};
use super::wave::{LANES, Lanes, join, lanes_in};
use super::{Action, Memory, Wave};
use crate::fault::{Exception, Fault};
use crate::memory::{Access, PRIVATE_APERTURE, SHARED_APERTURE};

/// `s_load`: consecutive words, for the whole wave.
pub fn scalar(op: &mut Syntax) -> Option<Action> {
    let size = op.mnemonic.strip_prefix("s_load_b")?.parse::<usize>().ok()? / 8;
    let [Operand { place: Place::Scalar(first), .. }, base, offset] = op.padded()? else {
        return None;
    };
    let (offset, constant) = match offset.constant() {
        Some(constant) => (Operand::NULL, (constant as i32).into()),
        None => (offset, op.take_integer("offset").unwrap_or(0)),
    };
    take_cache_policy(op);
    Some(Box::new(move |wave, memory| {
        let base = wave.get::<u64>(base).wrapping_add_signed(constant);
        let address = base.wrapping_add(wave.get::<u32>(offset).into()) & !3;
        let from = memory.global.translate(address, size as u64, Access::Read)?;
        for (index, register) in wave.scalars[first..][..size / 4].iter_mut().enumerate() {
            // SAFETY: `size` bytes are mapped there.
            *register = unsafe { from.cast::<u32>().add(index).read_unaligned() };
        }
        Ok(())
    }))
}

/// There are no caches. Gives `glc`, which also makes an atomic return the old value.
fn take_cache_policy(op: &mut Syntax) -> bool {
    let [glc, ..] = ["glc", "slc", "dlc"].map(|name| op.take_flag(name));
    glc
}

#[derive(Clone, Copy)]
struct Address {
    /// For shared and private memory, whose addresses have 32 bits.
    aperture: Option<u64>,
    vector: Operand,
    scalar: Operand,
    offset: i64,
}

impl Address {
    fn of_each_lane(&self, wave: &Wave) -> Lanes<u64> {
        let offset = self.offset as u64;
        if let Some(aperture) = self.aperture {
            let base = wave.get::<u32>(self.scalar).wrapping_add(offset as u32);
            let lanes = wave.read::<u32>(self.vector);
            array::from_fn(|lane| aperture | u64::from(lanes[lane].wrapping_add(base)))
        } else if self.scalar.is_register() {
            let base = wave.get::<u64>(self.scalar).wrapping_add(offset);
            let lanes = wave.read::<u32>(self.vector);
            array::from_fn(|lane| base.wrapping_add(lanes[lane].into()))
        } else {
            let lanes = wave.read::<u64>(self.vector);
            array::from_fn(|lane| lanes[lane].wrapping_add(offset))
        }
    }

    /// Calls `visit` with each active lane of this half and its `size` bytes.
    #[inline]
    fn visit(
        &self,
        (wave, memory): (&mut Wave, &mut Memory),
        size: usize,
        access: Access,
        mut visit: impl FnMut(usize, *mut u8) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        let addresses = self.of_each_lane(wave);
        for lane in lanes_in(wave.active()) {
            visit(lane, memory.locate(wave, lane, addresses[lane], size, access)?)?;
        }
        Ok(())
    }
}

fn in_each_half(
    body: impl Fn(&mut Wave, &mut Memory) -> Result<(), Fault> + Send + Sync + 'static,
) -> Option<Action> {
    Some(Box::new(move |wave, memory| {
        let mut outcome = Ok(());
        wave.each_half(|wave| outcome = outcome.and_then(|()| body(wave, memory)));
        Ok(outcome?)
    }))
}

pub fn vector(op: &mut Syntax) -> Option<Action> {
    let (space, name) = op.mnemonic.split_once('_')?;
    let coherent = take_cache_policy(op);
    let mut operands = op.operands.clone();
    let (aperture, scalar) = match space {
        "flat" => (None, Operand::NULL),
        "global" => (None, operands.pop()?),
        "scratch" => (Some(PRIVATE_APERTURE), operands.pop()?),
        "ds" => (Some(SHARED_APERTURE), Operand::NULL),
        _ => return None,
    };
    let words: Vec<_> = name.split('_').collect();
    let has = |word| words.contains(&word);
    let returns = has("load") || has("rtn") || has("atomic") && coherent;
    let result = if returns { operands.remove(0) } else { Operand::NULL };
    let (&vector, data) = operands.split_first()?;
    let offset = op.take_integer("offset").unwrap_or(0);
    let address = Address { aperture, vector, scalar, offset };
    let format = Format::among(&words)?;

    if has("2addr") {
        let stride = format.size as i64 * if has("stride64") { 64 } else { 1 };
        let addresses = ["offset0", "offset1"]
            .map(|name| Address { offset: stride * op.take_integer(name).unwrap_or(0), ..address });
        match words[0] {
            "load" => load(addresses.to_vec(), format, result, false),
            "store" => store(addresses.into_iter().zip(data.to_vec()).collect(), format),
            _ => None,
        }
    } else if has("addtid") {
        None
    } else if has("load") {
        load(vec![address], format, result, coherent)
    } else if has("store") {
        store(vec![(address, *data.first()?)], format)
    } else {
        // A compare-and-swap takes the new value and then the expected one.
        let expected = data.get(1).copied().unwrap_or(data.first()?.after(format.size / 4));
        let name = words.iter().find(|&&word| word != "atomic")?;
        atomic(name, address, format, [result, data[0], expected])
    }
}

/// What a mnemonic says about its data, as in `load_d16_hi_u8`.
#[derive(Clone, Copy)]
struct Format {
    /// `b`, `u`, `i` or `f`.
    kind: char,
    /// In bytes.
    size: usize,
    /// Whether only half of the register is used, and whether that is the upper half.
    half: Option<bool>,
}

impl Format {
    fn among(words: &[&str]) -> Option<Self> {
        let half = words.contains(&"d16").then(|| words.contains(&"hi"));
        words.iter().find_map(|word| {
            let kind = word.chars().next().filter(|kind| "buif".contains(*kind))?;
            Some(Self { kind, size: word[1..].parse::<usize>().ok()? / 8, half })
        })
    }

    fn registers(self) -> usize {
        self.size.div_ceil(4)
    }
}

/// Loads from each address into consecutive registers.
fn load(addresses: Vec<Address>, format: Format, to: Operand, coherent: bool) -> Option<Action> {
    let Format { size, half, .. } = format;
    let count = format.registers();
    let unused_bits = if format.kind == 'i' { 32 - 8 * size as u32 } else { 0 };
    in_each_half(move |wave, memory| {
        // Everything is read before anything is written, since `to` may hold the address.
        let mut registers = [[0_u32; LANES]; 4];
        for (address, registers) in addresses.iter().zip(registers.chunks_mut(count)) {
            address.visit((wave, memory), size, Access::Read, |lane, from| {
                // SAFETY: `size` bytes are mapped there.
                unsafe {
                    match size {
                        1 => registers[0][lane] = from.read().into(),
                        2 => registers[0][lane] = from.cast::<u16>().read_unaligned().into(),
                        8 => {
                            // In one access, since it may be an atomic load.
                            let pair = from.cast::<u64>().read_unaligned();
                            (registers[0][lane], registers[1][lane]) =
                                (pair as u32, (pair >> 32) as u32);
                        }
                        _ => (registers.iter_mut().enumerate()).for_each(|(i, it)| {
                            it[lane] = from.cast::<u32>().add(i).read_unaligned()
                        }),
                    }
                }
                Ok(())
            })?;
        }
        if let Some(lane) = lanes_in(wave.active()).last().filter(|_| coherent) {
            memory.note_coherent_load(addresses[0].of_each_lane(wave)[lane]);
        }
        if unused_bits != 0 {
            registers[0] =
                registers[0].map(|it| ((it << unused_bits) as i32 >> unused_bits) as u32);
        }
        match half {
            Some(high) => wave.write(Operand { high, ..to }, &registers[0].map(|it| it as u16)),
            None => (registers[..count * addresses.len()].iter().enumerate())
                .for_each(|(index, values)| wave.write(to.after(index), values)),
        }
        Ok(())
    })
}

fn store(targets: Vec<(Address, Operand)>, format: Format) -> Option<Action> {
    let (size, count) = (format.size, format.registers());
    let shift = if format.half == Some(true) { 16 } else { 0 };
    in_each_half(move |wave, memory| {
        for (address, data) in &targets {
            let registers: [Lanes<u32>; 4] = array::from_fn(|index| {
                if index < count { wave.read(data.after(index)) } else { [0; LANES] }
            });
            address.visit((wave, memory), size, Access::Write, |lane, to| {
                let words = array::from_fn::<_, 4, _>(|index| registers[index][lane]);
                // SAFETY: `size` bytes are mapped there.
                unsafe {
                    match size {
                        1 => to.write((words[0] >> shift) as u8),
                        2 => to.cast::<u16>().write_unaligned((words[0] >> shift) as u16),
                        4 => to.cast::<u32>().write_unaligned(words[0]),
                        8 => to.cast::<u64>().write_unaligned(join(words[0], words[1])),
                        _ => ptr::copy_nonoverlapping(words.as_ptr().cast(), to, size),
                    }
                }
                Ok(())
            })?;
        }
        Ok(())
    })
}

/// The new value from the old one, the data and the expected value. All are zero-extended.
fn update(name: &str, format: Format) -> Option<fn(u64, u64, u64) -> u64> {
    fn floats(a: u64, b: u64, f: fn(f32, f32) -> f32) -> u64 {
        f(f32::from_bits(a as u32), f32::from_bits(b as u32)).to_bits().into()
    }
    fn doubles(a: u64, b: u64, f: fn(f64, f64) -> f64) -> u64 {
        f(f64::from_bits(a), f64::from_bits(b)).to_bits()
    }
    Some(match (name, format.kind, format.size) {
        ("swap" | "storexchg", 'b', _) => |_, data, _| data,
        ("cmpswap" | "cmpstore", 'b', _) => {
            |old, new, expected| if old == expected { new } else { old }
        }
        ("and", 'b', _) => |old, data, _| old & data,
        ("or", 'b', _) => |old, data, _| old | data,
        ("xor", 'b', _) => |old, data, _| old ^ data,
        ("add", 'u', _) => |old, data, _| old.wrapping_add(data),
        ("sub", 'u', _) => |old, data, _| old.wrapping_sub(data),
        ("inc", 'u', _) => |old, limit, _| if old >= limit { 0 } else { old + 1 },
        ("dec", 'u', _) => |old, limit, _| if old == 0 || old > limit { limit } else { old - 1 },
        ("min", 'u', _) => |old, data, _| old.min(data),
        ("max", 'u', _) => |old, data, _| old.max(data),
        ("min", 'i', 4) => |old, data, _| (old as i32).min(data as i32) as u64,
        ("max", 'i', 4) => |old, data, _| (old as i32).max(data as i32) as u64,
        ("min", 'i', 8) => |old, data, _| (old as i64).min(data as i64) as u64,
        ("max", 'i', 8) => |old, data, _| (old as i64).max(data as i64) as u64,
        ("add", 'f', 4) => |old, data, _| floats(old, data, |a, b| a + b),
        ("min", 'f', 4) => |old, data, _| floats(old, data, f32::min),
        ("max", 'f', 4) => |old, data, _| floats(old, data, f32::max),
        ("min", 'f', 8) => |old, data, _| doubles(old, data, f64::min),
        ("max", 'f', 8) => |old, data, _| doubles(old, data, f64::max),
        _ => return None,
    })
}

fn atomic(name: &str, address: Address, format: Format, operands: [Operand; 3]) -> Option<Action> {
    let (update, size) = (update(name, format)?, format.size);
    let [result, data, expected] = operands;
    let expected = if name.starts_with("cmp") { expected } else { Operand::NULL };
    in_each_half(move |wave, memory| {
        let [data, expected] = [data, expected].map(|operand| match size {
            4 => wave.read::<u32>(operand).map(u64::from),
            _ => wave.read::<u64>(operand),
        });
        let mut old = [0_u64; LANES];
        address.visit((wave, memory), size, Access::Write, |lane, at| {
            if !(at as usize).is_multiple_of(size) {
                return Err(Exception::ApertureViolation.into());
            }
            let new = |old| update(old, data[lane], expected[lane]);
            // SAFETY: `size` aligned bytes are mapped there.
            let (Ok(value) | Err(value)) = unsafe {
                match size {
                    4 => (AtomicU32::from_ptr(at.cast()))
                        .fetch_update(SeqCst, SeqCst, |old| Some(new(old.into()) as u32))
                        .map(u64::from)
                        .map_err(u64::from),
                    _ => AtomicU64::from_ptr(at.cast())
                        .fetch_update(SeqCst, SeqCst, |old| Some(new(old))),
                }
            };
            old[lane] = value;
            Ok(())
        })?;
        match size {
            4 => wave.write(result, &old.map(|it| it as u32)),
            _ => wave.write(result, &old),
        }
        Ok(())
    })
}
