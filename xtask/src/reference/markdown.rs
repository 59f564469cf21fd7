//! The reference as one page of Markdown. It links to the specification for the ABI's own types.

use std::fmt::Write;

use anyhow::Result;
use tenon_formats::snapshot::Item;

use super::prose::{Block, blocks};
use super::{Reference, code, fields, one_line};
use crate::describe::Declaration;
use crate::runtime_api::Part;
use crate::text::wrap;

const WIDTH: usize = 100;

pub fn page(reference: &Reference<'_>) -> Result<String> {
    let Reference { api, header, .. } = reference;
    let mut text = "<!-- Written by `cargo xtask generate` from capi/sys/src. Do not edit. -->\n\n\
                    # The C API\n\n\
                    The reference for `tenon/runtime.h`, also installed as `man libtenon` and under each \
                    function's name.\n[runtime.md](runtime.md) explains how the parts fit together.\n"
        .to_owned();
    prose(&mut text, &header.introduction)?;

    writeln!(text, "\n| Topic | Functions |\n|---|---|")?;
    for Part { title, declarations, .. } in &api.topics {
        let links: Vec<_> = declarations.iter().map(|it| link("", it)).collect();
        writeln!(text, "| {title} | {} |", links.join(", "))?;
    }
    for topic in &api.topics {
        functions(&mut text, reference, topic)?;
    }

    writeln!(text, "\n## Statuses")?;
    constants(&mut text, reference.statuses())?;
    writeln!(text, "\n## Constants")?;
    constants(&mut text, api.types.declarations.iter())?;
    writeln!(text, "\n## Types")?;
    for it in api.types.declarations.iter().filter(|it| !is_constant(it)) {
        writeln!(text, "\n### `{}`", it.name)?;
        if !matches!(it.item, Item::Struct(_)) {
            writeln!(text, "\n```c\n{}\n```", code(it, WIDTH))?;
        }
        prose(&mut text, &it.comment)?;
        table(
            &mut text,
            "Field",
            fields(it).map(|(field, comment)| (format!("`{field}`"), comment)),
        )?;
    }

    for section in &header.sections {
        writeln!(text, "\n## {}", section.title)?;
        prose(&mut text, &section.introduction)?;
        let rows = section.helpers.iter();
        let rows = rows.map(|it| (format!("`{}`", it.forms.join("`, `")), it.comment.as_str()));
        table(&mut text, "Helper", rows)?;
    }
    Ok(text)
}

fn functions(text: &mut String, reference: &Reference<'_>, topic: &Part) -> Result<()> {
    writeln!(text, "\n## {}", topic.title)?;
    let types = reference.needed_by(&topic.declarations).into_iter().filter(|it| !is_constant(it));
    let is_ours = |name| reference.api.types.declarations.iter().any(|it| &it.name == name);
    let links: Vec<_> =
        types.map(|it| link(if is_ours(&it.name) { "" } else { "spec.md" }, it)).collect();
    if !links.is_empty() {
        prose(text, &format!("Types: {}.", links.join(", ")))?;
    }
    for function in &topic.declarations {
        writeln!(text, "\n### `{}`\n\n```c\n{}\n```", function.name, code(function, WIDTH))?;
        prose(text, &function.comment)?;
        writeln!(text, "\n*Symbol version `TENON_{}`.*", reference.since(function))?;
    }
    Ok(())
}

fn is_constant(it: &Declaration) -> bool {
    matches!(it.item, Item::Constant { .. })
}

fn link(page: &str, Declaration { name, .. }: &Declaration) -> String {
    format!("[`{name}`]({page}#{name})")
}

fn constants<'a>(text: &mut String, all: impl Iterator<Item = &'a Declaration>) -> Result<()> {
    let rows = all.filter_map(|it| match &it.item {
        Item::Constant { value } => Some((format!("`{}` = {value}", it.name), &*it.comment)),
        _ => None,
    });
    table(text, "Constant", rows)
}

/// Writes nothing if there is no row.
fn table<'a>(
    text: &mut String,
    column: &str,
    rows: impl Iterator<Item = (String, &'a str)>,
) -> Result<()> {
    let mut head = format!("\n| {column} | Meaning |\n|---|---|\n");
    for (term, meaning) in rows {
        let meaning = one_line(meaning).replace('|', "\\|");
        writeln!(text, "{}| {term} | {meaning} |", std::mem::take(&mut head))?;
    }
    Ok(())
}

fn prose(text: &mut String, comment: &str) -> Result<()> {
    let mut in_list = false;
    for block in blocks(comment) {
        let was_in_list = std::mem::replace(&mut in_list, matches!(block, Block::ListItem(_)));
        if !(was_in_list && in_list) {
            text.push('\n');
        }
        match block {
            Block::Paragraph(it) => writeln!(text, "{}", wrap(&it, WIDTH))?,
            Block::ListItem(it) => writeln!(text, "{}", wrap(&format!("- {it}"), WIDTH))?,
            Block::Code(it) => writeln!(text, "```c\n{it}\n```")?,
        }
    }
    Ok(())
}
