//! The file in which a user accepts known failures, each with its reason.
//!
//! ```toml
//! schema = 1
//!
//! [[waiver]]
//! rule = "POOL-05"    # or: check = "ID"
//! reason = "the driver cannot query a stream before 2.4"
//! ```

use std::collections::BTreeMap;
use std::fmt;

use serde::Deserialize;
use tenon_formats::plugin::{check_nesting, pasted_character};
use toml::Spanned;

/// The most bytes in a waiver file.
pub const MAX_SIZE: usize = 256 << 10;

const SCHEMA: i64 = 1;

/// One accepted failure.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Waiver {
    /// What may fail.
    pub scope: Scope,
    /// Why that is accepted. Never blank.
    pub reason: String,
    /// The line that names the scope, from 1.
    pub line: usize,
}

/// What a waiver covers.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum Scope {
    /// Whatever goes wrong in the check with this id, which is in lower case.
    Check(String),
    /// Whatever is blamed on the rule with this id, which is in upper case.
    Rule(String),
}

impl fmt::Display for Scope {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Check(id) => write!(f, "check `{id}`"),
            Self::Rule(id) => write!(f, "rule `{id}`"),
        }
    }
}

/// A fault in a waiver file.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("line {line}: {message}")]
pub struct Error {
    /// Where it is, from 1.
    pub line: usize,
    /// What is wrong.
    pub message: String,
}

/// Read first, since another schema may have other keys.
#[derive(Deserialize)]
struct Head {
    schema: Option<Spanned<toml::Value>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Document {
    #[serde(rename = "schema")]
    _schema: Option<i64>,
    #[serde(default)]
    waiver: Vec<Spanned<Table>>,
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields, expecting = "a [[waiver]] table")]
struct Table {
    check: Option<Spanned<String>>,
    rule: Option<Spanned<String>>,
    reason: Option<Spanned<String>>,
}

/// Reads a waiver file. Whether its checks and rules exist is decided by the runner.
pub fn parse(bytes: &[u8]) -> Result<Vec<Waiver>, Error> {
    if bytes.len() > MAX_SIZE {
        let message = format!("the file is larger than {} KiB", MAX_SIZE >> 10);
        return Err(Error { line: 1, message });
    }
    let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
    let line_ends: Vec<_> = (0..bytes.len()).filter(|&at| bytes[at] == b'\n').collect();
    let line = |offset: usize| 1 + line_ends.partition_point(|&end| end < offset);
    let fault = |offset, message: &str| {
        let line = line(offset);
        Error { line, message: message.to_owned() + &pasted_character(bytes, line) }
    };
    let toml_fault = |e: toml::de::Error| fault(e.span().map_or(0, |span| span.start), e.message());

    let text = str::from_utf8(bytes)
        .map_err(|error| fault(error.valid_up_to(), "this is not UTF-8; save the file as UTF-8"))?;
    check_nesting(text).map_err(|error| fault(error.offset, &error.to_string()))?;
    let head: Head = toml::from_str(text).map_err(toml_fault)?;
    if let Some(schema) = head.schema.filter(|schema| schema.get_ref().as_integer() != Some(SCHEMA))
    {
        let written = text.get(schema.span()).unwrap_or_default();
        let message =
            format!("schema {written} is not known; this tenon reads `schema = {SCHEMA}`");
        return Err(fault(schema.span().start, &message));
    }

    let mut first_lines = BTreeMap::new();
    let tables = toml::from_str::<Document>(text).map_err(toml_fault)?.waiver;
    let waivers = tables.into_iter().map(|table| {
        let start = table.span().start;
        let Table { check, rule, reason } = table.into_inner();
        let (scope, at) = match (check, rule) {
            (Some(id), None) => (Scope::Check(id.get_ref().trim().to_lowercase()), id.span().start),
            (None, Some(id)) => (Scope::Rule(id.get_ref().trim().to_uppercase()), id.span().start),
            _ => return Err(fault(start, "a waiver needs either `check` or `rule`, and not both")),
        };
        let (Scope::Check(id) | Scope::Rule(id)) = &scope;
        if !id.is_ascii() {
            return Err(fault(at, &format!("there is no {scope}")));
        }
        let Some(reason) = reason.filter(|reason| !reason.get_ref().trim().is_empty()) else {
            return Err(fault(start, &format!("the waiver of {scope} needs a `reason`")));
        };
        if let Some(first) = first_lines.insert(scope.clone(), line(at)) {
            return Err(fault(at, &format!("{scope} is already waived on line {first}")));
        }
        Ok(Waiver { scope, reason: reason.get_ref().trim().replace("\r\n", "\n"), line: line(at) })
    });
    waivers.collect()
}

#[cfg(test)]
mod tests;
