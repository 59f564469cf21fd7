//! A plugin's manifest, which is TOML.

use std::collections::BTreeMap;

use tenon_abi::Version;

use super::keys::{Keys, ManifestError};

const MAX_NAME_LENGTH: usize = 32;

/// What a plugin says about itself.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Manifest {
    /// `[a-z0-9][a-z0-9-]*`, at most 32 bytes.
    pub name: String,
    /// The plugin's own version.
    pub version: semver::Version,
    /// The ABI that it was built against.
    pub abi: Version,
    /// The oldest ABI that it can serve: the same major, and no later than `abi`.
    pub abi_min: Version,
    /// Its fingerprint of each ABI version.
    pub layouts: BTreeMap<Version, String>,
    /// The image formats that it loads.
    pub formats: Vec<String>,
    /// The host extensions that it cannot run without.
    pub needs: Vec<String>,
}

/// A manifest of any major version, of which only `abi` is required.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Bootstrap {
    /// The ABI that the plugin was built against.
    pub abi: Version,
    /// The plugin's name, if it has a valid one.
    pub name: Option<String>,
    /// The plugin's own version, if it has a valid one.
    pub version: Option<semver::Version>,
    /// The whole manifest, by the rules of this major version.
    pub manifest: Result<Manifest, ManifestError>,
}

impl Bootstrap {
    /// Reads a note's descriptor. Trailing NULs and unknown keys are ignored.
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        let keys = Keys::parse(bytes)?;
        let abi = keys.string("abi")?;
        Ok(Self {
            abi,
            name: name(&keys).ok(),
            version: keys.string("version").ok(),
            manifest: Manifest::from_keys(&keys, abi),
        })
    }
}

impl Manifest {
    /// Reads a note's descriptor, as [`Bootstrap::parse`] does, and requires every key.
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        Bootstrap::parse(bytes)?.manifest
    }

    fn from_keys(keys: &Keys<'_>, abi: Version) -> Result<Self, ManifestError> {
        let manifest = Self {
            name: name(keys)?,
            version: keys.string("version")?,
            abi,
            abi_min: keys.string("abi-min")?,
            layouts: keys.layouts()?,
            formats: keys.strings("formats")?,
            needs: if keys.has("needs") { keys.strings("needs")? } else { Vec::new() },
        };
        let abi_min = manifest.abi_min;
        if abi_min.major != abi.major || abi_min > abi {
            return Err(ManifestError(format!(
                "`abi-min` is {abi_min}, but must have the major of `abi`, {abi}, and be no later"
            )));
        }
        Ok(manifest)
    }
}

fn name(keys: &Keys<'_>) -> Result<String, ManifestError> {
    let name: String = keys.string("name")?;
    if (1..=MAX_NAME_LENGTH).contains(&name.len())
        && !name.starts_with('-')
        && name.bytes().all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-'))
    {
        return Ok(name);
    }
    Err(ManifestError(format!(
        "`name` is {name:?}: a name matches [a-z0-9][a-z0-9-]* and has at most {MAX_NAME_LENGTH} bytes"
    )))
}
