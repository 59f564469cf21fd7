//! Finds the images and the entries in a program's file.

use std::borrow::Cow;

use object::elf::{ET_REL, FileHeader64, SHF_ALLOC, SHT_DYNSYM, SHT_RELA};
use object::read::elf::{FileHeader, SectionHeader, SectionTable, Sym};
use object::{LittleEndian as LE, SymbolIndex};

use super::entry::{LONG, SHORT, decode};
use super::{Binary, Entry, Error, MAX_NAME, MAX_NAME_SHARING, MAX_SEGMENTS, text};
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
        let header = Header::parse(file).map_err(damaged)?;
        header.endian().map_err(damaged)?;
        let elf = Elf { file, header, sections: header.sections(LE, file).map_err(damaged)? };

        let images = elf.section(IMAGES)?.map(|(_, bytes)| bytes).unwrap_or_default();
        let mut entries = Vec::new();
        for (name, stride) in TABLES {
            if let Some((address, bytes)) = elf.section(name)? {
                entries.extend(decode(&elf.relocated(address, bytes)?, stride)?);
            }
        }
        if images.is_empty() && entries.is_empty() {
            return Ok(None);
        }
        if header.e_type(LE) == ET_REL {
            let why = "this is an object file, whose device code is not linked yet";
            return Err(Error::Malformed(why.into()));
        }
        Ok(Some(Self { images: Binary::parse_all(images)?, entries: elf.named(entries)? }))
    }
}

struct Elf<'a> {
    file: &'a [u8],
    header: &'a Header,
    sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    /// A section's address and bytes.
    fn section(&self, name: &str) -> Result<Option<(u64, &'a [u8])>, Error> {
        if self.sections.is_empty() {
            return Ok(None);
        }
        // Comparing in place: finding each name's end first would let long names cost their
        // length once for every section.
        let names = self.header.section_strings_index(LE, self.file).map_err(damaged)?;
        let names = self.sections.section(names).and_then(|names| names.data(LE, self.file));
        let names = names.map_err(damaged)?;
        let found = self.sections.iter().find(|section| {
            let rest = names.get(section.sh_name(LE) as usize..).unwrap_or_default();
            rest.strip_prefix(name.as_bytes()).is_some_and(|rest| rest.first() == Some(&0))
        });
        let Some(section) = found else { return Ok(None) };
        let bytes = section.data(LE, self.file);
        Ok(Some((section.sh_addr(LE), bytes.map_err(|_| Error::Truncated("an offload section"))?)))
    }

    /// The bytes at `address` as the loader would leave them. Whatever the machine, a relocation of
    /// a pointer is a symbol's value, if there is a symbol, plus an addend. Packed relocations and
    /// programs with a fixed address have the value in place.
    fn relocated(&self, address: u64, bytes: &[u8]) -> Result<Vec<u8>, Error> {
        let mut bytes = bytes.to_vec();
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
                let offset = relocation.r_offset.get(LE).wrapping_sub(address) as usize;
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
        Ok(bytes)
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
