//! Modules and their globals.

use std::ffi::{CStr, c_uint, c_void};
use std::ptr;
use std::sync::Arc;

use tenon_formats::image::{Contents, DriverCopy, Image};
use tenon_plugin_support::image::{copy, load_failure, lookup_failure, refusal};
use tenon_plugin_support::{Handle, c_text};
use tenon_sdk::{Modules, Result};

use crate::context::Context;
use crate::device::Gpu;
use crate::driver::api::{CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES};

const LOG_CAPACITY: usize = 16 << 10;

pub struct Module {
    pub handle: Handle,
    /// `None` if only the driver can read the image.
    pub contents: Option<Contents>,
    context: Arc<Context>,
    /// A driver that loads lazily may come back to it.
    _image: DriverCopy,
}

impl Modules for Gpu {
    type Module = Module;

    unsafe fn load_module(&self, bytes: &[u8]) -> Result<Module> {
        let image = Image::parse(bytes).map_err(refusal)?;
        let choice = image.select(&self.architecture).map_err(refusal)?;
        let contents = choice.member.contents().map_err(refusal)?;
        // A fatbin goes whole: the driver has settings of its own that bear on the choice.
        let copy = copy(bytes)?;

        let mut log = vec![0_u8; LOG_CAPACITY];
        let mut options = [CU_JIT_ERROR_LOG_BUFFER, CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES];
        let mut values = [log.as_mut_ptr().cast(), LOG_CAPACITY as *mut c_void];
        let (count, options) = (options.len() as c_uint, options.as_mut_ptr());
        let mut module = ptr::null_mut();
        // SAFETY: the copy is whole and terminated, and each option has its value.
        let loaded = self.context.call(|cu| unsafe {
            cu.cuModuleLoadDataEx(&mut module, copy.as_ptr(), count, options, values.as_mut_ptr())
        });
        loaded.map_err(|error| load_failure(error, &image, &self.architecture, &c_text(&log)))?;
        Ok(Module { handle: Handle(module), contents, context: self.context.clone(), _image: copy })
    }

    fn find_global(&self, module: &Module, name: &CStr) -> Result<(u64, u64)> {
        let (mut address, mut length) = (0, 0);
        // SAFETY: the module is live, and the pointers are to locals.
        let found = self.context.call(|cu| unsafe {
            cu.cuModuleGetGlobal_v2(&mut address, &mut length, module.handle.0, name.as_ptr())
        });
        found.map_err(|error| lookup_failure(error, "global", name))?;
        Ok((address, length as u64))
    }
}

impl Drop for Module {
    fn drop(&mut self) {
        let mut called = false;
        let mut unload = || {
            // SAFETY: this is the handle's last use.
            let result = self.context.call(|cu| unsafe {
                called = true;
                cu.cuModuleUnload(self.handle.0)
            });
            (called, result)
        };
        // A module is unloaded from the current context, so unlike other objects it cannot be freed
        // without it. If a second try cannot enter it either, it stays until the primary context goes.
        self.context.driver.warn(match unload() {
            (false, _) => unload().1,
            (true, result) => result,
        });
    }
}
