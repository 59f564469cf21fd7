//! Finds the devices that take a library's images, and numbers them.
//!
//! The list only grows, so a device keeps its number. The host's number is the list's length.

use std::ffi::{CStr, c_int};
use std::ptr::null_mut;
use std::sync::Mutex;

use tenon_abi::{DEVICE_GPU, status};
use tenon_capi_client::{self as client, Plugin};
use tenon_capi_sys::tenon_image_devices;
use tenon_formats::cpu_image;
use tenon_formats::image::Format;
use tenon_formats::offload::PLUGINS_VARIABLE;

use crate::device::{self, Device, Offer};
use crate::image::Image;
use crate::library::Library;
use crate::once::{Race, lock};
use crate::report::warn;
use crate::{policy, settings};

/// The version of the C API that this library needs.
const MINOR: u16 = 2;

static DEVICES: Race<Vec<&'static Device>> = Race::new();
/// Held while the list is replaced.
static GROWING: Mutex<()> = Mutex::new(());

/// The devices that have been found so far.
#[inline]
pub fn known() -> &'static [&'static Device] {
    DEVICES.get().map_or(&[], |devices| devices)
}

/// Starts the plugins that take the images of these libraries, and no other, and adds their devices.
pub fn add_devices_for<'a>(libraries: impl Iterator<Item = &'a Library>) {
    let mut offers = Vec::new();
    let mut searched = Vec::new();
    for library in libraries {
        let found = offers_for(library).unwrap_or_else(|why| {
            warn(format_args!("there is no device to offload to from {}: {why}", library.file));
            Vec::new()
        });
        searched.push((library, found.iter().map(|offer| offer.handle).collect()));
        offers.extend(found);
    }
    add(offers);
    for (library, takers) in searched {
        library.takers.get_or_init(|| takers);
    }
}

/// Starts every plugin, and adds the devices of those that work.
pub fn add_every_device() {
    let plugins = picked_plugins().unwrap_or_default();
    let offers = plugins.iter().filter_map(|plugin| offers_of(&plugin.name).ok()).flatten();
    add(offers.filter(meets_requirements).collect());
}

/// The plugins that may be used. It starts the runtime, and none of them.
fn picked_plugins() -> Result<Vec<Plugin>, String> {
    static STARTED: Race<()> = Race::new();
    if STARTED.get().is_none() {
        // It is never shut down, so it does not matter if threads that race each count as a user.
        client::init(MINOR)?;
        STARTED.publish(());
    }
    let mut plugins = client::accepted_plugins()?;
    for name in &settings::get().plugins {
        if plugins.iter().all(|plugin| plugin.name.to_bytes() != name.as_bytes()) {
            warn(format_args!("{PLUGINS_VARIABLE} names `{name}`, which is no accepted plugin"));
        }
    }
    plugins.retain(|plugin| rank(&plugin.name).is_some());
    Ok(plugins)
}

fn offers_of(plugin: &CStr) -> client::Result<Vec<Offer>> {
    let handles = client::devices(plugin)?.into_iter().enumerate();
    handles.map(|(index, handle)| Offer::new(plugin, index, handle)).collect()
}

/// The devices that take a library's images, or why there is none.
fn offers_for(library: &Library) -> Result<Vec<Offer>, String> {
    let (mut offers, mut reasons) = (Vec::new(), Vec::new());
    let plugins = picked_plugins()?;
    for image in &library.images {
        let formats = |plugin: &Plugin| plugin.formats.to_string_lossy().into_owned();
        let listing = plugins.iter().filter(|it| image.kind.is_offered_to(formats(it).split(' ')));
        let takers: Vec<_> = listing.map(|plugin| takers_of(image, plugin)).collect();
        if takers.is_empty() {
            reasons.push(why_unlisted(image));
        }
        for outcome in takers {
            match outcome {
                Ok(found) => offers.extend(found),
                Err(error) => reasons.push(note_failure(error)),
            }
        }
    }
    if offers.is_empty() {
        reasons.dedup();
        return Err(reasons.join("; "));
    }
    offers.retain(meets_requirements);
    if offers.is_empty() {
        return Err("it requires unified_shared_memory, which none of its devices has".into());
    }
    Ok(offers)
}

/// The devices of a plugin that can load an image. Never none.
fn takers_of(image: &Image, plugin: &Plugin) -> client::Result<Vec<Offer>> {
    let (mut offers, mut refusal) = (offers_of(&plugin.name)?, None);
    offers.retain(|offer| {
        offer.handle.check_image(&image.bytes).map_err(|it| refusal = Some(it)).is_ok()
    });
    refusal.filter(|_| offers.is_empty()).map_or(Ok(offers), Err)
}

/// A program may have images for GPUs that this machine lacks. Any other reason why a plugin gives
/// no device is worth a warning, even if another plugin does give one.
fn note_failure(error: client::Error) -> String {
    use status::{INVALID_IMAGE, NO_DEVICE, NO_DRIVER, WRONG_ARCHITECTURE};
    if !matches!(error.status, NO_DRIVER | NO_DEVICE | WRONG_ARCHITECTURE | INVALID_IMAGE) {
        warn(format_args!("a plugin that lists the format of an image cannot be used: {error}"));
    }
    error.message
}

/// Why none of the plugins that may be used lists an image's format.
fn why_unlisted(image: &Image) -> String {
    let format = image.kind.format.map_or("unknown", Format::name);
    let why = if settings::get().plugins.is_empty() {
        // The runtime knows of the plugins that it has refused. It has none to start for this.
        let (start, length) = (image.bytes.as_ptr().cast(), image.bytes.len() as u64);
        // SAFETY: the image is readable, and the count writable.
        let ask = |count, error| unsafe {
            tenon_image_devices(start, length, null_mut(), 0, count, error)
        };
        client::call_for(ask).err().map(String::from).unwrap_or_default()
    } else {
        format!("no plugin that {PLUGINS_VARIABLE} names loads images of the format {format}")
    };
    match cpu_image::check(&image.bytes) {
        Err(detail) if image.kind.format.is_none() => format!("{why} ({detail})"),
        _ => why,
    }
}

fn meets_requirements(offer: &Offer) -> bool {
    !policy::requires_shared_memory() || device::reaches_host(&offer.info)
}

/// Where the user has put a plugin, or `None` if the user has left it out.
fn rank(plugin: &CStr) -> Option<usize> {
    let picked = &settings::get().plugins;
    let position = picked.iter().position(|name| name.as_bytes() == plugin.to_bytes());
    position.or(picked.is_empty().then_some(0))
}

/// Numbers the devices that are new: in the user's order, or else GPUs first.
fn add(mut offers: Vec<Offer>) {
    let plugins = client::accepted_plugins().unwrap_or_default();
    offers.sort_by_key(|offer| {
        let on_the_path = plugins.iter().position(|plugin| plugin.name == offer.plugin);
        (rank(&offer.plugin), offer.info.kind != DEVICE_GPU, on_the_path, offer.index)
    });
    let _growing = lock(&GROWING);
    let mut devices = known().to_vec();
    for offer in offers {
        if devices.iter().all(|device| device.handle != offer.handle) {
            devices.push(Box::leak(Box::new(Device::new(devices.len() as c_int, offer))));
        }
    }
    if devices.len() > known().len() {
        DEVICES.replace(devices);
    }
}
