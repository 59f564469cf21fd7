//! Finds the images and the entries in a program's file.

use std::borrow::Cow;

use object::elf::{ET_REL, FileHeader64, SHF_ALLOC, SHT_DYNSYM, SHT_RELA, SectionHeader64};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SymbolIndex};

use super::entry::{LONG, SHORT, decode};
use super::{Binary, Entry, Error, MAX_IMAGES, MAX_NAME, MAX_NAME_SHARING, MAX_SEGMENTS, text};
use crate::segments::bytes_at;

type Header = FileHeader64<LE>;

const IMAGES: &str = ".llvm.offloading";
const TABLES: [(&str, usize); 2] =
    [("llvm_offload_entries", LONG), ("omp_offloading_entries", SHORT)];

/// The offload data of an executable or a shared library.
#[derive(Clone, Debug)]
pub struct Program<'a> {
    /// The device images.
    pub images: Vec<Binary<'a>>,
    /// The entries, with the addresses that they have when the file is loaded at 0.
    pub entries: Vec<NamedEntry<'a>>,
}

/// An entry with its name looked up.
#[derive(Clone, Debug)]
pub struct NamedEntry<'a> {
    /// The symbol in the images.
    pub name: Cow<'a, str>,
    /// The rest.
    pub entry: Entry,
}

impl<'a> Program<'a> {
    /// Reads a 64-bit little-endian ELF file. Gives `None` if it has neither images nor entries.
    pub fn parse(file: &'a [u8]) -> Result<Option<Self>, Error> {
        let elf = Elf::parse(file)?;
        let images = elf.sections_called(IMAGES)?;
        let mut entries = Vec::new();
        for (name, stride) in TABLES {
            entries.extend(decode(&elf.relocated(elf.sections_called(name)?)?, stride)?);
        }
        if images.is_empty() && entries.is_empty() {
            return Ok(None);
        }
        if elf.header.e_type(LE) == ET_REL {
            let why = "this is an object file, whose device code is not linked yet";
            return Err(Error::Malformed(why.into()));
        }
        let mut binaries = Vec::new();
        for (_, bytes) in images {
            binaries.extend(Binary::parse_all(bytes)?);
            if binaries.len() > MAX_IMAGES {
                return Err(Error::Limit { what: "device images", limit: MAX_IMAGES });
            }
        }
        Ok(Some(Self { images: binaries, entries: elf.named(entries)? }))
    }
}

/// The bytes of an ELF file's first section of a name.
pub(super) fn section_bytes<'a>(file: &'a [u8], name: &str) -> Option<&'a [u8]> {
    Some(Elf::parse(file).ok()?.sections_called(name).ok()?.first()?.1)
}

struct Elf<'a> {
    file: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    fn parse(file: &'a [u8]) -> Result<Self, Error> {
        let header = Header::parse(file).map_err(damaged)?;
        header.endian().map_err(damaged)?;
        Ok(Self { file, header, sections: header.sections(LE, file).map_err(damaged)? })
    }

    /// The address and the bytes of each section of a name, by address. A linker may leave several,
    /// and a partial link adds `.relocatable`, or `_` and a hash, to the names.
    fn sections_called(&self, name: &str) -> Result<Vec<(u64, &'a [u8])>, Error> {
        if self.sections.is_empty() {
            return Ok(Vec::new());
        }
        // Comparing in place: finding each name's end first would let long names cost their
        // length once for every section.
        let names = self.header.section_strings_index(LE, self.file).map_err(damaged)?;
        let names = self.sections.section(names).and_then(|names| names.data(LE, self.file));
        let names = names.map_err(damaged)?;
        let is_wanted = |section: &&SectionHeader64<LE>| {
            let rest = names.get(section.sh_name(LE) as usize..).unwrap_or_default();
            let rest = rest.strip_prefix(name.as_bytes());
            section.sh_size(LE) != 0
                && rest.is_some_and(|rest| matches!(rest, [0 | b'.' | b'_', ..]))
        };
        let read = |section: &SectionHeader64<LE>| match section.data(LE, self.file) {
            Ok(bytes) => Ok((section.sh_addr(LE), bytes)),
            Err(_) => Err(Error::Truncated("an offload section")),
        };
        let mut found: Vec<_> =
            self.sections.iter().filter(is_wanted).map(read).collect::<Result<_, _>>()?;
        if found.iter().map(|(_, bytes)| bytes.len()).sum::<usize>() > self.file.len() {
            return Err(Error::Malformed("the offload sections overlap".into()));
        }
        found.sort_by_key(|&(address, _)| address);
        Ok(found)
    }

    /// The bytes of some sections, joined, as the loader would leave them. Whatever the machine, a
    /// relocation of a pointer is a symbol's value, if there is a symbol, plus an addend. Packed
    /// relocations and programs with a fixed address have the value in place.
    fn relocated(&self, parts: Vec<(u64, &[u8])>) -> Result<Vec<u8>, Error> {
        if parts.is_empty() {
            return Ok(Vec::new());
        }
        let mut parts: Vec<_> = parts.into_iter().map(|(at, bytes)| (at, bytes.to_vec())).collect();
        let symbols = self.sections.symbols(LE, self.file, SHT_DYNSYM).map_err(damaged)?;
        let mut unread = self.file.len();
        for section in self.sections.iter() {
            if section.sh_type(LE) != SHT_RELA || section.sh_flags(LE) & u64::from(SHF_ALLOC) == 0 {
                continue;
            }
            let Some((relocations, _)) = section.rela(LE, self.file).map_err(damaged)? else {
                continue;
            };
            unread = (unread.checked_sub(size_of_val(relocations)))
                .ok_or_else(|| Error::Malformed("the sections of relocations overlap".into()))?;
            for relocation in relocations {
                let target = relocation.r_offset.get(LE);
                let last_below = parts.partition_point(|part| part.0 <= target).saturating_sub(1);
                let (address, bytes) = &mut parts[last_below];
                let offset = target.wrapping_sub(*address) as usize;
                let Some(place) = bytes.get_mut(offset..).and_then(|rest| rest.first_chunk_mut())
                else {
                    continue;
                };
                let symbol = match relocation.r_sym(LE, false) as usize {
                    0 => 0,
                    index => symbols.symbol(SymbolIndex(index)).map_err(damaged)?.st_value(LE),
                };
                *place = symbol.wrapping_add_signed(relocation.r_addend.get(LE)).to_le_bytes();
            }
        }
        Ok(parts.into_iter().flat_map(|(_, bytes)| bytes).collect())
    }

    fn named(&self, entries: Vec<Entry>) -> Result<Vec<NamedEntry<'a>>, Error> {
        let segments = self.header.program_headers(LE, self.file).map_err(damaged)?;
        if segments.len() > MAX_SEGMENTS {
            return Err(Error::Limit { what: "program headers", limit: MAX_SEGMENTS });
        }
        let limit = self.file.len().saturating_mul(MAX_NAME_SHARING);
        let mut total = 0;
        let name = |entry: Entry| {
            let rest = bytes_at(self.file, segments, entry.name).map(|(_, rest)| rest);
            let name = text(rest.unwrap_or_default(), MAX_NAME, "an entry's name")?;
            total += name.len();
            if total > limit {
                return Err(Error::Limit { what: "bytes in all entries' names", limit });
            }
            Ok(NamedEntry { name: String::from_utf8_lossy(name), entry })
        };
        entries.into_iter().map(name).collect()
    }
}

fn damaged(error: object::Error) -> Error {
    Error::Elf(error.to_string())
}
