//! The reference for the C API: a page in docs/, and the man pages.

mod man;
mod markdown;
mod prose;

use anyhow::Result;
use tenon_abi::Version;
use tenon_formats::snapshot::{Item, Signature, Snapshot, Type, declare};

use self::prose::Header;
use crate::describe::Declaration;
use crate::plugin_abi::PluginAbi;
use crate::runtime_api::{RuntimeApi, since};
use crate::text::File;

/// What both forms of the reference are written from.
struct Reference<'a> {
    api: &'a RuntimeApi,
    plugin: &'a PluginAbi,
    /// The C API's snapshots.
    minors: &'a [Snapshot],
    header: Header,
}

pub fn files(api: &RuntimeApi, plugin: &PluginAbi, minors: &[Snapshot]) -> Result<Vec<File>> {
    let reference = Reference { api, plugin, minors, header: Header::read()? };
    let mut files = vec![File::new("docs/c-api.md", markdown::page(&reference)?)];
    files.extend(man::pages(&reference));
    Ok(files)
}

impl<'a> Reference<'a> {
    fn since(&self, function: &Declaration) -> Version {
        since(self.minors, &function.name).expect("the newest snapshot has every function")
    }

    /// The constants that the ABI declares beside `tenon_status`.
    fn statuses(&self) -> impl Iterator<Item = &'a Declaration> {
        let has_status = |all: &&Vec<Declaration>| all.iter().any(|it| it.name == "tenon_status");
        let parts = self.plugin.parts.iter().map(|part| &part.declarations);
        parts.filter(has_status).flatten().filter(|it| matches!(it.item, Item::Constant { .. }))
    }

    /// The types and constants of either header that some functions need, directly or through
    /// other types. Statuses and errors are left out, since every function needs them.
    fn needed_by(&self, functions: &[Declaration]) -> Vec<&'a Declaration> {
        let common: Vec<_> = self.statuses().map(|it| it.name.as_str()).collect();
        let mut others: Vec<_> = (self.plugin.declarations().chain(&self.api.types.declarations))
            .filter(|it| !matches!(it.item, Item::Function(_) | Item::Handle))
            .filter(|it| !["tenon_status", "tenon_error"].contains(&&*it.name))
            .filter(|it| !common.contains(&&*it.name))
            .collect();
        let mut needed = Vec::new();
        let mut texts: Vec<_> = functions.iter().map(full_text).collect();
        while let Some(text) = texts.pop() {
            for found in others.extract_if(.., |it| mentions(&text, &it.name)) {
                if !matches!(found.item, Item::Constant { .. }) {
                    texts.push(full_text(found));
                }
                needed.push(found.name.as_str());
            }
        }
        let all = self.plugin.declarations().chain(&self.api.types.declarations);
        all.filter(|it| needed.contains(&&*it.name)).collect()
    }
}

/// A declaration's C and all of its comments.
fn full_text(it: &Declaration) -> String {
    let fields = fields(it).map(|(field, comment)| format!("{field} {comment}"));
    [code(it, usize::MAX), it.comment.clone()]
        .into_iter()
        .chain(fields)
        .collect::<Vec<_>>()
        .join(" ")
}

/// Whether a text has the name, or a family such as `TENON_CAP_*` that includes it.
fn mentions(text: &str, name: &str) -> bool {
    let words = text.split(|c: char| !c.is_alphanumeric() && c != '_' && c != '*');
    words.map(|word| word.trim_start_matches('*')).any(|word| match word.strip_suffix('*') {
        Some(family) => family.ends_with('_') && name.starts_with(family),
        None => word == name,
    })
}

/// A declaration in C, without a struct's fields, broken after commas to fit in `width` columns.
fn code(Declaration { name, item, .. }: &Declaration, width: usize) -> String {
    let typedef = |it: &Signature| format!("typedef {}", it.prototype(&format!("(*{name})")));
    let whole = match item {
        Item::Function(it) => it.prototype(name),
        Item::Alias { ty: Type::Function(it) } => typedef(it),
        Item::Alias { ty: Type::Data(ty) } => format!("typedef {}", declare(ty, name)),
        Item::Handle | Item::Struct(_) => format!("typedef struct {name} {name}"),
        Item::Constant { value } => return format!("#define {name} {value}"),
    } + ";";
    let mut lines = vec![String::new()];
    for piece in whole.split_inclusive(", ") {
        match lines.last_mut() {
            Some(line) if line.is_empty() || line.len() + piece.len() <= width => *line += piece,
            _ => lines.push(format!("        {piece}")),
        }
    }
    lines.iter().map(|line| line.trim_end()).collect::<Vec<_>>().join("\n")
}

/// Each field of a struct in C, with its comment.
fn fields(it: &Declaration) -> impl Iterator<Item = (String, &str)> {
    let fields = if let Item::Struct(layout) = &it.item { &layout.fields[..] } else { &[] };
    fields.iter().zip(&it.field_comments).map(|(field, comment)| {
        let declared = match &field.ty {
            Type::Data(ty) => declare(ty, &field.name),
            Type::Function(it) => it.prototype(&format!("(*{})", field.name)),
        };
        (declared, comment.as_str())
    })
}

fn one_line(text: &str) -> String {
    text.split_whitespace().collect::<Vec<_>>().join(" ")
}
