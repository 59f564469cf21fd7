//! Reads the dynamic segment, and looks a symbol up in its hash table, which no stripping removes.

use object::elf::{
    self, Dyn64, GnuHashHeader, HashHeader, ProgramHeader64, Sym64, Vernaux, Verneed,
};
use object::{LittleEndian as LE, U16, U32};

use super::file::{FileError, Reader};
use crate::segments::{dynamic_value, file_range};

const DT_RELR: u32 = 36;
/// `DT_ANDROID_REL`, `DT_ANDROID_RELA` and `DT_ANDROID_RELR`.
const ANDROID_RELOCATIONS: [u32; 3] = [0x6000_000f, 0x6000_0011, 0x6fff_e000];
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
    /// The symbol versions that it needs, if it has packed relative relocations.
    needs_beside_relr: Option<u64>,
    pub is_program: bool,
    pub refuses_dlopen: bool,
    pub has_text_relocations: bool,
    pub has_android_relocations: bool,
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
        let has_flag = |tag, flag: u32| value(tag).unwrap_or(0) & u64::from(flag) != 0;
        Ok(Self {
            symbols: required(elf::DT_SYMTAB)?,
            strings: required(elf::DT_STRTAB)?,
            versions: table(elf::DT_VERSYM)?,
            gnu_hash: table(elf::DT_GNU_HASH)?,
            hash: table(elf::DT_HASH)?,
            needs_beside_relr: value(DT_RELR).and_then(|_| table(elf::DT_VERNEED).ok()?),
            is_program: has_flag(elf::DT_FLAGS_1, elf::DF_1_PIE),
            refuses_dlopen: has_flag(elf::DT_FLAGS_1, elf::DF_1_NOOPEN),
            has_text_relocations: value(elf::DT_TEXTREL).is_some()
                || has_flag(elf::DT_FLAGS, elf::DF_TEXTREL),
            has_android_relocations: ANDROID_RELOCATIONS.iter().any(|&tag| value(tag).is_some()),
        })
    }

    pub fn exports(&self, reader: &Reader, name: &str) -> Result<bool, FileError> {
        match (self.gnu_hash, self.hash) {
            (Some(table), _) => self.find_gnu(reader, table, name.as_bytes()),
            (None, Some(table)) => self.find_sysv(reader, table, name.as_bytes()),
            (None, None) => Ok(false),
        }
    }

    /// Whether it has packed relative relocations, and needs versions of the C library but not the
    /// one that says so.
    pub fn has_unmarked_relr(&self, reader: &Reader) -> Result<bool, FileError> {
        let Some(mut at) = self.needs_beside_relr else { return Ok(false) };
        for _ in 0..MAX_ENTRIES {
            let library: Verneed<LE> = reader.one(at)?;
            if self.string_is(reader, library.vn_file.get(LE), b"libc.so.6")? {
                at += u64::from(library.vn_aux.get(LE));
                for _ in 0..library.vn_cnt.get(LE) {
                    let version: Vernaux<LE> = reader.one(at)?;
                    if self.string_is(reader, version.vna_name.get(LE), b"GLIBC_ABI_DT_RELR")? {
                        return Ok(false);
                    }
                    at += u64::from(version.vna_next.get(LE));
                }
                return Ok(true);
            }
            match library.vn_next.get(LE) {
                0 => break,
                step => at += u64::from(step),
            }
        }
        Ok(false)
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
        self.string_is(reader, symbol.st_name.get(LE), name)
    }

    fn string_is(&self, reader: &Reader, offset: u32, name: &[u8]) -> Result<bool, FileError> {
        match reader.array::<u8>(self.strings + u64::from(offset), name.len() + 1) {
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
