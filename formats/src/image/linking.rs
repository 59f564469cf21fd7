//! What ROCm's loader takes for granted of a linked code object, and crashes without.

use std::collections::HashSet;
use std::ops::Range;

use object::elf::{
    PT_LOAD, ProgramHeader64, Rela64, SHF_ALLOC, SHN_LORESERVE, SHT_DYNSYM, SHT_NOBITS, SHT_NULL,
    SHT_REL, SHT_RELA, SHT_STRTAB, SHT_SYMTAB, STT_OBJECT, Sym64,
};
use object::read::elf::{FileHeader, ProgramHeader, SectionHeader, Sym};
use object::{LittleEndian as Le, SectionIndex};

use super::elf::{Elf, Section};
use super::{Error, Format, amdgpu};

/// `SHT_RELR`, then Android's packed forms.
const PACKED_RELOCATIONS: [u32; 4] = [19, 0x6000_0001, 0x6000_0002, 0x6fff_ff00];

type Segment = ProgramHeader64<Le>;

pub(super) fn check(bytes: &[u8]) -> Result<(), Error> {
    let elf = Elf::parse(Format::AmdgpuCodeObject, bytes)?;
    let segments = elf.header.program_headers(Le, bytes).map_err(|it| elf.reader.damaged(it))?;
    let loads: Vec<_> = segments.iter().filter(|it| it.p_type(Le) == PT_LOAD).collect();
    let mut end = 0;
    for load in &loads {
        let range = span(load.p_vaddr(Le), load.p_memsz(Le));
        let range = range.filter(|it| it.start >= end && load.p_filesz(Le) <= load.p_memsz(Le));
        end = range
            .ok_or_else(|| elf.reader.damaged("its segments overlap or are out of order"))?
            .end;
    }

    let mut has_strings = false;
    for (index, section) in elf.sections.iter().enumerate() {
        let wrong = |why| Err(elf.reader.damaged(format_args!("section {index} {why}")));
        if (section.sh_type(Le) == SHT_NULL) != (index == 0) {
            return wrong("is of the wrong type");
        }
        if section.sh_offset(Le) > bytes.len() as u64 {
            return wrong("starts past the end");
        }
        if is_loaded(section) && section.sh_size(Le) > 0 && !lies_in_its_segment(section, &loads) {
            return wrong("is not where a segment loads it");
        }
        if is_loaded(section) && is_ignored_relocation(section.sh_type(Le)) {
            return wrong(
                "has relocations that ROCm ignores: link without -z rel or --pack-dyn-relocs",
            );
        }
        if section.sh_type(Le) == SHT_RELA && !relocates_soundly(&elf, section, &loads)? {
            return wrong("has a relocation outside the image or its symbols");
        }
        has_strings |= elf.name(section)? == b".strtab" && section.sh_type(Le) == SHT_STRTAB;
    }
    if !has_strings {
        return Err(elf.reader.damaged("it has no .strtab"));
    }
    if loads.first().is_some_and(|it| it.p_vaddr(Le) != 0) {
        let why = "ROCm loads it as if it started at address 0: link without --image-base or -N";
        return Err(elf.reader.damaged(why));
    }
    check_symbols(&elf).and_then(|()| amdgpu::check_kernels(&elf))
}

fn is_ignored_relocation(kind: u32) -> bool {
    kind == SHT_REL || PACKED_RELOCATIONS.contains(&kind)
}

fn span(start: u64, length: u64) -> Option<Range<u64>> {
    Some(start..start.checked_add(length)?)
}

fn is_loaded(section: &Section) -> bool {
    section.sh_flags(Le) & u64::from(SHF_ALLOC) != 0
}

/// The segment that holds all of a range. The segments are in order.
fn holder<'a>(loads: &[&'a Segment], start: u64, length: u64) -> Option<&'a Segment> {
    let load = loads[..loads.partition_point(|it| it.p_vaddr(Le) <= start)].last()?;
    (span(start, length)?.end <= load.p_vaddr(Le) + load.p_memsz(Le)).then_some(load)
}

fn lies_in_its_segment(section: &Section, loads: &[&Segment]) -> bool {
    holder(loads, section.sh_addr(Le), section.sh_size(Le)).is_some_and(|load| {
        let in_file = section.sh_offset(Le).checked_sub(load.p_offset(Le));
        section.sh_type(Le) == SHT_NOBITS || in_file == Some(section.sh_addr(Le) - load.p_vaddr(Le))
    })
}

fn relocates_soundly(elf: &Elf, section: &Section, loads: &[&Segment]) -> Result<bool, Error> {
    let table = elf.sections.section(section.link(Le)).ok();
    let table = table.filter(|it| [SHT_DYNSYM, SHT_SYMTAB].contains(&it.sh_type(Le)));
    let entries = object::pod::slice_from_all_bytes::<Rela64<Le>>(elf.data(section)?).ok();
    let Some((table, entries)) = table.zip(entries) else { return Ok(false) };
    let symbols = table.sh_size(Le) / size_of::<Sym64<Le>>() as u64;
    // Only those of no one section are applied at load. `--emit-relocs` keeps others.
    let target = section.sh_info(Le) as usize;
    let is_sound = |entry: &Rela64<Le>| {
        u64::from(entry.r_sym(Le, false)) < symbols
            && (target != 0 || holder(loads, entry.r_offset.get(Le), 4).is_some())
    };
    let has_target = if is_loaded(section) { target == 0 } else { target < elf.sections.len() };
    Ok(has_target && entries.iter().all(is_sound))
}

/// HIP lists the symbols of one table, and ROCr loads those of the other.
fn check_symbols(elf: &Elf) -> Result<(), Error> {
    let key = |it: &Sym64<Le>| (it.st_info(), it.st_shndx(Le), it.st_value(Le), it.st_size(Le));
    let mut all = HashSet::new();
    for kind in [SHT_SYMTAB, SHT_DYNSYM] {
        for (name, symbol) in elf.symbols(kind)? {
            let is_sound = if kind == SHT_SYMTAB {
                all.insert((name, key(symbol)));
                lies_in_its_section(elf, name, symbol)
            } else {
                all.contains(&(name, key(symbol)))
            };
            if !is_sound {
                let name = String::from_utf8_lossy(name);
                return Err(elf.reader.damaged(format_args!("a symbol is misplaced: {name}")));
            }
        }
    }
    Ok(())
}

fn lies_in_its_section(elf: &Elf, name: &[u8], symbol: &Sym64<Le>) -> bool {
    let is_object = symbol.st_type() == STT_OBJECT;
    if symbol.st_shndx(Le) >= SHN_LORESERVE {
        return !is_object || symbol.is_local();
    }
    let Ok(section) = elf.sections.section(SectionIndex(symbol.st_shndx(Le).into())) else {
        return false;
    };
    let own = span(symbol.st_value(Le), symbol.st_size(Le));
    let ranges = own.zip(span(section.sh_addr(Le), section.sh_size(Le)));
    let is_inside = ranges.is_some_and(|(own, all)| all.start <= own.start && own.end <= all.end);
    let is_blank = section.sh_type(Le) == SHT_NOBITS && name.ends_with(amdgpu::DESCRIPTOR);
    !is_blank && (!is_object || symbol.is_local() || is_inside && is_loaded(section))
}
