//! The gate: decides from a file's bytes, the host's version and the policy. It runs nothing.

use tenon_abi::{ENTRY_POINT, Version};
use tenon_formats::plugin::{
    Bootstrap, Machine, Manifest, ManifestError, RuntimeInfo, SharedObject,
};

use crate::file::manifests;
use crate::{Candidate, Code, Policy, Reason, Source};

/// The host that plugins are judged for, which need not be this one.
#[derive(Clone, Debug)]
pub struct Host {
    /// Its version, fingerprints and extensions. A fingerprint that it lacks is taken to match.
    pub runtime: RuntimeInfo,
    /// The processor that it runs on.
    pub machine: Machine,
}

impl Host {
    /// The runtime in this process.
    pub fn current() -> Self {
        Self { runtime: RuntimeInfo::at(Version::CURRENT), machine: Machine::NATIVE }
    }
}

/// Judges plugins for one host under one policy.
#[derive(Clone, Debug)]
pub struct Gate {
    /// Who would load them.
    pub host: Host,
    /// What the site allows.
    pub policy: Policy,
}

/// The manifest that a host goes by, and whether the entry point is there.
type Claim = (Bootstrap, bool);

impl Gate {
    /// Judges one plugin by itself, so never as shadowed.
    pub fn judge(&self, source: Source) -> Candidate {
        match self.read(&source) {
            Err(reason) => Candidate::unread(source, reason),
            Ok((note, has_entry_point)) => {
                let verdict = self.decide(&note, has_entry_point);
                let Bootstrap { abi, name, version, manifest } = note;
                let manifest = manifest.ok().filter(|_| abi.major == self.host.runtime.abi.major);
                Candidate { source, name, version, manifest, verdict }
            }
        }
    }

    fn read(&self, source: &Source) -> Result<Claim, Reason> {
        let object = match source {
            Source::File(path) => SharedObject::open(path)?,
            Source::BuiltIn(plugin) => {
                return Ok((Bootstrap::parse(plugin.manifest.as_bytes())?, true));
            }
        };
        let (theirs, ours) = (object.machine(), self.host.machine);
        if theirs != ours {
            let message = format!("is built for {theirs}; this host is {ours}");
            return Err(Reason::new(Code::WrongMachine, message));
        }
        Ok((self.choose(manifests(&object)?)?, object.exports(ENTRY_POINT)?))
    }

    /// The note for the host's major. Failing that, the one that best explains a refusal.
    fn choose(
        &self,
        mut notes: Vec<Result<Bootstrap, ManifestError>>,
    ) -> Result<Bootstrap, Reason> {
        let major = self.host.runtime.abi.major;
        let is_ours =
            |note: &Result<Bootstrap, _>| note.as_ref().is_ok_and(|n| n.abi.major == major);
        if notes.iter().filter(|note| is_ours(note)).count() > 1 {
            let message = format!("has more than one manifest for ABI major {major}");
            return Err(Reason::new(Code::BadManifest, message)
                .advise("use the manifest macro in one source file only"));
        }
        let best = notes.iter().position(is_ours).or_else(|| notes.iter().position(Result::is_err));
        Ok(notes.swap_remove(best.unwrap_or(0))?)
    }

    fn decide(&self, note: &Bootstrap, has_entry_point: bool) -> Result<Version, Reason> {
        let host = self.host.runtime.abi;
        // First, so that a site can silence a plugin that would be refused.
        if let Some(name) = &note.name {
            self.policy.check_enabled(name)?;
        }
        if note.abi.major != host.major {
            let message = format!("is built for ABI {}; this runtime provides {host}", note.abi);
            return Err(Reason::new(Code::AbiMajor, message).advise(format!(
                "install a build of {} for ABI {host}, or a runtime that provides ABI {}",
                note.name.as_deref().unwrap_or("the plugin"),
                note.abi
            )));
        }
        let manifest = note.manifest.as_ref().map_err(Clone::clone)?;
        if !has_entry_point {
            return Err(Reason::new(Code::NoEntryPoint, format!("does not export {ENTRY_POINT}"))
                .advise("define that function with C linkage and default visibility"));
        }
        let agreed = self.agree(manifest)?;
        self.check_needs(manifest)?;
        self.policy.check(manifest, agreed, host)?;
        Ok(agreed)
    }

    fn agree(&self, manifest: &Manifest) -> Result<Version, Reason> {
        let Manifest { name, abi, abi_min, layouts: theirs, .. } = manifest;
        let RuntimeInfo { abi: host, layouts: ours, .. } = &self.host.runtime;
        if abi_min > host {
            let message = format!("needs ABI {abi_min} or later; this runtime provides {host}");
            return Err(Reason::new(Code::HostTooOld, message).advise(format!(
                "upgrade the runtime, or install a build of {name} for ABI {host}"
            )));
        }
        let same_layout = |version| {
            theirs.get(&version).is_some_and(|it| ours.get(&version).is_none_or(|ours| ours == it))
        };
        host.agree(*abi_min, *abi, same_layout).ok_or_else(|| {
            let newest = abi.min(host);
            let message = match (theirs.get(newest), ours.get(newest)) {
                (Some(theirs), Some(ours)) => format!(
                    "has the fingerprint {theirs} for ABI {newest}; this runtime, at {host}, has {ours}"
                ),
                _ => format!("has no fingerprint for ABI {newest}; this runtime provides {host}"),
            };
            Reason::new(Code::Layout, message)
                .advise(format!("build {name} again with the released, unedited headers"))
        })
    }

    fn check_needs(&self, manifest: &Manifest) -> Result<(), Reason> {
        let RuntimeInfo { abi, extensions, .. } = &self.host.runtime;
        let needs = manifest.needs.iter().filter(|need| !extensions.contains(need));
        let missing: Vec<&str> = needs.map(String::as_str).collect();
        if missing.is_empty() {
            return Ok(());
        }
        let missing = missing.join(" and ");
        let message =
            format!("needs the host extension {missing}, which this runtime (ABI {abi}) lacks");
        Err(Reason::new(Code::MissingFeature, message).advise("use a runtime that provides it"))
    }
}
