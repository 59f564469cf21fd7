//! What the gate judges, and what it says.

use std::fmt;
use std::path::{Path, PathBuf};

use tenon_abi::{RegisterFn, Version};
use tenon_formats::plugin::Manifest;

/// A plugin that is linked into the program. It passes the same gate and handshake as a file.
#[derive(Clone, Debug)]
pub struct BuiltIn {
    /// The text of its manifest.
    pub manifest: String,
    /// Its entry point.
    pub register: RegisterFn,
}

/// Where a plugin comes from.
#[derive(Clone, Debug)]
pub enum Source {
    /// A shared object, or what might be one.
    File(PathBuf),
    /// The program itself.
    BuiltIn(BuiltIn),
}

impl Source {
    /// The file, unless it is built in.
    pub fn path(&self) -> Option<&Path> {
        match self {
            Self::File(path) => Some(path),
            Self::BuiltIn(_) => None,
        }
    }
}

impl fmt::Display for Source {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => path.display().fmt(f),
            Self::BuiltIn(_) => f.write_str("built-in"),
        }
    }
}

/// A possible plugin, with the gate's verdict. It displays as `PATH (NAME VERSION)`.
#[derive(Clone, Debug)]
pub struct Candidate {
    /// Where it comes from.
    pub source: Source,
    /// Its name, which even a manifest that is bad or of another major may tell.
    pub name: Option<String>,
    /// Its own version, likewise.
    pub version: Option<semver::Version>,
    /// Its manifest, if it has a valid one for this host's major. An accepted plugin has.
    pub manifest: Option<Manifest>,
    /// The agreed ABI version, or why it is refused or skipped.
    pub verdict: Result<Version, Reason>,
}

impl Candidate {
    /// A source that was turned down before its manifest was read.
    pub(crate) fn unread(source: Source, reason: Reason) -> Self {
        Self { source, name: None, version: None, manifest: None, verdict: Err(reason) }
    }

    /// Whether a host would load it.
    pub fn is_accepted(&self) -> bool {
        self.verdict.is_ok()
    }

    /// Whether something is wrong with it. One that is neither accepted nor refused is skipped.
    pub fn is_refused(&self) -> bool {
        self.verdict.as_ref().is_err_and(|reason| !reason.code.is_skip())
    }
}

impl fmt::Display for Candidate {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, &self.version) {
            (Some(name), Some(version)) => write!(f, "{} ({name} {version})", self.source),
            (Some(name), None) => write!(f, "{} ({name})", self.source),
            (None, _) => self.source.fmt(f),
        }
    }
}

/// Why a candidate is not accepted. It displays as `MESSAGE; ADVICE`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Reason {
    /// The kind of reason.
    pub code: Code,
    /// What is the matter, as a phrase that follows the plugin's name.
    pub message: String,
    /// What to do about it.
    pub advice: Option<String>,
}

impl Reason {
    pub(crate) fn new(code: Code, message: impl Into<String>) -> Self {
        Self { code, message: message.into(), advice: None }
    }

    pub(crate) fn advise(self, advice: impl Into<String>) -> Self {
        Self { advice: Some(advice.into()), ..self }
    }
}

impl fmt::Display for Reason {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)?;
        self.advice.iter().try_for_each(|advice| write!(f, "; {advice}"))
    }
}

impl std::error::Error for Reason {}

/// The kinds of reason, which are the same in every release.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Code {
    /// It is not a shared object with a manifest.
    NotAPlugin,
    /// It is truncated, contradicts itself, or cannot be read.
    Damaged,
    /// Its manifest is too large or malformed.
    BadManifest,
    /// It does not export the entry point.
    NoEntryPoint,
    /// It is for another major version.
    AbiMajor,
    /// It needs a later minor version than the host has.
    HostTooOld,
    /// Its ABI is below the policy's `abi-min`.
    PluginTooOld,
    /// No version in common has the same fingerprint on both sides.
    Layout,
    /// It needs an extension that the host lacks.
    MissingFeature,
    /// The policy does not allow its name or version.
    Policy,
    /// Skipped: it is for another processor.
    WrongMachine,
    /// Skipped: an earlier plugin has its name.
    Shadowed,
    /// Skipped: the policy or its file name turns it off.
    Disabled,
    /// Skipped: it is another file's debug information.
    DebugFile,
}

impl Code {
    /// Whether the verdict is "skipped", which is no fault, and not "refused".
    pub fn is_skip(self) -> bool {
        matches!(self, Self::WrongMachine | Self::Shadowed | Self::Disabled | Self::DebugFile)
    }

    /// The code as JSON spells it.
    pub fn name(self) -> &'static str {
        match self {
            Self::NotAPlugin => "not-a-plugin",
            Self::Damaged => "damaged",
            Self::BadManifest => "bad-manifest",
            Self::NoEntryPoint => "no-entry-point",
            Self::AbiMajor => "abi-major",
            Self::HostTooOld => "host-too-old",
            Self::PluginTooOld => "plugin-too-old",
            Self::Layout => "layout",
            Self::MissingFeature => "missing-feature",
            Self::Policy => "policy",
            Self::WrongMachine => "wrong-machine",
            Self::Shadowed => "shadowed",
            Self::Disabled => "disabled",
            Self::DebugFile => "debug-file",
        }
    }
}
