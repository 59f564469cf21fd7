//! A session: the plugins that were found, each started at its first use.

use std::path::{self, Path, PathBuf};

use tenon_abi::Version;
use tenon_formats::image::{self, Format};
use tenon_loader::{BuiltIn, Candidate, Code, Discovery, Gate, Host, Site, Source};

use super::handles::Handle;
use super::lifecycle::{Counted, Race};
use super::log::{self, log};
use super::platform::Platform;
use super::sync::{Arc, Mutex};
use super::{Text, exit, fork, instance, registry, trace};
use crate::error::error;
use crate::{Error, Result};

/// The session that `init` counts.
pub(super) static SHARED: Counted<Session> = Counted(Mutex::new(None));

/// Counts a user of the process's session, starting it if there is none.
pub fn init() -> Result<Arc<Session>> {
    fork::watch();
    SHARED.acquire(|| Session::search(&[]))
}

pub fn shutdown() -> Result<()> {
    let surplus = || error!(UNINITIALIZED, "the runtime was shut down more often than initialised");
    SHARED.release().then_some(()).ok_or_else(surplus)
}

pub fn shared() -> Result<Arc<Session>> {
    SHARED.get().ok_or_else(uninitialised)
}

pub(super) fn is_initialised() -> bool {
    super::sync::lock(&SHARED.0).is_some()
}

pub(super) fn uninitialised() -> Error {
    error!(UNINITIALIZED, "the runtime is not initialised")
}

pub struct Session {
    gate: Gate,
    /// Where it looked, for the message when nothing is there.
    places: Vec<PathBuf>,
    pub plugins: Vec<Plugin>,
}

/// A candidate, accepted or not.
pub struct Plugin {
    pub path: Text,
    pub name: Text,
    pub version: Text,
    /// The agreed version, or the reason why there is none.
    pub verdict: Result<Version, Text>,
    candidate: Candidate,
    /// A failure is remembered too.
    started: Race<Result<Arc<Platform>>>,
}

impl Session {
    /// A session over the search path, and after it some plugins that are linked in.
    pub fn search(built_in: &[BuiltIn]) -> Result<Self> {
        let site = Site::detect();
        let found = Self::prepare(&site)?.discover(&site.folders, built_in);
        Ok(Self::over(found, site.folders))
    }

    /// A session over these files and folders alone. The site's policy still applies.
    pub fn at(paths: Vec<PathBuf>) -> Result<Self> {
        let mut found = Self::prepare(&Site::detect())?.discover(&[], &[]);
        for path in &paths {
            let missing = |cause| error!(NOT_FOUND, "cannot read {}: {cause}", path.display());
            // Absolute, because the plugin is loaded later, perhaps after a `chdir`.
            let path = path::absolute(path).map_err(missing)?;
            if path.metadata().map_err(missing)?.is_dir() {
                let mut more = found.gate.clone().discover(&[path], &[]);
                found.candidates.append(&mut more.candidates);
                found.unreadable.append(&mut more.unreadable);
            } else {
                found.candidates.push(found.gate.judge(Source::File(path)));
            }
        }
        Ok(Self::over(found, paths))
    }

    fn prepare(site: &Site) -> Result<Gate> {
        fork::watch();
        log::configure();
        trace::configure()?;
        let policy = site.policy().map_err(|cause| error!(BAD_POLICY, "{cause}"))?;
        Ok(Gate { host: Host::current(), policy })
    }

    fn over(found: Discovery, places: Vec<PathBuf>) -> Self {
        places.iter().for_each(|place| log!(LOG_INFO, "searched {}", place.display()));
        found.errors().iter().chain(&found.warnings()).for_each(|line| log!(LOG_WARN, "{line}"));
        Self {
            gate: found.gate,
            places,
            plugins: found.candidates.into_iter().map(Plugin::new).collect(),
        }
    }

    /// The devices of one plugin, or of all that work. Never none.
    pub fn devices(&self, name: Option<&str>) -> Result<Vec<Handle>> {
        match name {
            Some(name) => {
                let named = |plugin: &Plugin| plugin.name.as_str() == name;
                let chosen = self.plugins.iter().filter(|plugin| named(plugin));
                match chosen.min_by_key(|plugin| plugin.verdict.is_err()) {
                    Some(plugin) => self.start(plugin),
                    None => Err(self.nothing(&format!("no plugin is called {name:?}"))),
                }
            }
            None => self.gather(|_| true, Ok, "there is no plugin"),
        }
    }

    /// The devices that can load any of these images. Never none.
    pub fn devices_for(&self, images: &[&[u8]]) -> Result<Vec<Handle>> {
        if images.is_empty() {
            return Err(registry::no_images());
        }
        let formats: Vec<_> = images.iter().map(|bytes| image::identify(bytes)).collect();
        // An image in no format known here may be in any format not known here.
        let is_meant = |listed: &String| formats.contains(&Format::named(listed));
        let names: Vec<_> = formats.iter().map(|it| it.map_or("unknown", Format::name)).collect();
        self.gather(
            |plugin| plugin.candidate.manifest.iter().flat_map(|it| &it.formats).any(is_meant),
            |device| registry::best_image(device, images).map(|_| device),
            &format!("no plugin loads images of the format {}", names.join(" or ")),
        )
    }

    fn gather(
        &self,
        wanted: impl Fn(&Plugin) -> bool,
        suits: impl Fn(Handle) -> Result<Handle>,
        if_none: &str,
    ) -> Result<Vec<Handle>> {
        let (mut devices, mut errors) = (Vec::new(), Vec::new());
        for plugin in self.plugins.iter().filter(|plugin| wanted(plugin) && self.counts(plugin)) {
            let tried = self
                .start(plugin)
                .map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(&suits).collect());
            devices.extend(tried.iter().flatten());
            errors.extend(tried.into_iter().find_map(Result::err));
        }
        if devices.is_empty() {
            return Err(Error::join(errors).unwrap_or_else(|| self.nothing(if_none)));
        }
        Ok(devices)
    }

    /// Whether a plugin is the one that stands for its name: the first accepted, if any is.
    fn counts(&self, plugin: &Plugin) -> bool {
        let winner = self.plugins.iter().find(|it| it.verdict.is_ok() && it.name == plugin.name);
        match winner {
            Some(winner) => std::ptr::eq(winner, plugin),
            // A stray file is no plugin, but one that the policy has switched off is.
            None => plugin.candidate.is_refused() || plugin.is_switched_off(),
        }
    }

    /// `NOT_FOUND`, with the files that were too damaged to tell whether they are what was wanted.
    fn nothing(&self, what: &str) -> Error {
        let places: Vec<_> = self.places.iter().map(|path| path.display().to_string()).collect();
        let unknown = |it: &&Plugin| it.candidate.is_refused() && it.candidate.manifest.is_none();
        let refusals = self.plugins.iter().filter(unknown).filter_map(|it| it.accepted().err());
        let refusals: String = refusals.map(|error| format!("\n{error}")).collect();
        error!(NOT_FOUND, "{what}; searched {}{refusals}", places.join(", "))
    }

    fn start(&self, plugin: &Plugin) -> Result<Vec<Handle>> {
        plugin.accepted()?;
        let outcome = plugin.started.get().unwrap_or_else(|| {
            let ours = self.load(plugin).inspect_err(|error| log!(LOG_WARN, "{error}"));
            let (winner, lost) = plugin.started.offer(ours);
            lost.into_iter().flatten().for_each(|platform| platform.shut_down());
            winner
        });
        let platform = outcome.as_ref().map_err(Error::clone)?;
        platform.enlist();
        platform.instance.usable()?;
        Ok(platform.handles())
    }

    fn load(&self, plugin: &Plugin) -> Result<Arc<Platform>> {
        let Plugin { name, candidate, .. } = plugin;
        if exit::driver_is_inherited(name) {
            return Err(instance::forked(name));
        }
        if exit::driver_is_gone(name) {
            return Err(instance::exiting(name));
        }
        log!(LOG_INFO, "loading {candidate}");
        let loaded = self.gate.load(candidate);
        let loaded = loaded.map_err(|cause| error!(PLUGIN_REFUSED, "{candidate} {cause}"))?;
        Platform::start(loaded.table, name.clone())
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        let started = self.plugins.iter().rev().filter_map(|plugin| plugin.started.get());
        started.flatten().for_each(Platform::shut_down);
        registry::forget_recent_kernels();
    }
}

impl Plugin {
    fn new(candidate: Candidate) -> Self {
        match &candidate.verdict {
            Ok(abi) => log!(LOG_INFO, "accepted {candidate} at ABI {abi}"),
            Err(reason) if candidate.is_refused() => {
                log!(LOG_WARN, "refused {candidate}: {reason}")
            }
            Err(reason) => log!(LOG_INFO, "skipped {candidate}: {reason}"),
        }
        let path = candidate.source.path().map(|path| path.as_os_str().as_encoded_bytes());
        Self {
            path: Text::new(path.unwrap_or_default()),
            name: Text::new(candidate.name.as_deref().unwrap_or_default()),
            version: Text::new(
                candidate.version.as_ref().map(ToString::to_string).unwrap_or_default(),
            ),
            verdict: candidate.verdict.clone().map_err(|reason| Text::new(reason.to_string())),
            started: Race::new(),
            candidate,
        }
    }

    pub fn file(&self) -> Option<&Path> {
        self.candidate.source.path()
    }

    fn accepted(&self) -> Result<Version> {
        let refused = |why| error!(PLUGIN_REFUSED, "{} {why}", self.candidate);
        self.verdict.as_ref().copied().map_err(refused)
    }

    fn is_switched_off(&self) -> bool {
        self.candidate.name.is_some()
            && self.candidate.verdict.as_ref().is_err_and(|it| it.code == Code::Disabled)
    }
}
