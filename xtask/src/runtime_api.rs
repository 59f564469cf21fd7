//! The header and the snapshot of the runtime's C API, which shares the plugin ABI's version number.

use anyhow::{Context, Result, bail};
use cbindgen::Bindings;
use cbindgen::ir::{self, IntKind, PrimitiveType};
use tenon_abi::Version;
use tenon_formats::snapshot::{SCHEMA, Snapshot};

use crate::bind::{Names, fill, section};
use crate::describe::{Declaration, Extent, assertions, describe};
use crate::plugin_abi::{self, PluginAbi};

const SOURCES: [(&str, &str); 2] =
    [("capi/sys/src/types.rs", "Types"), ("capi/sys/src/calls.rs", "Functions")];

/// Each source file's heading, bindings and declarations.
fn parts() -> Result<Vec<(&'static str, Bindings, Vec<Declaration>)>> {
    let names = Names::of(plugin_abi::SOURCES.iter().chain(&SOURCES).map(|(file, _)| file))?;
    let measure = |source: &ir::Struct| source.fields.iter().map(|f| extent(&f.ty)).collect();
    let part = |&(file, title)| {
        let bindings = names.bind(file)?;
        let declarations = describe(&bindings, &measure).context(file)?;
        Ok((title, bindings, declarations))
    };
    SOURCES.iter().map(part).collect()
}

/// `tenon/runtime.h`.
pub fn header() -> Result<String> {
    let (mut sections, mut all) = (Vec::new(), Vec::new());
    for (title, bindings, declarations) in parts()? {
        sections.push(section(title, &bindings)?);
        all.extend(declarations);
    }
    fill(
        "runtime.h.in",
        &[("DECLARATIONS", &sections.join("\n")), ("ASSERTIONS", &assertions(&all))],
    )
}

/// What `tenon/runtime.h` adds to `tenon/plugin.h`, and the statuses that only it returns.
pub fn snapshot(plugin: &PluginAbi, version: Version) -> Result<Snapshot> {
    let mut declarations: Vec<_> = plugin.runtime_statuses().cloned().collect();
    declarations.extend(parts()?.into_iter().flat_map(|(_, _, declarations)| declarations));
    let items = declarations.into_iter().map(|it| (it.name, it.item)).collect();
    Ok(Snapshot { schema: SCHEMA, interface: "runtime".into(), version, fingerprint: None, items })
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
