//! The policy file, which is TOML.

use std::collections::BTreeMap;

use serde::de::Error;
use serde::{Deserialize, Deserializer};
use tenon_abi::Version;
use tenon_formats::plugin::{check_nesting, line_of};
use toml::de::DeTable;

use super::range::Range;

pub const MAX_SIZE: usize = 256 << 10;

/// One file.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, rename_all = "kebab-case")]
pub struct Rules {
    #[serde(deserialize_with = "abi_version")]
    pub abi_min: Option<Version>,
    pub default: Unnamed,
    pub plugins: BTreeMap<String, Rule>,
    /// Valid, but more often left by a failed write than meant.
    #[serde(skip)]
    pub is_blank: bool,
}

/// What happens to a plugin that the file does not name.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Unnamed {
    #[default]
    Allow,
    Deny,
}

/// One `[plugins.NAME]` table.
#[derive(Clone, Debug, Default, Deserialize)]
#[serde(default, deny_unknown_fields, expecting = "a table such as [plugins.cuda]")]
pub struct Rule {
    pub version: Option<Range>,
    pub deny: Vec<Range>,
    pub reason: Option<String>,
    pub enabled: Option<bool>,
}

impl Rule {
    /// The site's reason on one line, to end a message with.
    pub fn because(&self) -> String {
        let words: Vec<_> = self.reason.iter().flat_map(|it| it.split_whitespace()).collect();
        if words.is_empty() { String::new() } else { format!(" ({})", words.join(" ")) }
    }
}

fn abi_version<'de, D: Deserializer<'de>>(input: D) -> Result<Option<Version>, D::Error> {
    let text = String::deserialize(input)?;
    text.parse().map(Some).map_err(|error| D::Error::custom(format!("{text:?}: {error}")))
}

impl Rules {
    /// Fails with the line, if there is one, and what is wrong there.
    pub fn parse(bytes: &[u8]) -> Result<Self, (Option<usize>, String)> {
        if bytes.len() > MAX_SIZE {
            return Err((None, format!("it is larger than the limit of {} KiB", MAX_SIZE >> 10)));
        }
        if matches!(bytes, [0xff, 0xfe, ..] | [0xfe, 0xff, ..] | [_, 0, ..] | [0, ..]) {
            return Err((None, "it is UTF-16 or binary; save it as UTF-8".into()));
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let line = |offset| Some(line_of(bytes, offset));
        let located = |error: toml::de::Error| {
            let message = error.message().replace("unknown field", "unknown key");
            let message = message.replace("unknown variant", "unknown value");
            (error.span().and_then(|span| line(span.start)), message)
        };
        let text = str::from_utf8(bytes)
            .map_err(|error| (line(error.valid_up_to()), "not UTF-8; save it as UTF-8".into()))?;
        check_nesting(text).map_err(|error| (line(error.offset), error.to_string()))?;
        let mut table = DeTable::parse(text).map_err(located)?;

        // Before the other keys, which a later schema may have changed.
        if let Some(schema) = table.get_mut().remove("schema")
            && schema.get_ref().as_integer().is_none_or(|number| number.as_str() != "1")
        {
            let message = "this runtime reads only `schema = 1`".into();
            return Err((line(schema.span().start), message));
        }
        let rules = Self::deserialize(toml::de::Deserializer::from(table)).map_err(located)?;
        Ok(Self { is_blank: text.trim().is_empty(), ..rules })
    }
}

/// The start of a line, to end a message with. All but plain ASCII is escaped, since the fault is
/// often a character that cannot be seen, such as a no-break space.
pub fn quote(bytes: &[u8], line: usize) -> String {
    let text = bytes.split(|&byte| byte == b'\n').nth(line - 1).unwrap_or_default();
    let text = String::from_utf8_lossy(text.trim_ascii());
    let mut shown = String::new();
    for c in text.trim_start_matches('\u{feff}').chars().take(80) {
        if matches!(c, ' '..='~') { shown.push(c) } else { shown.extend(c.escape_default()) }
    }
    format!("; line {line} is: {shown}")
}
