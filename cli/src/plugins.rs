//! The plugins that the command can name: files, installed ones, and the one that it carries.

use std::ffi::OsStr;
use std::fs;
use std::path::Path;

use anyhow::{Context, bail};
use tenon_loader::{BuiltIn, Candidate, Discovery, Gate, Host, Site, Source};
use tenon_plugin_cpu::Cpu;
use tenon_sdk::Platform;

/// The CPU plugin is linked in, so that the command works with nothing else installed.
pub fn built_in() -> [BuiltIn; 1] {
    [BuiltIn { manifest: Cpu::MANIFEST.to_string(), register: tenon_sdk::register::<Cpu> }]
}

/// Everything on the search path, then the built-in plugin.
pub fn installed() -> anyhow::Result<Discovery> {
    Ok(tenon_loader::discover(&built_in())?)
}

/// Judges the plugin that a user named, which may turn out not to be accepted.
///
/// What could be a plugin's name is looked up first, so that a file called `cpu` in the current
/// folder is never loaded by accident.
pub fn resolve(name_or_path: &OsStr) -> anyhow::Result<(Gate, Candidate)> {
    let path = Path::new(name_or_path);
    if let Some(name) = name_or_path.to_str().filter(|text| !text.contains(['/', '.'])) {
        let found = installed()?;
        if let Some(candidate) = found.find(name).cloned() {
            return Ok((found.gate, candidate));
        }
        let names: Vec<_> = found.accepted().filter_map(|it| it.name.as_deref()).collect();
        let names = if names.is_empty() { "none".into() } else { names.join(", ") };
        let hint = if path.exists() { format!("; for the file, say ./{name}") } else { "".into() };
        let mut lines = vec![format!("no plugin is called {name:?} (installed: {names}){hint}")];
        lines.extend(found.errors());
        bail!(lines.join("\n"));
    }
    require_readable(path)?;
    let gate = Gate { host: Host::current(), policy: Site::detect().policy()? };
    let candidate = gate.judge(Source::File(path.into()));
    Ok((gate, candidate))
}

/// A path that the user named and that cannot be read is an error, not a verdict.
pub fn require_readable(path: &Path) -> anyhow::Result<()> {
    let shown = path.display();
    let opened = match fs::metadata(path) {
        // Opening anything else could block.
        Ok(metadata) if metadata.is_file() => fs::File::open(path).map(drop),
        other => other.map(drop),
    };
    opened.with_context(|| match fs::read_link(path) {
        Ok(target) if !path.exists() => {
            format!("cannot read {shown}, a dangling link to {}", target.display())
        }
        _ => format!("cannot read {shown}"),
    })
}
