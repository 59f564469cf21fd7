//! Images that are registered with the runtime, which loads the best on each device just once.

use std::ptr::{self, null_mut};

use tenon_capi_client::{self as client, Module, Result, call, call_for};
use tenon_capi_sys as sys;

#[derive(Debug)]
pub struct Program(client::Program);

impl Program {
    /// # Safety
    /// The images last until the program is unregistered and no call on it is running.
    pub unsafe fn register<'a>(images: impl Iterator<Item = &'a [u8]>) -> Result<Self> {
        let image = |bytes: &[u8]| {
            let range = bytes.as_ptr_range();
            sys::Image { start: range.start.cast(), end: range.end.cast() }
        };
        let images: Vec<_> = images.map(image).collect();
        let desc = sys::ProgramDesc {
            size: size_of::<sys::ProgramDesc>() as u32,
            flags: 0,
            images: images.as_ptr(),
            entries: ptr::null(),
            image_count: images.len() as u32,
            entry_count: 0,
            image_stride: size_of::<sys::Image>() as u32,
            entry_stride: size_of::<sys::Entry>() as u32,
            param_stride: size_of::<tenon_abi::Param>() as u32,
            reserved: 0,
        };
        // SAFETY: the table is as described, and the caller promises the images.
        call_for(|program, error| unsafe { sys::tenon_program_register(&desc, program, error) })
            .map(|program| Self(client::Program(program)))
    }

    pub fn unregister(&self) -> Result<()> {
        // SAFETY: the runtime checks the handle.
        call(|error| unsafe { sys::tenon_program_unregister(self.0.0, error) })
    }

    /// The program's module on a device, and the index of the image that it came from.
    pub fn load(&self, device: client::Device) -> Result<(Module, usize)> {
        let (mut module, mut image) = (null_mut(), 0);
        // SAFETY: the outputs are writable.
        call(|error| unsafe {
            sys::tenon_program_load(self.0.0, device.0, &mut module, &mut image, error)
        })?;
        Ok((Module(module), image as usize))
    }
}
