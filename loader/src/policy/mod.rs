//! The site's policy. Every file applies in full, so adding one can only tighten it.

mod parse;
mod range;

use std::collections::BTreeSet;
use std::io::{ErrorKind, Read};
use std::path::{Path, PathBuf};
use std::{fmt, fs};

use tenon_abi::Version;
use tenon_formats::plugin::{FileError, Manifest, open_regular, pasted_character};

use self::parse::{MAX_SIZE, Rules, Unnamed, quote};
use crate::{Candidate, Code, Reason};

/// Which plugins a site allows. The default allows all.
#[derive(Clone, Debug, Default)]
pub struct Policy {
    files: Vec<(PathBuf, Rules)>,
}

/// A policy file cannot be read or parsed.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct PolicyError {
    /// The file.
    pub path: PathBuf,
    /// The line at fault, counted from 1, unless the fault is the whole file's.
    pub line: Option<usize>,
    /// What is wrong.
    pub message: String,
}

impl fmt::Display for PolicyError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let (path, message) = (self.path.display(), &self.message);
        match self.line {
            Some(line) => write!(f, "{path}:{line}: bad policy: {message}"),
            None => write!(f, "{path}: bad policy: {message}"),
        }
    }
}

impl std::error::Error for PolicyError {}

impl Policy {
    /// Adds the rules in a file, which must exist.
    pub fn add_file(&mut self, path: &Path) -> Result<(), PolicyError> {
        let mut bytes = Vec::new();
        open_regular(path)
            .and_then(|(file, _)| Ok(file.take(MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?))
            .map_err(|error: FileError| PolicyError {
                path: path.to_owned(),
                line: None,
                message: format!("it {error}"),
            })?;
        self.add_text(path, &bytes)
    }

    /// A file that may be there but cannot be seen is an error, or a site would fail open.
    pub(crate) fn add_file_if_present(&mut self, path: &Path) -> Result<(), PolicyError> {
        match fs::symlink_metadata(path).map_err(|error| error.kind()) {
            Err(ErrorKind::NotFound | ErrorKind::NotADirectory) => {}
            _ => return self.add_file(path),
        }
        let Some(link) = path.ancestors().find(|it| it.is_symlink() && !it.exists()) else {
            return Ok(());
        };
        let target = link.read_link().unwrap_or_default();
        let message = format!("{} is a dangling link to {}", link.display(), target.display());
        Err(PolicyError { path: path.to_owned(), line: None, message })
    }

    /// Adds the rules in `bytes`. Messages name them by `path`.
    pub fn add_text(&mut self, path: &Path, bytes: &[u8]) -> Result<(), PolicyError> {
        let path = path.to_owned();
        match Rules::parse(bytes) {
            Ok(rules) => self.files.push((path, rules)),
            Err((line, message)) => {
                let context = |line| pasted_character(bytes, line) + &quote(bytes, line);
                let message = message + &line.map(context).unwrap_or_default();
                return Err(PolicyError { path, line, message });
            }
        }
        Ok(())
    }

    /// The files that apply.
    pub fn files(&self) -> impl Iterator<Item = &Path> {
        self.files.iter().map(|(path, _)| &**path)
    }

    /// A warning for each empty file, and each name that none of `candidates` has.
    pub fn warnings<'a>(&self, candidates: impl IntoIterator<Item = &'a Candidate>) -> Vec<String> {
        let present: BTreeSet<_> = candidates.into_iter().flat_map(|it| &it.name).collect();
        let mut warnings = Vec::new();
        for (path, rules) in &self.files {
            if rules.is_blank {
                warnings.push(format!("{} is empty, so it allows everything", path.display()));
            }
            for name in rules.plugins.keys().filter(|name| !present.contains(name)) {
                let (path, pasted) = (path.display(), pasted_character(name.as_bytes(), 1));
                warnings.push(format!("{path} names {name:?}, which matches no plugin{pasted}"));
            }
        }
        warnings
    }

    pub(crate) fn check_enabled(&self, name: &str) -> Result<(), Reason> {
        for (path, rules) in &self.files {
            if let Some(rule) = rules.plugins.get(name).filter(|rule| rule.enabled == Some(false)) {
                let message = format!("is disabled by {}{}", path.display(), rule.because());
                return Err(Reason::new(Code::Disabled, message));
            }
        }
        Ok(())
    }

    pub(crate) fn check(
        &self,
        manifest: &Manifest,
        agreed: Version,
        host: Version,
    ) -> Result<(), Reason> {
        self.files.iter().try_for_each(|(path, rules)| {
            rules.check_abi(path, manifest, agreed, host)?;
            rules.check_version(path, manifest)
        })
    }
}

impl Rules {
    fn check_abi(
        &self,
        path: &Path,
        Manifest { name, abi, .. }: &Manifest,
        agreed: Version,
        host: Version,
    ) -> Result<(), Reason> {
        let Some(least) = self.abi_min.filter(|&least| agreed < least) else { return Ok(()) };
        let demand = format!("{} requires {least} or later", path.display());
        Err(if *abi >= least && host < least {
            Reason::new(
                Code::HostTooOld,
                format!("would run at this runtime's ABI {host}; {demand}"),
            )
            .advise("upgrade the runtime")
        } else {
            let first = if host < least { "upgrade the runtime, and " } else { "" };
            Reason::new(Code::PluginTooOld, format!("would run at ABI {agreed}; {demand}"))
                .advise(format!("{first}install a build of {name} for ABI {least} or later"))
        })
    }

    fn check_version(&self, path: &Path, manifest: &Manifest) -> Result<(), Reason> {
        let (Manifest { name, version, .. }, path) = (manifest, path.display());
        let Some(rule) = self.plugins.get(name) else {
            if self.default == Unnamed::Allow {
                return Ok(());
            }
            let message = format!("is not named in {path}, which denies all others");
            return Err(Reason::new(Code::Policy, message)
                .advise(format!("to allow it, add [plugins.{name}] to that file")));
        };
        let message = if let Some(range) = rule.deny.iter().find(|range| range.denies(version)) {
            format!("has version {version}; {path} denies {range}")
        } else if let Some(range) = rule.version.as_ref().filter(|range| !range.allows(version)) {
            let hint = if version.pre.is_empty() { "" } else { ", a pre-release" };
            format!("has version {version}{hint}; {path} requires {range}")
        } else {
            return Ok(());
        };
        Err(Reason::new(Code::Policy, message + &rule.because())
            .advise(format!("install a version of {name} that the policy allows")))
    }
}
