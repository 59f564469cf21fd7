//! The plugin ABI as `abi/` declares it now: its parts, its snapshot and its fingerprint.

use abi_stable::StableAbi;
use anyhow::{Context, Result, bail, ensure};
use cbindgen::{Bindings, ir};
use heck::ToSnakeCase;
use sha2::{Digest, Sha256};
use tenon_abi as abi;
use tenon_formats::snapshot::{Item, SCHEMA, Snapshot, Struct};

use crate::bind::Names;
use crate::describe::{Declaration, Extent, describe};

/// The source files in an order in which C can declare them, each with its heading.
pub const SOURCES: [(&str, &str); 16] = [
    ("abi/src/status.rs", "Statuses and errors"),
    ("abi/src/platform.rs", "Instances and host services"),
    ("abi/src/device.rs", "Devices and memory"),
    ("abi/src/kernel.rs", "Modules, kernels and launches"),
    ("abi/src/stream.rs", "Streams and events"),
    ("abi/src/table.rs", "The plugin's table"),
    ("abi/src/handshake.rs", "The handshake"),
    ("abi/src/native.rs", "Extension: native-handles/1"),
    ("abi/src/extension/host_memory.rs", "Extension: host-memory/1"),
    ("abi/src/extension/peer_copy.rs", "Extension: peer-copy/1"),
    ("abi/src/extension/host_callback.rs", "Extension: host-callback/1"),
    ("abi/src/extension/managed_memory.rs", "Extension: managed-memory/1"),
    ("abi/src/extension/strided_copy.rs", "Extension: strided-copy/1"),
    ("abi/src/extension/pattern_fill.rs", "Extension: pattern-fill/1"),
    ("abi/src/extension/device_limits.rs", "Extension: device-limits/1"),
    ("abi/src/extension/foreign_ranges.rs", "Extension of the host: foreign-ranges/1"),
];

/// The statuses from this one up never cross the plugin boundary.
const FIRST_RUNTIME_STATUS: i32 = abi::status::UNINITIALIZED;

/// One source file.
pub struct Part {
    pub title: &'static str,
    pub bindings: Bindings,
    pub declarations: Vec<Declaration>,
    is_core: bool,
}

/// All that `tenon/plugin.h` declares.
pub struct PluginAbi {
    pub names: Names,
    pub parts: Vec<Part>,
}

impl PluginAbi {
    pub fn read() -> Result<Self> {
        let names = Names::of(SOURCES.map(|(file, _)| file))?;
        let mut parts = Vec::new();
        for (file, title) in SOURCES {
            let bindings = names.bind(file)?;
            let declarations = describe(&bindings, &measure).context(file)?;
            let is_core = !title.starts_with("Extension");
            parts.push(Part { title, bindings, declarations, is_core });
        }
        let plugin = Self { names, parts };
        for name in abi::STRUCTS.iter().map(|it| it.layout.name()) {
            ensure!(
                plugin.layout(name).is_some(),
                "add the file of {name} to SOURCES in {}",
                file!()
            );
        }
        Ok(plugin)
    }

    /// The layout of a struct, given its name in Rust.
    pub fn layout(&self, name: &str) -> Option<&Struct> {
        let in_c = c_name(name);
        self.declarations().find_map(|declaration| match &declaration.item {
            Item::Struct(layout) if declaration.name == in_c => Some(layout),
            _ => None,
        })
    }

    pub fn declarations(&self) -> impl Iterator<Item = &Declaration> {
        self.parts.iter().flat_map(|part| &part.declarations)
    }

    /// The statuses that only the runtime's C API returns.
    pub fn runtime_statuses(&self) -> impl Iterator<Item = &Declaration> {
        self.parts[0].declarations.iter().filter(|declaration| {
            let Item::Constant { value } = &declaration.item else { return false };
            value.parse().is_ok_and(|status: i32| status >= FIRST_RUNTIME_STATUS)
        })
    }

    /// The snapshot, with the fingerprint that these declarations would be released under.
    pub fn snapshot(&self) -> Result<Snapshot> {
        let number = |name: &str| match self.declarations().find(|d| d.name == name) {
            Some(Declaration { item: Item::Constant { value }, .. }) => value.parse().ok(),
            _ => None,
        };
        let version = ["TENON_ABI_MAJOR", "TENON_ABI_MINOR"];
        let [major, minor] = version.map(|name| number(name).context(name));
        let mut left_out: Vec<_> = self.runtime_statuses().map(|d| d.name.as_str()).collect();
        left_out.extend(version);
        let items = |core_only: bool| {
            let parts = self.parts.iter().filter(|part| part.is_core || !core_only);
            let all = parts.flat_map(|part| &part.declarations);
            all.filter(|declaration| !left_out.contains(&declaration.name.as_str()))
                .map(|declaration| (declaration.name.clone(), declaration.item.clone()))
                .collect()
        };

        let mut snapshot = Snapshot {
            schema: SCHEMA,
            interface: "plugin".to_owned(),
            version: abi::Version::new(major?, minor?),
            fingerprint: None,
            items: items(true),
        };
        let hash = format!("{:x}", Sha256::digest(serde_json::to_vec(&snapshot)?));
        snapshot.fingerprint = Some(hash[..16].to_owned());
        snapshot.items = items(false);
        Ok(snapshot)
    }
}

/// The C name of a type.
pub fn c_name(name: &str) -> String {
    format!("tenon_{}", name.to_snake_case())
}

/// The bytes of the plugin's table in a version, once its constant is seen to say the same.
pub fn table_size(snapshot: &Snapshot) -> Result<u32> {
    let abi::Version { major, minor } = snapshot.version;
    let name = format!("TENON_PLUGIN_SIZE_{major}_{minor}");
    let size = table(snapshot)?.size;
    let stated = Item::Constant { value: size.to_string() };
    ensure!(
        snapshot.items.get(&name) == Some(&stated),
        "ABI {major}.{minor} needs the constant {name}, with the value {size}"
    );
    Ok(size)
}

/// The plugin's table in a version.
pub fn table(snapshot: &Snapshot) -> Result<&Struct> {
    match snapshot.items.get("tenon_plugin") {
        Some(Item::Struct(layout)) => Ok(layout),
        _ => bail!("ABI {} has no struct tenon_plugin", snapshot.version),
    }
}

/// Takes the fields' extents from what the Rust compiler laid out.
fn measure(source: &ir::Struct) -> Result<Vec<Extent>> {
    let name = source.path.name();
    // `Param` is the one struct that has no `size`.
    let mut layouts = abi::STRUCTS.iter().map(|it| it.layout).chain([abi::Param::LAYOUT]);
    let layout = layouts.find(|layout| layout.name() == name);
    let layout = layout.with_context(|| format!("add {name} to the list in abi/src/structs.rs"))?;
    let fields = layout.get_fields().context("not a struct")?;
    ensure!(
        fields.iter().map(|field| field.name()).eq(source.fields.iter().map(|field| &field.name)),
        "cbindgen and the compiler disagree on the fields of {name}"
    );
    let extents = fields
        .iter()
        .map(|field| field.layout())
        .map(|layout| Extent { size: layout.size() as u32, alignment: layout.alignment() as u32 });
    let extents: Vec<_> = extents.collect();
    let filled: u32 = extents.iter().map(|extent| extent.size).sum();
    ensure!(filled as usize == layout.size(), "{name} has implicit padding");
    Ok(extents)
}
