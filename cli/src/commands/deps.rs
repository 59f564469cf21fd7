//! `tenon deps`: the package relations of plugins and runtimes, for any processor.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use anyhow::ensure;
use tenon_abi::Version;
use tenon_formats::plugin::{FileError, Manifest, SharedObject};
use tenon_loader::Reason;

use crate::output::{self, outln};
use crate::{Exit, plugins};

/// Alternatives multiply out, so a file of many manifests could otherwise ask for any number.
const MAX_RELATIONS: usize = 4096;

#[derive(Debug, clap::Args)]
pub struct Args {
    /// The package manager whose syntax to use
    #[arg(long, value_enum)]
    format: Format,
    /// Print only what the plugins depend on, one bare relation a line
    #[arg(long, group = "shape")]
    requires: bool,
    /// Print only what the runtime provides, one bare relation a line
    #[arg(long, group = "shape")]
    provides: bool,
    /// Print one JSON document
    #[arg(long, group = "shape")]
    json: bool,
    /// Plugins, or libtenon.so
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
}

#[derive(Clone, Copy, Debug, clap::ValueEnum)]
enum Format {
    Deb,
    Rpm,
}

impl Format {
    fn abi(self, operator: &str, abi: Version) -> String {
        match self {
            Self::Deb => format!("tenon-abi-{} ({operator} {abi})", abi.major),
            Self::Rpm => format!("tenon-abi-{} {operator} {abi}", abi.major),
        }
    }

    fn any_of(self, alternatives: BTreeSet<String>) -> String {
        let alternatives = Vec::from_iter(alternatives);
        match self {
            Self::Rpm if alternatives.len() > 1 => format!("({})", alternatives.join(" or ")),
            _ => alternatives.join(" | "),
        }
    }
}

#[derive(Default)]
struct Relations {
    requires: BTreeSet<String>,
    provides: BTreeSet<String>,
}

pub fn run(args: Args) -> anyhow::Result<Exit> {
    let mut relations = Relations::default();
    for file in &args.files {
        plugins::require_readable(file)?;
        // Half of a package's relations would be worse than none.
        if let Err(error) = relations.add(file, args.format) {
            output::error(format_args!("{} {error}", file.display()));
            return Ok(Exit::Bad);
        }
    }
    let Relations { requires, provides } = relations;
    if args.json {
        output::json(
            &serde_json::json!({ "schema": 1, "requires": requires, "provides": provides }),
        )?;
    } else if args.requires || args.provides {
        (if args.requires { requires } else { provides }).iter().for_each(|it| outln!("{it}"));
    } else {
        let depends = if matches!(args.format, Format::Deb) { "Depends" } else { "Requires" };
        for (field, relations) in [(depends, requires), ("Provides", provides)] {
            if !relations.is_empty() {
                outln!("{field}: {}", Vec::from_iter(relations).join(", "));
            }
        }
    }
    Ok(Exit::Good)
}

impl Relations {
    /// Fails with a phrase that follows the file's name.
    fn add(&mut self, file: &Path, format: Format) -> anyhow::Result<()> {
        let object = match SharedObject::open(file) {
            Err(FileError::DebugOnly) => return Ok(()),
            other => other?,
        };
        if let Some(runtime) = tenon_loader::runtime_info(&object)? {
            self.provides.insert(format.abi("=", runtime.abi));
            for extension in &runtime.extensions {
                self.provides.insert(extension_package(extension)?);
            }
            return Ok(());
        }
        // Any one manifest will do, in full. Debian can say only "all of these alternatives".
        let mut all_of = vec![BTreeSet::new()];
        for note in tenon_loader::manifests(&object)? {
            let note = note.map_err(Reason::from)?;
            let needs = match note.manifest {
                // Another major may have other keys, so only its `abi` can be relied on.
                Err(_) if note.abi.major != Version::CURRENT.major => {
                    vec![format.abi(">=", note.abi)]
                }
                manifest => requirements(&manifest.map_err(Reason::from)?, format)?,
            };
            ensure!(all_of.len() * needs.len() <= MAX_RELATIONS, "has too many relations");
            all_of = (all_of.iter())
                .flat_map(|any_of| needs.iter().map(move |need| any_of | &[need.clone()].into()))
                .collect();
        }
        self.requires.extend(all_of.into_iter().map(|any_of| format.any_of(any_of)));
        Ok(())
    }
}

fn requirements(manifest: &Manifest, format: Format) -> anyhow::Result<Vec<String>> {
    let extensions = manifest.needs.iter().map(|name| extension_package(name));
    [Ok(format.abi(">=", manifest.abi_min))].into_iter().chain(extensions).collect()
}

/// The result goes into a control file, so it may hold only what a package's name may.
fn extension_package(extension: &str) -> anyhow::Result<String> {
    let name = extension.to_ascii_lowercase().replace(['/', '_'], "-");
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "+-.".contains(c);
    ensure!(
        !name.is_empty() && name.chars().all(is_allowed),
        "names the extension {extension:?}, which cannot be part of a package's name"
    );
    Ok(format!("tenon-ext-{name}"))
}
