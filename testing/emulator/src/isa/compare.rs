//! Vector comparisons. `v_cmp` writes a mask, and `v_cmpx` writes it to EXEC.

use std::num::FpCategory;

use super::Action;
use super::syntax::{EXEC, Operand, Place, Syntax};
use super::value::Value;

/// The outcomes for which a comparison holds.
#[derive(Clone, Copy)]
pub struct Relation {
    less: bool,
    equal: bool,
    greater: bool,
    unordered: bool,
}

impl Relation {
    pub fn named(name: &str) -> Option<Self> {
        let holds = |less, equal, greater| Self { less, equal, greater, unordered: false };
        Some(match name {
            "f" => holds(false, false, false),
            "lt" => holds(true, false, false),
            "eq" => holds(false, true, false),
            "le" => holds(true, true, false),
            "gt" => holds(false, false, true),
            "lg" | "ne" => holds(true, false, true),
            "ge" => holds(false, true, true),
            "o" => holds(true, true, true),
            "u" => Self::named("o")?.negated(),
            "t" => Self::named("f")?.negated(),
            _ => Self::named(name.strip_prefix('n')?)?.negated(),
        })
    }

    fn negated(self) -> Self {
        let Self { less, equal, greater, unordered } = self;
        Self { less: !less, equal: !equal, greater: !greater, unordered: !unordered }
    }

    #[inline]
    pub fn holds<T: PartialOrd>(self, a: T, b: T) -> bool {
        let (less, equal, greater) = (a < b, a == b, a > b);
        let unordered = !(less | equal | greater);
        less & self.less | equal & self.equal | greater & self.greater | unordered & self.unordered
    }
}

pub fn translate(op: &mut Syntax) -> Option<Action> {
    let ["v", kind @ ("cmp" | "cmpx"), relation, format] =
        *op.mnemonic.split('_').collect::<Vec<_>>()
    else {
        return None;
    };
    if kind == "cmpx" {
        op.operands.insert(0, Operand::new(Place::Scalar(EXEC)));
    }
    match (relation, format) {
        ("class", "f32") => op.binary(|a: f32, classes| {
            is_in(classes, a.classify(), a.is_sign_negative(), a.to_bits() >> 22 & 1 != 0)
        }),
        ("class", "f64") => op.binary(|a: f64, classes| {
            is_in(classes, a.classify(), a.is_sign_negative(), a.to_bits() >> 51 & 1 != 0)
        }),
        (_, "u16") => compare::<u16>(op, relation),
        (_, "i16") => compare::<i16>(op, relation),
        (_, "u32") => compare::<u32>(op, relation),
        (_, "i32") => compare::<i32>(op, relation),
        (_, "f32") => compare::<f32>(op, relation),
        (_, "u64") => compare::<u64>(op, relation),
        (_, "i64") => compare::<i64>(op, relation),
        (_, "f64") => compare::<f64>(op, relation),
        _ => None,
    }
}

fn compare<T: Value + PartialOrd>(op: &mut Syntax, relation: &str) -> Option<Action> {
    let relation = Relation::named(relation)?;
    op.binary(move |a: T, b: T| relation.holds(a, b))
}

/// The classes are the two kinds of NaN, then the numbers from minus to plus infinity.
fn is_in(classes: u32, category: FpCategory, negative: bool, quiet: bool) -> bool {
    let signed = |from_zero: u32| if negative { 5 - from_zero } else { 6 + from_zero };
    let class = match category {
        FpCategory::Nan => quiet.into(),
        FpCategory::Zero => signed(0),
        FpCategory::Subnormal => signed(1),
        FpCategory::Normal => signed(2),
        FpCategory::Infinite => signed(3),
    };
    classes >> class & 1 != 0
}
