//! The runtime's C API as `capi/sys` declares it now: its header, its snapshot and the library's
//! version script. It shares the plugin ABI's version number.

use std::fmt::Write;

use anyhow::{Context, Result, bail};
use cbindgen::Bindings;
use cbindgen::ir::{self, IntKind, PrimitiveType};
use tenon_abi::Version;
use tenon_formats::snapshot::{Item, SCHEMA, Snapshot};

use crate::bind::{Names, fill, section};
use crate::describe::{Declaration, Extent, assertions, describe};
use crate::plugin_abi::PluginAbi;
use crate::text::read;

const TYPES: &str = "capi/sys/src/types.rs";
const CALLS: &str = "capi/sys/src/calls";

/// One source file.
pub struct Part {
    /// The file's name without its extension.
    pub name: String,
    pub title: String,
    pub declarations: Vec<Declaration>,
    bindings: Bindings,
}

/// All that `tenon/runtime.h` declares.
pub struct RuntimeApi {
    pub types: Part,
    /// The functions.
    pub topics: Vec<Part>,
}

impl RuntimeApi {
    pub fn read(plugin: &PluginAbi) -> Result<Self> {
        let names = Names::of([TYPES])?.and(&plugin.names);
        let measure = |source: &ir::Struct| source.fields.iter().map(|f| extent(&f.ty)).collect();
        let part = |file: &str, name: &str, title: &str| {
            let bindings = names.bind(file)?;
            let declarations = describe(&bindings, &measure).with_context(|| file.to_owned())?;
            anyhow::Ok(Part { name: name.into(), title: title.into(), declarations, bindings })
        };
        let topic = |name: &str| {
            let file = format!("{CALLS}/{name}.rs");
            let source = read(&file)?;
            let title = source.lines().next().and_then(|line| line.strip_prefix("//! "));
            let title = title.with_context(|| format!("{file} must begin with `//! Title.`"))?;
            part(&file, name, title.trim_end_matches('.'))
        };
        let list = read(&format!("{CALLS}/mod.rs"))?;
        let topics = list.lines().filter_map(|line| line.strip_prefix("mod ")?.strip_suffix(';'));
        let topics = topics.map(topic).collect::<Result<_>>()?;
        Ok(Self { types: part(TYPES, "types", "Types")?, topics })
    }

    fn parts(&self) -> impl Iterator<Item = &Part> {
        [&self.types].into_iter().chain(&self.topics)
    }

    /// `tenon/runtime.h`.
    pub fn header(&self) -> Result<String> {
        let sections = self.parts().map(|part| section(&part.title, &part.bindings));
        let sections = sections.collect::<Result<Vec<_>>>()?.join("\n");
        let layout = assertions(&self.types.declarations);
        fill("runtime.h.in", &[("DECLARATIONS", &sections), ("ASSERTIONS", &layout)])
    }

    /// What `tenon/runtime.h` adds to `tenon/plugin.h`, and the statuses that only it returns.
    pub fn snapshot(&self, plugin: &PluginAbi, version: Version) -> Snapshot {
        let ours = self.parts().flat_map(|part| &part.declarations);
        let all = plugin.runtime_statuses().chain(ours);
        let items = all.map(|it| (it.name.clone(), it.item.clone())).collect();
        Snapshot { schema: SCHEMA, interface: "runtime".into(), version, fingerprint: None, items }
    }
}

/// The first of `minors` that has an item.
pub fn since(minors: &[Snapshot], name: &str) -> Option<Version> {
    minors.iter().find(|minor| minor.items.contains_key(name)).map(|minor| minor.version)
}

/// The linker's version script, which gives each function the version that added it.
pub fn version_script(minors: &[Snapshot]) -> Result<String> {
    let mut text = "/* The symbols of libtenon.so.1, by the version that added them.\n   \
                    Written by `cargo xtask generate` from capi/snapshots. Do not edit. */\n"
        .to_owned();
    let mut previous = None;
    for Snapshot { version, items, .. } in minors {
        writeln!(text, "\nTENON_{version} {{")?;
        let mut label = "  global:\n";
        for (name, item) in items {
            if matches!(item, Item::Function(_)) && since(minors, name) == Some(*version) {
                writeln!(text, "{}    {name};", std::mem::take(&mut label))?;
            }
        }
        match previous.replace(version) {
            None => writeln!(text, "  local:\n    *;\n}};")?,
            Some(previous) => writeln!(text, "}} TENON_{previous};")?,
        }
    }
    Ok(text)
}

/// The room that a type takes on 64-bit Linux. A test has the C compiler confirm the results.
fn extent(ty: &ir::Type) -> Result<Extent> {
    let size = match ty {
        ir::Type::Ptr { .. } | ir::Type::FuncPtr { .. } => 8,
        ir::Type::Path(path) if path.export_name() == "tenon_status" => 4,
        ir::Type::Path(path) if path.export_name().ends_with("_fn") => 8,
        ir::Type::Primitive(PrimitiveType::Char) => 1,
        ir::Type::Primitive(PrimitiveType::Float) => 4,
        ir::Type::Primitive(PrimitiveType::Double) => 8,
        ir::Type::Primitive(PrimitiveType::Integer { kind, .. }) => match kind {
            IntKind::B8 => 1,
            IntKind::B16 => 2,
            IntKind::B32 => 4,
            IntKind::B64 => 8,
            other => bail!("{other:?} has no fixed width"),
        },
        ir::Type::Array(element, length) => {
            let (element, length) = (extent(element)?, length.as_str().parse::<u32>()?);
            return Ok(Extent { size: element.size * length, ..element });
        }
        other => bail!("a field cannot be of the type {other:?}"),
    };
    Ok(Extent { size, alignment: size })
}
