//! A list item of a construct, as clang describes it.

use std::ops::{BitAnd, BitOr, Range};

use crate::{Error, Fault};

pub(crate) const POINTER_SIZE: usize = size_of::<usize>();

/// The map type and modifiers of an item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MapType(pub u64);

impl MapType {
    /// Copy to the device.
    pub const TO: Self = Self(1);
    /// Copy from the device.
    pub const FROM: Self = Self(2);
    /// Copy or attach whatever the reference count is.
    pub const ALWAYS: Self = Self(4);
    /// Drop every reference.
    pub const DELETE: Self = Self(8);
    /// The base is the address of a pointer, which is to be attached to the storage.
    pub const POINTER_AND_OBJECT: Self = Self(0x10);
    /// The kernel takes the translated base as an argument.
    pub const ARGUMENT: Self = Self(0x20);
    /// The caller reads the translated base back: `use_device_ptr` and `use_device_addr`.
    pub const RETURNED: Self = Self(0x40);
    /// The region has a copy of its own.
    pub const PRIVATE: Self = Self(0x80);
    /// The base is a value, not an address.
    pub const LITERAL: Self = Self(0x100);
    /// No clause named the item.
    pub const IMPLICIT: Self = Self(0x200);
    /// Allocate on the device even when memory is shared.
    pub const CLOSE: Self = Self(0x400);
    /// It is an error if the item is not mapped already.
    pub const PRESENT: Self = Self(0x1000);
    /// `ompx_hold`: a reference that only the end of the same construct can drop.
    pub const HOLD: Self = Self(0x2000);
    /// Map nothing, and attach the pointer at the base if both it and its target are present.
    pub const ATTACH: Self = Self(0x4000);
    /// A pointer to unmapped storage is translated to null, not to itself.
    pub const NULL_IF_ABSENT: Self = Self(0x8000);
    /// The item is a strided array section.
    pub const STRIDED: Self = Self(1 << 44);
    /// The position, from 1, of the item that this is a member of.
    pub const MEMBER_OF: Self = Self(0xffff << 48);
    /// Ours, not clang's: only translate the item, which a mapper's components have mapped.
    pub const TRANSLATE_ONLY: Self = Self(1 << 43);

    /// Reads what a compiler wrote.
    #[inline]
    pub fn known(bits: u64) -> Result<Self, Fault> {
        const KNOWN: u64 = 0xf7ff | MapType::STRIDED.0 | MapType::MEMBER_OF.0;
        match bits & !KNOWN {
            0 => Ok(Self(bits)),
            unknown => Err(Fault::Unsupported(format!("the map type {unknown:#x}"))),
        }
    }

    /// Whether any of those bits is set.
    #[inline]
    pub const fn has(self, bits: Self) -> bool {
        self.0 & bits.0 != 0
    }

    /// This, with those bits clear.
    #[inline]
    pub const fn without(self, bits: Self) -> Self {
        Self(self.0 & !bits.0)
    }

    /// The index of the item that this is a member of.
    pub const fn parent(self) -> Option<usize> {
        ((self.0 >> 48) as usize).checked_sub(1)
    }
}

impl BitOr for MapType {
    type Output = Self;

    #[inline]
    fn bitor(self, other: Self) -> Self {
        Self(self.0 | other.0)
    }
}

impl BitAnd for MapType {
    type Output = Self;

    #[inline]
    fn bitand(self, other: Self) -> Self {
        Self(self.0 & other.0)
    }
}

/// One list item.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Item {
    /// What the program indexes from: the array of a section, or the struct of a member.
    pub base: usize,
    /// The first byte.
    pub begin: usize,
    /// The number of bytes. Zero for a pointer that is only to be translated.
    pub size: usize,
    /// What to do with it.
    pub map: MapType,
    /// What the caller knows it by in a message.
    pub name: usize,
    /// Set on entry to a construct: the device's version of the base, if there is one.
    pub translated: Option<u64>,
}

/// What entry to a construct does with an item.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Role {
    Storage,
    /// A zero-length section, which refers to storage only if that is mapped.
    Pointer,
    Translate,
    Attach,
    /// The base is a field of a lambda, which points at the item.
    Capture,
    Private,
    Literal,
}

impl Item {
    #[inline]
    pub(crate) fn role(&self) -> Role {
        let has = |bits| self.map.has(bits);
        let other = MapType::LITERAL | MapType::ATTACH | MapType::PRIVATE | MapType::TRANSLATE_ONLY;
        if !has(other) && self.size != 0 {
            Role::Storage
        } else if has(MapType::LITERAL) {
            if has(MapType::POINTER_AND_OBJECT) { Role::Capture } else { Role::Literal }
        } else if has(MapType::ATTACH) {
            Role::Attach
        } else if has(MapType::PRIVATE) {
            Role::Private
        } else if has(MapType::TRANSLATE_ONLY | MapType::RETURNED) {
            Role::Translate
        } else {
            Role::Pointer
        }
    }

    /// The bytes that tell whether the item is present: for a zero-length one, the first.
    #[inline]
    pub fn range(&self) -> Result<Range<usize>, Error> {
        match self.begin.checked_add(self.size.max(1)) {
            Some(end) if self.size <= isize::MAX as usize => Ok(self.begin..end),
            // A pointer may hold any value.
            _ if self.size == 0 => Ok(self.begin..self.begin),
            _ => Err(self.error(Fault::Size)),
        }
    }

    /// The bytes of the pointer at the base.
    pub(crate) fn pointer(&self) -> Range<usize> {
        self.base..self.base.saturating_add(POINTER_SIZE)
    }

    /// Blames this item.
    #[cold]
    pub fn error(&self, fault: Fault) -> Error {
        Error { item: *self, fault }
    }
}
