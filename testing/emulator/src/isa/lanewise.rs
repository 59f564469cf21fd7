//! Makes a vector instruction from a function of one lane's operands. The function's types say how
//! the operands are read and written.

use std::array;

use super::syntax::{Operand, Syntax};
use super::value::Value;
use super::{Action, action};

/// A function that an action can keep.
pub trait Pure: Copy + Send + Sync + 'static {}

impl<T: Copy + Send + Sync + 'static> Pure for T {}

impl Syntax<'_> {
    pub fn unary<A: Value, D: Value>(&mut self, f: impl Fn(A) -> D + Pure) -> Option<Action> {
        self.ternary(move |a, (), ()| f(a))
    }

    pub fn binary<A: Value, B: Value, D: Value>(
        &mut self,
        f: impl Fn(A, B) -> D + Pure,
    ) -> Option<Action> {
        self.ternary(move |a, b, ()| f(a, b))
    }

    pub fn ternary<A: Value, B: Value, C: Value, D: Value>(
        &mut self,
        f: impl Fn(A, B, C) -> D + Pure,
    ) -> Option<Action> {
        // This chooses the half of each source, and last of the destination.
        if let Some(mut high) = self.take_list("op_sel") {
            high.rotate_right(1);
            self.operands.iter_mut().zip(high).for_each(|(operand, high)| operand.high = high != 0);
        }
        self.operands.insert(1, Operand::NULL);
        self.with_mask(move |a, b, c| (f(a, b, c), ()))
    }

    /// An instruction whose second operand is a mask that it writes too, such as a carry.
    pub fn with_mask<A: Value, B: Value, C: Value, D: Value, M: Value>(
        &mut self,
        f: impl Fn(A, B, C) -> (D, M) + Pure,
    ) -> Option<Action> {
        let [destination, mask, a, b, c] = self.padded()?;
        action(move |wave| {
            wave.each_half(|wave| {
                let (a, b, c) = (wave.read(a), wave.read(b), wave.read(c));
                let result = |lane| f(a[lane], b[lane], c[lane]);
                wave.write(destination, &array::from_fn(|lane| result(lane).0));
                if M::BITS != 0 && mask.is_register() {
                    wave.write(mask, &array::from_fn(|lane| result(lane).1));
                }
            });
        })
    }

    /// An instruction that works on both 16-bit halves of its operands.
    pub fn packed<T: Value>(&mut self, f: impl Fn(T, T, T) -> T + Pure) -> Option<Action> {
        let [destination, sources @ ..] = self.padded::<4>()?;
        let [low, high] = [("op_sel", 0), ("op_sel_hi", 1)].map(|(name, default)| {
            let halves = self.take_list(name).unwrap_or_default();
            let high = |index| *halves.get(index).unwrap_or(&default) != 0;
            array::from_fn::<_, 3, _>(|index| Operand { high: high(index), ..sources[index] })
        });
        action(move |wave| {
            wave.each_half(|wave| {
                let [low, high] = [low, high].map(|sources| {
                    let [a, b, c] = sources.map(|source| wave.read(source));
                    array::from_fn(|lane| f(a[lane], b[lane], c[lane]))
                });
                wave.write(destination, &low);
                wave.write(Operand { high: true, ..destination }, &high);
            });
        })
    }

    /// Adds an operand that the text leaves out.
    pub fn implied(&mut self, operand: Operand) -> &mut Self {
        self.operands.push(operand);
        self
    }

    /// Makes the destination the last source too.
    pub fn accumulating(&mut self) -> &mut Self {
        self.implied(self.operands[0])
    }
}
