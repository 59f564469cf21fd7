//! Fills the generated regions of the specification. The prose around them is edited in place.

use std::fmt::Write;

use anyhow::{Context, Result};
use serde::Deserialize;
use tenon_formats::snapshot::{Item, Signature, Snapshot, Struct, Type, declare};

use crate::describe::Declaration;
use crate::plugin_abi::{PluginAbi, table_size};
use crate::text::{read, wrap};

pub const PAGE: &str = "docs/spec.md";
const WIDTH: usize = 100;

#[derive(Deserialize)]
struct Rules {
    group: Vec<Group>,
    rule: Vec<Rule>,
}

#[derive(Deserialize)]
struct Group {
    id: String,
    title: String,
}

#[derive(Deserialize)]
struct Rule {
    id: String,
    level: String,
    since: String,
    evidence: String,
    text: String,
    reason: String,
    advice: String,
}

pub fn page(plugin: &PluginAbi, minors: &[Snapshot]) -> Result<String> {
    let regions = [
        ("versions", versions(minors)?),
        ("reference", reference(plugin)?),
        ("rules", rules(plugin)?),
    ];
    regions.into_iter().try_fold(read(PAGE)?, |page, (name, text)| {
        let begin = format!("<!-- begin {name}: written by `cargo xtask generate` -->");
        let end = format!("<!-- end {name} -->");
        let lacks = |marker: &str| format!("{PAGE} lacks the line {marker}");
        let (before, rest) = page.split_once(&begin).with_context(|| lacks(&begin))?;
        let (_, after) = rest.split_once(&end).with_context(|| lacks(&end))?;
        Ok(format!("{before}{begin}\n\n{}\n\n{end}{after}", text.trim()))
    })
}

fn versions(minors: &[Snapshot]) -> Result<String> {
    let mut text =
        "| Version | Fingerprint | Bytes of `tenon_plugin` |\n|---|---|---|\n".to_owned();
    for snapshot @ Snapshot { version, fingerprint, .. } in minors {
        let fingerprint = fingerprint.as_deref().unwrap_or_default();
        writeln!(text, "| {version} | `{fingerprint}` | {} |", table_size(snapshot)?)?;
    }
    Ok(text)
}

fn reference(plugin: &PluginAbi) -> Result<String> {
    let mut text = String::new();
    for part in &plugin.parts {
        writeln!(text, "\n### {}", part.title)?;
        let mut head = "\n| Constant | Value | Meaning |\n|---|---|---|\n";
        for Declaration { name, item, comment, .. } in &part.declarations {
            if let Item::Constant { value } = item {
                let head = std::mem::take(&mut head);
                writeln!(text, "{head}| `{name}` | `{value}` | {} |", cell(comment))?;
            }
        }
        for Declaration { name, item, comment, field_comments } in &part.declarations {
            let code = match item {
                Item::Constant { .. } => continue,
                Item::Struct(_) => String::new(),
                Item::Handle => code(&format!("typedef struct {name} {name}")),
                Item::Alias { ty: Type::Data(ty) } => {
                    code(&format!("typedef {}", declare(ty, name)))
                }
                Item::Alias { ty: Type::Function(it) } => {
                    code(&format!("typedef {}", prototype(it, &format!("(*{name})"))))
                }
                Item::Function(it) => code(&prototype(it, name)),
            };
            writeln!(text, "\n#### `{name}`\n\n{code}{}", wrap(comment, WIDTH))?;
            if let Item::Struct(layout) = item {
                fields(&mut text, name, layout, field_comments)?;
            }
        }
    }
    Ok(text)
}

/// A table of the fields, then a section for each that is a slot.
fn fields(text: &mut String, name: &str, layout: &Struct, comments: &[String]) -> Result<()> {
    writeln!(text, "\nIt has {} bytes, aligned to {}.\n", layout.size, layout.alignment)?;
    writeln!(text, "| Offset | Bytes | Field | Meaning |\n|---|---|---|---|")?;
    let mut slots = String::new();
    for (field, comment) in layout.fields.iter().zip(comments) {
        let (declared, meaning) = match &field.ty {
            Type::Data(ty) => (declare(ty, &field.name), cell(comment)),
            Type::Function(signature) => {
                let (slot, comment) = (&field.name, wrap(comment, WIDTH));
                let code = code(&prototype(signature, slot));
                writeln!(slots, "\n##### `{name}.{slot}`\n\n{code}{comment}")?;
                (slot.clone(), format!("[A slot](#{name}{slot})."))
            }
        };
        writeln!(text, "| {} | {} | `{declared}` | {meaning} |", field.offset, field.size)?;
    }
    Ok(text.write_str(&slots)?)
}

/// A prototype, broken after a comma where it is too long.
fn prototype(signature: &Signature, name: &str) -> String {
    let mut lines = vec![String::new()];
    for piece in signature.prototype(name).split_inclusive(", ") {
        match lines.last_mut() {
            Some(line) if line.len() + piece.len() < WIDTH => line.push_str(piece),
            _ => lines.push(format!("    {piece}")),
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

fn code(declaration: &str) -> String {
    format!("```c\n{declaration};\n```\n\n")
}

fn cell(comment: &str) -> String {
    comment.split_whitespace().collect::<Vec<_>>().join(" ").replace('|', "\\|")
}

fn rules(plugin: &PluginAbi) -> Result<String> {
    let rules: Rules = toml::from_str(&read("abi/rules.toml")?).context("abi/rules.toml")?;
    let mut text = String::new();
    for Group { id: group, title } in &rules.group {
        writeln!(text, "\n### {group}: {title}")?;
        let prefix = format!("{group}-");
        for rule in rules.rule.iter().filter(|rule| rule.id.starts_with(&prefix)) {
            let Rule { id, level, since, evidence, text: demand, reason, advice } = rule;
            let body = format!("{demand}\n\n- Why: {reason}\n- How: {advice}");
            let body = wrap(&plugin.names.respell(&body), WIDTH);
            writeln!(text, "\n#### {id}\n\n*{level}, since {since}, {evidence}*\n\n{body}")?;
        }
    }
    Ok(text)
}
