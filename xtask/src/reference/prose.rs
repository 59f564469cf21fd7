//! Reads the comments that the header's template holds: the introduction, and the macros.

use anyhow::{Context, Result};

use super::one_line;
use crate::text::read;

const TEMPLATE: &str = "xtask/templates/runtime.h.in";

/// A piece of a comment. Text has its code in backticks.
pub enum Block {
    Paragraph(String),
    ListItem(String),
    Code(String),
}

/// Splits a comment, given without its `//`, in which code is indented by four spaces.
pub fn blocks(comment: &str) -> Vec<Block> {
    let mut blocks = Vec::new();
    for paragraph in comment.trim_matches('\n').split("\n\n").filter(|it| !it.is_empty()) {
        if paragraph.starts_with("    ") {
            let lines = paragraph.lines().map(|line| line.strip_prefix("    ").unwrap_or(line));
            let code = lines.collect::<Vec<_>>().join("\n");
            match blocks.last_mut() {
                Some(Block::Code(earlier)) => earlier.extend(["\n\n", &code]),
                _ => blocks.push(Block::Code(code)),
            }
        } else if let Some(list) = paragraph.strip_prefix("- ") {
            blocks.extend(list.split("\n- ").map(|item| Block::ListItem(one_line(item))));
        } else {
            blocks.push(Block::Paragraph(one_line(paragraph)));
        }
    }
    blocks
}

/// Macros or inline functions that share a comment.
pub struct Helper {
    /// Each as it is used, such as `TENON_INIT(error)`.
    pub forms: Vec<String>,
    pub comment: String,
}

/// The helpers under one heading of the header.
pub struct Section {
    pub title: String,
    pub introduction: String,
    pub helpers: Vec<Helper>,
}

pub struct Header {
    pub introduction: String,
    pub sections: Vec<Section>,
}

impl Header {
    pub fn read() -> Result<Self> {
        let template = read(TEMPLATE)?;
        let lacks = |what| format!("{TEMPLATE} lacks {what}");
        let (top, _) = template.split_once("// Written by").context(lacks("its origin"))?;
        let sections = template.split("\n// ---- ").skip(1).map(section);
        let sections = sections.filter(|section| !section.helpers.is_empty()).collect();
        Ok(Self { introduction: uncomment(top), sections })
    }
}

fn uncomment(text: &str) -> String {
    let lines = text.lines().filter_map(|line| line.strip_prefix("//"));
    lines.map(|line| line.strip_prefix(' ').unwrap_or(line)).collect::<Vec<_>>().join("\n")
}

fn section(text: &str) -> Section {
    let (head, body) = text.split_once("\n\n").unwrap_or((text, ""));
    let title = head.lines().next().unwrap_or_default().trim_end_matches(['-', ' ']).to_owned();
    let mut helpers: Vec<Helper> = Vec::new();
    let (mut lines, mut comment) = (body.lines(), String::new());
    while let Some(line) = lines.next() {
        if line.starts_with("//") {
            comment.extend([line, "\n"]);
        }
        let form = if let Some(rest) = line.strip_prefix("#define ") {
            let name = rest.split(['(', ' ']).next().unwrap_or_default();
            // A name that ends in `_` is private to the header.
            if name.ends_with('_') {
                continue;
            }
            let has_parameters = rest[name.len()..].starts_with('(');
            let end = rest.find(')').filter(|_| has_parameters).map_or(name.len(), |at| at + 1);
            rest[..end].to_owned()
        } else if let Some(rest) = line.strip_prefix("static inline ") {
            let mut prototype = rest.to_owned();
            while !prototype.ends_with('{') {
                prototype += lines.next().unwrap_or("{");
            }
            one_line(prototype.trim_end_matches('{'))
        } else {
            continue;
        };
        match (uncomment(&std::mem::take(&mut comment)), helpers.last_mut()) {
            (comment, Some(last)) if comment.is_empty() => last.forms.push(form),
            (comment, _) => helpers.push(Helper { forms: vec![form], comment }),
        }
    }
    Section { title, introduction: uncomment(head), helpers }
}
