//! `tenon abi`.

use std::fs::OpenOptions;
use std::io::Read;
use std::os::unix::fs::OpenOptionsExt;
use std::path::{Path, PathBuf};

use anyhow::{Context, Result, bail, ensure};
use include_dir::{Dir, include_dir};
use serde_json::json;
use tenon_abi::Version;
use tenon_formats::snapshot::{self, Bump, Change, Snapshot};

use crate::Exit;
use crate::output::{self, BAD, GOOD, Inert, outln};

/// A folder for each interface, with a file for each version.
static SNAPSHOTS: Dir<'_> = include_dir!("$CARGO_MANIFEST_DIR/snapshots");

#[derive(Debug, clap::Args)]
pub struct Args {
    #[command(subcommand)]
    command: Command,
}

#[derive(Debug, clap::Subcommand)]
enum Command {
    /// Class each change between two versions as compatible or breaking
    #[command(after_help = "Exit status: 0 compatible, 1 breaking, 2 a snapshot cannot be read.")]
    Diff(DiffArgs),
}

#[derive(Debug, clap::Args)]
struct DiffArgs {
    /// A version, such as 1.0, or a snapshot file
    old: PathBuf,
    /// A version, or a snapshot file
    new: PathBuf,
    /// What a version is of: the plugin ABI or the runtime's C API [default: the file's, or plugin]
    #[arg(long, value_parser = ["plugin", "runtime"])]
    interface: Option<String>,
    /// Print one JSON document
    #[arg(long)]
    json: bool,
}

pub fn run(Args { command: Command::Diff(args) }: Args) -> Result<Exit> {
    let (old, new) = (Side::read(&args.old)?, Side::read(&args.new)?);
    let named = args.interface.as_deref().or(old.interface()).or(new.interface());
    let interface = named.unwrap_or("plugin").to_owned();
    let (old, new) = (old.resolve(&interface)?, new.resolve(&interface)?);

    let changes = snapshot::diff(&old, &new);
    let bump = Bump::needed_by(&changes);
    if args.json {
        print_json(&old, &new, &changes)?;
    } else {
        print_text(&old, &new, &changes);
    }
    Ok(if bump == Bump::Major { Exit::Bad } else { Exit::Good })
}

/// One argument. What reads as a version is one, so a file called `1.0` is `./1.0`.
enum Side<'a> {
    Version(Version),
    File(&'a Path, Snapshot),
}

impl<'a> Side<'a> {
    fn read(path: &'a Path) -> Result<Self> {
        if let Some(version) = path.to_str().and_then(|text| text.parse().ok()) {
            return Ok(Self::Version(version));
        }
        let bytes = read_bounded(path).with_context(|| {
            format!("{} is not a version such as 1.0, and cannot be read", path.display())
        })?;
        Ok(Self::File(path, Snapshot::parse(&bytes).with_context(|| path.display().to_string())?))
    }

    fn interface(&self) -> Option<&str> {
        match self {
            Self::Version(_) => None,
            Self::File(_, snapshot) => Some(&snapshot.interface),
        }
    }

    fn resolve(self, interface: &str) -> Result<Snapshot> {
        match self {
            Self::Version(version) => built_in(interface, version),
            Self::File(path, snapshot) => {
                let (path, its) = (path.display(), &snapshot.interface);
                ensure!(its == interface, "{path} is of the {its} interface, not the {interface}");
                Ok(snapshot)
            }
        }
    }
}

/// Reads a file or a pipe, as from `<(git show ...)`, but does not wait for a FIFO to get a writer.
fn read_bounded(path: &Path) -> std::io::Result<Vec<u8>> {
    let file = OpenOptions::new().read(true).custom_flags(libc::O_NONBLOCK).open(path)?;
    // SAFETY: the descriptor is open, and this only clears `O_NONBLOCK`.
    unsafe { libc::fcntl(std::os::fd::AsRawFd::as_raw_fd(&file), libc::F_SETFL, 0) };
    let mut bytes = Vec::new();
    file.take(snapshot::MAX_SIZE as u64 + 1).read_to_end(&mut bytes)?;
    Ok(bytes)
}

fn built_in(interface: &str, version: Version) -> Result<Snapshot> {
    if let Some(file) = SNAPSHOTS.get_file(format!("{interface}/{version}.json")) {
        return Ok(Snapshot::parse(file.contents())?);
    }
    let folder = SNAPSHOTS.get_dir(interface);
    let files = folder.with_context(|| format!("there is no {interface} interface"))?.files();
    let known = files.filter_map(|file| file.path().file_name()?.to_str()?.strip_suffix(".json"));
    bail!(
        "this tenon does not know version {version} of the {interface} interface, only {}\n\
         name its snapshot file instead, or use a newer tenon",
        known.collect::<Vec<_>>().join(", ")
    )
}

fn verdict(bump: Bump) -> &'static str {
    if bump == Bump::Major { "breaking" } else { "compatible" }
}

fn print_json(old: &Snapshot, new: &Snapshot, changes: &[Change]) -> Result<()> {
    let bump = Bump::needed_by(changes);
    let changes = changes.iter().map(|Change { kind, item, message }| {
        let (bump, verdict) = (kind.bump(), verdict(kind.bump()));
        json!({"item": item, "kind": kind, "verdict": verdict, "bump": bump, "message": message})
    });
    output::json(&json!({
        "schema": 1,
        "interface": old.interface,
        "old": old.version.to_string(),
        "new": new.version.to_string(),
        "verdict": verdict(bump),
        "bump": bump,
        "changes": changes.collect::<Vec<_>>(),
    }))
}

fn print_text(old: &Snapshot, new: &Snapshot, changes: &[Change]) {
    let style = |bump| if bump == Bump::Major { BAD } else { GOOD };
    for Change { kind, item, message } in changes {
        let (style, verdict) = (style(kind.bump()), verdict(kind.bump()));
        outln!("{style}{verdict:<10}{style:#}  {}: {}", Inert(item), Inert(message));
    }
    let bump = Bump::needed_by(changes);
    let to = bump.after(old.version).map(|next| format!(", to {next}")).unwrap_or_default();
    let call = match bump {
        Bump::None if changes.is_empty() => "no change".to_owned(),
        Bump::None => "calls for no bump".to_owned(),
        Bump::Minor => format!("calls for a minor bump{to}"),
        Bump::Major => format!("calls for a major bump{to}"),
    };
    let (interface, style, verdict) = (Inert(&old.interface), style(bump), verdict(bump));
    outln!("{interface} {} to {}: {style}{verdict}{style:#}; {call}", old.version, new.version);
}
