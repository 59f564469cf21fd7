//! STREAM and POOL: deep queues, large pools and long waits.

use std::collections::BTreeSet;
use std::thread;
use std::time::{Duration, Instant};

use tenon_abi::status::POOL_EXHAUSTED;
use tenon_abi::{ACQUIRE_NO_WAIT, CAP_LIVE_PINNED};

use super::area::{WorkArea, WorkKind, event_kinds};
use super::expect::{Blame, expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::pace::Pace;
use super::timing::{expect_between, reach};
use super::work::{joined, noise};
use crate::check::{Check, Checked};
use crate::kernels::calls;
use crate::subject::{Call, Shape, Stream, Subject};

checks! {
    "pool.many-streams" ["POOL-04", "POOL-02", "POOL-03", "POOL-05"] many_streams:
        "A pool of 64 leases 64 streams, which all work, and takes them back busy.";
    "stream.deep-queues" ["STREAM-01"] deep_queues:
        "Ten thousand calls of each kind of work are queued behind a kernel, and all run.";
    "stream.many-events" ["STREAM-02"] many_events:
        "Thousands of events, records and waits are queued, and each keeps its place.";
    "stream.long-waits" ["STREAM-03", "POOL-05", "MEM-04", "STREAM-07"] long_waits:
        "Each call that waits goes on waiting past 2^32 ns, and event_elapsed measures that.";
}

fn many_streams(plugin: &Subject) -> Checked {
    const STREAMS: u32 = 64;
    let device = plugin.open(STREAMS)?;
    let (kit, event) = (device.kit()?, device.event()?);
    let mut area = WorkArea::new(&device, Some(&kit), STREAMS as usize, 16)?;
    let ids = |leases: &[Stream]| leases.iter().map(Stream::id).collect::<BTreeSet<_>>();
    let lease_all = || {
        let leases = expect_ok(device.acquire_many(STREAMS), "each of 64 acquires")?;
        expect_eq(ids(&leases).len(), 64, "the streams behind 64 leases").blame("POOL-02")?;
        let one_more = device.acquire_with(ACQUIRE_NO_WAIT);
        expect_status(one_more, POOL_EXHAUSTED, "one more acquire than the limit of 64")?;
        Checked::Ok(leases)
    };
    let leases = lease_all()?;
    let (made, stats) = (ids(&leases), device.stats()?);
    let counters = [stats.limit, stats.streams, stats.leased];
    expect_eq(counters, [STREAMS; 3], "the pool's limit, streams and leases").blame("POOL-03")?;

    let hold = kit.hold(&leases[0])?;
    leases[0].record(&event)?;
    for (slot, stream) in leases.into_iter().enumerate() {
        hold.release_soon();
        stream.wait_for(&event)?;
        area.queue(&stream, WorkKind::ALL[slot % 4], slot)?;
        stream.release()?;
    }
    let leases = lease_all()?;
    let what = "the streams of a pool of 64 to be the same when they are leased again";
    expect(ids(&leases) == made, what, "others").blame("POOL-03")?;
    area.expect_results("when 64 streams that were released busy are leased again").blame("POOL-05")
}

/// Calls `run` with larger and larger counts up to `most`, as far as one of `parts` has time for.
fn work_up_to(
    most: u64,
    (pace, parts): (&mut Pace, usize),
    what: &str,
    mut run: impl FnMut(usize) -> Checked,
) -> Checked {
    // The first has whatever the driver does only once.
    run(1)?;
    for count in [most / 64, most / 8, most] {
        let affordable = if count == most / 64 { count } else { count.min(pace.share(parts)) };
        pace.time(affordable, || run(affordable as usize))?;
        if affordable < count {
            pace.left_out(format_args!("a queue of {most} calls of {what}"));
            break;
        }
    }
    Ok(())
}

fn deep_queues(plugin: &Subject) -> Checked {
    const DEPTH: usize = 10_000;
    let device = plugin.open(1)?;
    let kit = device.kit()?;
    let mut area = WorkArea::new(&device, Some(&kit), DEPTH, 4)?;
    let (stream, mut pace) = (device.acquire()?, Pace::new(plugin));
    for (index, kind) in WorkKind::ALL.into_iter().enumerate() {
        // Some kinds take far longer than others, so each may have more than an equal share.
        let parts = (&mut pace, (WorkKind::ALL.len() - index).min(3));
        work_up_to(DEPTH as u64, parts, &kind.to_string(), |depth| {
            // Only the deepest is worth a hold, whose cost would also spoil the estimate.
            let hold = (depth > DEPTH / 8).then(|| kit.hold(&stream)).transpose()?;
            for slot in 0..depth {
                // A driver whose queue is full waits, and may.
                hold.iter().for_each(|hold| hold.release_soon());
                area.queue(&stream, kind, slot)?;
            }
            hold.iter().for_each(|hold| hold.release());
            stream.sync()?;
            area.expect_results(format_args!("after {depth} calls of {kind} with no sync"))
        })?;
    }

    // Arguments that are too large for a driver's own command may go through a ring.
    const PAYLOAD: usize = 248;
    let most = device.affordable(4400 * PAYLOAD) / PAYLOAD;
    let (out, kernel) =
        (device.alloc(most * PAYLOAD)?, kit.module.kernel(&calls::args(0, &[0; PAYLOAD]))?);
    work_up_to(most as u64, (&mut pace, 1), "launch with 256 bytes of arguments", |depth| {
        let payloads = noise(depth as u64, depth * PAYLOAD);
        let hold = (depth > most / 8).then(|| kit.hold(&stream)).transpose()?;
        for (payload, to) in payloads.chunks(PAYLOAD).zip((out.address..).step_by(PAYLOAD)) {
            hold.iter().for_each(|hold| hold.release_soon());
            stream.launch(&kernel, Shape::ONE, &calls::args(to, payload).args)?;
        }
        hold.iter().for_each(|hold| hold.release());
        stream.sync()?;
        let what = format!("that {depth} launches with no sync copied from their arguments");
        expect_bytes(&device.read(out.address, payloads.len())?, &payloads, what)
    })
}

fn many_events(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let kit = device.kit()?;
    let mut area = WorkArea::new(&device, Some(&kit), 1, 64)?;
    let (producer, consumer, mut pace) = (device.acquire()?, device.acquire()?, Pace::new(plugin));
    let flags: Vec<_> = event_kinds(&device).map(|(flags, _)| flags).collect();
    let mut events = Vec::new();
    work_up_to(4400, (&mut pace, 1), "event_record and stream_wait_event", |count| {
        for index in events.len()..count {
            events.push(device.event_with(flags[index % flags.len()])?);
        }
        let (events, last) = (&events[..count], &events[count.saturating_sub(1)]);
        // With no sync, so that a plugin which counts what it has queued has counted these.
        for event in events {
            producer.record(event)?;
            consumer.wait_for(event)?;
        }
        let hold = kit.hold(&producer)?;
        area.queue(&producer, WorkKind::Launch, 0)?;
        for event in events {
            hold.release_soon();
            producer.record(event)?;
        }
        for event in events.iter().step_by(count / 64 + 1) {
            if event.is_done()? {
                hold.expect_finished(format_args!("each of {count} events to be done"))?;
            }
        }
        consumer.wait_for(last)?;
        area.queue(&consumer, WorkKind::Launch, 0)?;
        hold.release_very_soon();
        consumer.sync()?;
        producer.sync()?;
        area.expect_results(format_args!("after a wait behind {count} records and waits"))
    })
}

/// Past 2^32 ns, by enough that a call which gives up then is seen to.
const LONG: Duration = Duration::from_millis(4600);

fn long_waits(plugin: &Subject) -> Checked {
    if plugin.setup().time_limit < 2 * LONG {
        Pace::new(plugin).left_out("a wait of 2^32 ns");
        return Ok(());
    }
    let device = plugin.open(3)?;
    let (kit, event) = (device.kit()?, device.event()?);
    let timed = || Call::Ok((device.timed_event()?, device.timed_event()?));
    let timed = device.table().has_minor(1).then(timed).transpose()?;
    let (held, waiting, released) = (device.acquire()?, device.acquire()?, device.acquire()?);
    let [hold, blocking] = kit.prepare_holds()?;
    let before = Instant::now();
    let started = timed.as_ref().map_or(Ok(before), |(start, _)| reach(&held, start))?;
    hold.start_long(&held, LONG)?;
    held.record(&event)?;
    hold.stop_timer();

    let after = |waited: Call, call: &str| {
        expect_ok(waited, format_args!("a long {call}"))?;
        hold.expect_finished(format_args!("a long {call} to return"))
    };
    let inner = thread::scope(|scope| {
        let waits = [
            scope.spawn(|| after(held.sync(), "stream_sync")),
            scope.spawn(|| after(event.sync(), "event_sync")),
            scope.spawn(|| {
                let waited = waiting.wait_for(&event).and_then(|()| waiting.sync());
                after(waited, "stream_sync behind a stream_wait_event")
            }),
            scope.spawn(|| {
                released.wait_for(&event)?;
                released.release()?;
                let lease = expect_ok(device.acquire(), "a long stream_acquire");
                lease.and_then(|_lease| after(Ok(()), "stream_acquire")).blame("POOL-05")
            }),
            scope.spawn(|| {
                if !device.has(CAP_LIVE_PINNED) {
                    return Ok(());
                }
                expect_ok(blocking.run_blocking(), "a long blocking launch")
                    .and_then(|()| blocking.expect_finished("a long blocking launch to return"))
                    .blame("MEM-04")
            }),
        ];
        thread::sleep(LONG);
        let inner = started.elapsed();
        hold.release();
        blocking.release();
        waits.map(joined).into_iter().collect::<Checked>().map(|()| inner)
    })?;

    let Some((start, end)) = &timed else { return Ok(()) };
    let outer = reach(&held, end)? - before;
    let times = [start.until(end)?, end.until(start)?.saturating_neg()];
    let expect_long = |time| {
        expect_between(time, inner, outer, "the time around a long wait")?;
        expect(time != i64::from(u32::MAX), "a time that is not held at 2^32 - 1 ns", time)
    };
    times.into_iter().try_for_each(expect_long).blame("STREAM-07")
}
