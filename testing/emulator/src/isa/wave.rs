//! A wave's registers, and how operands read and write them.
//!
//! Like the hardware, a wave of 64 lanes runs each vector instruction twice, once for each half.

use std::{array, iter};

use super::syntax::{EXEC, Operand, Place};
use super::value::Value;

pub const LANES: usize = 32;
/// A vector register past the real ones, for an operand that has been moved between lanes.
pub const TEMPORARY: usize = 256;
const VECTORS: usize = TEMPORARY + 1;

pub type Lanes<T> = [T; LANES];

pub struct Wave {
    pub pc: u64,
    pub scc: bool,
    pub scalars: [u32; 128],
    /// The registers of the lower half, then those of the upper.
    vectors: Vec<Lanes<u32>>,
    pub halves: usize,
    /// The half that vector operands refer to. It is 0 between instructions.
    pub half: usize,
    /// The lower half of a mask, held back while the upper half reads its sources.
    held_mask: Option<(Operand, u32)>,
    /// The private memory of each lane, one after another.
    pub private: Vec<u8>,
    pub private_size: usize,
}

/// The lanes that are set in a mask.
pub fn lanes_in(mut mask: u32) -> impl Iterator<Item = usize> {
    iter::from_fn(move || {
        let lane = (mask != 0).then(|| mask.trailing_zeros() as usize);
        mask &= mask.wrapping_sub(1);
        lane
    })
}

impl Wave {
    pub fn new() -> Self {
        Self {
            pc: 0,
            scc: false,
            scalars: [0; 128],
            vectors: Vec::new(),
            halves: 1,
            half: 0,
            held_mask: None,
            private: Vec::new(),
            private_size: 0,
        }
    }

    pub fn resize(&mut self, lanes: usize, private_size: u32) {
        self.halves = lanes / LANES;
        self.vectors.resize(self.halves * VECTORS, [0; LANES]);
        self.private_size = (private_size as usize).next_multiple_of(16);
        if self.private.len() < lanes * self.private_size {
            self.private = vec![0; lanes * self.private_size];
        }
    }

    /// Starts at `entry` with `scalars` in the first scalar registers, and a lane for each of
    /// `items`, which go in v0.
    pub fn start(&mut self, entry: u64, scalars: impl Iterator<Item = u32>, items: &[u32]) {
        self.pc = entry;
        self.scalars.iter_mut().zip(scalars).for_each(|(register, value)| *register = value);
        self.set(Operand::new(Place::Scalar(EXEC)), u64::MAX >> (64 - items.len()));
        for (half, items) in items.chunks(LANES).enumerate() {
            self.vectors[half * VECTORS][..items.len()].copy_from_slice(items);
        }
    }

    /// Runs `body` for each half.
    #[inline]
    pub fn each_half(&mut self, mut body: impl FnMut(&mut Self)) {
        for half in 0..self.halves {
            self.half = half;
            body(self);
        }
        self.half = 0;
        if let Some((operand, mask)) = self.held_mask.take() {
            self.set(operand, mask);
        }
    }

    /// The lanes of this half that are enabled.
    pub fn active(&self) -> u32 {
        self.scalars[EXEC + self.half]
    }

    /// The whole wave's mask, from the scalar registers that start at `first`.
    pub fn mask(&self, first: usize) -> u64 {
        let upper = if self.halves == 2 { self.scalars[first + 1] } else { 0 };
        u64::from(self.scalars[first]) | u64::from(upper) << 32
    }

    pub fn vector(&self, register: usize) -> &Lanes<u32> {
        &self.vectors[self.half * VECTORS + register]
    }

    pub fn vector_mut(&mut self, register: usize) -> &mut Lanes<u32> {
        &mut self.vectors[self.half * VECTORS + register]
    }

    /// One lane of a register, counted over the whole wave.
    pub fn lane_mut(&mut self, register: usize, lane: usize) -> &mut u32 {
        &mut self.vectors[lane / LANES % self.halves * VECTORS + register][lane % LANES]
    }

    /// The value of a scalar operand.
    #[inline]
    pub fn get<T: Value>(&self, operand: Operand) -> T {
        T::from_raw(match operand.place {
            _ if T::BITS == 0 => 0,
            Place::Scalar(first) if T::BITS == 64 => {
                join(self.scalars[first], self.scalars[first + 1])
            }
            Place::Scalar(register) => self.scalars[register].into(),
            Place::Inline { wide, .. } if T::BITS == 64 => wide,
            Place::Inline { narrow, .. } => narrow.into(),
            Place::Literal(literal) => T::widen(literal),
            Place::Null => 0,
            Place::Vector(_) => unreachable!("a vector register as a scalar operand"),
        })
    }

    #[inline]
    pub fn set<T: Value>(&mut self, operand: Operand, value: T) {
        if let (Place::Scalar(first), 1..) = (operand.place, T::BITS) {
            self.scalars[first] = value.to_raw() as u32;
            if T::BITS == 64 {
                self.scalars[first + 1] = (value.to_raw() >> 32) as u32;
            }
        }
    }

    /// Each lane's value of an operand, with its modifiers applied.
    pub fn read<T: Value>(&self, operand: Operand) -> Lanes<T> {
        if T::BITS <= 1 {
            let mask = self.get::<u32>(operand.after(self.half));
            return array::from_fn(|lane| T::from_raw((mask & 1 << lane != 0).into()));
        }
        let shift = if T::BITS == 16 && operand.high { 16 } else { 0 };
        let mut values = match operand.place {
            Place::Vector(first) if T::BITS == 64 => {
                let (low, high) = (self.vector(first), self.vector(first + 1));
                array::from_fn(|lane| T::from_raw(join(low[lane], high[lane])))
            }
            Place::Vector(register) => {
                let bits = self.vector(register);
                array::from_fn(|lane| T::from_raw((bits[lane] >> shift).into()))
            }
            _ if shift != 0 => [T::from_raw((self.get::<u32>(operand) >> shift).into()); LANES],
            _ => [self.get(operand); LANES],
        };
        if operand.absolute || operand.negate {
            let sign = |wanted: bool| u64::from(wanted) << T::BITS.saturating_sub(1);
            let (cleared, flipped) = (sign(operand.absolute), sign(operand.negate));
            values.iter_mut().for_each(|it| *it = T::from_raw(it.to_raw() & !cleared ^ flipped));
        }
        values
    }

    /// Writes the active lanes. In a mask, the others get 0.
    pub fn write<T: Value>(&mut self, operand: Operand, values: &Lanes<T>) {
        let word = |shift: u32| move |lane: usize| (values[lane].to_raw() >> shift) as u32;
        match (operand.place, T::BITS) {
            (Place::Null, _) | (_, 0) => {}
            (_, 1) => {
                let mask = (0..LANES).fold(0, |mask, lane| mask | word(0)(lane) << lane);
                match self.half {
                    0 => self.held_mask = Some((operand, mask & self.active())),
                    _ => self.set(operand.after(1), mask & self.active()),
                }
            }
            (Place::Vector(register), 16) => {
                let (old, shift) = (*self.vector(register), if operand.high { 16 } else { 0 });
                self.merge(register, |lane| {
                    old[lane] & !(0xffff << shift) | (word(0)(lane) & 0xffff) << shift
                });
            }
            (Place::Vector(first), bits) => {
                self.merge(first, word(0));
                if bits == 64 {
                    self.merge(first + 1, word(32));
                }
            }
            _ => unreachable!("a scalar operand as a vector destination"),
        }
    }

    #[inline]
    fn merge(&mut self, register: usize, value: impl Fn(usize) -> u32) {
        match (self.active(), self.vector_mut(register)) {
            (u32::MAX, lanes) => *lanes = array::from_fn(value),
            (active, lanes) => lanes_in(active).for_each(|lane| lanes[lane] = value(lane)),
        }
    }
}

pub fn join(low: u32, high: u32) -> u64 {
    u64::from(low) | u64::from(high) << 32
}
