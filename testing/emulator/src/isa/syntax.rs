//! Parses the disassembler's text, such as `v_add_f32_e64 v1, -|v2|, 1.0 clamp`.

use crate::memory::{APERTURE_SIZE, PRIVATE_APERTURE, SHARED_APERTURE};

/// The numbers of the scalar registers that have names.
pub const VCC: usize = 106;
const TTMP: usize = 108;
pub const M0: usize = 125;
pub const EXEC: usize = 126;

#[derive(Clone, Copy, PartialEq)]
pub enum Place {
    /// A register, or the first of several.
    Vector(usize),
    Scalar(usize),
    /// A constant that is part of the operand's code, with its bits at each width.
    Inline {
        narrow: u32,
        wide: u64,
    },
    /// A constant that follows the instruction. How it widens depends on the operand's type.
    Literal(u32),
    /// Reads as zero, and discards what is written.
    Null,
}

#[derive(Clone, Copy)]
pub struct Operand {
    pub place: Place,
    /// Whether a 16-bit value is in the register's upper half.
    pub high: bool,
    pub absolute: bool,
    pub negate: bool,
}

impl Operand {
    pub const NULL: Self = Self::new(Place::Null);

    pub const fn new(place: Place) -> Self {
        Self { place, high: false, absolute: false, negate: false }
    }

    pub fn integer(value: i64) -> Self {
        Self::new(Place::Inline { narrow: value as u32, wide: value as u64 })
    }

    /// The register that is `count` after this one.
    pub fn after(self, count: usize) -> Self {
        let place = match self.place {
            Place::Vector(first) => Place::Vector(first + count),
            Place::Scalar(first) => Place::Scalar(first + count),
            constant => constant,
        };
        Self { place, ..self }
    }

    pub fn is_register(self) -> bool {
        matches!(self.place, Place::Vector(_) | Place::Scalar(_))
    }

    /// The bits of a constant.
    pub fn constant(self) -> Option<u32> {
        match self.place {
            Place::Inline { narrow: bits, .. } | Place::Literal(bits) => Some(bits),
            _ => None,
        }
    }

    fn parse(text: &str) -> Option<Self> {
        let between =
            |start, end| text.strip_prefix(start).and_then(|it: &str| it.strip_suffix(end));
        if let Some(place) = constant(text).or_else(|| register(text)) {
            Some(Self::new(place))
        } else if let Some(inner) = between("-", "").or_else(|| between("neg(", ")")) {
            Some(Self { negate: true, ..Self::parse(inner)? })
        } else if let Some(inner) = between("lit(", ")") {
            Some(Self::new(Place::Literal(integer(inner)? as u32)))
        } else if let Some(inner) = between("|", "|") {
            Some(Self { absolute: true, ..Self::parse(inner)? })
        } else if let Some(inner) = between("", ".h") {
            Some(Self { high: true, ..Self::parse(inner)? })
        } else {
            Self::parse(between("", ".l")?)
        }
    }
}

pub fn integer(text: &str) -> Option<i64> {
    match text.split_once("0x") {
        Some((sign @ ("" | "-"), digits)) => i64::from_str_radix(&[sign, digits].concat(), 16).ok(),
        _ => text.parse().ok(),
    }
}

fn constant(text: &str) -> Option<Place> {
    let aperture = |wide: u64| Some(Place::Inline { narrow: wide as u32, wide });
    match (text, integer(text)) {
        ("null" | "off", _) => Some(Place::Null),
        ("src_shared_base", _) => aperture(SHARED_APERTURE),
        ("src_shared_limit", _) => aperture(SHARED_APERTURE + APERTURE_SIZE - 1),
        ("src_private_base", _) => aperture(PRIVATE_APERTURE),
        ("src_private_limit", _) => aperture(PRIVATE_APERTURE + APERTURE_SIZE - 1),
        (_, Some(value)) if text.starts_with("0x") => Some(Place::Literal(value as u32)),
        (_, Some(value)) => Some(Operand::integer(value).place),
        // 1/2pi is printed a bit too large for a double.
        ("0.15915494309189532", _) => aperture(0x3fc4_5f30_6dc9_c882),
        _ => {
            let (single, double) = (text.parse::<f32>().ok()?, text.parse::<f64>().ok()?);
            Some(Place::Inline { narrow: single.to_bits(), wide: double.to_bits() })
        }
    }
}

fn register(text: &str) -> Option<Place> {
    let numbered = |prefix| {
        let number: &str = text.strip_prefix(prefix)?;
        number.trim_start_matches('[').split(':').next()?.parse::<usize>().ok()
    };
    Some(match text {
        "vcc" | "vcc_lo" => Place::Scalar(VCC),
        "vcc_hi" => Place::Scalar(VCC + 1),
        "m0" => Place::Scalar(M0),
        "exec" | "exec_lo" => Place::Scalar(EXEC),
        "exec_hi" => Place::Scalar(EXEC + 1),
        _ => (numbered("v").map(Place::Vector))
            .or_else(|| numbered("s").map(Place::Scalar))
            .or_else(|| numbered("ttmp").map(|number| Place::Scalar(TTMP + number)))?,
    })
}

pub struct Syntax<'a> {
    /// Without the suffix that names the encoding.
    pub mnemonic: &'a str,
    pub operands: Vec<Operand>,
    /// Each `name:value` or `name` that no translation has taken yet.
    pub modifiers: Vec<(&'a str, &'a str)>,
}

impl<'a> Syntax<'a> {
    pub fn parse(text: &'a str) -> Option<Self> {
        let mut words = text.split_whitespace();
        let suffixes = ["_dpp", "_e32", "_e64"];
        let mnemonic = suffixes.into_iter().fold(words.next()?, str::trim_end_matches);
        let (mut operands, mut modifiers) = (Vec::new(), Vec::new());
        for word in words {
            match Operand::parse(word.trim_end_matches(',')) {
                Some(operand) => operands.push(operand),
                None => modifiers.push(word.split_once(':').unwrap_or((word, ""))),
            }
        }
        Some(Self { mnemonic, operands, modifiers })
    }

    /// The operands, if there are at most `N`. The missing ones are null.
    pub fn padded<const N: usize>(&self) -> Option<[Operand; N]> {
        let mut operands = [Operand::NULL; N];
        operands.get_mut(..self.operands.len())?.copy_from_slice(&self.operands);
        Some(operands)
    }

    pub fn take(&mut self, name: &str) -> Option<&'a str> {
        let index = self.modifiers.iter().position(|modifier| modifier.0 == name)?;
        Some(self.modifiers.remove(index).1)
    }

    pub fn take_flag(&mut self, name: &str) -> bool {
        self.take(name).is_some()
    }

    pub fn take_integer(&mut self, name: &str) -> Option<i64> {
        self.take(name).map(|text| integer(text).expect("the modifier is a number"))
    }

    /// Takes a modifier such as `op_sel:[0,1]`.
    pub fn take_list(&mut self, name: &str) -> Option<Vec<usize>> {
        let items = self.take(name)?.trim_matches(['[', ']']).split(',');
        Some(items.map(|item| item.parse().expect("the modifier is a list of numbers")).collect())
    }
}
