//! Walks the search path, and settles which plugin has each name.

use std::collections::{BTreeMap, BTreeSet};
use std::os::unix::fs::MetadataExt;
use std::path::{Path, PathBuf};
use std::{fs, io};

use crate::{BuiltIn, Candidate, Code, Gate, Host, PolicyError, Reason, Site, Source};

/// Everything on a search path, judged.
#[derive(Debug)]
pub struct Discovery {
    /// The gate that judged them, and that loads them.
    pub gate: Gate,
    /// In search order: by folder, then by file name, then the built-in plugins.
    pub candidates: Vec<Candidate>,
    /// Folders that could not be listed. One that does not exist is not among them.
    pub unreadable: Vec<(PathBuf, io::Error)>,
}

/// Judges this process's search path under its site's policy. No plugin code runs.
pub fn discover(built_in: &[BuiltIn]) -> Result<Discovery, PolicyError> {
    let site = Site::detect();
    Ok(Gate { host: Host::current(), policy: site.policy()? }.discover(&site.folders, built_in))
}

impl Discovery {
    /// The accepted plugins, whose names all differ.
    pub fn accepted(&self) -> impl Iterator<Item = &Candidate> {
        self.candidates.iter().filter(|candidate| candidate.is_accepted())
    }

    /// The accepted plugin of this name. Failing that, the first that was not accepted.
    pub fn find(&self, name: &str) -> Option<&Candidate> {
        let named = self.candidates.iter().filter(|it| it.name.as_deref() == Some(name));
        named.min_by_key(|candidate| !candidate.is_accepted())
    }

    /// A line for each folder that could not be listed.
    pub fn errors(&self) -> Vec<String> {
        let folders = self.unreadable.iter();
        folders.map(|(path, why)| format!("cannot list {}: {why}", path.display())).collect()
    }

    /// A line for each likely mistake in the policy.
    pub fn warnings(&self) -> Vec<String> {
        self.gate.policy.warnings(&self.candidates)
    }
}

impl Gate {
    /// Judges every file in `folders`, then `built_in`. The first accepted plugin of a name wins.
    pub fn discover(self, folders: &[PathBuf], built_in: &[BuiltIn]) -> Discovery {
        let mut candidates = Vec::new();
        let mut unreadable = Vec::new();
        let mut seen = Seen::default();
        for folder in folders {
            if !seen.first_time(folder) {
                continue;
            }
            match list(folder) {
                Ok(files) => {
                    candidates.extend(files.into_iter().filter_map(|f| self.visit(f, &mut seen)));
                }
                Err(error) if error.kind() == io::ErrorKind::NotFound => {}
                Err(error) => unreadable.push((folder.clone(), error)),
            }
        }
        candidates.extend(built_in.iter().map(|it| self.judge(Source::BuiltIn(it.clone()))));
        shadow(&mut candidates);
        Discovery { gate: self, candidates, unreadable }
    }

    fn visit(&self, path: PathBuf, seen: &mut Seen) -> Option<Candidate> {
        let name = path.file_name()?.to_string_lossy();
        // Editors and package managers leave old and half-written copies under other names.
        let reason = if is_library_name(&name) {
            return seen.first_time(&path).then(|| self.judge(Source::File(path)));
        } else if path.is_dir() {
            return None;
        } else if name.ends_with(".debug") {
            Reason::new(Code::DebugFile, "is named as debug information")
        } else {
            Reason::new(
                Code::Disabled,
                "is not named NAME.so or NAME.so.NUMBER, so is never loaded",
            )
        };
        Some(Candidate::unread(Source::File(path), reason))
    }
}

/// Files and folders by identity, so that one reached by two paths counts once.
#[derive(Default)]
struct Seen(BTreeSet<(u64, u64)>);

impl Seen {
    fn first_time(&mut self, path: &Path) -> bool {
        fs::metadata(path).map_or(true, |it| self.0.insert((it.dev(), it.ino())))
    }
}

/// The entries that are not hidden, in byte order.
fn list(folder: &Path) -> io::Result<Vec<PathBuf>> {
    let names = fs::read_dir(folder)?.map(|entry| Ok(entry?.file_name()));
    let mut names = names.collect::<io::Result<Vec<_>>>()?;
    names.retain(|name| !name.as_encoded_bytes().starts_with(b"."));
    names.sort_unstable();
    Ok(names.into_iter().map(|name| folder.join(name)).collect())
}

fn is_library_name(name: &str) -> bool {
    let is_number = |part: &&str| !part.is_empty() && part.bytes().all(|b| b.is_ascii_digit());
    name.split('.').skip(1).filter(|part| !is_number(part)).last() == Some("so")
}

fn shadow(candidates: &mut [Candidate]) {
    let mut winners: BTreeMap<&str, &Source> = BTreeMap::new();
    for Candidate { source, name, verdict, .. } in candidates {
        let (Some(name), Ok(_)) = (name, &verdict) else { continue };
        if let Some(winner) = winners.get(name.as_str()) {
            let message = format!("has the same name as {winner}, which comes first");
            *verdict = Err(Reason::new(Code::Shadowed, message));
        } else {
            winners.insert(name, source);
        }
    }
}
