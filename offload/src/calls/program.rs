//! Programs and their symbols.

use std::collections::btree_map::Entry;
use std::ffi::{CStr, c_char, c_void};
use std::slice;
use std::sync::Arc;

use tenon_abi::{KERNEL_PACKED_ARGS, status};
use tenon_capi_client::Module;

use super::place::range;
use super::property::{Property, queries, unknown};
use crate::api::*;
use crate::error::{Result, error, required};
use crate::handle::lock;
use crate::objects::{Definition, Program, Symbol, WordKernel};
use crate::session::Session;

unsafe fn bytes<'a>(image: *const c_void, size: usize) -> Result<&'a [u8]> {
    range(image, size, "ProgData")?;
    // SAFETY: the caller's image is readable.
    Ok(unsafe { slice::from_raw_parts(image.cast(), size) })
}

pub unsafe fn create(
    device: Handle,
    image: *const c_void,
    size: usize,
    program: *mut Handle,
) -> Result<()> {
    let session = Session::current()?;
    let (device, out) = (session.devices.object(device)?, required(program, "Program")?);
    // SAFETY: the caller's image is readable and trusted, and its output is writable.
    unsafe {
        let image = bytes(image, size)?;
        let program = Program::load(&device, image)?;
        out.write(session.programs.add(|_| program)?);
    }
    Ok(())
}

pub unsafe fn destroy(program: Handle) -> Result<()> {
    let session = Session::current()?;
    let program = session.programs.take(program)?;
    for symbol in std::mem::take(&mut *lock(&program.symbols)).into_values() {
        session.symbols.remove(symbol, Symbol::close)?;
    }
    // SAFETY: the caller has finished with it.
    Ok(unsafe { program.unload() }?)
}

pub unsafe fn is_valid(
    device: Handle,
    image: *const c_void,
    size: usize,
    valid: *mut bool,
) -> Result<()> {
    let device = Session::current()?.devices.object(device)?;
    // SAFETY: the caller's image is readable.
    let (image, out) = (unsafe { bytes(image, size) }?, required(valid, "Valid")?);
    let refusals = [status::INVALID_IMAGE, status::WRONG_ARCHITECTURE, status::UNSUPPORTED];
    let is_valid = match device.runtime.as_ref().map(|runtime| runtime.check_image(image)) {
        Ok(Ok(_)) => true,
        Ok(Err(error)) if !refusals.contains(&error.status) => return Err(error.into()),
        _ => false,
    };
    // SAFETY: the caller's output is writable.
    unsafe { out.write(is_valid) };
    Ok(())
}

pub unsafe fn symbol(
    program: Handle,
    name: *const c_char,
    kind: ol_symbol_kind_t,
    symbol: *mut Handle,
) -> Result<()> {
    let session = Session::current()?;
    let (program, out) = (session.programs.object(program)?, required(symbol, "Symbol")?);
    // SAFETY: the caller's name is terminated.
    let key = (kind, unsafe { CStr::from_ptr(required(name, "Name")?.as_ptr()) }.to_owned());
    let known = lock(&program.symbols).get(&key).copied();
    let handle = match known {
        Some(handle) => handle,
        None => {
            // A thread that loses the race leaves its kernel to be closed with the module.
            let definition = define(program.module, &key.1, kind)?;
            match lock(&program.symbols).entry(key) {
                Entry::Occupied(first) => *first.get(),
                Entry::Vacant(entry) => *entry
                    .insert(session.symbols.insert(|it, _| it.open(program.device, definition))?),
            }
        }
    };
    // SAFETY: the caller's output is writable.
    unsafe { out.write(handle) };
    Ok(())
}

fn define(module: Module, name: &CStr, kind: ol_symbol_kind_t) -> Result<Definition> {
    Ok(match kind {
        OL_SYMBOL_KIND_KERNEL => match module.open_kernel(name, &[], 0, KERNEL_PACKED_ARGS) {
            Err(error) if error.status == status::UNSUPPORTED => {
                Definition::WordKernel(WordKernel::find(module, name)?)
            }
            packed => Definition::PackedKernel(packed?),
        },
        OL_SYMBOL_KIND_GLOBAL_VARIABLE => {
            let (address, size) = module.global(name)?;
            Definition::Global { address, size }
        }
        _ => return Err(error!(OL_ERRC_INVALID_ENUMERATION, "{kind} is no kind of symbol")),
    })
}

pub fn definition(symbol: &Symbol) -> Result<Arc<Definition>> {
    symbol
        .definition()
        .ok_or_else(|| error!(OL_ERRC_INVALID_ARGUMENT, "the symbol no longer exists"))
}

queries!(symbol_info, symbol_info_size, property(Handle));

fn property(session: &Session, handle: Handle, name: ol_symbol_info_t) -> Result<Property> {
    let global = match *definition(session.symbols.get(handle)?)? {
        Definition::Global { address, size } => Ok((address, size)),
        _ => Err(error!(OL_ERRC_SYMBOL_KIND, "the symbol is a kernel, not a global variable")),
    };
    Ok(match name {
        OL_SYMBOL_INFO_KIND if global.is_ok() => OL_SYMBOL_KIND_GLOBAL_VARIABLE.into(),
        OL_SYMBOL_INFO_KIND => OL_SYMBOL_KIND_KERNEL.into(),
        OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS => global?.0.into(),
        OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE => global?.1.into(),
        _ => return Err(unknown("a symbol", name)),
    })
}
