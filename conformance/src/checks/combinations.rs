//! STREAM and POOL: the rules of order, across every kind of work, event and wait.

use super::area::{HostMemory, Wait, WorkArea, WorkKind, events};
use super::pace::Pace;
use crate::check::{Check, Checked};
use crate::subject::{Device, Stream, Subject};

checks! {
    "pool.released-waiting" ["POOL-05"] released_waiting:
        "A stream that is released behind a wait is not leased again, and its work of any kind runs.";
    "stream.every-pair" ["STREAM-01"] every_pair:
        "Each kind of work runs after each kind that was queued before it.";
    "stream.every-kind-waits" ["STREAM-02"] every_kind_waits:
        "Each kind of work waits for a plain or timed event, of a leased or a released stream.";
    "stream.waits-add-up" ["STREAM-02"] waits_add_up:
        "A stream waits for each of several events, and a record passes its waits on.";
    "stream.only-waiting" ["STREAM-03"] only_waiting:
        "A stream that only waits for a pending event is not idle, however it is asked.";
    "stream.every-kind-finishes" ["STREAM-03"] every_kind_finishes:
        "Each sync and query covers each kind of work, whose results are then in place.";
    "mem.every-kind-blocks" ["MEM-04"] every_kind_blocks:
        "Each kind of blocking work has finished when its call returns.";
}

const KINDS: usize = WorkKind::ALL.len();
const SMALL: usize = 64;

/// Enough for work that nobody waited for to be still under way.
fn large_size(device: &Device) -> usize {
    device.affordable(1 << 20) / 16 * 4
}

fn released_waiting(plugin: &Subject) -> Checked {
    let device = plugin.open(3)?;
    let (kit, events, finished) = (device.kit()?, events(&device)?, device.event()?);
    let mut area = WorkArea::new(&device, Some(&kit), 1, SMALL)?;
    let producer = device.acquire()?;
    let kinds = [None].into_iter().chain(WorkKind::ALL.map(Some));
    for (kind, (event, _)) in kinds.zip(events.iter().cycle()) {
        let consumer = device.acquire()?;
        let (busy, hold) = (consumer.id(), kit.hold(&producer)?);
        hold.release_soon();
        area.queue(&producer, WorkKind::Launch, 0)?;
        producer.record(event)?;
        consumer.wait_for(event)?;
        if let Some(kind) = kind {
            area.queue(&consumer, kind, 0)?;
            consumer.record(&finished)?;
        }
        consumer.release()?;
        // With nothing else to lease, the second has to wait.
        let first = device.acquire()?;
        let what = "a stream that was released while it waits for an event to be leased again";
        if first.id() == busy {
            hold.expect_finished(what)?;
        }
        hold.release_very_soon();
        let _second = device.acquire()?;
        hold.expect_finished(what)?;
        finished.sync()?;
        producer.sync()?;
        let kind = kind.map_or("a wait".into(), |kind| kind.to_string());
        area.expect_results(format_args!("after {kind} on a released stream"))?;
    }
    Ok(())
}

fn every_pair(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let kit = device.kit()?;
    let mut area = WorkArea::new(&device, Some(&kit), KINDS, SMALL)?;
    let stream = device.acquire()?;
    for second in WorkKind::ALL {
        let hold = kit.hold(&stream)?;
        for (slot, first) in WorkKind::ALL.into_iter().enumerate() {
            hold.release_soon();
            area.queue(&stream, first, slot)?;
            area.queue(&stream, second, slot)?;
        }
        hold.release_very_soon();
        stream.sync()?;
        area.expect_results(format_args!("after {second} behind each kind of work"))?;
        // So that the next round's copies and downloads change something.
        (0..KINDS).try_for_each(|slot| area.queue(&stream, WorkKind::Launch, slot))?;
        stream.sync()?;
    }
    Ok(())
}

fn every_kind_waits(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, events) = (device.kit()?, events(&device)?);
    let mut area = WorkArea::new(&device, Some(&kit), 1, SMALL)?;
    let (consumer, pace) = (device.acquire()?, Pace::new(plugin));
    let cases = events.iter().flat_map(|event| ["leased", "released"].map(|state| (event, state)));
    for (((event, name), state), kind) in cases.flat_map(|it| WorkKind::ALL.map(|kind| (it, kind)))
    {
        let what = format!("{kind} behind a wait for {name} of a {state} stream");
        if !pace.has_time_for(&what) {
            break;
        }
        let producer = device.acquire()?;
        let hold = kit.hold(&producer)?;
        hold.release_soon();
        area.queue(&producer, WorkKind::Launch, 0)?;
        producer.record(event)?;
        let mut lease = Some(producer);
        lease.take_if(|_| state == "released").map_or(Ok(()), Stream::release)?;
        consumer.wait_for(event)?;
        area.queue(&consumer, kind, 0)?;
        hold.release_very_soon();
        consumer.sync()?;
        event.sync()?;
        area.expect_results(format_args!("after {what}"))?;
    }
    Ok(())
}

fn waits_add_up(plugin: &Subject) -> Checked {
    let device = plugin.open(3)?;
    let (kit, pending, other) = (device.kit()?, device.event()?, device.event()?);
    let mut area = WorkArea::new(&device, Some(&kit), 1, SMALL)?;
    let (producer, between, consumer) = (device.acquire()?, device.acquire()?, device.acquire()?);
    // Whether the other event's stream waits for the pending one, and what the consumer waits for.
    let cases: [(bool, &[_], &str); 3] = [
        (false, &[&pending, &other], "a pending event and then a finished one"),
        (false, &[&other, &pending], "a finished event and then a pending one"),
        (true, &[&other], "an event of a stream that only waits for a pending one"),
    ];
    for (is_chain, awaited, what) in cases {
        let hold = kit.hold(&producer)?;
        hold.release_soon();
        area.queue(&producer, WorkKind::Launch, 0)?;
        producer.record(&pending)?;
        if is_chain {
            between.wait_for(&pending)?;
        }
        between.record(&other)?;
        awaited.iter().try_for_each(|event| consumer.wait_for(event))?;
        area.queue(&consumer, WorkKind::Launch, 0)?;
        hold.release_very_soon();
        consumer.sync()?;
        producer.sync()?;
        area.expect_results(format_args!("after a wait for {what}"))?;
    }
    Ok(())
}

fn only_waiting(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, awaited, own) = (device.kit()?, events(&device)?, events(&device)?);
    let (producer, consumer) = (device.acquire()?, device.acquire()?);
    for (event, name) in &awaited {
        for wait in Wait::all(&own) {
            let hold = kit.hold(&producer)?;
            hold.release_soon();
            producer.record(event)?;
            consumer.wait_for(event)?;
            hold.release_very_soon();
            wait.on(&consumer)?;
            hold.expect_finished(format_args!("{wait} to pass a stream that waits for {name}"))?;
            producer.sync()?;
            consumer.sync()?;
        }
    }
    Ok(())
}

fn every_kind_finishes(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, events) = (device.kit()?, events(&device)?);
    let (other, held) = (device.acquire()?, device.event()?);
    let mut small = WorkArea::new(&device, Some(&kit), 1, SMALL)?;
    let mut large = WorkArea::new(&device, Some(&kit), 1, large_size(&device))?;
    let (stream, pace) = (device.acquire()?, Pace::new(plugin));
    let waits = Wait::all(&events);
    for (wait, kind) in waits.iter().flat_map(|&wait| WorkKind::ALL.map(|kind| (wait, kind))) {
        if !pace.has_time_for(format_args!("{kind} and {wait}")) {
            break;
        }
        let hold = kit.hold(&stream)?;
        hold.release_soon();
        small.queue(&stream, kind, 0)?;
        hold.release_very_soon();
        wait.on(&stream)?;
        small.expect_results(format_args!("after {kind} behind a kernel, and {wait}"))?;
        stream.sync()?;

        // A plugin may keep track only of kernels, so these two have none before them.
        let hold = kit.hold(&other)?;
        hold.release_soon();
        other.record(&held)?;
        stream.wait_for(&held)?;
        small.queue(&stream, kind, 0)?;
        hold.release_very_soon();
        wait.on(&stream)?;
        small.expect_results(format_args!("after {kind} behind a wait, and {wait}"))?;
        stream.sync()?;
        other.sync()?;

        large.queue(&stream, kind, 0)?;
        wait.on(&stream)?;
        large.expect_results(format_args!("after {kind} on an idle stream, and {wait}"))?;
        stream.sync()?;
    }
    Ok(())
}

fn every_kind_blocks(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let kit = device.kit()?;
    for size in [SMALL, large_size(&device)] {
        let mut area = WorkArea::new(&device, Some(&kit), 1, size)?;
        let stream = device.acquire()?;
        for kind in WorkKind::ALL {
            area.queue(&device.blocking(), kind, 0)?;
            // A stream looks first, since the next blocking call would come behind this one.
            if !matches!(kind, WorkKind::Download(_)) {
                area.queue(&stream, WorkKind::Download(HostMemory::Pinned), 0)?;
                stream.sync()?;
            }
            area.expect_results(format_args!("after a blocking {kind}"))?;
            area.queue(&stream, WorkKind::Launch, 0)?;
            stream.sync()?;
        }
    }
    let [hold] = kit.prepare_holds()?;
    hold.run_blocking_briefly()?;
    hold.expect_finished("a blocking launch to return")
}
