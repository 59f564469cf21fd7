//! Walking all that exists: for a subscriber that comes late, and when a device is closed.

use std::iter;
use std::ops::Bound;
use std::sync::atomic::Ordering;

use super::{Activity, Phase, tell_once};
use crate::engine::call::Call;
use crate::engine::device::{Device, OpenDevice};
use crate::engine::handles::{self, Handle, Kind};
use crate::engine::module::ModuleId;
use crate::engine::sync::lock;
use crate::engine::{memory, module, platform, stream, thread};

/// Tells a new subscriber of each object.
pub fn existing(subscriber: Handle) {
    // An object made from now on is either found below or sees that there is a subscriber.
    thread::fence_all();
    // One that ends while it is being told of may have found the subscriber not yet knowing it.
    let tell = |object: Activity<'_>, exists: &dyn Fn() -> bool| {
        tell_once(subscriber, Phase::Existing, object);
        if !exists() {
            tell_once(subscriber, Phase::End, object);
        }
    };
    for platform in platform::all().filter(|it| it.announced.load(Ordering::SeqCst)) {
        let usable = || platform.instance.check_usable().is_ok();
        let Ok(_call) = Call::begin(platform.devices[0].handle(), Kind::Device) else { continue };
        tell(platform.activity(), &usable);
        for device in &platform.devices {
            if let Some(open) = device.open.get() {
                tell(device.own_activity(), &usable);
                for_each_object(device, open, tell);
            }
        }
    }
}

/// Tells of the end of all that a device still holds as it closes.
pub fn end_objects(device: &Device, open: &OpenDevice) {
    if super::has_subscribers() {
        for_each_object(device, open, |object, _| super::ended(|| object));
    }
}

/// Visits each object, with a way to ask whether it still exists. No lock is held during a visit.
fn for_each_object(
    device: &Device,
    open: &OpenDevice,
    visit: impl Fn(Activity<'_>, &dyn Fn() -> bool),
) {
    for (stream, _) in handles::streams_of(device) {
        visit(stream::activity(device, stream), &|| stream.is_live());
    }
    let after = |id: ModuleId| {
        let modules = lock(&open.modules);
        let mut later = modules.range((Bound::Excluded(id), Bound::Unbounded));
        later.next().map(|(&id, it)| (id, it.handle, it.image_length))
    };
    for (id, module, length) in iter::successors(after(ModuleId::NONE), |&(id, ..)| after(id)) {
        visit(module::activity(device, module, length), &|| lock(&open.modules).contains_key(&id));
    }
    open.ranges.for_each(|range| {
        if memory::is_reported(&range) {
            visit(memory::activity(device, range), &|| open.ranges.contains(range));
        }
    });
}
