//! A module's exports. They are read from the image, since `dlsym` would also find those of its
//! dependencies.

use std::collections::TryReserveError;
use std::ops::Range;

use tenon_formats::cpu_image::CpuImage;

#[derive(Clone, Copy, Debug)]
pub(crate) struct Symbol {
    /// From where the image is loaded.
    pub(crate) offset: u64,
    pub(crate) size: u64,
    pub(crate) is_function: bool,
}

#[derive(Debug, Default)]
pub(super) struct Symbols {
    names: Vec<u8>,
    /// Each symbol with its part of `names`, sorted by name.
    sorted: Vec<(Range<usize>, Symbol)>,
}

impl Symbols {
    pub(super) fn of(image: &CpuImage<'_>) -> Result<Self, TryReserveError> {
        let Self { mut names, mut sorted } = Self::default();
        names.try_reserve_exact(image.symbols.iter().map(|it| it.name.count_bytes()).sum())?;
        sorted.try_reserve_exact(image.symbols.len())?;
        for it in &image.symbols {
            let start = names.len();
            names.extend(it.name.to_bytes());
            let symbol = Symbol { offset: it.offset, size: it.size, is_function: it.is_function };
            sorted.push((start..names.len(), symbol));
        }
        sorted.sort_unstable_by_key(|(name, _)| &names[name.clone()]);
        Ok(Self { names, sorted })
    }

    pub(super) fn find(&self, prefix: &[u8], rest: &[u8]) -> Option<Symbol> {
        let index = self.sorted.binary_search_by(|(name, _)| {
            let name = &self.names[name.clone()];
            name.split_at(prefix.len().min(name.len())).cmp(&(prefix, rest))
        });
        index.ok().map(|index| self.sorted[index].1)
    }
}
