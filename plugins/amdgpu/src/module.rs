//! Modules and their globals.

use std::ffi::CStr;
use std::ptr;
use std::sync::Arc;

use tenon_formats::image::{self, Contents, DriverCopy, Image, Member, Target};
use tenon_plugin_support::Handle;
use tenon_plugin_support::image::{copy, load_failure, lookup_failure, refusal};
use tenon_sdk::{Error, Modules, Result, status};

use crate::device::Gpu;
use crate::driver::{Context, Driver};

/// Earlier releases match no generic target.
const GENERIC_TARGETS_SINCE: (i32, i32) = (6, 4);

/// The driver is still asked, since that variable makes it read `.dynsym`. Its code says nothing.
const STRIPPED: &str = "the code object is stripped, and ROCm needs its .symtab: link it without \
    --strip-all, or set LOADER_USE_DYNSYM=1";

pub struct Module {
    pub handle: Handle,
    /// `None` if only the driver can read the image.
    pub contents: Option<Contents>,
    context: Arc<Context>,
    /// HIP does not promise to have finished with it.
    _image: DriverCopy,
}

/// Parses an image that suits a device, and leaves out what this release of HIP cannot load.
pub fn loadable<'a>(bytes: &'a [u8], driver: &Driver, device: &image::Device) -> Result<Image<'a>> {
    let is_generic = |member: &Member| matches!(&member.target, Target::Gfx(it) if it.is_generic());
    let mut image = Image::parse(bytes).map_err(refusal)?;
    let best = image.select(device).map_err(refusal)?.member;
    if is_generic(best) && driver.release < GENERIC_TARGETS_SINCE {
        let mismatch = image.wrong_architecture(device);
        image.members.retain(|member| !is_generic(member));
        if image.select(device).is_err() {
            let ((major, minor), name) = (GENERIC_TARGETS_SINCE, driver.name());
            let message =
                format!("{mismatch}: generic targets need HIP {major}.{minor}, not {name}");
            return Err(Error::new(status::WRONG_ARCHITECTURE, message));
        }
    }
    Ok(image)
}

impl Modules for Gpu {
    type Module = Module;

    unsafe fn load_module(&self, bytes: &[u8]) -> Result<Module> {
        let image = loadable(bytes, &self.context.driver, &self.architecture)?;
        let member = image.select(&self.architecture).map_err(refusal)?.member;
        let contents = member.contents().map_err(refusal)?;
        // HIP gets the member alone, so that it loads the code whose parameters were read here.
        let copy = copy(if member.opaque { bytes } else { member.bytes })?;

        let mut module = ptr::null_mut();
        // SAFETY: the copy is whole, and lasts as long as the module.
        let loaded =
            self.context.call(|hip| unsafe { hip.hipModuleLoadData(&mut module, copy.as_ptr()) });
        loaded.map_err(|error| {
            let blames_image =
                ![status::DEVICE_LOST, status::OUT_OF_MEMORY].contains(&error.status());
            if blames_image && member.is_stripped() {
                let stripped =
                    Error::new(status::INVALID_IMAGE, format_args!("{STRIPPED} ({error})"));
                return stripped.with_vendor_code(error.vendor_code());
            }
            load_failure(error, &image, &self.architecture, "")
        })?;
        Ok(Module { handle: Handle(module), contents, context: self.context.clone(), _image: copy })
    }

    fn find_global(&self, module: &Module, name: &CStr) -> Result<(u64, u64)> {
        let (mut address, mut length) = (ptr::null_mut(), 0);
        // SAFETY: the module is live, and the pointers are to locals.
        let found = self.context.call(|hip| unsafe {
            hip.hipModuleGetGlobal(&mut address, &mut length, module.handle.0, name.as_ptr())
        });
        found.map_err(|error| lookup_failure(error, "global", name))?;
        Ok((address as u64, length as u64))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        // SAFETY: this is the handle's last use.
        self.context.discard(|hip| unsafe { hip.hipModuleUnload(self.handle.0) });
    }
}
