//! The device images and the entry table of a program that clang built.

use std::env;
use std::fs::File;
use std::path::Path;

use anyhow::Context;
use serde::Serialize;
use tenon_formats::image;
use tenon_formats::offload::{self, Binary, NamedEntry, Program, Role, Runnable};
use tenon_loader::{Code, Discovery, Reason};

use super::field;
use crate::output::{Inert, outln};
use crate::plugins;

#[derive(Debug, Serialize)]
pub struct Report {
    kind: &'static str,
    images: Vec<Image>,
    entries: Vec<Entry>,
}

#[derive(Debug, Serialize)]
struct Image {
    /// As manifests name it, or `None` if no plugin could know it.
    format: Option<&'static str>,
    triple: String,
    architecture: Option<String>,
    size: usize,
    /// The plugins that the OpenMP library would offer it to. Only a plugin's own code can say
    /// whether one of its devices has the architecture.
    plugins: Vec<String>,
    /// Why the OpenMP library offers it to none, whatever is installed.
    #[serde(skip_serializing_if = "Option::is_none")]
    refusal: Option<String>,
}

#[derive(Debug, Serialize)]
struct Entry {
    name: String,
    kind: &'static str,
    address: u64,
    size: u64,
    /// The clauses of a `requires` entry, or the flags of an unknown one.
    #[serde(skip_serializing_if = "Option::is_none")]
    flags: Option<u64>,
}

/// Reads a file that is no plugin, for the reason given. Gives `None` for anything but ELF.
pub fn read(path: &Path, no_plugin: &Reason) -> anyhow::Result<Option<Result<Report, Reason>>> {
    // Opening anything else could block.
    if !path.is_file() {
        return Ok(None);
    }
    // SAFETY: the bytes are only read, and the parser checks each value after reading it.
    let bytes = File::open(path).and_then(|file| unsafe { memmap2::Mmap::map(&file) });
    let bytes = bytes.with_context(|| format!("cannot read {}", path.display()))?;
    let program = match Program::parse(&bytes) {
        Ok(Some(program)) => program,
        Ok(None) => {
            let message = format!("has no OpenMP offload images, and {}", no_plugin.message);
            return Ok(Some(Err(Reason { message, ..no_plugin.clone() })));
        }
        Err(offload::Error::Elf(_)) => return Ok(None),
        Err(error) => {
            let message = format!("its offload data cannot be read: {error}");
            return Ok(Some(Err(Reason { code: Code::Damaged, message, advice: None })));
        }
    };
    let installed = plugins::installed()?;
    Ok(Some(Ok(Report {
        kind: "program",
        images: program.images.iter().map(|binary| Image::new(binary, &installed)).collect(),
        entries: program.entries.into_iter().map(Entry::new).collect(),
    })))
}

impl Image {
    fn new(binary: &Binary<'_>, installed: &Discovery) -> Self {
        let format = image::identify(binary.image).map(image::Format::name);
        let judged = Runnable::judge(binary.image);
        Self {
            format,
            triple: binary.triple.to_string(),
            architecture: Some(binary.architecture.to_string()).filter(|it| !it.is_empty()),
            size: binary.image.len(),
            plugins: judged.as_ref().map_or(Vec::new(), |&image| takers(image, installed)),
            refusal: judged.err().map(|why| why.to_string()),
        }
    }
}

/// The plugins whose manifests list an image's format, as the environment picks and orders them.
fn takers(image: Runnable, installed: &Discovery) -> Vec<String> {
    let manifests = installed.accepted().filter_map(|plugin| plugin.manifest.as_ref());
    let listing = manifests.filter(|it| image.is_offered_to(it.formats.iter().map(|it| &**it)));
    let mut names: Vec<_> = listing.map(|manifest| manifest.name.clone()).collect();
    let picked = offload::plugin_names(&env::var(offload::PLUGINS_VARIABLE).unwrap_or_default());
    if !picked.is_empty() {
        names.retain(|name| picked.contains(name));
        names.sort_by_key(|name| picked.iter().position(|it| it == name));
    }
    names
}

impl Entry {
    fn new(NamedEntry { name, entry }: NamedEntry<'_>) -> Self {
        let flags = match entry.role {
            Role::Requires(clauses) => Some(clauses),
            Role::Unknown(flags) => Some(flags.into()),
            _ => None,
        };
        let offload::Entry { address, size, role, .. } = entry;
        Self { name: name.into_owned(), kind: role.name(), address, size, flags }
    }
}

impl Report {
    pub fn print(&self) {
        field("kind", "program with offload images");
        for (index, image) in self.images.iter().enumerate() {
            outln!();
            let format = image.format.unwrap_or("unknown format");
            field(&format!("image {index}"), format_args!("{format}, {} bytes", image.size));
            field("triple", &image.triple);
            image.architecture.iter().for_each(|it| field("architecture", it));
            match (&image.refusal, &*image.plugins) {
                (Some(why), _) => field("refused", why),
                (None, []) => field("taken by", "no installed plugin"),
                (None, takers) => field("taken by", takers.join(", ")),
            }
        }
        outln!();
        field("entries", self.entries.len());
        if !self.entries.is_empty() {
            outln!("  {:<14} {:>10} {:>10}  name", "kind", "address", "size");
        }
        for Entry { name, kind, address, size, flags } in &self.entries {
            let flags = flags.map(|flags| format!(" (flags {flags:#x})")).unwrap_or_default();
            outln!("  {kind:<14} {address:>#10x} {size:>10}  {}{flags}", Inert(name));
        }
    }
}
