//! Loads shared objects from bytes.

mod descriptor;
mod file;
mod library;
mod path;
mod symbols;

use std::ffi::CStr;

use file::ImageFile;
use library::Library;
use symbols::{Symbol, Symbols};
use tenon_formats::cpu_image::{self, CpuImage, Kind};
use tenon_sdk::{Error, Modules, Result, status};

use crate::device::Device;
use crate::errors::no_memory;
use crate::settings::MemoryChecker;

/// A private copy of an image.
pub struct Module {
    pub(crate) kind: Kind,
    symbols: Symbols,
    library: Library,
    /// Kept only for a debugger or a sanitizer.
    _file: Option<ImageFile>,
}

impl Module {
    /// The symbol whose name is `prefix` followed by `name`, with its address in this process.
    pub(crate) fn symbol(&self, prefix: &str, name: &CStr) -> Option<(usize, Symbol)> {
        let symbol = self.symbols.find(prefix.as_bytes(), name.to_bytes())?;
        Some((self.library.base().wrapping_add(symbol.offset as usize), symbol))
    }
}

pub(crate) fn parse(image: &[u8]) -> Result<CpuImage<'_>> {
    CpuImage::parse(image).map_err(|error| match error {
        cpu_image::Error::WrongArchitecture { .. } => Error::new(status::WRONG_ARCHITECTURE, error),
        cpu_image::Error::OutOfMemory => Error::new(status::OUT_OF_MEMORY, error),
        _ => Error::new(status::INVALID_IMAGE, error),
    })
}

impl Modules for Device {
    type Module = Module;

    unsafe fn load_module(&self, bytes: &[u8]) -> Result<Module> {
        let image = parse(bytes)?;
        let symbols = Symbols::of(&image).map_err(|_| no_memory("the image's symbols"))?;
        let mut file = ImageFile::create(bytes, &image, &self.settings)?;
        // This makes the image use its own globals, even where the program exports the same names.
        // The sanitizers end a process that asks for it.
        let sanitized = self.settings.memory_checker == Some(MemoryChecker::Sanitizer);
        let binding = if image.symbolic || sanitized { 0 } else { libc::RTLD_DEEPBIND };
        // SAFETY: the caller accepts that the image's code runs.
        let library = unsafe { Library::open(file.path(), binding) }?;
        file.was_loaded();
        Ok(Module {
            kind: image.kind,
            symbols,
            library,
            _file: self.settings.keep_images_open.then_some(file),
        })
    }

    fn find_global(&self, module: &Module, name: &CStr) -> Result<(u64, u64)> {
        match module.symbol("", name) {
            Some((address, symbol)) if !symbol.is_function => Ok((address as u64, symbol.size)),
            _ => Err(Error::new(
                status::NOT_FOUND,
                format_args!("the module has no global {name:?}"),
            )),
        }
    }
}
