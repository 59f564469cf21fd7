//! Subscribers.

use std::ffi::{CStr, c_char, c_void};
use std::ptr;

use tenon_capi_sys::{self as sys, Activity, ActivityFn, Subscriber};
use tenon_runtime::engine::{Text, tools};
use tenon_runtime::{ActivityKind, Phase};

use crate::boundary::{as_declared, error, export, handle, pointer, required};

const _: () = {
    assert!(ActivityKind::Plugin as u32 == sys::ACTIVITY_PLUGIN);
    assert!(ActivityKind::Device as u32 == sys::ACTIVITY_DEVICE);
    assert!(ActivityKind::Stream as u32 == sys::ACTIVITY_STREAM);
    assert!(ActivityKind::Module as u32 == sys::ACTIVITY_MODULE);
    assert!(ActivityKind::Memory as u32 == sys::ACTIVITY_MEMORY);
    assert!(ActivityKind::CopyToDevice as u32 == sys::ACTIVITY_COPY_TO_DEVICE);
    assert!(ActivityKind::CopyToHost as u32 == sys::ACTIVITY_COPY_TO_HOST);
    assert!(ActivityKind::CopyOnDevice as u32 == sys::ACTIVITY_COPY_ON_DEVICE);
    assert!(ActivityKind::Fill as u32 == sys::ACTIVITY_FILL);
    assert!(ActivityKind::Launch as u32 == sys::ACTIVITY_LAUNCH);
    assert!(ActivityKind::Sync as u32 == sys::ACTIVITY_SYNC);
    assert!(ActivityKind::CopyPeer as u32 == sys::ACTIVITY_COPY_PEER);
    assert!(ActivityKind::Callback as u32 == sys::ACTIVITY_CALLBACK);
    assert!(ActivityKind::EventRecord as u32 == sys::ACTIVITY_EVENT_RECORD);
    assert!(ActivityKind::EventWait as u32 == sys::ACTIVITY_EVENT_WAIT);
    assert!(ActivityKind::Registration as u32 == sys::ACTIVITY_REGISTRATION);
    assert!(Phase::Begin as u32 == sys::PHASE_BEGIN);
    assert!(Phase::End as u32 == sys::PHASE_END);
    assert!(Phase::Existing as u32 == sys::PHASE_EXISTING);
};

fn translate(activity: &tools::Activity<'_>) -> Activity {
    Activity {
        size: size_of::<Activity>() as u32,
        kind: activity.kind as u32,
        phase: activity.phase as u32,
        status: activity.status,
        id: activity.id,
        time: activity.time,
        plugin: activity.plugin.as_ptr(),
        name: activity.name.map_or(c"".as_ptr(), Text::as_ptr),
        device: pointer(activity.device),
        stream: pointer(activity.stream),
        module: pointer(activity.module),
        to: activity.to,
        from: activity.from,
        length: activity.length,
        launch: activity.launch.map_or(ptr::null(), ptr::from_ref),
        event: pointer(activity.event),
        peer: pointer(activity.peer),
        label: activity.label.map_or(c"".as_ptr(), CStr::as_ptr),
    }
}

export! {
    fn tenon_subscribe(callback: ActivityFn, context: *mut c_void, subscriber: *mut *mut Subscriber) {
        let out = required(subscriber, "subscriber")?;
        let callback = callback.ok_or_else(|| error!(INVALID_ARGUMENT, "`callback` is null"))?;
        // As a number, since the header lets any thread have it.
        let context = context.expose_provenance();
        out.write(pointer(tools::try_subscribe(move |activity| {
            callback(ptr::with_exposed_provenance_mut(context), &translate(activity));
        })?));
        Ok(())
    }

    fn tenon_unsubscribe(subscriber: *mut Subscriber) {
        tools::unsubscribe(handle(subscriber))
    }
}

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn tenon_subscriber_count() -> u32 {
    tools::subscriber_count()
}
as_declared!(tenon_subscriber_count);

#[unsafe(no_mangle)]
pub(crate) unsafe extern "C" fn tenon_label_set(text: *const c_char) {
    // SAFETY: the text is null, or lasts until this thread's next label.
    unsafe { tools::set_label(text) }
}
as_declared!(tenon_label_set);
