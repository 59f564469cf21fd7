//! AMD code objects, versions 3 to 6, as LLVM's AMDGPU guide describes them.
//!
//! The target is read by name from the metadata and not by number from the ELF flags, so that a
//! new processor needs no change here.

use std::collections::HashSet;

use object::LittleEndian as Le;
use object::elf::{ET_DYN, FileHeader64, SHT_DYNSYM, SHT_NOTE, SHT_SYMTAB, STT_OBJECT};
use object::read::elf::{FileHeader, NoteIterator, Sym};
use rmpv::ValueRef as Value;
use rmpv::decode::{self, read_value_ref_with_max_depth};

use super::contents::text;
use super::elf::Elf;
use super::{Contents, Error, Format, Gfx, Global, HiddenArgs, Kernel, MAX_NESTING, Param, Target};

/// The ELF ABI versions of code object versions 3 to 6. Version 3 does not name its target.
const KNOWN_VERSIONS: [u8; 4] = [1, 2, 3, 4];
const OS_AMDHSA: u8 = 64;
const NOTE_OWNER: &[u8] = b"AMDGPU";
const NOTE_METADATA: u32 = 32;
/// Ends the symbol of a kernel's descriptor, which is an object but no variable.
pub(super) const DESCRIPTOR: &[u8] = b".kd";
/// The numbers in a kernel's metadata that HIP computes with, and the most that each may be.
const REQUIRED_NUMBERS: [(&str, u32); 8] = [
    (".kernarg_segment_size", i32::MAX as u32),
    (".kernarg_segment_align", 1 << 16),
    (".group_segment_fixed_size", i32::MAX as u32),
    (".private_segment_fixed_size", i32::MAX as u32),
    (".max_flat_workgroup_size", 1 << 16),
    (".wavefront_size", 64),
    (".sgpr_count", 1 << 12),
    (".vgpr_count", 1 << 12),
];
const OPENCL_OBJECTS: [&str; 4] = ["image", "sampler", "pipe", "queue"];

pub(super) fn target(bytes: &[u8]) -> Result<Target, Error> {
    let elf = Elf::parse(Format::AmdgpuCodeObject, bytes)?;
    if elf.header.e_ident.os_abi != OS_AMDHSA {
        return Err(elf.reader.damaged("it was not built for the amdhsa system"));
    }
    if elf.header.e_type(Le) != ET_DYN {
        return Err(elf.reader.damaged("it is an object file that has not been linked"));
    }
    let notes = metadata(&elf)?;
    let name = notes.iter().find_map(|note| string(note, "amdhsa.target"));
    let gfx = name.and_then(|name| Gfx::parse(name.strip_prefix("amdgcn-amd-amdhsa--")?));
    Ok(gfx.map_or(Target::Unknown, Target::Gfx))
}

pub(super) fn contents(bytes: &[u8]) -> Result<Option<Contents>, Error> {
    let elf = Elf::parse(Format::AmdgpuCodeObject, bytes)?;
    let notes = metadata(&elf)?;
    if notes.is_empty() {
        return Ok(None);
    }
    let kernels = notes.iter().flat_map(|note| array(note, "amdhsa.kernels")).map(kernel);
    let kernels = kernels.collect::<Option<_>>();
    let kernels = kernels.ok_or_else(|| elf.reader.damaged("a kernel's metadata is incomplete"))?;

    let mut symbols = elf.symbols(SHT_DYNSYM)?;
    symbols.retain(|(name, symbol)| symbol.st_type() == STT_OBJECT && !name.ends_with(DESCRIPTOR));
    let globals =
        symbols.iter().map(|(name, it)| Global { name: text(name), size: it.st_size(Le) });
    Ok(Some(Contents::new(kernels, globals.collect())))
}

/// Version 2 has the ELF ABI version 0, and so on.
pub(super) fn version(bytes: &[u8]) -> Option<u32> {
    Some(u32::from(Elf::parse(Format::AmdgpuCodeObject, bytes).ok()?.abi_version()) + 2)
}

pub(super) fn is_stripped(bytes: &[u8]) -> bool {
    let lacks_a_symbol = |elf: Elf| -> Result<bool, Error> {
        if elf.sections_of(SHT_SYMTAB).next().is_none() {
            return Ok(true);
        }
        let kept: HashSet<_> = elf.symbols(SHT_SYMTAB)?.into_iter().map(|it| it.0).collect();
        let notes = metadata(&elf)?;
        let kernels = notes.iter().flat_map(|note| array(note, "amdhsa.kernels"));
        let descriptors = kernels.filter_map(|kernel| string(kernel, ".symbol")).map(str::as_bytes);
        let exported = elf.symbols(SHT_DYNSYM)?.into_iter().map(|it| it.0);
        Ok(descriptors.chain(exported).any(|name| !kept.contains(name)))
    };
    Elf::parse(Format::AmdgpuCodeObject, bytes).is_ok_and(|elf| lacks_a_symbol(elf).unwrap_or(true))
}

/// HIP gives a kernel as much room for arguments as its metadata asks, and then fills in each.
pub(super) fn check_kernels(elf: &Elf) -> Result<(), Error> {
    for kernel in metadata(elf)?.iter().flat_map(|note| array(note, "amdhsa.kernels")) {
        let name = string(kernel, ".name").unwrap_or_default();
        let wrong = |why| Err(elf.reader.damaged(format_args!("the kernel {name:?} {why}")));
        if string(kernel, ".symbol").is_none() {
            return wrong("has no .symbol".into());
        }
        for (key, most) in REQUIRED_NUMBERS {
            if number(kernel, key).is_none_or(|it| it > most) {
                return wrong(format!("has no {key} from 0 to {most}"));
            }
        }
        for key in [".kernarg_segment_align", ".wavefront_size"] {
            if !number(kernel, key).is_some_and(u32::is_power_of_two) {
                return wrong(format!("has a {key} that is not a power of two"));
            }
        }
        let end = |arg| number(arg, ".offset")?.checked_add(number(arg, ".size")?);
        let room = number(kernel, ".kernarg_segment_size");
        if array(kernel, ".args").iter().any(|arg| end(arg) > room) {
            return wrong("has arguments past its .kernarg_segment_size".into());
        }
    }
    Ok(())
}

pub(super) fn undefined_symbol(bytes: &[u8]) -> Option<String> {
    let elf = Elf::parse(Format::AmdgpuCodeObject, bytes).ok()?;
    let table = elf.sections.symbols(Le, bytes, SHT_DYNSYM).ok()?;
    let symbol = table.iter().find(|it| it.is_undefined(Le) && it.st_name(Le) != 0)?;
    table.symbol_name(Le, symbol).ok().map(text)
}

/// The metadata notes: one for each object file that was linked in.
fn metadata<'a>(elf: &Elf<'a>) -> Result<Vec<Value<'a>>, Error> {
    let damaged = |error: object::Error| elf.reader.damaged(error);
    let mut values = Vec::new();
    if !KNOWN_VERSIONS.contains(&elf.abi_version()) {
        return Ok(values);
    }
    for section in elf.sections_of(SHT_NOTE) {
        let alignment = section.sh_addralign.get(Le);
        let notes = NoteIterator::<FileHeader64<Le>>::new(Le, alignment, elf.data(section)?);
        for note in notes.map_err(damaged)? {
            let note = note.map_err(damaged)?;
            if note.name() == NOTE_OWNER && note.n_type(Le) == NOTE_METADATA {
                values.push(decode(elf, note.desc())?);
            }
        }
    }
    Ok(values)
}

fn decode<'a>(elf: &Elf, mut note: &'a [u8]) -> Result<Value<'a>, Error> {
    // The decoder counts two steps for each level, and up to three for a string at the bottom.
    read_value_ref_with_max_depth(&mut note, 2 * MAX_NESTING + 3).map_err(|error| match error {
        decode::Error::DepthLimitExceeded => {
            elf.reader.past_limit(MAX_NESTING, "levels of nesting")
        }
        _ => elf.reader.damaged("its metadata is cut short"),
    })
}

fn kernel(metadata: &Value) -> Option<Kernel> {
    let (mut params, mut hidden, mut takes_opencl_objects) =
        (Vec::new(), HiddenArgs::default(), false);
    for arg in array(metadata, ".args") {
        let (offset, size) = (number(arg, ".offset")?, number(arg, ".size")?);
        let (kind, end) = (string(arg, ".value_kind")?, offset.checked_add(size)?);
        takes_opencl_objects |= OPENCL_OBJECTS.contains(&kind);
        if !kind.starts_with("hidden_") {
            params.push(Param { offset, size });
            continue;
        }
        hidden.end = hidden.end.max(end);
        if (kind, size) == ("hidden_dynamic_lds_size", 4) {
            hidden.shared_size = Some(offset);
        }
    }
    Some(Kernel {
        name: string(metadata, ".name")?.to_owned(),
        params: Some(params),
        max_threads: number(metadata, ".max_flat_workgroup_size"),
        required_block: required_block(metadata),
        over_aligned: false,
        hidden,
        takes_opencl_objects,
    })
}

/// Zeros stand for no requirement.
fn required_block(kernel: &Value) -> Option<[u32; 3]> {
    let [x, y, z] = array(kernel, ".reqd_workgroup_size") else { return None };
    let threads = |axis: &Value| u32::try_from(axis.as_u64()?).ok().filter(|&it| it > 0);
    Some([threads(x)?, threads(y)?, threads(z)?])
}

fn field<'v, 'a>(map: &'v Value<'a>, key: &str) -> Option<&'v Value<'a>> {
    let Value::Map(fields) = map else { return None };
    fields.iter().find(|(name, _)| as_str(name) == Some(key)).map(|(_, value)| value)
}

fn as_str<'v>(value: &'v Value) -> Option<&'v str> {
    if let Value::String(string) = value { string.as_str() } else { None }
}

fn string<'v>(map: &'v Value, key: &str) -> Option<&'v str> {
    as_str(field(map, key)?)
}

fn number(map: &Value, key: &str) -> Option<u32> {
    field(map, key)?.as_u64()?.try_into().ok()
}

fn array<'v, 'a>(map: &'v Value<'a>, key: &str) -> &'v [Value<'a>] {
    if let Some(Value::Array(items)) = field(map, key) { items } else { &[] }
}
