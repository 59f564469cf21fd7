//! Looks a symbol up through the dynamic segment's hash table, which no stripping removes.

use object::elf::{self, Dyn64, GnuHashHeader, HashHeader, ProgramHeader64, Sym64};
use object::{LittleEndian as LE, U16, U32};

use super::file::{FileError, Reader};
use crate::segments::{dynamic_value, file_range};

const MAX_ENTRIES: usize = 4096;
/// Real chains hold a few symbols. The limit ends one that loops.
const MAX_CHAIN: usize = 4096;
const ENDLESS: FileError =
    FileError::PastLimit { limit: MAX_CHAIN, what: "symbols in a hash chain" };

/// File offsets of the tables that a look-up needs.
#[derive(Debug)]
pub(super) struct Dynamic {
    symbols: u64,
    strings: u64,
    versions: Option<u64>,
    gnu_hash: Option<u64>,
    hash: Option<u64>,
    pub is_program: bool,
}

impl Dynamic {
    pub fn read(reader: &Reader, segments: &[ProgramHeader64<LE>]) -> Result<Self, FileError> {
        let offset_of = |address| {
            let offset = file_range(segments, address).map(|range| range.start);
            offset.ok_or(FileError::Malformed("its dynamic tables lie outside its segments"))
        };
        let segment = segments.iter().rfind(|segment| segment.p_type.get(LE) == elf::PT_DYNAMIC);
        let segment = segment.ok_or(FileError::Malformed("it has no dynamic segment"))?;
        let count = segment.p_filesz.get(LE) as usize / size_of::<Dyn64<LE>>();
        if count > MAX_ENTRIES {
            return Err(FileError::PastLimit { limit: MAX_ENTRIES, what: "dynamic entries" });
        }
        let entries: Vec<Dyn64<LE>> = reader.array(offset_of(segment.p_vaddr.get(LE))?, count)?;

        let value = |tag| dynamic_value(&entries, tag);
        let table = |tag| value(tag).map(offset_of).transpose();
        let required = |tag| table(tag)?.ok_or(FileError::Malformed("it has no dynamic symbols"));
        Ok(Self {
            symbols: required(elf::DT_SYMTAB)?,
            strings: required(elf::DT_STRTAB)?,
            versions: table(elf::DT_VERSYM)?,
            gnu_hash: table(elf::DT_GNU_HASH)?,
            hash: table(elf::DT_HASH)?,
            is_program: value(elf::DT_FLAGS_1).unwrap_or(0) & u64::from(elf::DF_1_PIE) != 0,
        })
    }

    pub fn exports(&self, reader: &Reader, name: &str) -> Result<bool, FileError> {
        match (self.gnu_hash, self.hash) {
            (Some(table), _) => self.find_gnu(reader, table, name.as_bytes()),
            (None, Some(table)) => self.find_sysv(reader, table, name.as_bytes()),
            (None, None) => Ok(false),
        }
    }

    fn find_gnu(&self, reader: &Reader, table: u64, name: &[u8]) -> Result<bool, FileError> {
        let header: GnuHashHeader<LE> = reader.one(table)?;
        let (bucket_count, hash) = (header.bucket_count.get(LE), elf::gnu_hash(name));
        let Some(bucket) = hash.checked_rem(bucket_count) else { return Ok(false) };
        let buckets =
            table + size_of_val(&header) as u64 + 8 * u64::from(header.bloom_count.get(LE));
        let chains = buckets + 4 * u64::from(bucket_count);

        let first = word(reader, buckets, bucket.into())?;
        let base = header.symbol_base.get(LE);
        if first == 0 || first < base {
            return Ok(false);
        }
        for index in (u64::from(first)..).take(MAX_CHAIN) {
            let link = word(reader, chains, index - u64::from(base))?;
            if link | 1 == hash | 1 && self.is_function(reader, index, name)? {
                return Ok(true);
            }
            if link & 1 != 0 {
                return Ok(false);
            }
        }
        Err(ENDLESS)
    }

    fn find_sysv(&self, reader: &Reader, table: u64, name: &[u8]) -> Result<bool, FileError> {
        let header: HashHeader<LE> = reader.one(table)?;
        let bucket_count = header.bucket_count.get(LE);
        let Some(bucket) = elf::hash(name).checked_rem(bucket_count) else { return Ok(false) };
        let buckets = table + size_of_val(&header) as u64;
        let chains = buckets + 4 * u64::from(bucket_count);

        let mut index = word(reader, buckets, bucket.into())?;
        for _ in 0..MAX_CHAIN {
            if index == 0 {
                return Ok(false);
            }
            if self.is_function(reader, index.into(), name)? {
                return Ok(true);
            }
            index = word(reader, chains, index.into())?;
        }
        Err(ENDLESS)
    }

    fn is_function(&self, reader: &Reader, index: u64, name: &[u8]) -> Result<bool, FileError> {
        let symbol: Sym64<LE> = reader.one(self.symbols + index * size_of::<Sym64<LE>>() as u64)?;
        if symbol.st_shndx.get(LE) == elf::SHN_UNDEF
            || !matches!(symbol.st_type(), elf::STT_FUNC | elf::STT_GNU_IFUNC | elf::STT_NOTYPE)
            || !matches!(symbol.st_bind(), elf::STB_GLOBAL | elf::STB_WEAK)
            || !matches!(symbol.st_visibility(), elf::STV_DEFAULT | elf::STV_PROTECTED)
        {
            return Ok(false);
        }
        if let Some(versions) = self.versions
            && reader.one::<U16<LE>>(versions + 2 * index)?.get(LE) & elf::VERSYM_HIDDEN != 0
        {
            return Ok(false);
        }
        match reader.array::<u8>(self.strings + u64::from(symbol.st_name.get(LE)), name.len() + 1) {
            Ok(text) => Ok(text.strip_suffix(&[0]) == Some(name)),
            // A shorter name may be the last thing in the file.
            Err(FileError::Truncated { .. }) => Ok(false),
            Err(error) => Err(error),
        }
    }
}

fn word(reader: &Reader, table: u64, index: u64) -> Result<u32, FileError> {
    Ok(reader.one::<U32<LE>>(table + 4 * index)?.get(LE))
}
