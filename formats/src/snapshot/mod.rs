//! Snapshots: one version of a C interface as data, from which changes to it are judged.

mod diff;
#[cfg(test)]
mod tests;

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;

use serde::{Deserialize, Serialize};
use tenon_abi::Version;

pub use diff::{Bump, Change, Kind, diff};

/// The version of the file format, which is the `schema` of a snapshot.
pub const SCHEMA: u32 = 1;
/// The most bytes that a snapshot may have.
pub const MAX_SIZE: usize = 1 << 20;
/// The most bytes in the name of a declaration or a field.
pub const MAX_NAME: usize = 256;

/// Everything that a binary built against one version of an interface depends on.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Snapshot {
    /// Always [`SCHEMA`].
    pub schema: u32,
    /// `plugin` for `tenon/plugin.h`, or `runtime` for `tenon/runtime.h`.
    pub interface: String,
    /// The interface's version.
    #[serde(with = "version_text")]
    pub version: Version,
    /// What a manifest's `layouts` gives for this version. Only the plugin ABI has one.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub fingerprint: Option<String>,
    /// The declarations, by their names in C.
    pub items: BTreeMap<String, Item>,
}

/// One declaration.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "kebab-case")]
pub enum Item {
    /// A macro.
    Constant {
        /// Its value, as C spells it.
        value: String,
    },
    /// An incomplete struct.
    Handle,
    /// A `typedef`.
    Alias {
        /// The type that it stands for.
        #[serde(rename = "type")]
        ty: Type,
    },
    /// An exported function.
    Function(Signature),
    /// A struct with fields.
    Struct(Struct),
}

/// The layout of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Struct {
    /// Its size in bytes.
    pub size: u32,
    /// Its alignment in bytes.
    pub alignment: u32,
    /// Whether the other side is told its length, by a `size` or a stride, so that it may grow.
    pub growable: bool,
    /// Its fields, in order.
    pub fields: Vec<Field>,
}

/// A field of a struct.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Field {
    /// Its name.
    pub name: String,
    /// Where it starts, in bytes.
    pub offset: u32,
    /// The bytes that it takes.
    pub size: u32,
    /// Its type.
    #[serde(rename = "type")]
    pub ty: Type,
}

/// The type of a field or an alias.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Type {
    /// Data, as C spells it: `const char *`, `uint64_t[3]`.
    Data(String),
    /// A pointer to a function.
    Function(Signature),
}

/// What a function takes and returns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Signature {
    /// The result's type, as C spells it.
    pub returns: String,
    /// Each parameter's type and name. The names tell when two of one type have changed places.
    pub parameters: Vec<Parameter>,
}

/// A parameter of a function.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Parameter {
    /// Its name.
    pub name: String,
    /// Its type, as C spells it.
    #[serde(rename = "type")]
    pub ty: String,
}

/// Why some bytes are not a snapshot.
#[derive(Debug, thiserror::Error)]
#[non_exhaustive]
pub enum Error {
    /// There are more than [`MAX_SIZE`] bytes.
    #[error("not a snapshot: larger than {MAX_SIZE} bytes")]
    TooLarge,
    /// The file is of a format that a later release introduced.
    #[error("the snapshot has schema {0}, and this release reads schema {SCHEMA}")]
    Schema(u32),
    /// The JSON is malformed, or is of another shape.
    #[error("not a snapshot: {0}")]
    Malformed(String),
}

impl Snapshot {
    /// Reads a snapshot from JSON. Unknown keys are ignored.
    pub fn parse(bytes: &[u8]) -> Result<Self, Error> {
        #[derive(Deserialize)]
        struct Head {
            schema: u32,
        }

        if bytes.len() > MAX_SIZE {
            return Err(Error::TooLarge);
        }
        let bytes = bytes.strip_prefix("\u{feff}".as_bytes()).unwrap_or(bytes);
        let malformed = |error: serde_json::Error| Error::Malformed(error.to_string());
        match serde_json::from_slice::<Head>(bytes).map_err(malformed)?.schema {
            SCHEMA => serde_json::from_slice::<Self>(bytes).map_err(malformed)?.with_sound_names(),
            other => Err(Error::Schema(other)),
        }
    }

    /// Each change repeats its item's name, and each field is compared with its namesake. So a long
    /// name or a repeated one would make a diff quadratic.
    fn with_sound_names(self) -> Result<Self, Error> {
        let short = |name: &str| match name.len() {
            ..=MAX_NAME => Ok(()),
            _ => Err(Error::Malformed(format!("`{name:.40}...` is longer than {MAX_NAME} bytes"))),
        };
        for (name, item) in &self.items {
            short(name)?;
            let Item::Struct(Struct { fields, .. }) = item else { continue };
            let mut seen = BTreeSet::new();
            for Field { name: field, .. } in fields {
                short(field)?;
                if !seen.insert(field) {
                    return Err(Error::Malformed(format!("`{name}` has two fields `{field}`")));
                }
            }
        }
        Ok(self)
    }
}

/// Declares `name` as C does: `const char *name`, `uint64_t name[3]`.
pub fn declare(ty: &str, name: &str) -> String {
    let (base, lengths) = ty.split_at(ty.find('[').unwrap_or(ty.len()));
    let gap = if base.ends_with('*') { "" } else { " " };
    format!("{base}{gap}{name}{lengths}")
}

impl Signature {
    /// The prototype of a function of this signature called `name`.
    pub fn prototype(&self, name: &str) -> String {
        let parameters: Vec<_> = self.parameters.iter().map(|p| declare(&p.ty, &p.name)).collect();
        let list = if parameters.is_empty() { "void".to_owned() } else { parameters.join(", ") };
        format!("{}({list})", declare(&self.returns, name))
    }
}

impl fmt::Display for Type {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Data(spelling) => f.write_str(spelling),
            Self::Function(signature) => f.write_str(&signature.prototype("(*)")),
        }
    }
}

mod version_text {
    use serde::{Deserialize, Deserializer, Serializer, de};
    use tenon_abi::Version;

    pub fn serialize<S: Serializer>(version: &Version, to: S) -> Result<S::Ok, S::Error> {
        to.collect_str(version)
    }

    pub fn deserialize<'de, D: Deserializer<'de>>(from: D) -> Result<Version, D::Error> {
        String::deserialize(from)?.parse().map_err(de::Error::custom)
    }
}
