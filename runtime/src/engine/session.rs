//! A session: the plugins that were found, each started at its first use.

use std::collections::BTreeSet;
use std::path::{self, Path, PathBuf};
use std::sync::atomic::{AtomicBool, Ordering, fence};

use once_cell::race::OnceBox;
use tenon_abi::{Version, status};
use tenon_formats::image::{self, Format};
use tenon_loader::{BuiltIn, Candidate, Code, Discovery, Gate, Host, Site, Source};

use super::call::refuse_in_callback;
use super::counted::{Counted, Released};
use super::handles::Handle;
use super::log::{self, log};
use super::platform::{self, Platform};
use super::process::history::History;
use super::single_flight::{SingleFlight, publish};
use super::sync::{Arc, Mutex};
use super::tools::trace;
use super::{Text, heap, instance, registry, thread};
use crate::error::error;
use crate::{Error, Result};

/// The session that `init` counts.
pub(super) static SHARED: Counted<Session> = Counted(Mutex::new(None));

/// Counts a user of the process's session, starting it if there is none.
pub fn init() -> Result<Arc<Session>> {
    static STARTING: SingleFlight = SingleFlight::new();
    refuse_in_callback(thread::current())?;
    let start = || Ok(SHARED.acquire(Session::search(&[])?));
    STARTING.run(|| SHARED.acquire_existing().map(Ok), start)
}

pub fn shutdown() -> Result<()> {
    refuse_in_callback(thread::current())?;
    match SHARED.release() {
        Released::OthersRemain => Ok(()),
        // Now, and not when it is dropped: another thread may be asking it for devices.
        Released::Last(session) => {
            let earlier = platform::close_those_left_running();
            earlier.and(session.end()).and_then(|()| platform::check_earlier_sessions())
        }
        Released::NoUser => {
            Err(error!(UNINITIALIZED, "the runtime was shut down more often than initialised"))
        }
    }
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
    ended: AtomicBool,
}

/// A candidate, accepted or not.
pub struct Plugin {
    pub path: Text,
    pub name: Text,
    pub version: Text,
    /// The image formats in its manifest, separated by spaces.
    pub formats: Text,
    /// The agreed version, or the reason why there is none.
    pub verdict: Result<Version, Text>,
    candidate: Candidate,
    starting: SingleFlight,
    /// A failure is remembered too, unless it was for want of memory.
    started: OnceBox<Result<Arc<Platform>>>,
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
        heap::require(heap::START_UP)?;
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
            ended: AtomicBool::new(false),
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
                    None => Err(self.not_found(&format!("no plugin is called {name:?}"))),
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
        heap::require(heap::ONE_RECORD)?;
        let formats: Vec<_> = images.iter().map(|bytes| image::identify(bytes)).collect();
        // An image whose format we do not know goes to each plugin that lists such a format.
        let is_meant = |listed: &String| formats.contains(&Format::named(listed));
        let kinds: BTreeSet<_> = images.iter().map(|bytes| image::describe(bytes)).collect();
        let kinds = Vec::from_iter(kinds).join(", or ");
        self.gather(
            |plugin| plugin.candidate.manifest.iter().flat_map(|it| &it.formats).any(is_meant),
            |device| registry::best_image(device, images).map(|_| device),
            &format!("no plugin loads an image that is {kinds}"),
        )
    }

    fn gather(
        &self,
        wanted: impl Fn(&Plugin) -> bool,
        suits: impl Fn(Handle) -> Result<Handle>,
        if_none: &str,
    ) -> Result<Vec<Handle>> {
        let (mut devices, mut errors) = (Vec::new(), Vec::new());
        for plugin in
            self.plugins.iter().filter(|plugin| wanted(plugin) && self.is_candidate(plugin))
        {
            let tried = self
                .start(plugin)
                .map_or_else(|error| vec![Err(error)], |all| all.into_iter().map(&suits).collect());
            devices.extend(tried.iter().flatten());
            errors.extend(tried.into_iter().find_map(Result::err));
        }
        if devices.is_empty() {
            return Err(Error::join(errors).unwrap_or_else(|| self.not_found(if_none)));
        }
        Ok(devices)
    }

    /// Whether a plugin is worth trying. Of several with one name, only the first accepted one is.
    fn is_candidate(&self, plugin: &Plugin) -> bool {
        let winner = self.plugins.iter().find(|it| it.verdict.is_ok() && it.name == plugin.name);
        match winner {
            Some(winner) => std::ptr::eq(winner, plugin),
            // None is accepted. Trying it gives the reason, unless the file is no plugin at all.
            None => plugin.candidate.is_refused() || plugin.is_switched_off(),
        }
    }

    /// `NOT_FOUND`. It lists the files whose manifest is unreadable, since one may be the plugin meant.
    fn not_found(&self, what: &str) -> Error {
        let places: Vec<_> = self.places.iter().map(|path| path.display().to_string()).collect();
        let unknown = |it: &&Plugin| it.candidate.is_refused() && it.candidate.manifest.is_none();
        let refusals = self.plugins.iter().filter(unknown).filter_map(|it| it.accepted().err());
        let refusals: String = refusals.map(|error| format!("\n{error}")).collect();
        error!(NOT_FOUND, "{what}; searched {}{refusals}", places.join(", "))
    }

    fn start(&self, plugin: &Plugin) -> Result<Vec<Handle>> {
        refuse_in_callback(thread::current())?;
        plugin.accepted()?;
        let started = || plugin.started.get().cloned();
        let platform = plugin.starting.run(started, || self.start_and_publish(plugin))?;
        // Pairs with the fence in `end`. A platform that `end` has missed is shut down on drop.
        fence(Ordering::SeqCst);
        if self.ended.load(Ordering::Relaxed) { Err(uninitialised()) } else { platform.hand_out() }
    }

    fn start_and_publish(&self, plugin: &Plugin) -> Result<Arc<Platform>> {
        let ours = self.load(plugin).inspect_err(|error| log!(LOG_WARN, "{error}"));
        // The dynamic loader, ours or the plugin's, does not say when it fails for want of memory.
        let may_pass = |error: &Error| {
            error.status() == status::OUT_OF_MEMORY || heap::require(heap::LIBRARY).is_err()
        };
        if ours.as_ref().is_err_and(may_pass) {
            return ours;
        }
        let (winner, lost) = publish(&plugin.started, ours);
        lost.into_iter().flatten().for_each(|platform| drop(platform.shut_down()));
        winner.clone()
    }

    fn load(&self, plugin: &Plugin) -> Result<Arc<Platform>> {
        let Plugin { name, candidate, .. } = plugin;
        heap::require(heap::START_UP)?;
        let history = History::of(name);
        if history.forked.load(Ordering::Relaxed) {
            return Err(instance::forked(name, history));
        }
        if history.driver_has_exited() {
            return Err(instance::exiting(name));
        }
        log!(LOG_INFO, "loading {candidate}");
        history.while_starting(|| {
            let loaded = self.gate.load(candidate);
            let loaded = loaded.map_err(|cause| match heap::require(heap::LIBRARY) {
                Ok(()) => error!(PLUGIN_REFUSED, "{candidate} {cause}"),
                Err(_) => error!(OUT_OF_MEMORY, "memory is short, and {candidate} {cause}"),
            })?;
            Platform::start(loaded.table, name.clone(), history)
        })
    }

    /// Shuts down each plugin that was started, last first. Doing so again does nothing.
    fn end(&self) -> Result<()> {
        self.ended.store(true, Ordering::Relaxed);
        fence(Ordering::SeqCst);
        registry::clear_kernel_caches();
        let started = self.plugins.iter().rev().filter_map(|plugin| plugin.started.get());
        started.clone().flatten().for_each(|platform| platform.note_session_ended());
        started.flatten().map(Platform::shut_down).fold(Ok(()), Result::and)
    }
}

impl Drop for Session {
    fn drop(&mut self) {
        if let Err(error) = self.end() {
            log!(LOG_ERROR, "{error}");
        }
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
        let formats = candidate.manifest.as_ref().map(|manifest| manifest.formats.join(" "));
        Self {
            path: Text::new(path.unwrap_or_default()),
            name: Text::new(candidate.name.as_deref().unwrap_or_default()),
            version: Text::new(
                candidate.version.as_ref().map(ToString::to_string).unwrap_or_default(),
            ),
            verdict: candidate.verdict.clone().map_err(|reason| Text::new(reason.to_string())),
            formats: Text::new(formats.unwrap_or_default()),
            starting: SingleFlight::new(),
            started: OnceBox::new(),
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
