//! Constructs whose copies are only queued, and take effect when they wait.

use std::cell::{Cell, RefCell};
use std::ops::Range;
use std::thread;

use tenon_openmp_mapping::{Construct, Fault, MapType as M, Marker, Memory};

use crate::fake::{Fake, item};

type Work<'a> = Box<dyn FnOnce(&Fake) -> Result<(), Fault> + 'a>;

/// One construct's stream, which does nothing until it is waited for.
pub struct Stream<'a> {
    fake: &'a Fake,
    work: RefCell<Vec<Work<'a>>>,
    pub waits: Cell<usize>,
}

impl<'a> Stream<'a> {
    pub fn new(fake: &'a Fake) -> Self {
        Self { fake, work: RefCell::default(), waits: Cell::new(0) }
    }

    fn queue(&self, work: impl FnOnce(&Fake) -> Result<(), Fault> + 'a) -> Result<(), Fault> {
        self.work.borrow_mut().push(Box::new(work));
        Ok(())
    }

    pub fn launch(&self, kernel: impl FnOnce(&Fake) + 'a) {
        self.work.borrow_mut().push(Box::new(|fake| {
            kernel(fake);
            Ok(())
        }));
    }
}

impl Memory for Stream<'_> {
    fn allocate(&self, host: Range<usize>, base: usize) -> Result<u64, Fault> {
        self.fake.allocate(host, base)
    }

    fn free(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        assert!(self.work.borrow().is_empty(), "storage is freed under unfinished work");
        self.fake.free(host, device)
    }

    fn copy_to_device(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        self.queue(move |fake| fake.copy_to_device(host, device))
    }

    fn copy_to_host(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        self.queue(move |fake| fake.copy_to_host(host, device))
    }

    fn read_pointer(&self, host: usize) -> usize {
        self.fake.read_pointer(host)
    }

    fn write_pointer(&self, device: u64, value: u64) -> Result<(), Fault> {
        self.queue(move |fake| fake.write_pointer(device, value))
    }

    fn is_queued(&self) -> bool {
        true
    }

    fn finish(&self) -> Result<(), Fault> {
        let work = self.work.take();
        self.waits.set(self.waits.get() + usize::from(!work.is_empty()));
        work.into_iter().try_for_each(|work| {
            thread::yield_now();
            work(self.fake)
        })
    }

    fn mark(&self) -> Result<Option<Marker>, Fault> {
        Ok(None)
    }

    fn wait_for(&self, _: Option<Marker>) -> Result<(), Fault> {
        Ok(())
    }
}

#[test]
fn threads_that_share_storage_lose_none_of_each_others_results() {
    const THREADS: usize = 4;
    const ROUNDS: u8 = 200;
    let fake = &Fake::new(2 * THREADS);
    fake.host.lock().unwrap().fill(0);
    let region = move |thread: usize| {
        let halves = [0..THREADS, THREADS..2 * THREADS];
        let mut items = halves.map(|half| item(half, M::TO | M::FROM));
        items.rotate_left(thread % 2);
        let stream = Stream::new(fake);
        let mut construct = Construct::new(&fake.table, &stream, false);
        construct.enter(&mut items).unwrap();
        for address in items.map(|item| item.translated.unwrap() + thread as u64) {
            stream.launch(move |fake| fake.on_device(address, 1, |byte| byte[0] += 1));
        }
        construct.leave(&items).unwrap();
    };
    thread::scope(|scope| {
        for thread in 0..THREADS {
            scope.spawn(move || (0..ROUNDS).for_each(|_| region(thread)));
        }
    });
    assert_eq!(*fake.host.lock().unwrap(), [ROUNDS; 2 * THREADS]);
    assert!(fake.device.lock().unwrap().is_empty());
}

#[test]
fn a_region_that_came_and_went_during_anothers_wait_is_copied_back() {
    let fake = &Fake::new(2);
    let both = item(0..2, M::TO | M::FROM);
    fake.enter(&mut [both]).unwrap();
    let stream = Stream::new(fake);
    // It runs within the wait, when the early copy is queued already.
    let visit = move |fake: &Fake| {
        let mut items = [both];
        fake.enter(&mut items).unwrap();
        fake.on_device(items[0].translated.unwrap(), 1, |byte| byte[0] = 9);
        fake.exit(&items).unwrap();
    };
    stream.launch(visit);
    Construct::new(&fake.table, &stream, false).exit(&[both]).unwrap();
    assert_eq!((fake.host.lock().unwrap()[0], stream.waits.get()), (9, 2));
}
