//! The note by which `libtenon.so` tells what it offers to plugins, without being loaded.

use std::collections::BTreeMap;

use tenon_abi::{NOTE_OWNER, Version};

use super::keys::{Keys, ManifestError};

/// The type of the runtime's note. Its owner is that of a manifest.
pub const RUNTIME_NOTE_TYPE: u32 = 2;

/// The host extensions that this runtime provides, each as `name/revision`.
pub const HOST_EXTENSIONS: &[&str] = &["foreign-ranges/1"];

/// What a runtime offers to plugins.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct RuntimeInfo {
    /// Its newest ABI version.
    pub abi: Version,
    /// Its fingerprint of each ABI version, as far as they are known.
    pub layouts: BTreeMap<Version, String>,
    /// The host extensions that it provides.
    pub extensions: Vec<String>,
}

impl RuntimeInfo {
    /// A runtime of version `abi`, with this one's extensions and the fingerprints known here.
    pub fn at(abi: Version) -> Self {
        let layouts = (0..=abi.minor)
            .map(|minor| Version::new(abi.major, minor))
            .map_while(|version| Some((version, version.fingerprint()?.to_owned())))
            .collect();
        Self { abi, layouts, extensions: HOST_EXTENSIONS.iter().map(|&name| name.into()).collect() }
    }

    /// Reads a note's descriptor, which has the limits of a manifest.
    pub fn parse(bytes: &[u8]) -> Result<Self, ManifestError> {
        let keys = Keys::parse(bytes)?;
        Ok(Self {
            abi: keys.string("abi")?,
            layouts: keys.layouts()?,
            extensions: keys.strings("extensions")?,
        })
    }
}

/// This runtime's ELF note, made at compile time. The library that is the runtime holds it so:
///
/// ```
/// # use tenon_formats::plugin::RuntimeNote;
/// #[used]
/// #[unsafe(link_section = ".note.tenon")]
/// static NOTE: RuntimeNote = RuntimeNote::CURRENT;
/// ```
#[repr(C)]
#[derive(Debug)]
pub struct RuntimeNote {
    owner_size: u32,
    text_size: u32,
    kind: u32,
    owner: [u8; 8],
    text: [u8; TEXT_SIZE],
}

const TEXT_SIZE: usize = describe::<1024>().length.next_multiple_of(4);

impl RuntimeNote {
    /// Describes [`Version::CURRENT`] and [`HOST_EXTENSIONS`].
    pub const CURRENT: Self = Self {
        owner_size: NOTE_OWNER.len() as u32 + 1,
        text_size: TEXT_SIZE as u32,
        kind: RUNTIME_NOTE_TYPE,
        owner: Text::EMPTY.push(NOTE_OWNER).bytes,
        text: describe().bytes,
    };
}

const fn describe<const N: usize>() -> Text<N> {
    let abi = Version::CURRENT;
    let mut text = Text::EMPTY.push("abi = ").version(abi).push("\nextensions = [");
    let mut index = 0;
    while index < HOST_EXTENSIONS.len() {
        text = text.push("\"").push(HOST_EXTENSIONS[index]).push("\",");
        index += 1;
    }
    text = text.push("]\n[layouts]\n");
    let mut version = Version::new(abi.major, 0);
    while let Some(fingerprint) = version.fingerprint() {
        text = text.version(version).push(" = \"").push(fingerprint).push("\"\n");
        version.minor += 1;
    }
    text
}

/// Text padded with NULs, since `format!` does not work in a constant.
struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Text<N> {
    const EMPTY: Self = Self { bytes: [0; N], length: 0 };

    const fn push(mut self, text: &str) -> Self {
        let (_, free) = self.bytes.split_at_mut(self.length);
        free.split_at_mut(text.len()).0.copy_from_slice(text.as_bytes());
        self.length += text.len();
        self
    }

    const fn number(mut self, number: u16) -> Self {
        if number >= 10 {
            self = self.number(number / 10);
        }
        self.bytes[self.length] = b'0' + (number % 10) as u8;
        self.length += 1;
        self
    }

    const fn version(self, version: Version) -> Self {
        self.push("\"").number(version.major).push(".").number(version.minor).push("\"")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_note_reads_back_as_this_runtime() {
        let read = RuntimeInfo::parse(&RuntimeNote::CURRENT.text).unwrap();
        assert_eq!(read, RuntimeInfo::at(Version::CURRENT));
        assert_eq!(read.layouts.len(), usize::from(Version::CURRENT.minor) + 1);
    }
}
