//! The table of entries, in both of its layouts.
//!
//! | Offset | Up to clang 19 | From clang 20 |
//! |---|---|---|
//! | 0 | address | zero |
//! | 8 | name | version (2 bytes), language (2), flags (4) |
//! | 16 | size | address |
//! | 24 | flags (4), data (4) | name |
//! | 32 | | size, data, and a second address |

use super::{Error, MAX_ENTRIES, field};

pub(super) const SHORT: usize = 32;
pub(super) const LONG: usize = 56;

const OPENMP: u16 = 1;

const LINK: u32 = 1;
/// On a variable, the `enter` clause, which means what `to` does.
const CONSTRUCTOR_OR_ENTER: u32 = 2;
const DESTRUCTOR: u32 = 4;
const INDIRECT: u32 = 8;
const REQUIRES: u32 = 0x10;
const VIRTUAL_TABLE: u32 = 0x20;

/// One entry. Its pointers are addresses in the program that it came from.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Entry {
    /// What the host knows it by.
    pub address: u64,
    /// Where its NUL-terminated name is.
    pub name: u64,
    /// The bytes of a variable.
    pub size: u64,
    /// What it stands for.
    pub role: Role,
}

/// What an entry stands for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Role {
    /// A target region.
    Kernel,
    /// A variable that every device has.
    Variable,
    /// The pointer through which a device reaches a `link` variable.
    Link,
    /// A function. The image's symbol is a variable that holds the device's version of it.
    Indirect,
    /// A class's virtual table, for device code that looks up the device's version of a call.
    VirtualTable,
    /// A function to run once the image is loaded. Later compilers leave this to the image.
    Constructor,
    /// A function to run before the image is unloaded.
    Destructor,
    /// The clauses of a `requires` directive, as bits.
    Requires(u64),
    /// An entry for the runtime of another language, such as CUDA, which has this number.
    OtherLanguage(u16),
    /// An OpenMP entry with flags that mean nothing here.
    Unknown(u32),
}

impl Role {
    /// A word for it, which `tenon inspect` prints.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Kernel => "kernel",
            Self::Variable => "variable",
            Self::Link => "link",
            Self::Indirect => "indirect",
            Self::VirtualTable => "virtual-table",
            Self::Constructor => "constructor",
            Self::Destructor => "destructor",
            Self::Requires(_) => "requires",
            Self::OtherLanguage(_) => "other-language",
            Self::Unknown(_) => "unknown",
        }
    }

    fn of(flags: u32, size: u64, data: u64) -> Self {
        match (flags, size) {
            (0, 0) => Self::Kernel,
            (CONSTRUCTOR_OR_ENTER, 0) => Self::Constructor,
            (DESTRUCTOR, 0) => Self::Destructor,
            (0 | CONSTRUCTOR_OR_ENTER, _) => Self::Variable,
            (LINK, _) => Self::Link,
            (INDIRECT, _) => Self::Indirect,
            (VIRTUAL_TABLE, _) => Self::VirtualTable,
            (REQUIRES, _) => Self::Requires(data),
            _ => Self::Unknown(flags),
        }
    }
}

/// Reads a table whose pointers are relocated. Nothing but its bytes tells a running program's
/// layout, so the first entry decides.
pub fn entries(table: &[u8]) -> Result<Vec<Entry>, Error> {
    // The one short entry without an address is `requires`. Where it has its flags and its few
    // bits, a long entry has a pointer, which can never have that value.
    let short = table.len() >= SHORT
        && (field(table, 0, 8) != 0
            || field(table, 24, 4) == u64::from(REQUIRES) && field(table, 28, 4) < 0x100);
    decode(table, if short { SHORT } else { LONG })
}

pub(super) fn decode(table: &[u8], stride: usize) -> Result<Vec<Entry>, Error> {
    if table.len() / stride > MAX_ENTRIES {
        return Err(Error::Limit { what: "offload entries", limit: MAX_ENTRIES });
    }
    let one = |(index, bytes): (usize, &[u8])| {
        // The version comes before the size, since another version may have another size.
        let version = if stride == LONG && bytes.len() >= 10 { field(bytes, 8, 2) } else { 1 };
        match version as u16 {
            1 if bytes.len() < stride => Err(Error::Truncated("the table of offload entries")),
            1 if stride == SHORT => Ok(short(bytes)),
            1 => Ok(long(bytes)),
            version => Err(Error::EntryVersion { index, version }),
        }
    };
    table.chunks(stride).enumerate().map(one).collect()
}

fn short(bytes: &[u8]) -> Entry {
    let size = field(bytes, 16, 8);
    let role = Role::of(field(bytes, 24, 4) as u32, size, field(bytes, 28, 4));
    Entry { address: field(bytes, 0, 8), name: field(bytes, 8, 8), size, role }
}

fn long(bytes: &[u8]) -> Entry {
    let size = field(bytes, 32, 8);
    let role = match field(bytes, 10, 2) as u16 {
        OPENMP => Role::of(field(bytes, 12, 4) as u32, size, field(bytes, 40, 8)),
        language => Role::OtherLanguage(language),
    };
    Entry { address: field(bytes, 16, 8), name: field(bytes, 24, 8), size, role }
}
