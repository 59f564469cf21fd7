//! The pool under loom, which tries every interleaving of each test's threads.

use std::sync::Arc;

use loom::sync::atomic::{AtomicBool, AtomicU32, Ordering::SeqCst};
use loom::thread;

use super::*;

#[derive(Default)]
struct Stream {
    busy: AtomicBool,
    leased: AtomicBool,
}

struct Device {
    pool: Pool<Stream>,
    failures: AtomicU32,
}

impl Source<Stream> for Device {
    fn create(&self) -> Result<Stream> {
        match self.failures.fetch_update(SeqCst, SeqCst, |left| left.checked_sub(1)) {
            Ok(_) => Err(Error::new(status::OUT_OF_MEMORY, "no stream")),
            Err(_) => Ok(Stream::default()),
        }
    }

    fn is_idle(&self, stream: &Stream) -> Result<bool> {
        Ok(!stream.busy.load(SeqCst))
    }

    fn reset(&self, stream: &Stream) -> Result<()> {
        assert!(!stream.leased.load(SeqCst), "a leased stream was reset");
        Ok(())
    }
}

impl Device {
    fn new(limit: u32, failures: u32) -> Arc<Self> {
        Arc::new(Self { pool: Pool::new(limit), failures: AtomicU32::new(failures) })
    }

    /// Takes a lease, asserting that the stream is idle and nobody else's.
    fn acquire(&self, may_wait: bool) -> Result<&Pooled<Stream>, i32> {
        let handle = self.pool.acquire(self, may_wait).map_err(|error| error.status())?;
        // SAFETY: the pool outlives the borrow of `self`.
        let pooled @ Pooled { stream, .. } = unsafe { handle.0.as_ref() };
        assert!(!stream.leased.swap(true, SeqCst), "a stream was leased twice");
        assert!(!stream.busy.load(SeqCst), "a busy stream was leased");
        Ok(pooled)
    }

    fn release(&self, pooled: &Pooled<Stream>, busy: bool) {
        let work = |stream: &Stream| {
            stream.busy.store(busy, SeqCst);
            Ok(())
        };
        pooled.queue(work).unwrap();
        pooled.stream.leased.store(false, SeqCst);
        // SAFETY: `acquire` gave the stream.
        unsafe { self.pool.release(self, Handle(pooled.into())) };
    }

    fn counters(&self) -> [u32; 4] {
        let PoolStats { limit, streams, leased, draining, idle, .. } = self.pool.stats();
        assert!(streams <= limit && leased <= limit && draining + idle <= streams);
        [streams, leased, draining, idle]
    }
}

fn spawn<T: 'static>(
    device: &Arc<Device>,
    body: impl FnOnce(&Device) -> T + 'static,
) -> thread::JoinHandle<T> {
    let device = Arc::clone(device);
    thread::spawn(move || body(&device))
}

fn model(body: impl Fn() + Send + Sync + 'static) {
    let mut builder = loom::model::Builder::new();
    builder.preemption_bound = Some(3);
    builder.check(body);
}

#[test]
fn racers_get_exactly_the_limit_and_never_share() {
    model(|| {
        let device = Device::new(2, 0);
        let racers = [(); 3].map(|()| spawn(&device, |device| device.acquire(true).err()));
        let refusals: Vec<_> =
            racers.into_iter().filter_map(|racer| racer.join().unwrap()).collect();
        assert_eq!(refusals, [status::POOL_EXHAUSTED]);
        assert_eq!(device.counters(), [2, 2, 0, 0]);
    });
}

#[test]
fn a_failed_creation_gives_back_its_lease_and_its_place() {
    model(|| {
        let device = Device::new(2, 1);
        let cycle =
            |device: &Device| device.acquire(true).map(|stream| device.release(stream, false));
        let other = spawn(&device, cycle);
        let mut results = [cycle(&device), other.join().unwrap()];
        results.sort();
        assert_eq!(results, [Ok(()), Err(status::OUT_OF_MEMORY)]);
        assert_eq!(device.counters(), [1, 0, 0, 1]);
    });
}

#[test]
fn a_waiter_counts_as_a_lease_and_gets_the_stream_that_drains() {
    model(|| {
        let device = Device::new(2, 0);
        let [stuck, draining] = [(); 2].map(|()| device.acquire(true).unwrap());
        device.release(stuck, true);
        device.release(draining, true);
        assert_eq!(device.acquire(false).err(), Some(status::WOULD_BLOCK));

        let waiter = spawn(&device, |device| std::ptr::from_ref(device.acquire(true).unwrap()));
        while device.counters()[1] == 0 {
            thread::yield_now();
        }
        draining.stream.busy.store(false, SeqCst);
        // The one idle stream is the waiter's, whether or not it has woken yet.
        assert_eq!(device.acquire(false).err(), Some(status::WOULD_BLOCK));
        assert_eq!(waiter.join().unwrap(), std::ptr::from_ref(draining));
        assert_eq!(device.counters(), [2, 1, 1, 0]);
    });
}

#[test]
fn a_release_on_another_thread_frees_a_waiter() {
    model(|| {
        let device = Device::new(2, 0);
        let [stuck, held] = [(); 2].map(|()| device.acquire(true).unwrap());
        device.release(stuck, true);
        let waiter = spawn(&device, |device| std::ptr::from_ref(device.acquire(true).unwrap()));
        device.release(held, false);
        assert_eq!(waiter.join().unwrap(), std::ptr::from_ref(held));
    });
}
