//! Typed access to the TOML in a note. Keys that nobody asks for are ignored.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::str::FromStr;

use tenon_abi::{MANIFEST_MAX_SIZE, Version};
use toml::de::{DeTable, DeValue};

use super::check_nesting;

/// What is wrong with the text of a note.
#[derive(Clone, Debug, PartialEq, Eq, thiserror::Error)]
#[error("{0}")]
pub struct ManifestError(pub(super) String);

/// The line, counted from 1, that holds the byte at `offset`.
pub fn line_of(text: &[u8], offset: usize) -> usize {
    1 + text.iter().take(offset).filter(|&&byte| byte == b'\n').count()
}

pub(super) struct Keys<'a>(DeTable<'a>);

impl<'a> Keys<'a> {
    pub fn parse(bytes: &'a [u8]) -> Result<Self, ManifestError> {
        let fail = |problem| Err(ManifestError(problem));
        if bytes.len() > MANIFEST_MAX_SIZE as usize {
            return fail(format!("it has {} bytes; the limit is {MANIFEST_MAX_SIZE}", bytes.len()));
        }
        let end = bytes.iter().rposition(|&byte| byte != 0).map_or(0, |last| last + 1);
        let line = |offset| line_of(bytes, offset);
        let text = match str::from_utf8(&bytes[..end]) {
            Ok(text) => text,
            Err(error) => return fail(format!("line {} is not UTF-8", line(error.valid_up_to()))),
        };
        if let Err(error) = check_nesting(text) {
            return fail(format!("line {}: {error}", line(error.offset)));
        }
        match DeTable::parse(text) {
            Ok(table) => Ok(Self(table.into_inner())),
            Err(error) => match error.span() {
                Some(at) => fail(format!("line {}: {}", line(at.start), error.message())),
                None => fail(error.message().to_owned()),
            },
        }
    }

    pub fn has(&self, key: &str) -> bool {
        self.0.contains_key(key)
    }

    fn get(&self, key: &str) -> Result<&DeValue<'a>, ManifestError> {
        let value = self.0.get(key).ok_or_else(|| ManifestError(format!("`{key}` is missing")))?;
        Ok(value.get_ref())
    }

    /// A string, parsed as `T`.
    pub fn string<T: FromStr<Err: Display>>(&self, key: &str) -> Result<T, ManifestError> {
        let text = self.get(key)?.as_str().ok_or_else(|| must_be(key, "a string in quotes"))?;
        text.parse().map_err(|error| ManifestError(format!("`{key}` is {text:?}: {error}")))
    }

    pub fn strings(&self, key: &str) -> Result<Vec<String>, ManifestError> {
        let strings = self.get(key)?.as_array().and_then(|items| {
            items.iter().map(|item| Some(item.get_ref().as_str()?.to_owned())).collect()
        });
        strings.ok_or_else(|| must_be(key, "an array of strings"))
    }

    pub fn layouts(&self) -> Result<BTreeMap<Version, String>, ManifestError> {
        let layouts = self.get("layouts")?.as_table().and_then(|table| {
            let pairs = table.iter().map(|(key, value)| {
                Some((key.get_ref().parse().ok()?, value.get_ref().as_str()?.to_owned()))
            });
            pairs.collect()
        });
        layouts.ok_or_else(|| must_be("layouts", r#"a table such as { "1.0" = "FINGERPRINT" }"#))
    }
}

fn must_be(key: &str, what: &str) -> ManifestError {
    ManifestError(format!("`{key}` must be {what}"))
}
