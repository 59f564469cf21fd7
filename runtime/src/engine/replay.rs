//! Walking all that exists: for a subscriber that comes late, and when a device is closed.

use super::call::Call;
use super::device::{Device, Opened};
use super::handles::{self, Handle, Kind};
use super::ranges::MEMORY_GLOBAL;
use super::sync::{self, lock};
use super::tools::{self, Activity, ActivityKind};
use super::{memory, module, platform, stream};

pub fn existing(subscriber: Handle) {
    let platforms = platform::all();
    if !platforms.is_empty() {
        // An object made from now on is either found below or sees that there is a subscriber.
        sync::heavy_fence();
    }
    for platform in platforms {
        let usable = || platform.instance.usable().is_ok();
        let Ok(call) = Call::begin(platform.devices[0].handle(), Kind::Device) else { continue };
        tools::tell_of_existing(subscriber, platform.activity(), usable);
        for device in &platform.devices {
            let Some(opened) = device.opened.get() else { continue };
            tools::tell_of_existing(subscriber, device.activity_of_its_own(), usable);
            for object in objects(device, opened) {
                tools::tell_of_existing(subscriber, object, || match object.kind {
                    ActivityKind::Stream => handles::find(object.stream, Kind::Stream).is_some(),
                    ActivityKind::Module => lock(&opened.modules).contains_key(&object.module),
                    _ => opened.ranges.find(&call.thread.ranges, object.to).is_some(),
                });
            }
        }
    }
}

/// Tells of the end of all that a device still holds as it closes.
pub fn end_objects(device: &Device, opened: &Opened) {
    if tools::on() {
        objects(device, opened).into_iter().for_each(|object| tools::ended(|| object));
    }
}

fn objects<'a>(device: &'a Device, opened: &Opened) -> Vec<Activity<'a>> {
    let streams = handles::of_device(device).filter(|handle| handle.is(Kind::Stream));
    let mut all: Vec<_> = streams.map(|stream| stream::activity(device, stream)).collect();
    for (&handle, module) in lock(&opened.modules).iter() {
        all.push(module::activity(device, handle, module.image_length));
    }
    let allocations = opened.ranges.all().into_iter().filter(|range| range.kind != MEMORY_GLOBAL);
    all.extend(allocations.map(|range| memory::activity(device, range)));
    all
}
