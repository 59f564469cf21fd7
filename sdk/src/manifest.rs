//! A plugin's manifest, written at compile time.

use std::fmt;

use tenon_abi::{ABI_MAJOR, MANIFEST_MAX_SIZE, NOTE_OWNER, NOTE_TYPE, Version};

pub(crate) const NAME_MAX: usize = 32;
pub(crate) const VERSION_MAX: usize = 127;

/// What the gate reads about a plugin. It displays as the TOML in the plugin's ELF note.
///
/// A value that the gate would refuse stops the build.
///
/// ```
/// # use tenon_sdk::Manifest;
/// const MANIFEST: Manifest = Manifest::new("acme", "2.3.0").formats(&["acme-elf"]);
/// assert!(MANIFEST.to_string().contains("abi-min = \"1.0\""));
/// ```
#[derive(Clone, Copy, Debug)]
pub struct Manifest {
    pub(crate) name: &'static str,
    pub(crate) version: &'static str,
    pub(crate) abi: Version,
    pub(crate) abi_min: Version,
    formats: &'static [&'static str],
    needs: &'static [&'static str],
}

impl Manifest {
    /// A plugin for ABI 1.0, with its name and its own semantic version.
    ///
    /// # Panics
    ///
    /// If the name is not `[a-z0-9][a-z0-9-]*` in at most 32 bytes, or the version is empty, longer
    /// than 127 bytes or has a character that semver does not allow.
    pub const fn new(name: &'static str, version: &'static str) -> Self {
        assert!(
            name.len() <= NAME_MAX && is_word(name, false, b"-"),
            "a plugin's name is [a-z0-9][a-z0-9-]*, in at most 32 bytes"
        );
        assert!(
            version.len() <= VERSION_MAX && is_word(version, true, b".+-"),
            "a plugin's version is a semantic version of at most 127 bytes"
        );
        let first = Version::new(ABI_MAJOR, 0);
        Self { name, version, abi: first, abi_min: first, formats: &[], needs: &[] }
    }

    /// The newest ABI version whose calls the plugin implements. A newer SDK never raises it.
    ///
    /// # Panics
    ///
    /// If this SDK does not know the version, or it is below [`abi_min`](Self::abi_min).
    #[must_use]
    pub const fn abi(mut self, major: u16, minor: u16) -> Self {
        assert!(
            Version::new(major, minor).fingerprint().is_some(),
            "this SDK lacks that ABI version"
        );
        assert!(minor >= self.abi_min.minor, "`abi` is below `abi_min`");
        self.abi = Version::new(major, minor);
        self
    }

    /// The oldest ABI version that the plugin serves.
    ///
    /// # Panics
    ///
    /// If it is of another major, or above [`abi`](Self::abi), which must be set first.
    #[must_use]
    pub const fn abi_min(mut self, major: u16, minor: u16) -> Self {
        assert!(major == ABI_MAJOR && minor <= self.abi.minor, "`abi_min` is above `abi`");
        self.abi_min = Version::new(major, minor);
        self
    }

    /// The image formats that the plugin loads.
    ///
    /// # Panics
    ///
    /// If a name has anything but letters, digits and `._-/`.
    #[must_use]
    pub const fn formats(mut self, formats: &'static [&'static str]) -> Self {
        self.formats = names(formats);
        self
    }

    /// The host extensions without which the plugin cannot run, each as `name/revision`.
    ///
    /// # Panics
    ///
    /// If a name has anything but letters, digits and `._-/`.
    #[must_use]
    pub const fn needs(mut self, extensions: &'static [&'static str]) -> Self {
        self.needs = names(extensions);
        self
    }

    #[doc(hidden)]
    pub const fn note_size(&self) -> usize {
        let length = self.text::<0>().length;
        assert!(length <= MANIFEST_MAX_SIZE as usize, "a manifest has at most 16 KiB");
        length.next_multiple_of(4)
    }

    const fn text<const N: usize>(&self) -> Text<N> {
        let mut text = Text::new(&["name = \"", self.name, "\"\nversion = \"", self.version]);
        text.push("\"\nabi = ").version(self.abi).push("\nabi-min = ").version(self.abi_min);
        text.push("\nlayouts = { ");
        let mut version = self.abi_min;
        while let Some(fingerprint) = version.fingerprint() {
            text.version(version).push(" = \"").push(fingerprint).push("\"");
            if version.minor == self.abi.minor {
                break;
            }
            text.push(", ");
            version.minor += 1;
        }
        text.push(" }\nformats = ")
            .list(self.formats)
            .push("\nneeds = ")
            .list(self.needs)
            .push("\n");
        text
    }
}

impl fmt::Display for Manifest {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let text = self.text::<{ MANIFEST_MAX_SIZE as usize }>();
        f.write_str(&String::from_utf8_lossy(text.bytes.get(..text.length).ok_or(fmt::Error)?))
    }
}

/// A manifest as an ELF note whose descriptor has `N` bytes.
#[derive(Debug)]
#[repr(C, align(4))]
pub struct Note<const N: usize> {
    owner_size: u32,
    descriptor_size: u32,
    kind: u32,
    owner: [u8; (NOTE_OWNER.len() + 1).next_multiple_of(4)],
    descriptor: [u8; N],
}

impl<const N: usize> Note<N> {
    /// `N` is the manifest's `note_size`.
    pub const fn new(manifest: &Manifest) -> Self {
        Self {
            owner_size: NOTE_OWNER.len() as u32 + 1,
            descriptor_size: N as u32,
            kind: NOTE_TYPE,
            owner: zero_padded(NOTE_OWNER),
            descriptor: manifest.text().bytes,
        }
    }
}

pub(crate) const fn zero_padded<const N: usize>(text: &str) -> [u8; N] {
    Text::new(&[text]).bytes
}

/// Keeps the first `N` bytes of what is pushed and counts them all, so `Text<0>` measures.
struct Text<const N: usize> {
    bytes: [u8; N],
    length: usize,
}

impl<const N: usize> Text<N> {
    const fn new(mut parts: &[&str]) -> Self {
        let mut text = Self { bytes: [0; N], length: 0 };
        while let [part, rest @ ..] = parts {
            text.push(part);
            parts = rest;
        }
        text
    }

    const fn byte(&mut self, byte: u8) -> &mut Self {
        if self.length < N {
            self.bytes[self.length] = byte;
        }
        self.length += 1;
        self
    }

    const fn push(&mut self, text: &str) -> &mut Self {
        let mut bytes = text.as_bytes();
        while let [byte, rest @ ..] = bytes {
            self.byte(*byte);
            bytes = rest;
        }
        self
    }

    const fn number(&mut self, number: u16) -> &mut Self {
        if number >= 10 {
            self.number(number / 10);
        }
        self.byte(b'0' + (number % 10) as u8)
    }

    const fn version(&mut self, version: Version) -> &mut Self {
        self.push("\"").number(version.major).push(".").number(version.minor).push("\"")
    }

    const fn list(&mut self, mut items: &[&str]) -> &mut Self {
        self.push("[");
        while let [item, rest @ ..] = items {
            self.push("\"").push(item).push(if rest.is_empty() { "\"" } else { "\", " });
            items = rest;
        }
        self.push("]")
    }
}

const fn names(list: &'static [&'static str]) -> &'static [&'static str] {
    let mut unchecked = list;
    while let [name, rest @ ..] = unchecked {
        assert!(is_word(name, true, b"._-/"), "a format or extension has letters, digits and ._-/");
        unchecked = rest;
    }
    list
}

/// Whether `text` is letters and digits, with `punctuation` anywhere but at its start. Such text
/// needs no escapes in TOML.
const fn is_word(text: &str, capitals: bool, punctuation: &[u8]) -> bool {
    let mut at = 0;
    while at < text.len() {
        let byte = text.as_bytes()[at];
        let mut allowed = byte.is_ascii_alphanumeric() && (capitals || !byte.is_ascii_uppercase());
        let mut marks = punctuation;
        while let [mark, rest @ ..] = marks {
            allowed |= at > 0 && byte == *mark;
            marks = rest;
        }
        if !allowed {
            return false;
        }
        at += 1;
    }
    at > 0
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_manifest_is_the_toml_that_the_gate_reads() {
        let manifest = Manifest::new("acme-2", "2.3.0-RC.1").formats(&["a", "b"]).needs(&["x/1"]);
        let fingerprint = Version::new(1, 0).fingerprint().unwrap();
        let expected = format!(
            "name = \"acme-2\"\nversion = \"2.3.0-RC.1\"\nabi = \"1.0\"\nabi-min = \"1.0\"\n\
             layouts = {{ \"1.0\" = \"{fingerprint}\" }}\nformats = [\"a\", \"b\"]\nneeds = [\"x/1\"]\n"
        );
        assert_eq!(manifest.to_string(), expected);
        assert_eq!(manifest.note_size(), expected.len().next_multiple_of(4));
    }

    #[test]
    fn values_that_the_gate_would_refuse_stop_the_build() {
        let refused: [fn() -> Manifest; 7] = [
            || Manifest::new("", "1.0.0"),
            || Manifest::new("-acme", "1.0.0"),
            || Manifest::new("Acme", "1.0.0"),
            || Manifest::new("a23456789012345678901234567890123", "1.0.0"),
            || Manifest::new("acme", "1.0\"0"),
            || Manifest::new("acme", "1.0.0").abi(1, tenon_abi::ABI_MINOR + 1),
            || Manifest::new("acme", "1.0.0").abi_min(1, 1),
        ];
        for (case, make) in refused.into_iter().enumerate() {
            assert!(std::panic::catch_unwind(make).is_err(), "case {case}");
        }
    }
}
