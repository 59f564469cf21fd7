//! The plugin ABI as `abi/` declares it now: its parts, its snapshot and its fingerprint.

use abi_stable::StableAbi;
use abi_stable::type_layout::TypeLayout;
use anyhow::{Context, Result, ensure};
use cbindgen::{Bindings, ir};
use sha2::{Digest, Sha256};
use tenon_abi as abi;
use tenon_formats::snapshot::{Item, SCHEMA, Snapshot};

use crate::bind::Names;
use crate::describe::{Declaration, Extent, describe};

/// The source files in an order in which C can declare them, each with its heading.
pub const SOURCES: [(&str, &str); 8] = [
    ("abi/src/status.rs", "Statuses and errors"),
    ("abi/src/platform.rs", "Instances and host services"),
    ("abi/src/device.rs", "Devices and memory"),
    ("abi/src/kernel.rs", "Modules, kernels and launches"),
    ("abi/src/stream.rs", "Streams and events"),
    ("abi/src/table.rs", "The plugin's table"),
    ("abi/src/handshake.rs", "The handshake"),
    (EXTENSION, "Extension: native-handles/1"),
];
const EXTENSION: &str = "abi/src/native.rs";

/// The statuses from this one up never cross the plugin boundary.
const FIRST_RUNTIME_STATUS: i32 = abi::status::UNINITIALIZED;

const LAYOUTS: [&TypeLayout; 14] = [
    abi::DeviceInfo::LAYOUT,
    abi::DeviceOptions::LAYOUT,
    abi::Error::LAYOUT,
    abi::Host::LAYOUT,
    abi::KernelDesc::LAYOUT,
    abi::KernelInfo::LAYOUT,
    abi::LaunchDesc::LAYOUT,
    abi::MemoryInfo::LAYOUT,
    abi::Param::LAYOUT,
    abi::PlatformInfo::LAYOUT,
    abi::Plugin::LAYOUT,
    abi::PoolStats::LAYOUT,
    abi::Services::LAYOUT,
    abi::native::NativeHandles::LAYOUT,
];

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
            parts.push(Part { title, bindings, declarations, is_core: file != EXTENSION });
        }
        Ok(Self { names, parts })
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

/// Takes the fields' extents from what the Rust compiler laid out.
fn measure(source: &ir::Struct) -> Result<Vec<Extent>> {
    let name = source.path.name();
    let layout = LAYOUTS.iter().find(|layout| layout.name() == name);
    let layout = layout.with_context(|| format!("add {name} to LAYOUTS in {}", file!()))?;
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
