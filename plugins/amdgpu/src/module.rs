//! Modules and their globals.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use tenon_formats::image::{Contents, DriverCopy, Member, Target};
use tenon_plugin_support::Handle;
use tenon_plugin_support::image::{copy, lookup_failure};
use tenon_sdk::{Error, Modules, Result, status};

use crate::context::Context;
use crate::device::Gpu;
use crate::image::{self, Code};

pub struct Module {
    pub handle: Handle,
    /// `None` if only the driver can read the image.
    pub contents: Option<Contents>,
    context: Arc<Context>,
    /// HIP does not promise to have finished with it.
    _image: DriverCopy,
}

impl Module {
    /// Refuses a name that is not in the image as `what`. HIP aborts if it is there as something
    /// else: a device function opened as a kernel, or a kernel's descriptor as a global.
    pub fn expect(
        &self,
        what: &str,
        name: &CStr,
        has: impl FnOnce(&Contents, &[u8]) -> bool,
    ) -> Result<()> {
        let bytes = name.to_bytes();
        if self.contents.as_ref().map_or(!bytes.ends_with(b".kd"), |contents| has(contents, bytes))
        {
            return Ok(());
        }
        Err(Error::new(status::NOT_FOUND, format_args!("the module has no {what} {name:?}")))
    }
}

impl Modules for Gpu {
    type Module = Module;

    unsafe fn load_module(&self, bytes: &[u8]) -> Result<Module> {
        let bytes = image::decompressed(bytes)?;
        let Code { member, contents, .. } =
            image::choose(&bytes, &self.context.driver, &self.architecture)?;
        // HIP gets the member alone, so that it loads the code that was read here.
        let copy = copy(if member.opaque { &bytes } else { member.bytes })?;

        let mut module = ptr::null_mut();
        // SAFETY: the copy is whole, and lasts as long as the module.
        let loaded =
            self.context.call(|hip| unsafe { hip.hipModuleLoadData(&mut module, copy.as_ptr()) });
        loaded.map_err(|error| self.explain(&error, &member))?;
        Ok(Module { handle: Handle(module), contents, context: self.context.clone(), _image: copy })
    }

    fn find_global(&self, module: &Module, name: &CStr) -> Result<(u64, u64)> {
        module.expect("global", name, |contents, name| {
            // HIP gives a null address for a global of no bytes.
            contents.global(name).is_some_and(|global| global.size > 0)
        })?;
        let (mut address, mut length) = (ptr::null_mut(), 0);
        // SAFETY: the module is live, and the pointers are to locals.
        let found = self.context.call(|hip| unsafe {
            hip.hipModuleGetGlobal(&mut address, &mut length, module.handle.0, name.as_ptr())
        });
        found.map_err(|error| lookup_failure(error, "global", name))?;
        Ok((address as u64, length as u64))
    }
}

impl Gpu {
    /// HIP's code does not say what it disliked, and is mostly that of an image for another GPU.
    fn explain(&self, error: &Error, member: &Member) -> Error {
        let (driver, device) = (self.context.driver.name(), &self.architecture);
        let blames_image =
            [status::WRONG_ARCHITECTURE, status::INVALID_IMAGE].contains(&error.status());
        // A later version or a generic target may be too new for this HIP.
        let suits = matches!(&member.target, Target::Gfx(target) if !target.is_generic());
        let explained = match (member.undefined_symbol(), member.code_object_version()) {
            _ if !blames_image => return error.clone(),
            (Some(symbol), _) => Error::new(
                status::INVALID_IMAGE,
                format_args!("the code object uses {symbol:?} and does not define it: {error}"),
            ),
            (None, Some(version)) => Error::new(
                if suits && version < 6 { status::INVALID_IMAGE } else { error.status() },
                format_args!(
                    "{driver} does not load this version {version} code object on {device}: {error}"
                ),
            ),
            (None, None) => Error::new(
                error.status(),
                format_args!(
                    "the bundle has no code object for {device}, and {driver} compiles none from it: {error}"
                ),
            ),
        };
        explained.with_vendor_code(error.vendor_code())
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        self.context.release_or_warn(|hip| unsafe { hip.hipModuleUnload(self.handle.0) });
    }
}
