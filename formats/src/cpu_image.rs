//! Images for the CPU plugin: shared objects for this machine.
//!
//! `dlopen` maps a file without checking its length, and dies of `SIGBUS` on a truncated one, so
//! every extent is checked here first. Only the program headers are needed, as for `dlopen`. Time
//! and memory are linear in the image's size.

use std::ffi::CStr;

use object::LittleEndian as Le;
use object::elf::{self, Dyn64, FileHeader64, ProgramHeader64, Sym64};
use object::read::ReadRef;
use object::read::elf::{FileHeader, GnuHashTable, HashTable, ProgramHeader, Sym};

use crate::image::MAX_OVERLAP;
use crate::machine::Machine;
use crate::segments::{bytes_at, dynamic_value};

type Header = FileHeader64<Le>;

/// The symbol that marks a `cpu-grid` image.
pub const GRID_MARKER: &str = "tenon_grid1";
/// In such an image, the kernel `k` is the symbol with this before `k`.
pub const GRID_KERNEL_PREFIX: &str = "tenon_grid1_";

/// How an image's kernels are called.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Kind {
    /// Over a grid, as `tenon/kernel.h` defines.
    Grid,
    /// Once, with pointer-sized arguments.
    Function,
}

/// Why the bytes are no image for this machine's CPU.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[expect(missing_docs, reason = "each message says what its fields are")]
pub enum Error {
    #[error("the image's {length} bytes are not a shared object for a CPU")]
    Foreign { length: usize },
    #[error("the image is for {image}, and the device is {}", Machine::NATIVE)]
    WrongArchitecture { image: Machine },
    #[error("the image is truncated: it has {length} bytes and needs at least {needed}")]
    Truncated { length: usize, needed: u64 },
    #[error("the image is damaged: {0}")]
    Damaged(&'static str),
    #[error("the host has no memory for the image's symbols")]
    OutOfMemory,
}

/// A whole shared object for this machine.
#[derive(Clone, Debug)]
pub struct CpuImage<'a> {
    /// How its kernels are called.
    pub kind: Kind,
    /// Whether it was linked with `-Bsymbolic`, and so binds to its own definitions.
    pub symbolic: bool,
    /// The functions and variables that it defines and exports.
    pub symbols: Vec<Symbol<'a>>,
}

/// An exported function or variable.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Symbol<'a> {
    /// Its name, without a version.
    pub name: &'a CStr,
    /// Whether it is code.
    pub is_function: bool,
    /// Its address, relative to where the image is loaded.
    pub offset: u64,
    /// Its size in bytes.
    pub size: u64,
    /// For a symbol that the dynamic loader shares between all loads (`STB_GNU_UNIQUE`), the
    /// offset in the file of its `st_info` byte.
    pub unique_at: Option<usize>,
}

/// The kind of a whole image for this machine.
pub fn check(bytes: &[u8]) -> Result<Kind, Error> {
    CpuImage::parse(bytes).map(|image| image.kind)
}

impl<'a> CpuImage<'a> {
    /// Checks an image and reads its symbols.
    pub fn parse(bytes: &'a [u8]) -> Result<Self, Error> {
        let tables = Tables::read(bytes, whole_segments(bytes)?)?;
        let symbols = tables.symbols()?;
        let marked = symbols.iter().any(|symbol| symbol.name.to_bytes() == GRID_MARKER.as_bytes());
        let flags = tables.value(elf::DT_FLAGS).unwrap_or(0);
        Ok(Self {
            kind: if marked { Kind::Grid } else { Kind::Function },
            symbolic: tables.value(elf::DT_SYMBOLIC).is_some()
                || flags & u64::from(elf::DF_SYMBOLIC) != 0,
            symbols,
        })
    }
}

/// The program headers, once all that the file's header and they describe is known to be there.
fn whole_segments(bytes: &[u8]) -> Result<&[ProgramHeader64<Le>], Error> {
    let length = bytes.len();
    let reach = |start: u64, size: u64| match start.saturating_add(size) {
        needed if size > 0 && needed > length as u64 => Err(Error::Truncated { length, needed }),
        _ => Ok(()),
    };
    if !bytes.starts_with(&elf::ELFMAG) {
        return Err(Error::Foreign { length });
    }
    reach(0, size_of::<Header>() as u64)?;
    let header: &Header = bytes.read_at(0).map_err(|()| Error::Foreign { length })?;
    let machine = Machine::of(header);
    if matches!(header.e_machine(Le), elf::EM_CUDA | elf::EM_AMDGPU) {
        return Err(Error::Foreign { length });
    } else if machine != Machine::NATIVE {
        return Err(Error::WrongArchitecture { image: machine });
    } else if header.e_type(Le) != elf::ET_DYN {
        return Err(Error::Foreign { length });
    }

    let table = |count: u16, entry: u16| u64::from(count) * u64::from(entry);
    reach(header.e_shoff(Le), table(header.e_shnum(Le), header.e_shentsize(Le)))?;
    reach(header.e_phoff(Le), table(header.e_phnum(Le), header.e_phentsize(Le)))?;
    let segments = header.program_headers(Le, bytes);
    let segments = segments.map_err(|_| Error::Damaged("its program headers are malformed"))?;
    for segment in segments {
        reach(segment.p_offset(Le), segment.p_filesz(Le))?;
    }
    Ok(segments)
}

/// The tables that the dynamic segment points to.
struct Tables<'a> {
    bytes: &'a [u8],
    segments: &'a [ProgramHeader64<Le>],
    entries: &'a [Dyn64<Le>],
}

impl<'a> Tables<'a> {
    fn read(bytes: &'a [u8], segments: &'a [ProgramHeader64<Le>]) -> Result<Self, Error> {
        let segment = segments.iter().rfind(|segment| segment.p_type(Le) == elf::PT_DYNAMIC);
        let segment = segment.ok_or(Error::Damaged("it has no dynamic segment"))?;
        let count = segment.p_filesz(Le) as usize / size_of::<Dyn64<Le>>();
        let entries = bytes_at(bytes, segments, segment.p_vaddr(Le))
            .and_then(|(_, rest)| rest.read_slice_at(0, count).ok())
            .ok_or(Error::Damaged("its dynamic entries lie outside its segments"))?;
        Ok(Self { bytes, segments, entries })
    }

    fn value(&self, tag: u32) -> Option<u64> {
        dynamic_value(self.entries, tag)
    }

    /// The file offset of a table, and the bytes from there to the end of its segment.
    fn table(&self, tag: u32) -> Option<(usize, &'a [u8])> {
        bytes_at(self.bytes, self.segments, self.value(tag)?)
    }

    /// Only a hash table tells how many symbols there are.
    fn symbol_count(&self) -> Option<u32> {
        match self.table(elf::DT_GNU_HASH) {
            Some((_, table)) => {
                let table = GnuHashTable::<Header>::parse(Le, table).ok()?;
                // The count goes up from here in 32 bits, by one for each word of the table.
                u32::try_from(table.symbol_base() as usize + self.bytes.len() / 4).ok()?;
                Some(table.symbol_table_length(Le).unwrap_or(0))
            }
            None => {
                let table = HashTable::<Header>::parse(Le, self.table(elf::DT_HASH)?.1).ok()?;
                Some(table.symbol_table_length())
            }
        }
    }

    fn symbols(&self) -> Result<Vec<Symbol<'a>>, Error> {
        let located = || {
            let (start, table) = self.table(elf::DT_SYMTAB)?;
            let table: &[Sym64<Le>] = table.read_slice_at(0, self.symbol_count()? as usize).ok()?;
            Some((start, table, self.table(elf::DT_STRTAB)?.1))
        };
        let (start, table, strings) =
            located().ok_or(Error::Damaged("its dynamic symbols lie outside its segments"))?;

        let mut name_budget = self.bytes.len().saturating_mul(MAX_OVERLAP);
        let mut symbols = Vec::new();
        for (index, symbol) in table.iter().enumerate() {
            let is_function = symbol.st_type() == elf::STT_FUNC;
            if !(is_function || symbol.st_type() == elf::STT_OBJECT)
                || symbol.is_local()
                || matches!(symbol.st_shndx(Le), elf::SHN_UNDEF | elf::SHN_ABS)
            {
                continue;
            }
            let name = strings.get(symbol.st_name(Le) as usize..);
            let name = name.and_then(|name| CStr::from_bytes_until_nul(name).ok());
            let name = name.ok_or(Error::Damaged("a symbol's name lies outside its segment"))?;
            name_budget = name_budget
                .checked_sub(name.count_bytes())
                .ok_or(Error::Damaged("its symbols' names overlap too much"))?;
            let info_at =
                start + index * size_of_val(symbol) + std::mem::offset_of!(Sym64<Le>, st_info);
            symbols.try_reserve(1).map_err(|_| Error::OutOfMemory)?;
            symbols.push(Symbol {
                name,
                is_function,
                offset: symbol.st_value(Le),
                size: symbol.st_size(Le),
                unique_at: (symbol.st_bind() == elf::STB_GNU_UNIQUE).then_some(info_at),
            });
        }
        Ok(symbols)
    }
}

/// The `st_info` byte that turns a unique variable into an ordinary weak one.
pub const WEAK_VARIABLE: u8 = elf::STB_WEAK << 4 | elf::STT_OBJECT;
