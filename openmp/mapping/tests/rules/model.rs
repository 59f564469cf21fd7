//! The table against the specification's rules, written out plainly over a list.

use std::ops::Range;

use proptest::prelude::*;
use proptest::test_runner::RngSeed;
use tenon_openmp_mapping::{Construct, Fault, Item, MapType as M, Memory};

use crate::fake::{Fake, UNSET, item};
use crate::queued::Stream;

const SIZE: usize = 64;

#[derive(Clone, Debug)]
enum Step {
    Enter(Vec<Item>),
    Exit(Vec<Item>),
    /// Entry, a kernel that changes every present byte, and exit.
    Region(Vec<Item>),
    Update(Item),
    ChangeHost,
}

#[derive(Clone, Debug, PartialEq)]
struct Block {
    host: Range<usize>,
    references: [u64; 2],
    bytes: Vec<u8>,
}

struct Model {
    host: Vec<u8>,
    /// By address.
    blocks: Vec<Block>,
}

fn range(item: &Item) -> Range<usize> {
    item.begin..item.begin + item.size
}

fn counter(item: &Item) -> usize {
    item.map.has(M::HOLD).into()
}

impl Block {
    fn overlaps(&self, item: &Item) -> bool {
        range(item).any(|at| self.host.contains(&at))
    }

    fn contains(&self, item: &Item) -> bool {
        range(item).all(|at| self.host.contains(&at))
    }

    fn copy(&mut self, host: &mut [u8], item: &Item, direction: M) {
        for at in range(item).filter(|at| self.host.contains(at)) {
            let device = &mut self.bytes[at - self.host.start];
            if direction.has(M::TO) { *device = host[at] } else { host[at] = *device }
        }
    }
}

impl Model {
    /// The start of the lowest block that an item overlaps.
    fn find(&self, item: &Item) -> Option<usize> {
        self.blocks.iter().find(|block| block.overlaps(item)).map(|block| block.host.start)
    }

    /// Gives the block that each item refers to.
    fn enter(&mut self, items: &[Item]) -> Result<Vec<Option<usize>>, Fault> {
        let before = self.blocks.clone();
        let mut starts = Vec::new();
        for item in items {
            if self.find(item).is_none() {
                if item.map.has(M::PRESENT) {
                    return Err(Fault::NotPresent);
                }
                let bytes = vec![UNSET; item.size];
                self.blocks.push(Block { host: range(item), references: [0; 2], bytes });
                self.blocks.sort_by_key(|block| block.host.start);
            }
            let block = self.blocks.iter_mut().find(|block| block.overlaps(item)).unwrap();
            if !block.contains(item) && !item.map.has(M::IMPLICIT) {
                return Err(Fault::Overlap(block.host.clone()));
            }
            let old = before.iter().find(|old| old.host == block.host);
            let count = counter(item);
            block.references[count] = old.map_or(0, |old| old.references[count]) + 1;
            if item.map.has(M::TO) && (old.is_none() || item.map.has(M::ALWAYS)) {
                block.copy(&mut self.host, item, M::TO);
            }
            starts.push(Some(block.host.start));
        }
        Ok(starts)
    }

    fn exit(&mut self, items: &[Item]) -> Result<(), Fault> {
        let whole = |item: &Item| self.blocks.iter().any(|block| block.contains(item));
        if items.iter().any(|item| item.map.has(M::PRESENT) && !whole(item)) {
            return Err(Fault::NotPresent);
        }
        let start = |item| self.find(item).filter(|_| whole(item));
        self.leave(items, &items.iter().map(start).collect::<Vec<_>>());
        Ok(())
    }

    fn leave(&mut self, items: &[Item], starts: &[Option<usize>]) {
        for block in &mut self.blocks {
            let start = Some(block.host.start);
            let mine =
                || items.iter().zip(starts).filter(|(_, at)| **at == start).map(|(it, _)| it);
            for (count, references) in block.references.iter_mut().enumerate() {
                if mine().any(|item| counter(item) == count && item.map.has(M::DELETE)) {
                    *references = 0;
                } else if mine().any(|item| counter(item) == count) {
                    *references = references.saturating_sub(1);
                }
            }
            for item in mine().filter(|item| item.map.has(M::FROM)) {
                if block.references == [0; 2] || item.map.has(M::ALWAYS) {
                    block.copy(&mut self.host, item, M::FROM);
                }
            }
        }
        self.blocks.retain(|block| block.references != [0; 2]);
    }

    fn step(&mut self, step: &Step) -> Result<(), Fault> {
        match step {
            Step::Enter(items) => _ = self.enter(items)?,
            Step::Exit(items) => self.exit(items)?,
            Step::Region(items) => {
                let starts = self.enter(items)?;
                self.blocks.iter_mut().for_each(|block| change(&mut block.bytes));
                self.leave(items, &starts);
            }
            Step::Update(item) => match self.blocks.iter_mut().find(|block| block.contains(item)) {
                Some(block) => block.copy(&mut self.host, item, item.map),
                None if item.map.has(M::PRESENT) => return Err(Fault::NotPresent),
                None => {}
            },
            Step::ChangeHost => change(&mut self.host),
        }
        Ok(())
    }
}

fn change(bytes: &mut [u8]) {
    bytes.iter_mut().for_each(|byte| *byte = byte.wrapping_mul(5).wrapping_add(1));
}

fn kernel(fake: &Fake) {
    fake.device.lock().unwrap().values_mut().for_each(|bytes| change(bytes));
}

fn step(fake: &Fake, memory: &impl Memory, launch: impl Fn(), step: Step) -> Result<(), Fault> {
    let mut construct = Construct::new(&fake.table, memory, false);
    let outcome = match step {
        Step::Enter(mut items) => construct.enter(&mut items).and_then(|()| construct.finish()),
        Step::Exit(items) => construct.exit(&items),
        Step::Region(mut items) => construct.enter(&mut items).and_then(|()| {
            for item in items.iter().filter(|item| !item.map.has(M::IMPLICIT)) {
                assert_eq!(item.translated, fake.table.device_address(item.begin));
            }
            launch();
            construct.leave(&items)
        }),
        Step::Update(item) => {
            fake.table.update(memory, &item, false).and_then(|()| construct.finish())
        }
        Step::ChangeHost => {
            change(&mut fake.host.lock().unwrap());
            Ok(())
        }
    };
    outcome.map_err(|error| error.fault)
}

fn blocks(fake: &Fake) -> Vec<Block> {
    let blocks = fake.table.summaries().map(|it| {
        let bytes = fake.on_device(it.device, it.host.len(), |bytes| bytes.to_vec());
        Block { host: it.host, references: it.references, bytes }
    });
    blocks.collect()
}

/// Ranges of a few shapes, so that they often coincide, nest and touch.
fn any_item(likely: M, rare: M) -> impl Strategy<Value = Item> {
    (0..13usize, prop::sample::select(&[2, 4, 4, 4, 8, 16]), any::<[u64; 3]>()).prop_map(
        move |(start, size, [a, b, c])| {
            item(start * 4..start * 4 + size, likely & M(a) | rare & M(a & b & c))
        },
    )
}

fn any_step() -> impl Strategy<Value = Step> {
    let rare = M::ALWAYS | M::PRESENT | M::HOLD;
    let items = |likely, rare| prop::collection::vec(any_item(likely, rare), 1..4);
    let update = |direction| {
        any_item(M(0), M::PRESENT).prop_map(move |it| Item { map: it.map | direction, ..it })
    };
    prop_oneof![
        2 => items(M::TO | M::IMPLICIT, rare).prop_map(Step::Enter),
        3 => items(M::FROM, rare | M::DELETE).prop_map(Step::Exit),
        3 => items(M::TO | M::FROM | M::IMPLICIT, rare).prop_map(Step::Region),
        1 => update(M::TO).prop_map(Step::Update),
        1 => update(M::FROM).prop_map(Step::Update),
        1 => Just(Step::ChangeHost),
    ]
}

proptest! {
    #![proptest_config(ProptestConfig {
        cases: 600,
        rng_seed: RngSeed::Fixed(1),
        failure_persistence: None,
        ..ProptestConfig::default()
    })]

    #[test]
    fn the_table_agrees_with_the_model_after_every_step(
        steps in prop::collection::vec(any_step(), 1..50),
        queued: bool,
    ) {
        let fake = Fake::new(SIZE);
        let mut model = Model { host: fake.host.lock().unwrap().clone(), blocks: Vec::new() };
        for next in steps {
            let (expected, stream) = (model.step(&next), Stream::new(&fake));
            let outcome = match queued {
                true => step(&fake, &stream, || stream.launch(kernel), next),
                false => step(&fake, &fake, || kernel(&fake), next),
            };
            prop_assert_eq!(expected, outcome);
            prop_assert!(stream.waits.get() <= 1);
            prop_assert_eq!(&model.blocks, &blocks(&fake));
            prop_assert_eq!(&model.host, &*fake.host.lock().unwrap());
            prop_assert_eq!(model.blocks.len(), fake.device.lock().unwrap().len());
        }
    }
}
