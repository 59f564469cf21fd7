//! The image registry.

use std::ffi::c_void;
use std::mem::MaybeUninit;

use tenon_abi::{Device, LaunchDesc, Module, Stream};
use tenon_capi_sys::{
    ENTRY_GLOBAL, ENTRY_KERNEL, ENTRY_WORD_KERNEL, Entry, Image, Program, ProgramDesc,
};
use tenon_runtime::Result;
use tenon_runtime::engine::registry::{self, EntryKind};
use tenon_runtime::engine::session;

use crate::boundary::{
    DeviceList, array, borrow_sized, bytes, error, export, handle, offer, pointer, required,
    stated_size, text,
};

/// # Safety
///
/// The image's bytes last until its program is unregistered.
unsafe fn borrow(Image { start, end }: Image) -> Result<registry::Image> {
    let length = end.addr().checked_sub(start.addr());
    let length =
        length.ok_or_else(|| error!(INVALID_ARGUMENT, "an image ends before it starts"))?;
    // SAFETY: the registry drops the borrow when the program is unregistered.
    Ok(Box::new(unsafe { bytes(start, length as u64, "image") }?))
}

/// # Safety
///
/// The entry's pointers are valid.
unsafe fn copy(entry: Entry, param_stride: u32) -> Result<registry::Entry> {
    let Entry { length, params, param_count, .. } = entry;
    // SAFETY: the caller vouches for it.
    let name = unsafe { text(entry.name, "entry->name") }?.to_owned();
    let kind = match entry.kind {
        ENTRY_KERNEL => EntryKind::Kernel {
            // SAFETY: the caller vouches for it.
            params: unsafe { array(params, param_count, param_stride, "entry->params") }?,
            args_size: (length.try_into()).map_err(|_| {
                error!(INVALID_ARGUMENT, "{name:?} has {length} bytes of arguments")
            })?,
        },
        ENTRY_WORD_KERNEL => EntryKind::WordKernel,
        ENTRY_GLOBAL => EntryKind::Global { length },
        other => {
            return Err(error!(UNSUPPORTED, "the entry {name:?} has the unknown kind {other}"));
        }
    };
    Ok(registry::Entry {
        address: required(entry.address, "entry->address")?.addr().get(),
        name,
        kind,
    })
}

export! {
    fn tenon_program_register(desc: *const ProgramDesc, program: *mut *mut Program) {
        let out = required(program, "program")?;
        stated_size(desc, size_of::<ProgramDesc>(), "desc")?;
        let desc = desc.read();
        if desc.flags != 0 {
            return Err(error!(UNSUPPORTED, "a program has no flags, and was given {:#x}", desc.flags));
        }
        let images = array(desc.images, desc.image_count, desc.image_stride, "desc->images")?;
        let images = images.into_iter().map(|image| borrow(image)).collect::<Result<_>>()?;
        let entries = array(desc.entries, desc.entry_count, desc.entry_stride, "desc->entries")?;
        let entries = entries.into_iter().map(|entry| copy(entry, desc.param_stride));
        out.write(pointer(registry::register(images, entries.collect::<Result<_>>()?)?));
        Ok(())
    }

    fn tenon_program_unregister(program: *mut Program) {
        registry::unregister(handle(program))
    }

    fn tenon_program_devices(
        program: *mut Program,
        devices: *mut *mut Device,
        capacity: u32,
        count: *mut u32,
    ) {
        let list = DeviceList::new(devices, capacity, count)?;
        list.fill(session::shared()?.devices_for(&registry::program(handle(program))?.images()))
    }

    fn tenon_program_load(
        program: *mut Program,
        device: *mut Device,
        module: *mut *mut Module,
        image: *mut u32,
    ) {
        let loaded = registry::load(&*registry::program(handle(program))?, handle(device))?;
        offer(module, pointer(loaded.0));
        offer(image, loaded.1);
        Ok(())
    }

    fn tenon_entry_launch(
        device: *mut Device,
        stream: *mut Stream,
        address: *const c_void,
        desc: *const LaunchDesc,
    ) {
        let mut copy = MaybeUninit::uninit();
        let desc = borrow_sized(desc, &mut copy, "desc")?;
        registry::launch(handle(device), handle(stream), address.addr(), desc)
    }

    fn tenon_entry_global(device: *mut Device, address: *const c_void, device_address: *mut u64) {
        let out = required(device_address, "device_address")?;
        out.write(registry::global(handle(device), address.addr())?.0);
        Ok(())
    }
}
