//! Writes `tenon/plugin.h`, and the lists that the `tenon-abi` crate shares with it.

use anyhow::{Context, Result};
use heck::ToSnakeCase;
use tenon_abi::{self as abi, Growable, Role};
use tenon_formats::snapshot::{Field, Snapshot, Type};

use crate::bind::{fill, section};
use crate::describe::assertions;
use crate::plugin_abi::{PluginAbi, table, table_size};
use crate::text::wrap;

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
    fill(
        "plugin.h.in",
        &[
            ("DECLARATIONS", &sections.collect::<Result<Vec<_>>>()?.join("\n")),
            ("FINGERPRINTS", &fingerprints),
            ("LAYOUTS", &layouts),
            ("TABLE_SIZES", &each(", ", &|_, suffix| format!("TENON_PLUGIN_SIZE_{suffix}"))),
            ("ERROR_MIN_SIZE", &abi::Error::MIN_SIZE.to_string()),
            ("SLOTS", &slot_macros(minors)?),
            ("SIZED", &readers_and_writers()),
            ("ASSERTIONS", &assertions(&declarations)),
        ],
    )
}

/// For each version, a macro that lists the slots which it requires.
fn slot_macros(minors: &[Snapshot]) -> Result<String> {
    let mut macros = Vec::new();
    let mut earlier: Option<(String, u32)> = None;
    for snapshot in minors {
        let name = format!("TENON_SLOTS_{}_{}(X)", snapshot.version.major, snapshot.version.minor);
        let (before, start) = earlier.unwrap_or_default();
        let table = table(snapshot)?;
        let added = table.fields.iter().filter(|field| field.offset >= start && is_slot(field));
        let body: String = added.map(|field| format!(" X({})", field.name)).collect();
        let body = wrap(&(before + &body), 94).replace('\n', " \\\n    ");
        macros.push(format!("#define {name} \\\n    {body}"));
        earlier = Some((name, table.size));
    }
    Ok(macros.join("\n"))
}

fn readers_and_writers() -> String {
    let helper = |listed: &abi::Listed| {
        let (helper, verb) = match listed.role {
            Role::PluginReads => ("READER", "read"),
            Role::PluginWrites => ("WRITER", "write"),
            Role::Other => return None,
        };
        let (name, least) = (listed.layout.name().to_snake_case(), listed.min_size);
        Some(format!("TENON_{helper}_(tenon_{verb}_{name}, tenon_{name}, {least})\n"))
    };
    abi::STRUCTS.iter().filter_map(helper).collect()
}

/// `abi/src/layouts.rs`.
pub fn layouts(plugin: &PluginAbi, minors: &[Snapshot]) -> Result<String> {
    let lines = minors.iter().map(|s| format!("    \"{}\", // {}\n", fingerprint(s), s.version));
    let sizes = minors.iter().map(|snapshot| Ok(table_size(snapshot)?.to_string()));
    let mut slots = String::new();
    for name in abi::STRUCTS.iter().map(|it| it.layout.name()) {
        let fields = &plugin.layout(name).context(name)?.fields;
        if fields.iter().any(is_slot) {
            let pointers = fields.iter().filter(|field| field.offset >= 8);
            let lines: String =
                pointers.map(|field| format!("\n        {}", names(field))).collect();
            slots += &format!("    (\"{name}\", \"\\{lines}\"),\n");
        }
    }
    fill(
        "layouts.rs.in",
        &[
            ("FINGERPRINTS", &lines.collect::<String>()),
            ("TABLE_SIZES", &sizes.collect::<Result<Vec<_>>>()?.join(", ")),
            ("SLOTS", &slots),
        ],
    )
}

/// The name of a field and, for a slot, those of its parameters.
fn names(field: &Field) -> String {
    let Type::Function(slot) = &field.ty else { return field.name.clone() };
    slot.parameters.iter().fold(field.name.clone(), |line, it| line + " " + &it.name)
}

fn is_slot(field: &Field) -> bool {
    matches!(field.ty, Type::Function(_))
}

fn fingerprint(snapshot: &Snapshot) -> &str {
    snapshot.fingerprint.as_deref().unwrap_or_default()
}
