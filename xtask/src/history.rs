//! The stored snapshots of one interface, and the gate on changes to those that are released.
//!
//! A version is released once `released.sha256`, beside the snapshots, lists its file. From then on
//! that file is the only source of its fingerprint.

use std::fmt::Write;
use std::{fs, io};

use anyhow::{Context, Result, bail, ensure};
use sha2::{Digest, Sha256};
use tenon_abi::Version;
use tenon_formats::snapshot::{Bump, Snapshot, diff};

use crate::text::{File, read, root};

/// The released versions of an interface, and the one that the source declares.
pub struct History {
    folder: &'static str,
    /// The text of `released.sha256`, in the format of `sha256sum`.
    ledger: String,
    /// Oldest first.
    released: Vec<Snapshot>,
    /// Absent when the source declares the version that was released last.
    draft: Option<Snapshot>,
}

impl History {
    /// Fails if a released snapshot was edited, or if `current` differs from the last of them
    /// without the version and the changelog saying so.
    pub fn open(folder: &'static str, current: Snapshot) -> Result<Self> {
        let ledger = match fs::read_to_string(root().join(folder).join("released.sha256")) {
            Err(error) if error.kind() == io::ErrorKind::NotFound => String::new(),
            ledger => ledger?,
        };
        let released = ledger.lines().map(|line| read_released(folder, line));
        let released = released.collect::<Result<Vec<_>>>()?;
        let draft = match released.last() {
            Some(last) => gate(last, current)?,
            None => Some(current),
        };
        Ok(Self { folder, ledger, released, draft })
    }

    /// Each minor version of the current major, from 0 up.
    pub fn minors(&self) -> Vec<Snapshot> {
        let all = || self.released.iter().chain(&self.draft);
        let major = all().last().map(|snapshot| snapshot.version.major);
        all().filter(|snapshot| Some(snapshot.version.major) == major).cloned().collect()
    }

    /// The snapshot of the version that is still open, if there is one.
    pub fn draft_file(&self) -> Result<Option<File>> {
        let Some(draft) = &self.draft else { return Ok(None) };
        let path = format!("{}/{}.json", self.folder, draft.version);
        Ok(Some(File::new(path, serde_json::to_string_pretty(draft)? + "\n")))
    }

    /// The ledger with the open version added, if there is one.
    pub fn ledger_after_release(&self) -> Result<Option<File>> {
        let (Some(draft), Some(file)) = (&self.draft, self.draft_file()?) else { return Ok(None) };
        let ledger = format!("{}{}  {}.json\n", self.ledger, hash(&file.text), draft.version);
        Ok(Some(File::new(format!("{}/released.sha256", self.folder), ledger)))
    }
}

fn hash(text: &str) -> String {
    format!("{:x}", Sha256::digest(text))
}

fn read_released(folder: &str, line: &str) -> Result<Snapshot> {
    let malformed = || format!("{folder}/released.sha256: `{line}` is not a hash and a file");
    let (recorded, name) = line.split_once("  ").with_context(malformed)?;
    let path = format!("{folder}/{name}");
    let text = read(&path)?;
    ensure!(hash(&text) == recorded, "{path} is released, and has been edited: restore it");
    Snapshot::parse(text.as_bytes()).context(path)
}

/// Gives `current` back if it is a new version.
fn gate(last: &Snapshot, mut current: Snapshot) -> Result<Option<Snapshot>> {
    let (interface, old, new) = (&last.interface, last.version, current.version);
    if new == old {
        current.fingerprint.clone_from(&last.fingerprint);
    }
    let changes = diff(last, &current);
    let needed = Bump::needed_by(&changes);
    let bumps = [Bump::None, Bump::Minor, Bump::Major].into_iter().filter(|&bump| bump >= needed);
    let allowed: Vec<_> = bumps.filter_map(|bump| bump.after(old)).collect();
    if !allowed.contains(&new) {
        let allowed: Vec<_> = allowed.iter().map(Version::to_string).collect();
        let mut text = format!(
            "the {interface} interface was released as {old}, and must now be {}, not {new}",
            allowed.join(" or ")
        );
        for change in changes {
            write!(text, "\n  {}: {}", change.item, change.message)?;
        }
        bail!("{text}\nundo the change, or set the version in abi/src/handshake.rs");
    }
    if new == old {
        return Ok(None);
    }
    let (changelog, entry) = (read("CHANGELOG.md")?, format!("ABI {new}"));
    let mut follows = changelog.split(&entry).skip(1);
    let is_whole = |rest: &str| !rest.starts_with(|c: char| c.is_ascii_digit());
    ensure!(follows.any(is_whole), "CHANGELOG.md has no entry that names \"{entry}\"");
    Ok(Some(current))
}
