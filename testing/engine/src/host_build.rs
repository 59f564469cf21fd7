//! Finds the shared object that holds an image's kernels built for the host.

use std::collections::BTreeMap;
use std::fs;
use std::ops::Range;
use std::path::{Path, PathBuf};

use object::read::elf::ElfFile64;
use object::{LittleEndian, Object, ObjectSymbol};
use tenon_formats::image::Contents;

use crate::abort;

/// A shared object in the `cpu-grid` convention of `tenon/kernel.h`.
#[derive(Debug)]
pub(crate) struct HostBuild {
    pub path: PathBuf,
    symbols: BTreeMap<String, Range<u64>>,
}

impl HostBuild {
    /// The first of those that have the most of the image's names, if any has one.
    pub fn choose(paths: &[PathBuf], image: &Contents) -> Option<Self> {
        let names = |build: &Self| {
            let kernels = image.kernels.iter().filter_map(|it| build.kernel(&it.name));
            kernels.count() + image.globals.iter().filter_map(|it| build.global(&it.name)).count()
        };
        paths.iter().rev().map(|path| Self::read(path)).filter(|it| names(it) > 0).max_by_key(names)
    }

    fn read(path: &Path) -> Self {
        let symbols = fs::read(path).map_err(|error| error.to_string()).and_then(|bytes| {
            let file = ElfFile64::<LittleEndian>::parse(&*bytes).map_err(|it| it.to_string())?;
            let defined = file.dynamic_symbols().filter(|symbol| symbol.is_definition());
            let named = defined.filter_map(|symbol| {
                let start = symbol.address();
                Some((symbol.name().ok()?.to_owned(), start..start + symbol.size()))
            });
            Ok(named.collect())
        });
        let symbols =
            symbols.unwrap_or_else(|why| abort(format_args!("{}: {why}", path.display())));
        Self { path: path.into(), symbols }
    }

    /// The offset of a kernel's `tenon_cpu_kernel`.
    pub fn kernel(&self, name: &str) -> Option<u64> {
        self.symbols.get(&format!("tenon_grid1_{name}")).map(|symbol| symbol.start)
    }

    /// The offsets of a global.
    pub fn global(&self, name: &str) -> Option<Range<u64>> {
        self.symbols.get(name).cloned()
    }
}
