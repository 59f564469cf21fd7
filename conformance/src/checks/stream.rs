//! STREAM: order, events, queries and syncs.

use std::time::{Duration, Instant};

use tenon_abi::CAP_LIVE_PINNED;
use tenon_abi::status::INVALID_LAUNCH;

use super::expect::{Blame, expect, expect_bytes, expect_ok, expect_status};
use super::work::{STEPS, mixed, noise};
use crate::check::{Check, Checked};
use crate::kernels::calls;
use crate::subject::{Call, Event, Kit, Shape, Stream, Subject, eventually};

checks! {
    "stream.runs-in-order" ["STREAM-01"] runs_in_order:
        "Copies, fills and launches that are queued behind a running kernel run in order.";
    "stream.event-orders-streams" ["STREAM-02"] event_orders_streams:
        "A stream that waits for an event runs after the work before its record.";
    "stream.wait-binds-to-its-record" ["STREAM-02"] wait_binds_to_its_record:
        "Recording an event again, or destroying it, does not change a wait that is queued.";
    "stream.latest-record-counts" ["STREAM-02"] latest_record_counts:
        "An event that is recorded again stands for the new record.";
    "stream.unrecorded-event" ["STREAM-02"] unrecorded_event:
        "An event that was never recorded is complete.";
    "stream.query" ["STREAM-03"] query:
        "Queries do not block, are not early, and see work finish without a sync.";
    "stream.sync" ["STREAM-03"] sync:
        "Syncs wait for the work, whose results the host and other streams then see.";
    "stream.no-late-errors" ["STREAM-04", "LAUNCH-02"] no_late_errors:
        "Bad work is refused by its own call, and not by a later sync or query.";
    "stream.pinned-source" ["STREAM-09"] pinned_source:
        "An upload from pinned memory sends what earlier work has downloaded there.";
}

const SIZE: usize = 1024;

fn runs_in_order(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let input = noise(plugin.setup().seed, SIZE);
    let (kit, first, second) =
        (device.kit()?, device.buffer(&[0; SIZE])?, device.buffer(&[0; SIZE])?);
    let (source, result) = (device.pinned(&input)?, device.pinned(&[0; SIZE])?);
    let stream = device.acquire()?;

    // Each piece of work comes after a kernel and changes what that kernel wrote, or reads it.
    let hold = kit.hold(&stream)?;
    kit.mix(&stream, &first, STEPS[0])?;
    stream.upload(first.address, source.all())?;
    kit.mix(&stream, &first, STEPS[0])?;
    stream.fill(first.address + 64, 0x5a, 64)?;
    kit.mix(&stream, &first, STEPS[1])?;
    stream.copy(second.address, first.address, SIZE)?;
    kit.mix(&stream, &second, STEPS[2])?;
    stream.download(result.all(), second.address)?;
    stream.fill(second.address, 0, SIZE)?;
    hold.release();
    stream.sync()?;

    let mut wanted = mixed(&input, &STEPS[..1]);
    wanted[64..128].fill(0x5a);
    expect_bytes(
        &result.read(),
        &mixed(&wanted, &STEPS[1..]),
        "after a chain of work on one stream",
    )
}

/// Has a consumer wait for a held producer. `meddle` may do as it likes with the event then, and is
/// given the consumer and an idle stream.
fn expect_ordered(
    plugin: &Subject,
    what: &str,
    meddle: impl for<'d> FnOnce(Event<'d>, &Stream, &Stream) -> Call<Option<Event<'d>>>,
) -> Checked {
    let device = plugin.open(3)?;
    let input = noise(plugin.setup().seed, SIZE);
    let (kit, buffer, event) = (device.kit()?, device.buffer(&input)?, device.event()?);
    let (producer, consumer, idle) = (device.acquire()?, device.acquire()?, device.acquire()?);

    let hold = kit.hold(&producer)?;
    kit.mix(&producer, &buffer, STEPS[0])?;
    producer.record(&event)?;
    consumer.wait_for(&event)?;
    let _event = meddle(event, &consumer, &idle)?;
    kit.mix(&consumer, &buffer, STEPS[1])?;
    hold.expect_pending(&format!("a stream that waits for {what}"), || consumer.is_done())?;
    hold.release();
    consumer.sync()?;
    expect_bytes(
        &buffer.read()?,
        &mixed(&input, &STEPS[..2]),
        format_args!("after a wait for {what}"),
    )
}

fn event_orders_streams(plugin: &Subject) -> Checked {
    expect_ordered(plugin, "another's event", |event, _, _| Ok(Some(event)))
}

fn wait_binds_to_its_record(plugin: &Subject) -> Checked {
    expect_ordered(plugin, "an event since recorded on an idle stream", |event, _, idle| {
        idle.record(&event).map(|()| Some(event))
    })?;
    expect_ordered(plugin, "an event since recorded behind the wait", |event, consumer, _| {
        consumer.record(&event).map(|()| Some(event))
    })?;
    expect_ordered(plugin, "an event since destroyed", |_, _, _| Ok(None))
}

fn latest_record_counts(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, event, stream) = (device.kit()?, device.event()?, device.acquire()?);
    stream.record(&event)?;
    event.sync()?;
    let hold = kit.hold(&stream)?;
    stream.record(&event)?;
    hold.expect_pending("an event that was complete and is recorded again", || event.is_done())?;
    hold.release();
    Ok(event.sync()?)
}

fn unrecorded_event(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (out, event, stream) = (device.buffer(&[0; 4])?, device.event()?, device.acquire()?);
    expect(event.is_done()?, "an event that was never recorded to be done", "pending")?;
    event.sync()?;
    stream.wait_for(&event)?;
    stream.fill(out.address, 1, 4)?;
    stream.sync()?;
    expect_bytes(&out.read()?, &[1; 4], "after a fill behind a wait for it")
}

fn query(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, out, event) = (device.kit()?, device.buffer(&[0; 4])?, device.event()?);
    let (seen, stream) = (device.pinned(&[0; 4])?, device.acquire()?);
    let queries: [(&str, &dyn Fn() -> Call<bool>); 2] =
        [("stream_query", &|| stream.is_done()), ("event_query", &|| event.is_done())];

    for ((slot, is_done), value) in queries.into_iter().zip(1..) {
        let hold = kit.hold(&stream)?;
        kit.store(&stream, out.address, value)?;
        stream.download(seen.all(), out.address)?;
        stream.record(&event)?;
        let wanted = u32::from(value).to_le_bytes();
        let expect_seen = || {
            expect_bytes(&seen.read(), &wanted, format_args!("downloaded when {slot} said done"))
        };
        // With no call between, since the one that reads a hold's flags may wait for the stream.
        if hold.promptly(slot, is_done)?? && !hold.is_firm() {
            expect_seen()?;
        }
        hold.promptly(slot, || hold.expect_pending(&format!("the work in {slot}"), is_done))??;
        hold.release();
        let expected = format!("a host that only calls {slot} to see the work finish");
        expect(eventually(is_done)?, expected, "no end to it in half a minute")?;
        expect_seen()?;
        if !device.has(CAP_LIVE_PINNED) {
            expect_honest_by_the_clock(&kit, (&stream, &event), slot, is_done)?;
        }
    }
    Ok(())
}

/// Judges a query by where a kernel's time goes, which needs no other call's help. That time should
/// pass after a query that says "pending", or inside `launch`. Load can delay any one call, so only
/// a query that is wrong at every length fails.
fn expect_honest_by_the_clock(
    kit: &Kit,
    (stream, event): (&Stream, &Event),
    slot: &str,
    is_done: &dyn Fn() -> Call<bool>,
) -> Checked {
    let flags = kit.device.buffer(&[0; 12])?;
    let mut verdicts = Vec::new();
    for length in [10, 20, 40, 40, 80, 160].map(Duration::from_millis) {
        let started = Instant::now();
        kit.delay(stream, flags.address, length)?;
        stream.record(event)?;
        let queued = started.elapsed();
        let done = is_done()?;
        let asked = started.elapsed();
        stream.sync()?;
        let whole = started.elapsed();
        // A driver that cuts the kernel short leaves too little time to tell by.
        let most = (whole * 3 / 4).max(Duration::from_millis(2));
        verdicts.push(match done {
            true if whole - asked > most => {
                "\"done\", after which stream_sync waited for the kernel"
            }
            true if asked - queued > most => "no answer until the kernel had ended",
            _ => return Ok(()),
        });
    }
    let expected = format!("{slot} to say at once that a running kernel is pending");
    expect(verdicts.iter().any(|&verdict| verdict != verdicts[0]), expected, verdicts[0])
}

fn sync(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, out, event) = (device.kit()?, device.buffer(&[0; 4])?, device.event()?);
    let (seen, stream, other) = (device.pinned(&[0; 4])?, device.acquire()?, device.acquire()?);
    let syncs: [(&str, &dyn Fn() -> Call); 2] =
        [("stream_sync", &|| stream.sync()), ("event_sync", &|| event.sync())];

    for ((slot, sync), value) in syncs.into_iter().zip(1..) {
        let hold = kit.hold(&stream)?;
        kit.store(&stream, out.address, value)?;
        stream.record(&event)?;
        hold.release_soon();
        sync()?;
        hold.expect_finished(format_args!("{slot} to return"))?;
        other.download(seen.all(), out.address)?;
        other.sync()?;
        let wanted = u32::from(value).to_le_bytes();
        expect_bytes(&seen.read(), &wanted, format_args!("read on another stream after {slot}"))?;
    }
    Ok(())
}

fn no_late_errors(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, out, event) = (device.kit()?, device.alloc(4)?, device.event()?);
    let (args, stream) = (calls::store(out.address, 1).args, device.acquire()?);
    let too_shared = Shape { shared: device.info.max_shared_size.saturating_add(1), ..Shape::ONE };
    let bad = [Shape { block: [0, 1, 1], ..Shape::ONE }, too_shared];
    for shape in bad.into_iter().filter(|shape| shape.shared < u32::MAX) {
        let launched = stream.launch(&kit.store, shape, &args);
        let later = stream.record(&event).and_then(|()| event.sync()).and_then(|()| stream.sync());
        let later = later.and_then(|()| stream.is_done());
        if launched.is_ok() {
            expect_ok(
                later,
                format_args!("the syncs and queries after an accepted launch of {shape}"),
            )?;
        }
        if shape.shared == 0 {
            expect_status(launched, INVALID_LAUNCH, shape).blame("LAUNCH-02")?;
        }
    }
    Ok(())
}

fn pinned_source(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, event) = (device.kit()?, device.event()?);
    let (stream, other) = (device.acquire()?, device.acquire()?);
    // Drivers stage small uploads and large ones in different ways.
    for size in [4, 4096, device.affordable(1 << 20) / 4] {
        for (uploader, place) in
            [(&stream, "its own stream"), (&other, "a stream that it waits for")]
        {
            let bytes = noise(plugin.setup().seed, size);
            let stale: Vec<_> = bytes.iter().map(|byte| !byte).collect();
            let (from, to) = (device.buffer(&bytes)?, device.buffer(&stale)?);
            let between = device.pinned(&stale)?;
            let hold = kit.hold(&stream)?;
            hold.release_soon();
            stream.download(between.all(), from.address)?;
            if uploader.id() != stream.id() {
                stream.record(&event)?;
                uploader.wait_for(&event)?;
            }
            uploader.upload(to.address, between.all())?;
            hold.release();
            uploader.sync()?;
            let what = format!("uploaded from pinned memory after a download to it on {place}");
            expect_bytes(&to.read()?, &bytes, what)?;
        }
    }
    Ok(())
}
