//! POOL: leases, the limit, and streams that are released busy.

use std::collections::BTreeSet;
use std::mem::ManuallyDrop;
use std::sync::Mutex;
use std::thread;

use tenon_abi::status::{INVALID_ARGUMENT, POOL_EXHAUSTED, WOULD_BLOCK};
use tenon_abi::{ACQUIRE_NO_WAIT, PoolStats};

use super::expect::{Blame, expect, expect_bytes, expect_eq, expect_ok, expect_status};
use super::work::{if_kernels, joined, noise, together};
use crate::check::{Check, Checked};
use crate::subject::{Device, Stream, Subject, eventually, lock};

checks! {
    "pool.starts-empty" ["POOL-01"] starts_empty:
        "A device has no stream until one is acquired, and then has one.";
    "pool.leases-are-exclusive" ["POOL-02"] leases_are_exclusive:
        "Leases that are out at the same time have different streams.";
    "pool.reuses-idle-streams" ["POOL-02"] reuses_idle_streams:
        "An idle stream is leased again before a new one is made.";
    "pool.limit-of-zero" ["POOL-03"] limit_of_zero:
        "A limit of 0 gives INVALID_ARGUMENT.";
    "pool.busy-streams-count" ["POOL-03"] busy_streams_count:
        "Streams that were released busy count against the limit.";
    "pool.acquire-past-the-limit" ["POOL-04"] acquire_past_the_limit:
        "Acquire gives POOL_EXHAUSTED when the limit of leases is out, and not before.";
    "pool.released-busy" ["POOL-05"] released_busy:
        "A stream that is released busy finishes its work, and is not leased again until then.";
    "pool.no-wait" ["POOL-06", "POOL-04", "POOL-05"] no_wait:
        "With every stream draining, ACQUIRE_NO_WAIT gives WOULD_BLOCK and a plain acquire waits.";
    "pool.waiter-holds-up-nobody" ["POOL-06"] waiter_holds_up_nobody:
        "A waiting acquire counts as a lease, blocks no other call, and takes a released stream.";
    "pool.waits-for-the-first" ["POOL-06"] waits_for_the_first:
        "A waiting acquire gets whichever stream drains first.";
    "pool.blocking-calls" ["POOL-07"] blocking_calls:
        "Blocking calls from many threads work on an exhausted pool, within their own bound.";
    "pool.contention" ["POOL-08", "POOL-02", "POOL-04"] contention:
        "The counters stay true while threads acquire streams and release each other's.";
}

/// Reads the counters, and checks what must hold of them at any instant.
fn counters(device: &Device) -> Checked<PoolStats> {
    let stats = device.stats()?;
    let [limit, streams, leased, draining, idle] =
        [stats.limit, stats.streams, stats.leased, stats.draining, stats.idle].map(u64::from);
    let expect =
        |holds, expected, rule| expect(holds, expected, format_args!("{stats:?}")).blame(rule);
    expect(streams <= limit, "no more streams than the limit", "POOL-03")?;
    expect(leased <= limit, "no more leases than the limit", "POOL-08")?;
    let accounted = (draining + idle..=draining + idle + leased).contains(&streams);
    expect(accounted, "every stream to be leased, draining or idle", "POOL-08")?;
    let bounded = stats.blocking_streams <= stats.blocking_limit;
    expect(bounded, "no more blocking streams than their own limit", "POOL-07")?;
    Ok(stats)
}

fn ids(streams: &[Stream]) -> BTreeSet<usize> {
    streams.iter().map(Stream::id).collect()
}

fn starts_empty(plugin: &Subject) -> Checked {
    let device = plugin.open(8)?;
    let stats = counters(&device)?;
    expect_eq(
        (stats.streams, stats.blocking_streams),
        (0, 0),
        "a new device's pooled and blocking streams",
    )?;
    let _lease = device.acquire()?;
    expect_eq(counters(&device)?.streams, 1, "the number of streams after one acquire")
}

fn leases_are_exclusive(plugin: &Subject) -> Checked {
    let device = plugin.open(6)?;
    for streams in ["new", "reused"] {
        let leases = device.acquire_many(6)?;
        expect_eq(
            ids(&leases).len(),
            6,
            format_args!("the number of {streams} streams behind 6 leases"),
        )?;
    }
    Ok(())
}

fn reuses_idle_streams(plugin: &Subject) -> Checked {
    let device = plugin.open(8)?;
    let (buffer, mut seen) = (device.alloc(64)?, BTreeSet::new());
    for _ in 0..8 {
        let stream = device.acquire()?;
        stream.fill(buffer.address, 1, 64)?;
        stream.sync()?;
        seen.insert(stream.id());
    }
    expect_eq(seen.len(), 1, "the number of streams behind 8 leases in a row, each synced")?;
    expect_eq(counters(&device)?.streams, 1, "the number of streams then counted")
}

fn limit_of_zero(plugin: &Subject) -> Checked {
    expect_status(plugin.init()?.open(0), INVALID_ARGUMENT, "a stream limit of 0").map(drop)
}

fn busy_streams_count(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, leases) = (device.kit()?, device.acquire_many(2)?);
    expect_eq(counters(&device)?.limit, 2, "the pool's limit")?;
    let mut seen = ids(&leases);
    let holds = kit.prepare_holds::<2>()?;
    holds.iter().zip(&leases).try_for_each(|(hold, stream)| hold.start(stream))?;
    leases.into_iter().try_for_each(Stream::release)?;
    holds.iter().for_each(|hold| hold.release_soon());
    // At once, so that one waits behind the other.
    let leases = together(2, |_| Ok(device.acquire()?))?;
    seen.extend(ids(&leases));
    expect_eq(seen.len(), 2, "the number of streams ever leased with a limit of 2")?;
    counters(&device).map(drop)
}

fn acquire_past_the_limit(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    for limit in [1, 4, 9] {
        let device = instance.open(limit)?;
        let mut leases =
            expect_ok(device.acquire_many(limit), format_args!("each of {limit} acquires"))?;
        for flags in [0, ACQUIRE_NO_WAIT] {
            let what = format!("one more acquire than the limit of {limit}");
            expect_status(device.acquire_with(flags), POOL_EXHAUSTED, what)?;
        }
        leases.pop();
        leases.push(expect_ok(device.acquire(), "an acquire after a release")?);
    }
    Ok(())
}

fn released_busy(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, out, event) = (device.kit()?, device.buffer(&[0; 4])?, device.event()?);
    let stream = device.acquire()?;
    let (busy, hold) = (stream.id(), kit.hold(&stream)?);
    kit.store(&stream, out.address, 77)?;
    stream.record(&event)?;
    stream.release()?;

    let next = device.acquire()?;
    if next.id() == busy {
        hold.expect_finished("the released stream to be leased again")?;
    }
    hold.expect_pending("an event recorded before the release", || event.is_done())?;
    hold.release();
    event.sync()?;
    expect_eq(device.read_word(out.address)?, 77, "the result of work on a released stream")
}

fn no_wait(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, stream) = (device.kit()?, device.acquire()?);
    let hold = kit.hold(&stream)?;
    stream.release()?;

    let what = "an acquire with ACQUIRE_NO_WAIT while the only stream drains";
    match hold.promptly(what, || device.acquire_with(ACQUIRE_NO_WAIT))? {
        Ok(_lease) => hold.expect_finished("the stream to be leased again").blame("POOL-05")?,
        Err(refusal) if refusal.status == POOL_EXHAUSTED => {
            return expect_ok(Err(refusal), "an acquire with no lease out").blame("POOL-04");
        }
        refused => drop(expect_status(refused, WOULD_BLOCK, what)?),
    }
    expect_eq(counters(&device)?.leased, 0, "the number of leases after that")?;

    hold.release_soon();
    let _lease = expect_ok(device.acquire(), "an acquire that has to wait")?;
    hold.expect_finished("a waiting acquire to return").blame("POOL-05")
}

fn waiter_holds_up_nobody(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (kit, idle, busy) = (device.kit()?, device.acquire()?, device.acquire()?);
    let hold = kit.hold(&busy)?;
    busy.release()?;
    thread::scope(|scope| {
        let waiter = scope.spawn(|| device.acquire());
        let counted = hold.promptly("pool_stats to count a waiting acquire, and", || {
            eventually(|| Ok(device.stats()?.leased == 2))
        })??;
        expect(counted, "a waiting acquire to count as a lease", "only the other lease")?;

        let what = "a third acquire, with one lease out and one waiting,";
        expect_status(hold.promptly(what, || device.acquire())?, POOL_EXHAUSTED, what)?;
        hold.promptly("a release beside a waiting acquire", || idle.release())??;
        let what = "a waiting acquire, once an idle stream is released,";
        let lease = hold.promptly(what, || joined(waiter))?;
        hold.release();
        expect_ok(lease, what).map(drop)
    })
}

fn waits_for_the_first(plugin: &Subject) -> Checked {
    let instance = plugin.init()?;
    for quick_is_released_last in [true, false] {
        let device = instance.open(2)?;
        let (kit, drained) = (device.kit()?, device.event()?);
        let (quick, slow) = (device.acquire()?, device.acquire()?);
        // In this order, the quick one can end even if the two share a hardware queue.
        let [quick_hold, slow_hold] = kit.prepare_holds()?;
        quick_hold.start(&quick)?;
        quick.record(&drained)?;
        slow_hold.start(&slow)?;
        let order = if quick_is_released_last { [slow, quick] } else { [quick, slow] };
        order.into_iter().try_for_each(Stream::release)?;

        thread::scope(|scope| {
            let waiter = scope.spawn(|| device.acquire());
            quick_hold.release_soon();
            eventually(|| drained.is_done())?;
            let what = "a waiting acquire, once one of two streams has drained,";
            let lease = slow_hold.promptly(what, || joined(waiter))?;
            slow_hold.release();
            expect_ok(lease, what).map(drop)
        })?;
    }
    Ok(())
}

fn blocking_calls(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let kit = if_kernels(&device, device.kit())?;
    let _lease = device.acquire()?;
    together(8, |number| {
        let mut bytes = noise(plugin.setup().seed ^ u64::from(number), 128);
        let (buffer, blocking) = (device.alloc(128)?, device.blocking());
        for _ in 0..24 {
            device.write(buffer.address, &bytes)?;
            blocking.fill(buffer.address + 8, 9, 8)?;
            blocking.copy(buffer.address + 64, buffer.address, 64)?;
            bytes[8..16].fill(9);
            bytes.copy_within(..64, 64);
            if let Some(kit) = &kit {
                kit.store(&blocking, buffer.address, 5)?;
                bytes[..4].copy_from_slice(&5u32.to_le_bytes());
            }
            expect_bytes(&buffer.read()?, &bytes, "after blocking calls")?;
            let stats = counters(&device)?;
            expect_eq((stats.streams, stats.leased), (1, 1), "the pool's streams and leases")?;
        }
        Ok(())
    })
    .map(drop)
}

fn contention(plugin: &Subject) -> Checked {
    const THREADS: u32 = 4;
    // Each thread has at most one lease, and one more waits to be handed over.
    let device = plugin.open(THREADS + 1)?;
    let buffer = device.alloc(4 * THREADS as usize)?;
    let (out, handed_over) = (Mutex::new(BTreeSet::new()), Mutex::new(None));
    let release = |stream: Stream| {
        lock(&out).remove(&stream.id());
        stream.release()
    };
    device.leave_to_close();
    together(THREADS, |number| {
        for round in 0..100 {
            let stream =
                expect_ok(device.acquire(), "an acquire below the limit").blame("POOL-04")?;
            // A failure keeps the lease, or the next thread to get it would blame the wrong rule.
            let stream = ManuallyDrop::new(stream);
            let exclusive = lock(&out).insert(stream.id());
            expect(exclusive, "a stream that nobody holds", "one that is leased")
                .blame("POOL-02")?;
            if round % 8 == 0 {
                // So that some streams are released busy.
                stream.fill(buffer.address + 4 * u64::from(number), 1, 4)?;
            }
            counters(&device)?;
            let theirs = lock(&handed_over).replace(ManuallyDrop::into_inner(stream));
            theirs.map_or(Ok(()), release)?;
        }
        Ok(())
    })?;
    lock(&handed_over).take().map_or(Ok(()), release)?;
    expect_eq(counters(&device)?.leased, 0, "the number of leases when all are released")
}
