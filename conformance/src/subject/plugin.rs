//! Reads a plugin's manifest, and loads it.

use tenon_abi::{RegisterFn, Version};
use tenon_loader::{BuiltIn, Gate, Host, Manifest, Policy};

use crate::check::{Checked, Source, Stop};

/// What the gate knows of a plugin.
pub(crate) struct Claims {
    pub manifest: Manifest,
    /// The version that today's host agrees on with it.
    pub agreed: Version,
}

fn for_loader(source: &Source) -> tenon_loader::Source {
    match source.clone() {
        Source::File(path) => tenon_loader::Source::File(path),
        Source::BuiltIn { register, manifest } => {
            tenon_loader::Source::BuiltIn(BuiltIn { manifest, register })
        }
    }
}

pub(super) fn claims(source: &Source) -> Checked<Claims> {
    let gate = Gate { host: Host::current(), policy: Policy::default() };
    let candidate = gate.judge(for_loader(source));
    let refused = |why| Stop::broken("a manifest that the gate accepts", why).blame("LOAD-03");
    let agreed = candidate.verdict.map_err(|reason| refused(reason.to_string()))?;
    let manifest = candidate.manifest.ok_or_else(|| refused("none".into()))?;
    Ok(Claims { manifest, agreed })
}

pub(super) fn load(source: &Source) -> Checked<RegisterFn> {
    // SAFETY: running this plugin is what the user asked for, and the process is expendable.
    unsafe { for_loader(source).entry_point() }.map_err(|error| {
        Stop::broken("the plugin to load", format_args!("one that {error}")).blame("VER-04")
    })
}
