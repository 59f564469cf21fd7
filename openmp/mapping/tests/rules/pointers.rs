//! Attachment, translation, bindings and strides.

use tenon_openmp_mapping::{Construct, Dimension, Fault, Item, MapType as M, Origin};

use crate::fake::{Fake, item};

/// A struct in 0..32 whose pointer, at 8, is to an array at 64.
fn with_struct() -> Fake {
    let fake = Fake::new(128);
    fake.set_pointer(8, 64);
    fake
}

fn attach(map: M) -> Item {
    Item { base: 8, ..item(72..80, M::ATTACH | map) }
}

fn section() -> Item {
    Item { base: 64, ..item(72..88, M::TO) }
}

#[test]
fn an_attached_pointer_keeps_each_sides_value_through_copies_both_ways() {
    let fake = with_struct();
    fake.enter(&mut [attach(M(0)), item(0..32, M::TO), section()]).unwrap();
    let array = fake.table.device_address(72).unwrap() - 8;
    assert_eq!(fake.device_pointer(8), array);

    let host = fake.host.lock().unwrap().clone();
    for range in [0..32, 4..12, 12..20, 9..10] {
        fake.table.update(&fake, &item(range.clone(), M::TO), false).unwrap();
        fake.table.update(&fake, &item(range, M::FROM), false).unwrap();
    }
    assert_eq!(fake.device_pointer(8), array);
    fake.exit(&[item(0..32, M::FROM)]).unwrap();
    assert_eq!(*fake.host.lock().unwrap(), host);
}

#[test]
fn a_pointer_is_attached_only_if_a_side_is_new_or_the_clause_says_always() {
    let fake = with_struct();
    fake.enter(&mut [item(0..32, M::TO), section()]).unwrap();
    fake.enter(&mut [section(), attach(M(0))]).unwrap();
    assert_eq!(fake.device_pointer(8), 64);
    fake.enter(&mut [section(), attach(M::ALWAYS)]).unwrap();
    assert_eq!(Some(fake.device_pointer(8) + 8), fake.table.device_address(72));
}

#[test]
fn always_attaches_a_pointer_that_a_kernel_has_changed() {
    let fake = with_struct();
    fake.enter(&mut [item(0..32, M::TO), section(), attach(M(0))]).unwrap();
    let attached = fake.device_pointer(8);
    fake.on_device(fake.table.device_address(8).unwrap(), 8, |bytes| bytes.fill(0));
    fake.enter(&mut [section(), attach(M(0))]).unwrap();
    assert_eq!(fake.device_pointer(8), 0);
    fake.enter(&mut [section(), attach(M::ALWAYS)]).unwrap();
    assert_eq!(fake.device_pointer(8), attached);
}

#[test]
fn an_empty_section_resets_an_attached_pointer_only_if_its_target_is_not_mapped() {
    let fake = with_struct();
    let member = |range| Item { base: 8, ..item(range, M::POINTER_AND_OBJECT | M(1 << 48)) };
    fake.enter(&mut [item(0..32, M::TO), member(72..88)]).unwrap();
    let attached = fake.device_pointer(8);
    fake.enter(&mut [item(0..32, M::TO), member(88..88)]).unwrap();
    assert_eq!(fake.device_pointer(8), attached);
    for unmapped in [100, 0x1000] {
        fake.set_pointer(8, unmapped);
        fake.enter(&mut [item(0..32, M::TO), member(unmapped..unmapped)]).unwrap();
        assert_eq!(fake.device_pointer(8), unmapped as u64);
    }
}

#[test]
fn a_null_pointer_is_attached_only_in_place_of_one_that_dangles_and_until_it_has_a_target() {
    let fake = with_struct();
    let enter_with_null = || {
        fake.set_pointer(8, 0);
        fake.enter(&mut [item(0..0, M::TO), Item { begin: 0, ..attach(M(0)) }]).unwrap();
        fake.set_pointer(8, 64);
    };
    fake.enter(&mut [item(8..32, M::TO), section(), attach(M(0))]).unwrap();
    let attached = fake.device_pointer(8);
    enter_with_null();
    assert_eq!(fake.device_pointer(8), attached);

    fake.exit(&[section()]).unwrap();
    enter_with_null();
    assert_eq!(fake.device_pointer(8), 0);

    fake.enter(&mut [section()]).unwrap();
    fake.enter(&mut [section(), attach(M(0))]).unwrap();
    assert_eq!(Some(fake.device_pointer(8) + 8), fake.table.device_address(72));
}

#[test]
fn a_base_pointer_that_was_mapped_for_a_section_goes_with_it() {
    let fake = with_struct();
    let both = Item { base: 8, ..item(72..88, M::TO | M::POINTER_AND_OBJECT) };
    fake.enter(&mut [both]).unwrap();
    assert_eq!(Some(fake.device_pointer(8) + 8), fake.table.device_address(72));
    fake.exit(&[both]).unwrap();
    assert_eq!(fake.table.summaries().next(), None);
}

#[test]
fn a_pointer_matches_from_a_sections_base_up_to_its_end() {
    let fake = with_struct();
    // An entry that is no longer mapped lies between the base and the section.
    fake.enter(&mut [section(), item(66..70, M(0))]).unwrap();
    fake.exit(&[item(66..70, M(0))]).unwrap();
    let mut pointers = [63, 64, 67, 87, 88, usize::MAX].map(|at| item(at..at, M(0)));
    fake.enter(&mut pointers).unwrap();
    let base = fake.table.device_address(72).unwrap() - 8;
    let expected = [None, Some(base), Some(base + 3), Some(base + 23), None, None];
    assert_eq!(pointers.map(|pointer| pointer.translated), expected);
}

#[test]
fn a_pointer_matches_a_section_exactly_when_it_lies_in_the_gap_below_it() {
    const SIZE: usize = 300;
    for (base, start) in
        (0..SIZE).step_by(7).flat_map(|a| (a + 1..SIZE).step_by(11).map(move |b| (a, b)))
    {
        let fake = Fake::new(SIZE);
        fake.enter(&mut [Item { base, ..item(start..start + 1, M(0)) }]).unwrap();
        let matched = (0..SIZE).filter(|&at| fake.table.holds(&item(at..at, M(0))));
        assert!(matched.eq(base..=start), "base {base}, start {start}");
    }
}

#[test]
fn with_shared_memory_only_close_allocates() {
    let fake = Fake::new(64);
    let mut items = [item(0..8, M::TO | M::PRESENT), item(8..16, M::TO | M::CLOSE)];
    Construct::new(&fake.table, &fake, true).enter(&mut items).unwrap();
    assert_eq!(items.map(|it| it.translated), [Some(0), fake.table.device_address(8)]);
    assert_eq!(fake.table.summaries().count(), 1);
}

#[test]
fn a_binding_outlasts_delete_refuses_overlap_and_can_be_held() {
    let fake = Fake::new(64);
    let bind = |range, device| fake.table.bind(range, device, Origin::Associated, 0);
    assert_eq!((bind(8..24, 500), bind(8..24, 500)), (Ok(()), Ok(())));
    assert_eq!(bind(8..24, 600), Err(Fault::Overlap(8..24)));
    assert_eq!(bind(0..9, 500), Err(Fault::Overlap(8..24)));
    fake.exit(&[item(8..24, M::FROM | M::DELETE)]).unwrap();
    assert_eq!(fake.table.device_address(10), Some(502));
    assert_eq!(fake.table.unbind(9, |_| true), Ok(false));
    fake.enter(&mut [item(8..24, M::HOLD)]).unwrap();
    assert_eq!(fake.table.unbind(8, |_| true), Err(Fault::Held));
    fake.exit(&[item(8..24, M::HOLD)]).unwrap();
    assert_eq!(fake.table.unbind(8, |_| true), Ok(true));
    assert_eq!(fake.table.device_address(10), None);
}

#[test]
fn a_construct_with_thousands_of_items_counts_each_entry_once() {
    const COUNT: usize = 3000;
    let fake = Fake::new(COUNT);
    let twice = (0..2 * COUNT).map(|at| item(at % COUNT..at % COUNT + 1, M::TO));
    let mut items: Vec<_> = twice.collect();
    fake.enter(&mut items).unwrap();
    assert_eq!(fake.table.summaries().filter(|it| it.references == [1, 0]).count(), COUNT);
    fake.exit(&items[..COUNT]).unwrap();
    assert!(fake.device.lock().unwrap().is_empty());
}

#[test]
fn a_negative_size_and_an_unknown_map_type_are_faults() {
    let negative = Item { size: -4_isize as usize, ..item(0..0, M::TO) };
    assert_eq!(Fake::new(8).enter(&mut [negative]).unwrap_err().fault, Fault::Size);
    assert_eq!(
        M::known(0x10_0003).unwrap_err().to_string(),
        "the map type 0x100000 is not supported"
    );
}

#[test]
fn a_strided_section_is_visited_in_its_longest_runs() {
    let fake = Fake::new(256);
    let runs = |dimensions: &[[usize; 3]]| {
        let dimensions = dimensions.iter();
        let dimensions: Vec<_> = dimensions
            .map(|&[offset, count, stride]| Dimension { offset, count, stride })
            .collect();
        let (first, mut runs) = (Dimension::first_element(0, &dimensions), Vec::new());
        let visited = fake.table.for_each_run(&item(first..first, M::TO), &dimensions, |run| {
            runs.push((run.begin, run.size));
            Ok(())
        });
        visited.map(|()| runs).map_err(|error| error.fault)
    };
    // Of `int m[6][8]`: m[1:2][1:2:3], m[0:2:2][2:3] and m[1:2][0:8].
    let element = [0, 1, 4];
    assert_eq!(
        runs(&[[1, 2, 32], [1, 2, 12], element]),
        Ok(vec![(36, 4), (48, 4), (68, 4), (80, 4)])
    );
    assert_eq!(runs(&[[0, 2, 64], [2, 3, 4], element]), Ok(vec![(8, 12), (72, 12)]));
    assert_eq!(runs(&[[1, 2, 32], [0, 8, 4], element]), Ok(vec![(32, 64)]));
    assert_eq!(runs(&[[1, 0, 32], [0, 8, 4], element]), Ok(vec![]));

    fake.enter(&mut [item(0..192, M(0))]).unwrap();
    assert_eq!(runs(&[[1, 3, 64], [0, 8, 4], element]), Err(Fault::Overlap(0..192)));
}

#[test]
fn the_number_of_dimensions_is_found_from_either_meaning_of_the_size() {
    // Of `int t[4][6][8]`: t[0:2:2][0:1][1:3:2], whose second dimension looks like an element.
    let all = [[0, 2, 384], [0, 1, 32], [1, 3, 8], [0, 1, 4]];
    let all = all.map(|[offset, count, stride]| Dimension { offset, count, stride });
    assert_eq!([4, 12].map(|size| Dimension::number(size, |at| all[at])), [Some(4); 2]);
    assert_eq!(Dimension::number(0, |_| all[2]), None);
}
