//! A host and a device whose memories are arrays, and that check every access.

use std::collections::BTreeMap;
use std::ops::Range;
use std::sync::Mutex;
use std::thread;

use tenon_openmp_mapping::{Construct, Error, Fault, Item, MapType, Marker, Memory, Table};

/// What new device storage holds.
pub const UNSET: u8 = 0xee;

#[derive(Default)]
pub struct Fake {
    pub table: Table,
    pub host: Mutex<Vec<u8>>,
    /// Each allocation by its address, none of which is ever given twice.
    pub device: Mutex<BTreeMap<u64, Vec<u8>>>,
    allocations: Mutex<u64>,
}

pub fn item(range: Range<usize>, map: MapType) -> Item {
    Item { base: range.start, begin: range.start, size: range.len(), map, ..Item::default() }
}

impl Fake {
    pub fn new(size: usize) -> Self {
        Self { host: Mutex::new((0..size).map(|at| at as u8).collect()), ..Self::default() }
    }

    pub fn enter(&self, items: &mut [Item]) -> Result<(), Error> {
        Construct::new(&self.table, self, false).enter(items)
    }

    pub fn exit(&self, items: &[Item]) -> Result<(), Error> {
        Construct::new(&self.table, self, false).exit(items)
    }

    /// Panics unless the bytes lie within one allocation.
    pub fn on_device<R>(&self, at: u64, length: usize, access: impl FnOnce(&mut [u8]) -> R) -> R {
        let mut device = self.device.lock().unwrap();
        let (start, bytes) = device.range_mut(..=at).next_back().unwrap();
        access(&mut bytes[(at - start) as usize..][..length])
    }

    pub fn set_pointer(&self, at: usize, value: usize) {
        self.host.lock().unwrap()[at..][..8].copy_from_slice(&value.to_le_bytes());
    }

    /// The value on the device of the pointer that the host has at `at`.
    pub fn device_pointer(&self, at: usize) -> u64 {
        let at = self.table.device_address(at).unwrap();
        self.on_device(at, 8, |bytes| u64::from_le_bytes(bytes.try_into().unwrap()))
    }
}

impl Memory for Fake {
    fn allocate(&self, host: Range<usize>, _base: usize) -> Result<u64, Fault> {
        let mut count = self.allocations.lock().unwrap();
        *count += 1;
        self.device.lock().unwrap().insert(*count << 32, vec![UNSET; host.len()]);
        Ok(*count << 32)
    }

    fn free(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        assert_eq!(self.device.lock().unwrap().remove(&device).unwrap().len(), host.len());
        Ok(())
    }

    fn copy_to_device(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        let bytes = self.host.lock().unwrap()[host].to_vec();
        self.on_device(device, bytes.len(), |to| to.copy_from_slice(&bytes));
        Ok(())
    }

    fn copy_to_host(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        let bytes = self.on_device(device, host.len(), |from| from.to_vec());
        self.host.lock().unwrap()[host].copy_from_slice(&bytes);
        Ok(())
    }

    fn read_pointer(&self, host: usize) -> usize {
        // This is called between the steps of a construct, so other threads get a turn there.
        thread::yield_now();
        usize::from_le_bytes(self.host.lock().unwrap()[host..][..8].try_into().unwrap())
    }

    fn write_pointer(&self, device: u64, value: u64) -> Result<(), Fault> {
        self.on_device(device, 8, |to| to.copy_from_slice(&value.to_le_bytes()));
        Ok(())
    }

    fn is_queued(&self) -> bool {
        false
    }

    fn finish(&self) -> Result<(), Fault> {
        Ok(())
    }

    fn mark(&self) -> Result<Option<Marker>, Fault> {
        unreachable!("nothing is queued")
    }

    fn wait_for(&self, _: Option<Marker>) -> Result<(), Fault> {
        Ok(())
    }
}
