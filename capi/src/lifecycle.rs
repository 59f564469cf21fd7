//! Versions, init and shutdown, and the plugins that init found.

use std::ffi::{CStr, c_char, c_void};
use std::mem::{MaybeUninit, offset_of};
use std::ptr;

use tenon_abi::{Status, Version, status};
use tenon_capi_sys::PluginInfo;
use tenon_loader::RuntimeNote;
use tenon_runtime::engine::{Text, session};

use crate::boundary::{as_declared, error, export, offer, required, stated_size};

/// Lets `tenon check --runtime` read this library's version without loading it.
#[used]
#[unsafe(link_section = ".note.tenon")]
static NOTE: RuntimeNote = RuntimeNote::CURRENT;

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn tenon_version(major: *mut u16, minor: *mut u16) {
    // SAFETY: each is null or writable.
    unsafe {
        offer(major, Version::CURRENT.major);
        offer(minor, Version::CURRENT.minor);
    }
}
as_declared!(tenon_version);

/// Every status's name, terminated. It is made from the ABI's list, so that there is only one.
static STATUS_NAMES: [[u8; 24]; 128] = {
    let (mut names, mut status) = ([[0; 24]; 128], 0);
    while status < names.len() {
        if let Some(name) = status::name(status as Status) {
            // The last byte is left out, so that a name which would fill it fails the build.
            let room = names[status].split_at_mut(23).0;
            room.split_at_mut(name.len()).0.copy_from_slice(name.as_bytes());
        }
        status += 1;
    }
    names
};

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn tenon_status_name(status: Status) -> *const c_char {
    let name = STATUS_NAMES.get(status as usize).filter(|name| name[0] != 0);
    name.map_or(c"UNKNOWN".as_ptr(), |name| name.as_ptr().cast())
}
as_declared!(tenon_status_name);

fn own_path() -> String {
    let mut info = MaybeUninit::<libc::Dl_info>::zeroed();
    // SAFETY: `info` is writable, and the name that it receives lasts as long as this library.
    unsafe {
        libc::dladdr((&raw const STATUS_NAMES).cast::<c_void>(), info.as_mut_ptr());
        let name = info.assume_init().dli_fname;
        if name.is_null() { c"libtenon" } else { CStr::from_ptr(name) }.to_string_lossy().into()
    }
}

export! {
    fn tenon_init(major: u16, minor: u16) {
        let (wanted, ours) = (Version::new(major, minor), Version::CURRENT);
        if major != ours.major || minor > ours.minor {
            return Err(error!(
                VERSION_MISMATCH,
                "the program needs Tenon {wanted}, and {} provides {ours}",
                own_path()
            ));
        }
        session::init().map(drop)
    }

    fn tenon_shutdown() {
        session::shutdown()
    }

    fn tenon_plugin_count(count: *mut u32) {
        required(count, "count")?.write(session::shared()?.plugins.len() as u32);
        Ok(())
    }

    fn tenon_plugin_describe(index: u32, info: *mut PluginInfo) {
        // Only whole fields are filled: those of 1.0, or all.
        let (first, all) = (offset_of!(PluginInfo, formats), size_of::<PluginInfo>());
        let size = if stated_size(info, first, "info")? < all { first } else { all };
        let session = session::shared()?;
        let plugin = session.plugins.get(index as usize).ok_or_else(|| {
            error!(INVALID_ARGUMENT, "there is no plugin {index} of {}", session.plugins.len())
        })?;
        let abi = plugin.verdict.as_ref().map_or(Version::new(0, 0), |&abi| abi);
        let filled = PluginInfo {
            size: size as u32,
            abi_major: abi.major,
            abi_minor: abi.minor,
            path: plugin.path.as_ptr(),
            name: plugin.name.as_ptr(),
            version: plugin.version.as_ptr(),
            reason: plugin.verdict.as_ref().err().map_or(ptr::null(), Text::as_ptr),
            formats: plugin.formats.as_ptr(),
        };
        info.cast::<u8>().copy_from_nonoverlapping((&raw const filled).cast(), size);
        Ok(())
    }
}
