//! Many threads on one table.

use std::thread;

use tenon_openmp_mapping::{Construct, Item, MapType as M};

use crate::fake::{Fake, item};

#[test]
fn no_thread_enters_a_region_before_a_struct_that_another_maps_is_whole() {
    let fake = Fake::new(128);
    fake.set_pointer(8, 64);
    let member = M(1 << 48) | M::TO;
    let array = Item { base: 8, ..item(64..72, member | M::POINTER_AND_OBJECT) };
    let region = |reversed: bool| {
        let mut items = [item(96..100, M::TO), item(0..32, M(0)), array, item(24..32, member)];
        items.rotate_left(reversed.into());
        let mut construct = Construct::new(&fake.table, &fake, false);
        construct.enter(&mut items).unwrap();
        let last = fake.table.device_address(31).unwrap();
        assert_eq!(fake.on_device(last, 1, |byte| byte[0]), 31);
        construct.leave(&items).unwrap();
    };
    thread::scope(|scope| {
        for number in 0..4 {
            scope.spawn(move || (0..300).for_each(|_| region(number % 2 == 0)));
        }
    });
    assert!(fake.device.lock().unwrap().is_empty());
}

#[test]
fn more_threads_than_slots_map_shifting_ranges_of_their_own() {
    const THREADS: usize = 40;
    const EACH: usize = 200;
    let fake = &Fake::new(THREADS * EACH);
    fake.host.lock().unwrap().fill(0);
    let region = |start: usize| {
        let mut items = [item(start..start + 2, M::TO | M::FROM)];
        let mut construct = Construct::new(&fake.table, fake, false);
        construct.enter(&mut items).unwrap();
        fake.on_device(items[0].translated.unwrap(), 1, |byte| byte[0] += 1);
        construct.leave(&items).unwrap();
    };
    thread::scope(|scope| {
        for first in (0..THREADS).map(|number| number * EACH) {
            scope.spawn(move || (first..first + EACH - 1).for_each(region));
        }
    });
    let host = fake.host.lock().unwrap();
    assert!(host.iter().enumerate().all(|(at, &count)| count == u8::from(at % EACH != EACH - 1)));
    assert_eq!(fake.table.summaries().next(), None);
}
