//! STREAM: the time between two events.
//!
//! No check expects work to take a certain time. It reads the host's clock at moments that must lie
//! between the two records, and at moments that must lie outside them, so load cannot fail it.

use std::thread;
use std::time::{Duration, Instant};

use tenon_abi::status::{INVALID_ARGUMENT, WOULD_BLOCK};

use super::expect::{expect, expect_eq, expect_ok, expect_status};
use crate::check::{Check, Checked};
use crate::subject::{Call, Event, Stream, Subject};

checks! {
    "stream.elapsed-time" ["STREAM-07"] elapsed_time:
        "The time between the latest records on two streams is in nanoseconds, and has a sign.";
    "stream.elapsed-covers-the-work" ["STREAM-07"] elapsed_covers_the_work:
        "A record's time is when the work before it finished, and not when it was queued.";
    "stream.elapsed-needs-timed-records" ["STREAM-08"] elapsed_needs_timed_records:
        "An event that is untimed or was never recorded gives INVALID_ARGUMENT.";
    "stream.elapsed-while-pending" ["STREAM-08"] elapsed_while_pending:
        "A pending event gives WOULD_BLOCK at once, also if an earlier record has finished.";
}

const PAUSE: Duration = Duration::from_millis(50);

/// Records an event, waits for it, and gives a moment that is after it.
pub(super) fn reach(stream: &Stream, event: &Event) -> Call<Instant> {
    stream.record(event)?;
    event.sync().map(|()| Instant::now())
}

/// The device's clock may be off by a tenth, and tick only every 10 ms.
pub(super) fn expect_between(
    nanoseconds: i64,
    least: Duration,
    most: Duration,
    what: &str,
) -> Checked {
    let [least, most] = [least, most].map(|time| time.as_nanos() as i64);
    let allowed = least - least / 10 - 10_000_000..=most + most / 10 + 10_000_000;
    let expected = format!("{what} to be about {least} to {most} ns, as by the host's clock");
    expect(allowed.contains(&nanoseconds), expected, nanoseconds)
}

fn elapsed_time(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let events = [device.timed_event()?, device.timed_event()?];
    let streams = [device.acquire()?, device.acquire()?];
    // The second time, each event has an earlier record, and they come in the other order.
    for (start, end) in [(&events[0], &events[1]), (&events[1], &events[0])] {
        let before = Instant::now();
        let started = reach(&streams[0], start)?;
        thread::sleep(PAUSE);
        let inner = started.elapsed();
        let outer = reach(&streams[1], end)? - before;

        expect_between(start.until(end)?, inner, outer, "the time between two events")?;
        let backwards = end.until(start)?.saturating_neg();
        expect_between(backwards, inner, outer, "minus the time from the later to the earlier")?;
        expect_eq(start.until(start)?, 0, "the time from an event to itself")?;
    }
    let while_leased = events[0].until(&events[1])?;
    drop(streams);
    // The next leases run work of their own, whose times a plugin may keep in the same place.
    let other = device.timed_event()?;
    device.acquire_many(2)?.iter().try_for_each(|stream| reach(stream, &other).map(drop))?;
    let later = expect_ok(events[0].until(&events[1]), "event_elapsed after the leases ended")?;
    let time = Duration::from_nanos(while_leased.unsigned_abs());
    expect_between(later.saturating_neg(), time, time, "the same time after the leases ended")
}

fn elapsed_covers_the_work(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, start, end) = (device.kit()?, device.timed_event()?, device.timed_event()?);
    let (stream, before) = (device.acquire()?, Instant::now());
    let started = reach(&stream, &start)?;
    let hold = kit.hold(&stream)?;
    stream.record(&end)?;
    // So that most of the time lies after the call, however long it took to get here.
    thread::sleep(PAUSE.max(started.elapsed()));
    let held = Some(started.elapsed()).filter(|_| hold.is_firm()).unwrap_or_default();
    let held = if hold.was_killed() { Duration::ZERO } else { held };
    end.sync()?;
    expect_between(start.until(&end)?, held, before.elapsed(), "the time around a long kernel")
}

fn elapsed_needs_timed_records(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (good, untimed, unrecorded) =
        (device.timed_event()?, device.event()?, device.timed_event()?);
    let stream = device.acquire()?;
    reach(&stream, &good)?;
    reach(&stream, &untimed)?;
    for (bad, what) in [(&untimed, "is untimed"), (&unrecorded, "was never recorded")] {
        expect_status(bad.until(&good), INVALID_ARGUMENT, format_args!("a start that {what}"))?;
        expect_status(good.until(bad), INVALID_ARGUMENT, format_args!("an end that {what}"))?;
    }
    expect_ok(good.until(&good), "event_elapsed after those refusals").map(drop)
}

fn elapsed_while_pending(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, done, pending) = (device.kit()?, device.timed_event()?, device.timed_event()?);
    let (unrecorded, stream) = (device.timed_event()?, device.acquire()?);
    reach(&stream, &done)?;
    reach(&stream, &pending)?;
    let hold = kit.hold(&stream)?;
    stream.record(&pending)?;

    for (start, end) in [(&done, &pending), (&pending, &done)] {
        match hold.promptly("event_elapsed", || start.until(end))? {
            Ok(_) => hold.expect_finished("event_elapsed to give a time")?,
            refused => drop(expect_status(refused, WOULD_BLOCK, "a pending event")?),
        }
    }
    let what = "a pending event and one that was never recorded";
    expect_status(pending.until(&unrecorded), INVALID_ARGUMENT, what)?;
    hold.release();
    pending.sync()?;
    expect_ok(done.until(&pending), "event_elapsed once both have finished").map(drop)
}
