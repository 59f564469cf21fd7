//! CALLBACK: `host-callback/1`.

use std::ffi::c_void;
use std::sync::Mutex;
use std::thread;
use std::time::Duration;

use tenon_abi::extension::{HostCallback, HostFn};

use super::offered;
use crate::check::{Check, Checked};
use crate::checks::expect::{expect, expect_eq, expect_ok};
use crate::subject::{Call, Device, Stream, Subject, eventually, lock};

checks! {
    "callback.in-order" ["CALLBACK-01"] in_order:
        "A callback runs once with its data, after the earlier work and before the later.";
    "callback.counts-as-work" ["CALLBACK-02"] counts_as_work:
        "Queries, syncs, events, the pool and device_close all wait for a callback to return.";
}

/// The byte that each callback has seen, in the order in which they returned. A static, so that a
/// callback which runs too late finds it still there.
static SEEN: Mutex<Vec<u8>> = Mutex::new(Vec::new());

/// Notes the byte at `data`, or 0 for null, after long enough for any work that wrongly overtakes
/// it to do so.
unsafe extern "C" fn look(data: *mut c_void) {
    thread::sleep(Duration::from_millis(25));
    // SAFETY: a byte that a check passes lasts until the device has closed.
    let byte = if data.is_null() { 0 } else { unsafe { data.cast::<u8>().read_volatile() } };
    lock(&SEEN).push(byte);
}

fn enqueue(device: &Device, table: HostCallback, stream: &Stream, byte: *const u8) -> Call {
    let (function, data) = (look as HostFn, byte.cast_mut().cast());
    // SAFETY: the handles are live, and the function calls no plugin.
    unsafe { call_in!(device, table.callback_enqueue(stream.raw(), function, data)) }
}

fn in_order(plugin: &Subject) -> Checked {
    let (instance, table) = offered(plugin)?;
    let device = instance.open(1)?;
    let (kit, host) = (device.kit()?, device.pinned(&[0; 4])?);
    let (values, stream) = (device.buffer(&[[1; 4], [2; 4], [3; 4]].concat())?, device.acquire()?);
    let hold = kit.hold(&stream)?;
    for offset in [0, 4] {
        stream.download(host.all(), values.address + offset)?;
        enqueue(&device, table, &stream, host.all().start)?;
    }
    stream.download(host.all(), values.address + 8)?;
    expect_ok(enqueue(&device, table, &stream, std::ptr::null()), "a callback with null data")?;
    hold.release();
    stream.sync()?;
    let seen = lock(&SEEN).clone();
    expect_eq(
        seen,
        vec![1, 2, 0],
        "what callbacks saw after downloads of 1 and 2, and with null data",
    )
}

fn counts_as_work(plugin: &Subject) -> Checked {
    let (instance, table) = offered(plugin)?;
    let device = instance.open(1)?;
    let returned = |claim: &str| {
        let count = std::mem::take(&mut *lock(&SEEN)).len();
        let expected = format!("one call of a callback to have returned when {claim}");
        expect(count == 1, expected, count)
    };
    let polled = |what: &str, is_done: &dyn Fn() -> Call<bool>| {
        let expected = format!("{what} that is polled to finish its callback");
        expect(eventually(is_done)?, expected, "no end in half a minute")?;
        returned(&format!("{what} is reported as done"))
    };
    let (event, stream) = (device.event()?, device.acquire()?);
    let call_back = |stream: &Stream| enqueue(&device, table, stream, &0);

    call_back(&stream).and_then(|()| stream.sync())?;
    returned("stream_sync returns")?;
    call_back(&stream)?;
    polled("a stream", &|| stream.is_done())?;
    call_back(&stream).and_then(|()| stream.record(&event)).and_then(|()| event.sync())?;
    returned("event_sync returns")?;
    call_back(&stream).and_then(|()| stream.record(&event))?;
    polled("an event", &|| event.is_done())?;

    call_back(&stream).and_then(|()| stream.release())?;
    let stream = device.acquire()?;
    returned("its stream is leased again")?;
    call_back(&stream).and_then(|()| stream.release())?;
    drop(event);
    drop(device);
    returned("device_close returns")
}
