//! Finding plugins and their devices.

use std::fmt;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use tenon_abi::{RegisterFn, Version};
use tenon_loader::BuiltIn;

use crate::engine::Handle;
use crate::engine::session::{self, Session};
use crate::{Device, Result};

/// A set of plugins. They are shut down when the last clone, and the last object made through it,
/// has been dropped.
#[derive(Clone)]
pub struct Runtime(Arc<User>);

struct User {
    session: Arc<Session>,
    counted: bool,
}

impl Drop for User {
    fn drop(&mut self) {
        if self.counted {
            // It balances the `init` in `Runtime::new`, and so cannot fail.
            drop(session::shutdown());
        }
    }
}

impl Runtime {
    /// The process's runtime, over the search path. It reads manifests and policy, and loads no
    /// plugin. While it lives, another call gives the same plugins and devices.
    pub fn new() -> Result<Self> {
        Ok(Self(Arc::new(User { session: session::init()?, counted: true })))
    }

    /// A runtime of its own, over these plugin files and folders instead of the search path. The
    /// gate and the site's policy still apply, and the first accepted plugin of a name wins.
    pub fn with_plugins(paths: impl IntoIterator<Item = impl Into<PathBuf>>) -> Result<Self> {
        Session::at(paths.into_iter().map(Into::into).collect()).map(Self::own)
    }

    /// A runtime of its own, over the search path and then a plugin that is linked into the program.
    ///
    /// # Safety
    ///
    /// `register` is the entry point of a plugin that keeps the ABI, and `manifest` its manifest.
    pub unsafe fn with_built_in(manifest: &str, register: RegisterFn) -> Result<Self> {
        Session::search(&[BuiltIn { manifest: manifest.to_owned(), register }]).map(Self::own)
    }

    fn own(session: Session) -> Self {
        Self(Arc::new(User { session: Arc::new(session), counted: false }))
    }

    /// Every file that was found, accepted or not. None is loaded for this.
    pub fn plugins(&self) -> impl Iterator<Item = Plugin<'_>> {
        self.0.session.plugins.iter().map(Plugin)
    }

    /// The devices of every plugin that works. With none, the error says what is wrong with each.
    pub fn devices(&self) -> Result<Vec<Device>> {
        self.wrap(self.0.session.devices(None)?)
    }

    /// The devices of one plugin, at least one. No other plugin is loaded.
    pub fn devices_of(&self, plugin: &str) -> Result<Vec<Device>> {
        self.wrap(self.0.session.devices(Some(plugin))?)
    }

    /// The devices that can load an image, at least one. Only the plugins whose manifests list its
    /// format are loaded.
    pub fn devices_for(&self, image: &[u8]) -> Result<Vec<Device>> {
        self.devices_for_any(&[image])
    }

    pub(crate) fn devices_for_any(&self, images: &[&[u8]]) -> Result<Vec<Device>> {
        self.wrap(self.0.session.devices_for(images)?)
    }

    fn wrap(&self, handles: Vec<Handle>) -> Result<Vec<Device>> {
        handles.into_iter().map(|handle| Device::new(self.clone(), handle)).collect()
    }
}

impl fmt::Debug for Runtime {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Runtime").field(&self.plugins().collect::<Vec<_>>()).finish()
    }
}

/// A possible plugin, and what the gate made of it.
#[derive(Clone, Copy)]
pub struct Plugin<'a>(&'a session::Plugin);

impl<'a> Plugin<'a> {
    /// Its file, unless it is built in.
    pub fn path(&self) -> Option<&'a Path> {
        self.0.file()
    }

    /// Its name, if its manifest could be read.
    pub fn name(&self) -> Option<&'a str> {
        Some(self.0.name.as_str()).filter(|name| !name.is_empty())
    }

    /// Its own version, if its manifest could be read.
    pub fn version(&self) -> Option<&'a str> {
        Some(self.0.version.as_str()).filter(|version| !version.is_empty())
    }

    /// The agreed ABI version, or why it is refused or skipped.
    pub fn verdict(&self) -> Result<Version, &'a str> {
        self.0.verdict.as_ref().copied().map_err(|reason| reason.as_str())
    }
}

impl fmt::Debug for Plugin<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Plugin").field(&self.path()).field(&self.verdict()).finish()
    }
}
