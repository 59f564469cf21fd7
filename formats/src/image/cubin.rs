//! NVIDIA's ELF files. Their layout is not documented; the numbers here are those that `ptxas`
//! writes and `cuobjdump -elf` explains.

use std::collections::HashMap;

use object::LittleEndian as Le;
use object::elf::{SHT_SYMTAB, STT_FUNC, STT_OBJECT};
use object::read::elf::Sym;

use super::bytes::little_endian;
use super::contents::text;
use super::elf::Elf;
use super::{Contents, Error, Format, Global, Kernel, Param, Scope, Sm, Target};

const SECTION_INFO: u32 = 0x7000_0000;
const SECTION_COMPAT: u32 = 0x7000_0086;
/// In a symbol's `st_other`.
const ENTRY: u8 = 0x10;

const INFO_MAX_THREADS: u8 = 0x05;
const INFO_REQUIRED_THREADS: u8 = 0x10;
const INFO_PARAM: u8 = 0x17;
const INFO_PARAMS_SIZE: u8 = 0x19;
/// Takes the place of `INFO_PARAM` in a kernel with more than 4 KiB of parameters.
const INFO_LARGE_PARAM: u8 = 0x45;
const COMPAT_EXACT_TARGET: u8 = 0x09;

pub(super) fn target(bytes: &[u8]) -> Result<Target, Error> {
    let elf = Elf::parse(Format::Cubin, bytes)?;
    let flags = elf.flags();
    let (number, mut exact) = match elf.abi_version() {
        7 => (flags & 0xff, flags & 0x800 != 0),
        8 => (flags >> 8 & 0xff, flags & 0x8 != 0),
        _ => return Ok(Target::Unknown),
    };
    for section in elf.sections_of(SECTION_COMPAT) {
        let attributes = attributes(elf.data(section)?).unwrap_or_default();
        exact |= attributes.iter().any(|&it| matches!(it, (COMPAT_EXACT_TARGET, [1, ..])));
    }
    // A family's cubin runs where a plain one does, so the two need not be told apart.
    Ok(Target::Sm(Sm { number, scope: if exact { Scope::Exact } else { Scope::Plain } }))
}

pub(super) fn contents(bytes: &[u8]) -> Result<Option<Contents>, Error> {
    let elf = Elf::parse(Format::Cubin, bytes)?;
    if !matches!(elf.abi_version(), 7 | 8) {
        return Ok(None);
    }
    let mut infos = HashMap::new();
    for section in elf.sections_of(SECTION_INFO) {
        if let Some(function) = elf.name(section)?.strip_prefix(b".nv.info.") {
            infos.insert(function, elf.data(section)?);
        }
    }
    let (mut kernels, mut globals) = (Vec::new(), Vec::new());
    for (name, symbol) in elf.symbols(SHT_SYMTAB)? {
        match symbol.st_type() {
            STT_FUNC if symbol.st_other() & ENTRY != 0 => {
                let attributes = infos.remove(name).and_then(attributes);
                kernels.push(Kernel {
                    name: text(name),
                    params: attributes.as_deref().and_then(params),
                    max_threads: attributes.as_deref().and_then(max_threads),
                    required_block: attributes.as_deref().and_then(required_block),
                    ..Kernel::default()
                });
            }
            STT_OBJECT => globals.push(Global { name: text(name), size: symbol.st_size(Le) }),
            _ => {}
        }
    }
    Ok(Some(Contents::new(kernels, globals)))
}

/// Splits a section into attributes and their values. Each starts with a byte for its form, one
/// for its kind, and two that hold either the value or the length of a value that follows.
fn attributes(mut section: &[u8]) -> Option<Vec<(u8, &[u8])>> {
    let mut attributes = Vec::new();
    while !section.is_empty() {
        let (head, rest) = section.split_at_checked(4)?;
        let value;
        (value, section) = match head[0] {
            1..=3 => (&head[2..], rest),
            4 => rest.split_at_checked(little_endian(&head[2..]) as usize)?,
            _ => return None,
        };
        attributes.push((head[1], value));
    }
    Some(attributes)
}

fn params(attributes: &[(u8, &[u8])]) -> Option<Vec<Param>> {
    let mut params = Vec::new();
    let mut stated_end = 0;
    for &(kind, value) in attributes {
        let field = |range| value.get(range).map(|bytes| little_endian(bytes) as u32);
        let size = match kind {
            INFO_PARAM => field(8..12)? >> 18,
            INFO_LARGE_PARAM => field(8..10)?,
            INFO_PARAMS_SIZE => {
                stated_end = field(0..2)?;
                continue;
            }
            _ => continue,
        };
        params.push((field(4..6)?, Param { offset: field(6..8)?, size }));
    }
    params.sort_by_key(|&(ordinal, _)| ordinal);
    // If these disagree, some parameters are in an attribute that is not known here.
    let numbered = params.iter().zip(0..).all(|(&(ordinal, _), index)| ordinal == index);
    let end = params.last().map_or(0, |(_, param)| param.offset + param.size);
    (numbered && end == stated_end).then(|| params.into_iter().map(|(_, param)| param).collect())
}

fn max_threads(attributes: &[(u8, &[u8])]) -> Option<u32> {
    let (_, axes) =
        attributes.iter().find(|it| matches!(it.0, INFO_MAX_THREADS | INFO_REQUIRED_THREADS))?;
    axes.chunks(4).try_fold(1_u32, |threads, axis| threads.checked_mul(little_endian(axis) as u32))
}

fn required_block(attributes: &[(u8, &[u8])]) -> Option<[u32; 3]> {
    let (_, axes) = attributes.iter().find(|it| it.0 == INFO_REQUIRED_THREADS)?;
    let axes: &[[u8; 4]; 3] = axes.as_chunks().0.try_into().ok()?;
    Some(axes.map(u32::from_le_bytes))
}
