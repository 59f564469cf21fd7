//! LOAD: what happens, and must not, when a plugin is opened.

use std::collections::BTreeSet;
use std::ffi::CStr;
use std::fs;
use std::os::unix::fs::FileTypeExt;
use std::path::Path;

use object::read::elf::ElfFile64;
use object::{Endianness, Object, ObjectSymbol};
use tenon_abi::{ENTRY_POINT, Version};

use super::expect::{expect, expect_eq};
use super::resources;
use super::version::offer;
use crate::check::{Check, Checked, Source, Stop};
use crate::subject::Subject;

checks! {
    "load.starts-nothing" ["LOAD-01"] starts_nothing:
        "Loading and registering start no thread, and open no device file or vendor library.";
    "load.links-no-vendor-library" ["LOAD-02"] links_no_vendor_library:
        "Loading the plugin brings in no vendor library and no shared LLVM.";
    "load.handshake-matches-manifest" ["LOAD-03"] handshake_matches_manifest:
        "The handshake gives the manifest's name, version and ABI.";
    "load.exports-one-symbol" ["LOAD-04"] exports_one_symbol:
        "The entry point is the only export.";
}

/// How the names of the vendors' libraries, and of LLVM's, begin.
const VENDOR_LIBRARIES: [&str; 11] = [
    "libcuda.",
    "libcudart.",
    "libnvidia-",
    "libamdhip64.",
    "libhsa-runtime64.",
    "libamd_comgr.",
    "libOpenCL.",
    "libze_loader.",
    "libvulkan.",
    "libLLVM",
    "libclang",
];

fn vendor_libraries() -> BTreeSet<String> {
    let mut files = resources::libraries();
    files.retain(|file| VENDOR_LIBRARIES.iter().any(|start| file.starts_with(start)));
    files
}

fn expect_none<'a>(found: impl Iterator<Item = &'a str>, expected: &str) -> Checked {
    let found: Vec<_> = found.collect();
    let more =
        if found.len() > 8 { format!(" and {} more", found.len() - 8) } else { String::new() };
    expect(found.is_empty(), expected, found[..found.len().min(8)].join(", ") + &more)
}

fn starts_nothing(plugin: &Subject) -> Checked {
    let (threads, files) = (resources::threads()?, resources::open_files()?);
    plugin.entry_point()?;
    // What is loaded by now may be a link-time dependency, which is only LOAD-02's concern.
    let linked = vendor_libraries();
    plugin.table()?;

    expect_eq(resources::threads()?, threads, "the number of threads after registering")?;
    let is_device =
        |file: &Path| fs::metadata(file).is_ok_and(|it| it.file_type().is_char_device());
    let opened = resources::open_files()?;
    let devices = opened.iter().filter(|file| is_device(file) && !files.contains(file));
    expect_none(devices.filter_map(|file| file.to_str()), "no device file to be opened")?;
    let loaded = vendor_libraries();
    expect_none(loaded.difference(&linked).map(String::as_str), "no vendor library to be opened")
}

fn file(plugin: &Subject) -> Checked<&Path> {
    match &plugin.setup().plugin {
        Source::File(path) => Ok(path),
        Source::BuiltIn { .. } => Err(Stop::not_applicable("a built-in plugin has no file")),
    }
}

fn links_no_vendor_library(plugin: &Subject) -> Checked {
    file(plugin)?;
    let before = vendor_libraries();
    plugin.entry_point()?;
    let after = vendor_libraries();
    expect_none(
        after.difference(&before).map(String::as_str),
        "no vendor library among its dependencies",
    )
}

fn handshake_matches_manifest(plugin: &Subject) -> Checked {
    let manifest = plugin.claims()?.manifest;
    let newest = Version::new(manifest.abi.major, u16::MAX);
    let table = plugin.adopt(offer(plugin, newest)?.accepted()?)?;
    // SAFETY: `adopt` has checked that they are not null, and the ABI says that they are text.
    let text = |start| unsafe { CStr::from_ptr(start) }.to_string_lossy().into_owned();
    expect_eq(text(table.slots.name), manifest.name, "the table's name")?;
    expect_eq(text(table.slots.version), manifest.version.to_string(), "the table's version")?;
    let expected = format!("the manifest's ABI, {}, as the answer to {newest}", manifest.abi);
    expect(table.version() == manifest.abi, expected, table.version())
}

fn exports_one_symbol(plugin: &Subject) -> Checked {
    const FROM_THE_LINKER: [&str; 5] = ["_init", "_fini", "_edata", "_end", "__bss_start"];
    let unreadable = |why: String| Stop::broken("a file whose symbols can be read", why);
    let bytes = fs::read(file(plugin)?).map_err(|error| unreadable(error.to_string()))?;
    let elf =
        ElfFile64::<Endianness>::parse(&*bytes).map_err(|error| unreadable(error.to_string()))?;
    // A symbol in no section only names a symbol version.
    let exports = elf.dynamic_symbols().filter(|it| it.is_global() && it.section_index().is_some());
    let mut names = exports.filter_map(|symbol| symbol.name().ok()).peekable();
    if names.peek().is_none() {
        plugin.best_effort("the file has no section headers through which to list its exports");
    }
    let others = names.filter(|name| *name != ENTRY_POINT && !FROM_THE_LINKER.contains(name));
    expect_none(others, &format!("no export but {ENTRY_POINT}"))
}
