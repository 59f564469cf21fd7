//! Programs: device images registered with a table of entries, and loaded where they are used.

use std::fmt;
use std::sync::Arc;

use crate::device::c_name;
use crate::engine::Handle;
use crate::engine::registry::{self, EntryKind, Image};
use crate::error::error;
use crate::{Device, Kernel, Module, Params, Plain, Result, Runtime, Slice};

/// Ties a host address, which is never dereferenced, to a symbol of a program's images.
#[derive(Clone, Debug)]
pub struct Entry {
    address: usize,
    name: String,
    global_size: Option<u64>,
}

impl Entry {
    /// A kernel.
    pub fn kernel<A>(address: *const A, name: &str) -> Self {
        Self { address: address.addr(), name: name.to_owned(), global_size: None }
    }

    /// A global variable, which has the size of an `A` in every image.
    pub fn global<A>(address: *const A, name: &str) -> Self {
        Self { global_size: Some(size_of::<A>() as u64), ..Self::kernel(address, name) }
    }
}

/// The same code built for several devices. On each, the image that suits it best is loaded at
/// first use. It is unregistered when its last clone, module and kernel have been dropped.
#[derive(Clone)]
pub struct Program(Arc<Registration>);

struct Registration(Handle, Arc<registry::Program>);

impl Drop for Registration {
    fn drop(&mut self) {
        // Its handle is live until now, so this cannot fail.
        drop(registry::unregister(self.0));
    }
}

impl Program {
    /// Records the images and entries. It needs no runtime, and touches no plugin.
    ///
    /// # Safety
    ///
    /// As for [`Device::load`], for each image; and as for [`Module::global`], for each global
    /// among the entries.
    pub unsafe fn register(
        images: impl IntoIterator<Item = impl AsRef<[u8]> + Send + Sync + 'static>,
        entries: impl IntoIterator<Item = Entry>,
    ) -> Result<Self> {
        let images = images.into_iter().map(|image| Box::new(image) as Image).collect();
        let entries = entries.into_iter().map(|Entry { address, name, global_size }| {
            // A kernel's parameters come with `Self::kernel`, which opens it by name.
            let kind =
                global_size.map_or(EntryKind::WordKernel, |length| EntryKind::Global { length });
            Ok(registry::Entry { address, name: c_name(&name)?, kind })
        });
        // SAFETY: the caller vouches for the images.
        let handle = unsafe { registry::register(images, entries.collect::<Result<_>>()?) }?;
        Ok(Self(Arc::new(Registration(handle, registry::program(handle)?))))
    }

    /// As [`Runtime::devices_for`], for any of the images.
    pub fn devices(&self, runtime: &Runtime) -> Result<Vec<Device>> {
        runtime.devices_for_any(&self.0.1.images())
    }

    /// Its one module on a device.
    pub fn module(&self, device: &Device) -> Result<Module> {
        let (module, _) = registry::load(&self.0.1, device.handle)?;
        Ok(Module::new(device, module, Some(self.clone())))
    }

    /// Opens the kernel that has this host address, with the parameters `P`.
    pub fn kernel<P: Params>(
        &self,
        device: &Device,
        address: *const impl Sized,
    ) -> Result<Kernel<P>> {
        match self.0.1.entry(address.addr())? {
            registry::Entry { name, kind: EntryKind::Global { .. }, .. } => {
                Err(error!(NOT_FOUND, "the entry at {address:p} is the global {name:?}"))
            }
            entry => self.module(device)?.open(&entry.name),
        }
    }

    /// A view of the global that has this host address. One whose size in the image is not the
    /// entry's gives `INVALID_IMAGE`.
    pub fn global<'a, T: Plain>(
        &'a self,
        device: &'a Device,
        address: *const impl Sized,
    ) -> Result<Slice<'a, T>> {
        let program = &self.0.1;
        Slice::of_global(
            device,
            registry::global_of(program, program.entry(address.addr())?, device.handle)?,
        )
    }
}

impl fmt::Debug for Program {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.debug_tuple("Program").field(&self.0.0).finish()
    }
}
