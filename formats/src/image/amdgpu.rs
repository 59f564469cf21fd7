//! AMD code objects, versions 4 to 6, as LLVM's AMDGPU guide describes them.
//!
//! The target is read by name from the metadata and not by number from the ELF flags, so that a
//! new processor needs no change here.

use object::LittleEndian as Le;
use object::elf::{ET_DYN, FileHeader64, SHT_DYNSYM, SHT_NOTE, SHT_SYMTAB, STT_OBJECT};
use object::read::elf::{FileHeader, NoteIterator, Sym};
use rmpv::ValueRef as Value;
use rmpv::decode::{self, read_value_ref_with_max_depth};

use super::contents::text;
use super::elf::Elf;
use super::{Contents, Error, Format, Gfx, Global, Kernel, MAX_NESTING, Param, Target};

/// The ELF ABI versions of code object versions 4, 5 and 6.
const KNOWN_VERSIONS: [u8; 3] = [2, 3, 4];
const OS_AMDHSA: u8 = 64;
const NOTE_OWNER: &[u8] = b"AMDGPU";
const NOTE_METADATA: u32 = 32;
/// Ends the symbol of a kernel's descriptor, which is an object but no variable.
const DESCRIPTOR: &[u8] = b".kd";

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

pub(super) fn is_stripped(bytes: &[u8]) -> bool {
    let elf = Elf::parse(Format::AmdgpuCodeObject, bytes);
    elf.is_ok_and(|elf| elf.sections_of(SHT_SYMTAB).next().is_none())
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
    let mut params = Vec::new();
    for arg in array(metadata, ".args") {
        // The driver fills in the hidden arguments.
        if !string(arg, ".value_kind")?.starts_with("hidden_") {
            params.push(Param { offset: number(arg, ".offset")?, size: number(arg, ".size")? });
        }
    }
    Some(Kernel {
        name: string(metadata, ".name")?.to_owned(),
        params: Some(params),
        max_threads: number(metadata, ".max_flat_workgroup_size"),
        over_aligned: false,
    })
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
