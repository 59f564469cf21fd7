//! Writes `tenon/plugin.h`, and the same fingerprints for Rust.

use anyhow::Result;
use tenon_abi::{self as abi, Growable};
use tenon_formats::snapshot::Snapshot;

use crate::bind::{fill, section};
use crate::describe::assertions;
use crate::plugin_abi::PluginAbi;

/// The structs that a plugin reads or writes, each with the least size that a host may state.
const SIZED: [(&str, &str, u32); 9] = [
    ("READER", "services", abi::Services::MIN_SIZE),
    ("READER", "device_options", abi::DeviceOptions::MIN_SIZE),
    ("READER", "kernel_desc", abi::KernelDesc::MIN_SIZE),
    ("READER", "launch_desc", abi::LaunchDesc::MIN_SIZE),
    ("WRITER", "platform_info", abi::PlatformInfo::MIN_SIZE),
    ("WRITER", "device_info", abi::DeviceInfo::MIN_SIZE),
    ("WRITER", "pool_stats", abi::PoolStats::MIN_SIZE),
    ("WRITER", "memory_info", abi::MemoryInfo::MIN_SIZE),
    ("WRITER", "kernel_info", abi::KernelInfo::MIN_SIZE),
];

/// `minors` has the snapshot of each minor version of the current major, from 0 up.
pub fn header(plugin: &PluginAbi, minors: &[Snapshot]) -> Result<String> {
    let sections = plugin.parts.iter().map(|part| section(part.title, &part.bindings));
    let declarations: Vec<_> = plugin.declarations().cloned().collect();
    let each = |between: &str, write: &dyn Fn(&Snapshot, String) -> String| {
        let suffix = |s: &Snapshot| format!("{}_{}", s.version.major, s.version.minor);
        minors.iter().map(|s| write(s, suffix(s))).collect::<Vec<_>>().join(between)
    };
    let fingerprints = each("\n", &|snapshot, suffix| {
        format!("#define TENON_FINGERPRINT_{suffix} \"{}\"", fingerprint(snapshot))
    });
    let layouts = each(" \", \" \\\n    ", &|snapshot, suffix| {
        format!(r#""\"{}\" = \"" TENON_FINGERPRINT_{suffix} "\"""#, snapshot.version)
    });
    let sized = SIZED.map(|(role, name, least)| {
        let verb = if role == "READER" { "read" } else { "write" };
        format!("TENON_{role}_(tenon_{verb}_{name}, tenon_{name}, {least})")
    });
    fill(
        "plugin.h.in",
        &[
            ("DECLARATIONS", &sections.collect::<Result<Vec<_>>>()?.join("\n")),
            ("FINGERPRINTS", &fingerprints),
            ("LAYOUTS", &layouts),
            ("TABLE_SIZES", &each(", ", &|_, suffix| format!("TENON_PLUGIN_SIZE_{suffix}"))),
            ("ERROR_MIN_SIZE", &abi::Error::MIN_SIZE.to_string()),
            ("SIZED", &sized.join("\n")),
            ("ASSERTIONS", &assertions(&declarations)),
        ],
    )
}

/// `abi/src/layouts.rs`.
pub fn layouts(minors: &[Snapshot]) -> Result<String> {
    let lines = minors.iter().map(|s| format!("    \"{}\", // {}\n", fingerprint(s), s.version));
    fill("layouts.rs.in", &[("FINGERPRINTS", &lines.collect::<String>())])
}

fn fingerprint(snapshot: &Snapshot) -> &str {
    snapshot.fingerprint.as_deref().unwrap_or_default()
}
