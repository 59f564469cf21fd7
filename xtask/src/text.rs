//! Reading and writing the checkout, and wrapping prose.

use std::fs;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result};

/// The checkout to work on: `TENON_XTASK_ROOT`, with which tests name a copy, or this one.
pub fn root() -> PathBuf {
    let ours = || Path::new(env!("CARGO_MANIFEST_DIR")).with_file_name("");
    std::env::var_os("TENON_XTASK_ROOT").map_or_else(ours, PathBuf::from)
}

/// Reads a file, given from the root of the checkout.
pub fn read(file: &str) -> Result<String> {
    fs::read_to_string(root().join(file)).with_context(|| format!("cannot read {file}"))
}

/// Refills the paragraphs and list items of some Markdown. Fenced code stays as it is.
pub fn wrap(text: &str, width: usize) -> String {
    let mut lines: Vec<String> = Vec::new();
    let (mut fenced, mut open, mut indent) = (false, false, "");
    for line in text.lines() {
        let is_fence = line.starts_with("```");
        fenced ^= is_fence;
        if fenced || is_fence || line.trim().is_empty() {
            lines.push(line.to_owned());
            open = false;
            continue;
        }
        if line.starts_with("- ") || !open {
            indent = if line.starts_with("- ") { "  " } else { "" };
            open = false;
        }
        for word in line.split_whitespace() {
            match lines.last_mut().filter(|_| open) {
                Some(last) if last.len() + 1 + word.len() <= width => last.extend([" ", word]),
                Some(_) => lines.push(format!("{indent}{word}")),
                None => lines.push(word.to_owned()),
            }
            open = true;
        }
    }
    lines.join("\n")
}

/// A file as it should be, given from the root of the checkout.
pub struct File {
    pub path: String,
    pub text: String,
}

impl File {
    pub fn new(path: impl Into<String>, text: String) -> Self {
        Self { path: path.into(), text }
    }

    pub fn is_stale(&self) -> bool {
        read(&self.path).ok().as_ref() != Some(&self.text)
    }

    pub fn write(&self) -> Result<()> {
        let path = root().join(&self.path);
        fs::create_dir_all(path.with_file_name(""))
            .and_then(|()| fs::write(&path, &self.text))
            .with_context(|| format!("cannot write {}", self.path))
    }
}
