//! Modules. Names and layouts come from the real image, and the code from a host build.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::ops::Range;
use std::slice;

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol, SymbolKind};
use tenon_formats::image::{self, Compressed, Contents, Device, Format, Image, Member};

use crate::arena::GRAIN;
use crate::code::{self, Code, Result};
use crate::driver::live;
use crate::host_build::HostBuild;
use crate::{Handle, Hardware, Memory, State, Vendor, Work, abort, misuse};

#[derive(Debug)]
pub(crate) struct Module {
    pub context: Handle,
    /// The addresses of each global.
    pub globals: BTreeMap<String, Range<u64>>,
    /// The allocations that hold them.
    storage: Vec<u64>,
    has_host_build: bool,
    /// The kinds of a code object's symbols. HIP lists kernels and globals by these alone.
    symbols: BTreeMap<String, SymbolKind>,
    /// Where the image was and what it held, if the caller must keep it.
    lent: Option<(u64, Vec<u8>)>,
}

/// A kernel of a loaded module.
#[derive(Clone, Debug)]
pub struct Function {
    /// The context of its module.
    pub context: Handle,
    /// The bytes of each parameter in the packed arguments.
    pub params: Vec<Range<usize>>,
    /// The most threads in one of its blocks.
    pub max_threads: u32,
    /// The most dynamic shared memory that it may be launched with.
    pub max_shared: u32,
    /// Where it takes the size of dynamic shared memory as a hidden argument, if it does.
    pub hidden_shared_size: Option<usize>,
    pub(crate) name: String,
    pub(crate) module: Handle,
    pub(crate) entry: Option<u64>,
}

impl Function {
    /// The bytes up to the end of the last parameter.
    pub fn arguments_size(&self) -> usize {
        self.params.last().map_or(0, |param| param.end)
    }
}

/// Why an image was not loaded.
#[derive(Debug)]
pub struct Refusal {
    /// What the call returns.
    pub code: Code,
    /// The compiler's log, which may be empty.
    pub log: String,
}

impl From<Code> for Refusal {
    fn from(code: Code) -> Self {
        Self { code, log: String::new() }
    }
}

impl State {
    /// Loads an image.
    ///
    /// # Safety
    ///
    /// `start` points to a whole image. As in a real driver, a truncated one is read past its end.
    pub unsafe fn load_module(
        &mut self,
        context: Handle,
        start: *const u8,
    ) -> std::result::Result<Handle, Refusal> {
        code::require(!start.is_null(), code::INVALID_VALUE)?;
        // SAFETY: the image is whole, so all that its headers describe is there. One that has no
        // header is text, which ends with a NUL.
        let bytes = unsafe {
            match image::extent(|offset, length| slice::from_raw_parts(start.add(offset), length)) {
                Some(length) => slice::from_raw_parts(start, length),
                None => CStr::from_ptr(start.cast()).to_bytes(),
            }
        };
        let (contents, symbols) = self.read_image(context, bytes)?;
        let build = HostBuild::choose(&self.settings.host_builds, &contents);
        let handle = self.new_handle();
        let mut module = Module {
            context,
            globals: BTreeMap::new(),
            storage: Vec::new(),
            has_host_build: build.is_some(),
            symbols,
            lent: (self.vendor == Vendor::Hip).then(|| (start as u64, bytes.to_vec())),
        };
        if let Some(build) = &build {
            self.process(context).load(handle, &build.path);
        }
        let placed = self.place_globals(handle, &mut module, &contents, build.as_ref());
        self.modules.insert(handle, module);
        placed.inspect_err(|_| self.discard_module(handle))?;

        for kernel in contents.kernels {
            let Some(params) = kernel.params else {
                abort(format_args!("cannot read the parameters of the kernel `{}`", kernel.name));
            };
            let extents = params.iter().map(|it| (it.offset as usize, it.size as usize));
            let function = Function {
                context,
                params: extents.map(|(offset, size)| offset..offset + size).collect(),
                max_threads: kernel.max_threads.unwrap_or(Hardware::BLOCK_THREADS),
                max_shared: self.hardware_of(context).shared,
                hidden_shared_size: kernel.hidden.shared_size.map(|offset| offset as usize),
                module: handle,
                entry: build.as_ref().and_then(|build| build.kernel(&kernel.name)),
                name: kernel.name,
            };
            let handle = self.new_handle();
            self.functions.insert(handle, function);
        }
        Ok(handle)
    }

    /// What the part of an image that suits the device contains.
    fn read_image(
        &self,
        context: Handle,
        bytes: &[u8],
    ) -> std::result::Result<(Contents, BTreeMap<String, SymbolKind>), Refusal> {
        let malformed = |error: image::Error| match self.vendor {
            Vendor::Hip => misuse!("the image is malformed: {error}"),
            Vendor::Cuda if image::identify(bytes) == Some(Format::Ptx) => {
                Refusal { code: code::INVALID_PTX, log: format!("ptxas fatal   : {error}") }
            }
            Vendor::Cuda => code::INVALID_IMAGE.into(),
        };
        let architecture = &self.hardware_of(context).architecture;
        let Some(device) = Device::parse(architecture) else {
            abort(format_args!("cannot simulate the architecture `{architecture}`"));
        };
        let image = Image::parse(bytes).map_err(malformed)?;
        let member = image.select(&device).map_err(|_| code::NO_BINARY_FOR_GPU)?.member;
        if self.vendor == Vendor::Hip {
            self.check_for_hip(bytes, member)?;
        }
        if member.format == Format::Ptx && !member.opaque {
            self.compile(&String::from_utf8_lossy(member.bytes))?;
        }
        let contents = member.contents().map_err(malformed)?;
        contents.map(|contents| (contents, symbols(member))).ok_or_else(|| {
            if member.opaque || member.format != Format::Ptx {
                abort(format_args!("cannot read this encoding of an image"));
            }
            Refusal { code: code::INVALID_PTX, log: "ptxas fatal   : Parsing error".into() }
        })
    }

    fn check_for_hip(&self, image: &[u8], member: &Member) -> Result {
        let release = self.settings.hip_release();
        if release < (6, 2) && !matches!(Compressed::parse(image), Ok(None)) {
            misuse!("a compressed bundle crashes this release of HIP");
        }
        let is_generic = member.target.to_string().contains("generic");
        let too_new = member.code_object_version() >= Some(6) && release < (6, 2);
        code::require(!too_new || release >= (6, 1), code::SHARED_OBJECT_INIT_FAILED)?;
        code::require(!too_new && (!is_generic || release >= (6, 4)), code::NO_BINARY_FOR_GPU)?;
        if member.is_stripped() {
            misuse!("a stripped code object crashes HIP");
        }
        Ok(())
    }

    /// Stands in for the PTX compiler, of which CUDA N.x has version (N-4).x.
    fn compile(&self, ptx: &str) -> std::result::Result<(), Refusal> {
        if let Some(log) = &self.settings.jit_error {
            return Err(Refusal { code: code::INVALID_PTX, log: log.clone() });
        }
        let newest = (self.settings.version / 1000 - 4, self.settings.version % 1000 / 10);
        let stated = ptx.lines().find_map(|line| {
            let version = line.trim_start().strip_prefix(".version")?.split_whitespace().next()?;
            let (major, minor) = version.split_once('.')?;
            Some((major.parse().ok()?, minor.parse().ok()?))
        });
        match stated {
            Some((major, minor)) if (major, minor) > newest => Err(Refusal {
                code: code::UNSUPPORTED_PTX_VERSION,
                log: format!("ptxas fatal   : Unsupported .version {major}.{minor}"),
            }),
            _ => Ok(()),
        }
    }

    /// Gives each global an address. Those of the host build keep their places within its pages,
    /// which become the same memory as one allocation. The others are zeros.
    fn place_globals(
        &mut self,
        handle: Handle,
        module: &mut Module,
        contents: &Contents,
        build: Option<&HostBuild>,
    ) -> Result {
        let offsets = |name: &str| build?.global(name);
        let end = contents.globals.iter().filter_map(|it| Some(offsets(&it.name)?.end)).max();
        let context = module.context;
        let mut allocate = |state: &mut Self, length| {
            state.allocate(context, Memory::Globals, length).inspect(|&it| module.storage.push(it))
        };
        let base = end.map_or(Ok(0), |end| allocate(self, end.next_multiple_of(GRAIN)))?;
        for global in &contents.globals {
            let (name, size) = (&global.name, global.size);
            let address = match offsets(name) {
                Some(Range { start, end }) if end - start == size => {
                    self.process(context).alias(handle, start, size, base + start);
                    base + start
                }
                Some(_) => abort(format_args!("`{name}` has another size in the host build")),
                None => allocate(self, size.max(1))?,
            };
            module.globals.insert(name.clone(), address..address + size);
        }
        Ok(())
    }

    /// The context of a module that is still usable.
    pub fn module_context(&self, handle: Handle) -> Result<Handle> {
        let module = live(self.modules.get(&handle), "module", handle);
        if let Some((start, bytes)) = &module.lent
            // SAFETY: the caller must keep the image until it unloads the module.
            && unsafe { slice::from_raw_parts(*start as *const u8, bytes.len()) } != bytes
        {
            misuse!("the image has changed since it was loaded, and HIP may still read it");
        }
        self.usable(module.context)
    }

    /// Unloads a module, without waiting for anything.
    pub fn unload_module(&mut self, handle: Handle) -> Result {
        self.module_context(handle)?;
        let globals = &self.modules[&handle].globals;
        if self.unfinished(|_, work| {
            matches!(*work, Work::Launch { module, .. } if module == handle)
                || work.addresses().any(|used| globals.values().any(|it| it.contains(&used)))
        }) {
            misuse!("the module is unloaded while unfinished work uses it");
        }
        self.discard_module(handle);
        Ok(())
    }

    fn discard_module(&mut self, handle: Handle) {
        let module = live(self.modules.remove(&handle), "module", handle);
        self.functions.retain(|_, function| function.module != handle);
        if self.modules.values().all(|other| other.context != module.context) {
            self.contexts.entry(module.context).and_modify(|context| context.process = None);
        } else if module.has_host_build {
            self.process(module.context).unload(handle);
        }
        self.discard_memory(|address, _| module.storage.contains(&address));
    }

    /// Finds a kernel. A name gives the same handle each time.
    pub fn find_function(&self, module: Handle, name: &str) -> Result<Handle> {
        self.module_context(module)?;
        let found = self.functions.iter().find(|(_, it)| it.module == module && it.name == name);
        found.map(|(&handle, _)| handle).ok_or_else(|| self.missing(module, name, SymbolKind::Text))
    }

    /// Finds the addresses of a global.
    pub fn find_global(&self, module: Handle, name: &str) -> Result<Range<u64>> {
        self.module_context(module)?;
        let found = self.modules[&module].globals.get(name).cloned();
        found.ok_or_else(|| self.missing(module, name, SymbolKind::Data))
    }

    /// HIP takes any function for a kernel and any object for a global, and aborts if it is wrong.
    fn missing(&self, module: Handle, name: &str, kind: SymbolKind) -> Code {
        if self.modules[&module].symbols.get(name) == Some(&kind) {
            misuse!("`{name}` is a symbol of the wrong kind, and HIP aborts for that");
        }
        code::NOT_FOUND
    }

    /// A kernel whose context is still usable.
    pub fn function(&mut self, handle: Handle) -> Result<&mut Function> {
        self.usable(live(self.functions.get(&handle), "function", handle).context)?;
        Ok(live(self.functions.get_mut(&handle), "function", handle))
    }
}

fn symbols(member: &Member) -> BTreeMap<String, SymbolKind> {
    let file = ElfFile64::<LittleEndian>::parse(member.bytes).ok();
    let file = file.filter(|_| member.format == Format::AmdgpuCodeObject);
    let symbols = file.as_ref().map(|file| file.symbols()).into_iter().flatten();
    symbols.filter_map(|symbol| Some((symbol.name().ok()?.to_owned(), symbol.kind()))).collect()
}
