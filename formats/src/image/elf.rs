//! What cubins and AMD code objects have in common.

use object::LittleEndian as Le;
use object::elf::{self, FileHeader64, ProgramHeader64, SectionHeader64, Sym64};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, SectionTable, Sym};

use super::bytes::{Reader, little_endian};
use super::{Error, Format};

type Header = FileHeader64<Le>;
pub(super) type Section = SectionHeader64<Le>;
type Symbol<'a> = (&'a [u8], &'a Sym64<Le>);

/// The machine of an ELF file.
pub(super) fn machine(bytes: &[u8]) -> Option<u16> {
    let machine = bytes.strip_prefix(&elf::ELFMAG)?.get(14..16)?;
    Some(little_endian(machine) as u16)
}

/// An ELF file whose tables, segments and sections lie within it.
pub(super) struct Elf<'a> {
    pub reader: Reader<'a>,
    pub header: &'a Header,
    pub sections: SectionTable<'a, Header>,
}

impl<'a> Elf<'a> {
    pub fn parse(format: Format, bytes: &'a [u8]) -> Result<Self, Error> {
        let reader = Reader::new(format, bytes);
        let damaged = |error: object::Error| reader.damaged(error);
        reader.range(0, size_of::<Header>() as u64)?;
        let header = Header::parse(bytes).map_err(damaged)?;
        header.endian().map_err(damaged)?;

        let table = |offset, count: usize, entry: usize| {
            reader.range(offset, (count as u64).saturating_mul(entry as u64))
        };
        // The first section header holds the counts that are too large for the file's header.
        table(header.e_shoff(Le), 1, size_of::<Section>())?;
        let sections = header.shnum(Le, bytes).map_err(damaged)?;
        table(header.e_shoff(Le), sections, size_of::<Section>())?;
        let segments = header.phnum(Le, bytes).map_err(damaged)?;
        table(header.e_phoff(Le), segments, size_of::<ProgramHeader64<Le>>())?;

        let segments = header.program_headers(Le, bytes).map_err(damaged)?;
        let segments = segments.iter().map(|segment| segment.file_range(Le));
        // NVIDIA has section types of its own that state a size and take no room in the file.
        let sections = header.section_headers(Le, bytes).map_err(damaged)?.iter();
        let sections = sections.filter(|it| (1..=elf::SHT_LOPROC).contains(&it.sh_type(Le)));
        let parts = segments.chain(sections.filter_map(|section| section.file_range(Le)));
        let ends = parts.filter(|part| part.1 > 0).map(|(at, size)| at.saturating_add(size));
        reader.range(0, ends.max().unwrap_or(0))?;

        let sections = header.sections(Le, bytes).map_err(damaged)?;
        Ok(Self { reader, header, sections })
    }

    pub fn abi_version(&self) -> u8 {
        self.header.e_ident.abi_version
    }

    pub fn flags(&self) -> u32 {
        self.header.e_flags(Le)
    }

    pub fn sections_of(&self, kind: u32) -> impl Iterator<Item = &'a Section> {
        self.sections.iter().filter(move |section| section.sh_type(Le) == kind)
    }

    pub fn name(&self, section: &Section) -> Result<&'a [u8], Error> {
        self.part(self.sections.section_name(Le, section))
    }

    pub fn data(&self, section: &Section) -> Result<&'a [u8], Error> {
        self.part(section.data(Le, self.reader.bytes))
    }

    /// The named symbols that the table of this kind defines.
    pub fn symbols(&self, kind: u32) -> Result<Vec<Symbol<'a>>, Error> {
        let table = self.sections.symbols(Le, self.reader.bytes, kind);
        let table = table.map_err(|error| self.reader.damaged(error))?;
        let defined = table.iter().filter(|it| !it.is_undefined(Le) && it.st_name(Le) != 0);
        defined.map(|symbol| Ok((self.part(table.symbol_name(Le, symbol))?, symbol))).collect()
    }

    fn part(&self, part: object::Result<&'a [u8]>) -> Result<&'a [u8], Error> {
        self.reader.charge(part.map_err(|error| self.reader.damaged(error))?)
    }
}
