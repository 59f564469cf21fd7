//! Allocations and copies, each of which a tool is told about.

use std::ops::Range;

use tenon_openmp_mapping::{Fault, Memory};

use crate::device::Device;
use crate::ompt::{Operation, Scope, Side};
use crate::tenon;

/// A device's memory and the host's, during one construct or routine.
#[derive(Debug)]
pub struct Access<'a> {
    device: &'a Device,
    scope: Option<&'a Scope>,
}

impl<'a> Access<'a> {
    /// # Safety
    /// Every host address that reaches it is valid for what is done there, and no device storage is
    /// freed through it while in use. A conforming OpenMP program sees to both.
    #[inline]
    pub unsafe fn new(device: &'a Device, scope: Option<&'a Scope>) -> Self {
        Self { device, scope }
    }

    pub fn on_host(&self, address: usize) -> Side {
        Side(address as u64, self.device.host)
    }

    pub fn on_device(&self, address: u64) -> Side {
        Side(address, self.device.number)
    }

    /// Does `work`, which has the destination that `sides` gives.
    #[inline]
    pub fn observed<E>(
        &self,
        operation: Operation,
        sides: (Side, Side),
        bytes: usize,
        work: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        let Some(scope) = self.scope else { return work() };
        scope.operation(operation, sides, bytes, || work().map(|()| sides.1.0)).map(drop)
    }

    /// Does `work`, which allocates for a host range that starts at 0 if there is no host storage.
    #[inline]
    pub fn observed_allocation(
        &self,
        host: &Range<usize>,
        work: impl FnOnce() -> tenon::Result<u64>,
    ) -> tenon::Result<u64> {
        let Some(scope) = self.scope else { return work() };
        let sides = (self.on_host(host.start), self.on_device(0));
        scope.operation(Operation::Allocate, sides, host.len(), work)
    }

    #[inline]
    pub fn observed_deletion(
        &self,
        address: u64,
        work: impl FnOnce() -> tenon::Result<()>,
    ) -> tenon::Result<()> {
        self.observed(Operation::Delete, (self.on_device(address), Side(0, -1)), 0, work)
    }
}

impl Memory for Access<'_> {
    #[inline]
    fn allocate(&self, host: Range<usize>) -> Result<u64, Fault> {
        self.observed_allocation(&host, || self.device.pool.allocate(&host)).map_err(Fault::Device)
    }

    #[inline]
    fn free(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        // SAFETY: the table gives back what `allocate` gave it, and `new`'s caller promised the rest.
        let free = || unsafe { self.device.pool.free(&host, device) };
        self.observed_deletion(device, free).map_err(Fault::Device)
    }

    #[inline]
    fn copy_to_device(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        let sides = (self.on_host(host.start), self.on_device(device));
        // SAFETY: promised to `new`.
        let copy = || unsafe { self.device.handle.upload(device, host.start, host.len()) };
        self.observed(Operation::ToDevice, sides, host.len(), copy).map_err(Fault::Device)
    }

    #[inline]
    fn copy_to_host(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        let sides = (self.on_device(device), self.on_host(host.start));
        // SAFETY: promised to `new`.
        let copy = || unsafe { self.device.handle.download(host.start, device, host.len()) };
        self.observed(Operation::FromDevice, sides, host.len(), copy).map_err(Fault::Device)
    }

    #[inline]
    fn read_pointer(&self, host: usize) -> usize {
        // SAFETY: promised to `new`. A packed struct may leave it unaligned.
        unsafe { (host as *const usize).read_unaligned() }
    }

    fn write_pointer(&self, device: u64, value: u64) -> Result<(), Fault> {
        let start = &raw const value as usize;
        self.copy_to_device(start..start + size_of::<u64>(), device)
    }
}
