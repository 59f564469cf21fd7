//! What clang and OpenMP's device runtime leave in a cubin or a code object for the host to read.

use std::collections::BTreeMap;
use std::ops::Range;

use object::LittleEndian as LE;
use object::SectionIndex;
use object::elf::{EM_AMDGPU, EM_CUDA, FileHeader64, SHT_DYNSYM, SHT_NOTE, SHT_SYMTAB};
use object::read::elf::{FileHeader, SectionHeader, Sym};

use super::{Error, MAX_NAME_SHARING, field};

/// Whose instructions an image has.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Vendor {
    /// It is a cubin.
    Nvidia,
    /// It is a code object.
    Amd,
}

/// How a kernel divides its work among threads.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum Mode {
    /// It does not use the device runtime, and runs on the grid that the program states.
    #[default]
    Bare,
    /// One thread runs the serial parts, in a warp of its own.
    Generic,
    /// Every thread runs all of it.
    Spmd,
    /// Written as generic, and turned into SPMD by the optimiser.
    GenericSpmd,
    /// SPMD, with a thread for each iteration of its loop.
    NoLoop,
}

impl Mode {
    /// What LLVM calls it.
    pub const fn name(self) -> &'static str {
        match self {
            Self::Bare => "bare",
            Self::Generic => "generic",
            Self::Spmd => "SPMD",
            Self::GenericSpmd => "generic-SPMD",
            Self::NoLoop => "no-loop",
        }
    }
}

/// What the compiler knows about a kernel. A bound that it does not know is 0.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct KernelEnvironment {
    /// Its execution mode.
    pub mode: Mode,
    /// The fewest threads that a team should have.
    pub min_threads: u32,
    /// The most threads that a team may have.
    pub max_threads: u32,
    /// The bytes that the host must provide for a reduction across teams.
    pub reduction_size: u64,
}

/// The symbols of a linked GPU image.
#[derive(Clone, Debug)]
pub struct GpuImage<'a> {
    /// Whose it is.
    pub vendor: Vendor,
    /// Each symbol's initial bytes, which are none if the file does not hold them.
    symbols: BTreeMap<&'a [u8], &'a [u8]>,
    /// Where in the file an AMD code object has its metadata.
    metadata: Option<(usize, &'a [u8])>,
}

impl<'a> GpuImage<'a> {
    /// Reads a cubin or a code object.
    pub fn parse(file: &'a [u8]) -> Result<Self, Error> {
        let damaged = |error: object::Error| Error::Elf(error.to_string());
        let header = FileHeader64::<LE>::parse(file).map_err(damaged)?;
        let vendor = match header.e_machine(LE) {
            EM_CUDA => Vendor::Nvidia,
            EM_AMDGPU => Vendor::Amd,
            _ => return Err(Error::Malformed("it is no cubin and no code object".into())),
        };
        let sections = header.sections(LE, file).map_err(damaged)?;
        let mut symbols = BTreeMap::new();
        let limit = file.len().saturating_mul(MAX_NAME_SHARING);
        let mut total = 0;
        for kind in [SHT_SYMTAB, SHT_DYNSYM] {
            let table = sections.symbols(LE, file, kind).map_err(damaged)?;
            for symbol in table.iter().filter(|symbol| !symbol.is_undefined(LE)) {
                let name = symbol.name(LE, table.strings()).map_err(damaged)?;
                total += name.len();
                if total > limit {
                    return Err(Error::Limit { what: "bytes in all symbols' names", limit });
                }
                let bytes = || {
                    let section =
                        sections.section(SectionIndex(symbol.st_shndx(LE).into())).ok()?;
                    let offset = symbol.st_value(LE).checked_sub(section.sh_addr(LE))?;
                    let rest = section.data(LE, file).ok()?.get(offset as usize..)?;
                    rest.get(..symbol.st_size(LE) as usize)
                };
                symbols.insert(name, bytes().unwrap_or_default());
            }
        }
        let note = sections.iter().find(|it| vendor == Vendor::Amd && it.sh_type(LE) == SHT_NOTE);
        let metadata =
            note.and_then(|note| Some((note.sh_offset(LE) as usize, note.data(LE, file).ok()?)));
        Ok(Self { vendor, symbols, metadata })
    }

    /// Whether it defines a symbol.
    pub fn has(&self, name: &[u8]) -> bool {
        self.symbols.contains_key(name)
    }

    /// Whether its code calls the host through an RPC server, as LLVM's C library for GPUs does.
    pub fn needs_rpc_server(&self) -> bool {
        self.has(b"__llvm_rpc_client") || self.has(b"__llvm_libc_rpc_client")
    }

    /// What is known of a kernel. Clang 16 and 17 state only its mode.
    pub fn kernel(&self, name: &[u8]) -> Result<KernelEnvironment, Error> {
        const FIELDS: usize = 28;
        let symbol = |suffix: &[u8]| self.symbols.get(&*[name, suffix].concat()).copied();
        let mut fields = [0; FIELDS];
        match (symbol(b"_kernel_environment"), symbol(b"_exec_mode")) {
            (Some(bytes), _) => {
                let stated = bytes.first_chunk();
                fields = *stated.ok_or(Error::Truncated("a kernel's environment"))?;
            }
            (None, Some(&[mode])) => fields[2] = mode,
            (None, _) => {}
        }
        let mode = match fields[2] {
            0 => Mode::Bare,
            1 => Mode::Generic,
            2 => Mode::Spmd,
            3 => Mode::GenericSpmd,
            6 => Mode::NoLoop,
            mode => {
                return Err(Error::Malformed(format!("its execution mode, {mode}, is not known")));
            }
        };
        let number = |at| (field(&fields, at, 4) as i32).max(0) as u32;
        Ok(KernelEnvironment {
            mode,
            min_threads: number(4),
            max_threads: number(8),
            reduction_size: u64::from(number(20)) * u64::from(number(24)),
        })
    }

    /// The symbols whose names start with a prefix and end in `_PRIORITY`, by priority. That is how
    /// a cubin lists its constructors and destructors.
    pub fn by_priority(&self, prefix: &[u8]) -> Result<Vec<&'a [u8]>, Error> {
        let with_priority = |name: &'a [u8]| {
            let digits = name.rsplit(|&byte| byte == b'_').next().unwrap_or_default();
            let priority = str::from_utf8(digits).ok().and_then(|it| it.parse::<u32>().ok());
            priority.map(|priority| (priority, name)).ok_or_else(|| {
                Error::Malformed(format!("{} ends in no priority", String::from_utf8_lossy(name)))
            })
        };
        let names = self.symbols.keys().copied().filter(|name| name.starts_with(prefix));
        let mut listed = names.map(with_priority).collect::<Result<Vec<_>, _>>()?;
        // Of equal priorities, the file's order is the order of the source.
        listed.sort_by_key(|&(priority, name)| (priority, name.as_ptr()));
        Ok(listed.into_iter().map(|(_, name)| name).collect())
    }

    /// Where in the file a code object's metadata has the words `init` and `fini`, by which HIP
    /// picks the kernels that it runs by itself when it loads and unloads the image.
    pub fn automatic_kinds(&self) -> Vec<Range<usize>> {
        const KIND_SIZE: usize = 4;
        let pairs: [&[u8]; 2] = [b"\xa5.kind\xa4init", b"\xa5.kind\xa4fini"];
        let ends = pairs.into_iter().filter_map(|pair| self.end_in_metadata(pair));
        ends.map(|end| end - KIND_SIZE..end).collect()
    }

    /// Whether a kernel of a code object recurses or calls through a pointer, so that its stack has
    /// the size that the host chooses.
    pub fn has_dynamic_stack(&self) -> bool {
        self.end_in_metadata(b"\xb3.uses_dynamic_stack\xc3").is_some()
    }

    /// Finds a key and its value, both in MessagePack, and gives where they end in the file.
    fn end_in_metadata(&self, pair: &[u8]) -> Option<usize> {
        let (offset, bytes) = self.metadata?;
        let at = bytes.windows(pair.len()).position(|window| window == pair)?;
        Some(offset + at + pair.len())
    }
}
