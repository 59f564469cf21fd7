//! A construct's or a routine's allocations, copies and launch, and who is told about them.

mod label;
mod queue;

use std::cell::Cell;
use std::ops::Range;

use tenon_abi::{LaunchDesc, status};
use tenon_capi_client::{self as client, Stream};
use tenon_openmp_mapping::{Change, Error, Fault, Item, Marker, Memory, Summary};

use self::label::Label;
use self::queue::Queue;
use crate::device::Device;
use crate::foreign::{self, Direction};
use crate::kernel::Kernel;
use crate::ompt::{Kind, Operation, Scope, Side};
use crate::report::{fatal, warn};
use crate::source::{Name, Place};
use crate::{discovery, info};

/// A device's memory and the host's, during one construct or routine.
#[derive(Debug)]
pub struct Access<'a> {
    pub device: &'a Device,
    pub place: Place<'a>,
    scope: Option<&'a Scope>,
    queue: Queue<'a>,
    /// Whether anyone is to be told of each operation.
    watched: bool,
    /// The name of the item that the operations are for.
    name: Cell<usize>,
    /// What kind of construct it is, or empty for a routine.
    directive: &'static str,
    /// Nothing if nobody reads labels. It is declared after the queue, so that it outlasts that.
    label: Option<Label>,
}

impl<'a> Access<'a> {
    /// Each operation has finished when it returns, until [`Self::begin_construct`] is called.
    ///
    /// # Safety
    /// Every host address that reaches it is valid for what is done there, and no device storage is
    /// freed through it while in use. A conforming OpenMP program sees to both. It is not moved
    /// while it has unfinished work.
    #[inline]
    pub unsafe fn blocking(device: &'a Device, scope: Option<&'a Scope>) -> Self {
        let label = label::is_read().then(Label::default);
        let watched = scope.is_some() || label.is_some() || info::wants(info::COPIES);
        let (queue, name) = (Queue::blocking(device), Cell::new(0));
        Self { device, place: Place(None), scope, queue, watched, name, directive: "", label }
    }

    /// Makes it a construct's, with its work on one stream if the device uses them.
    #[inline]
    pub fn begin_construct(&mut self, kind: Kind, place: Place<'a>, nowait: bool) {
        (self.directive, self.place) = (kind.directive(), place);
        self.set_label(0);
        self.queue.start_queueing(nowait);
    }

    /// Says that no copy is expected after the launch. If there has been none before it either, one
    /// blocking call then does what a lease, a launch and a wait would.
    #[inline]
    pub fn expect_no_copy(&self) {
        self.queue.block_if_unused();
    }

    /// Says what the following activities are for: the device, the construct, and any named item.
    #[inline]
    fn set_label(&self, name: usize) {
        if let Some(label) = &self.label {
            label.set(self.describe(name));
        }
    }

    #[cold]
    fn describe(&self, name: usize) -> String {
        let Self { place, device, directive, .. } = self;
        let directive = if directive.is_empty() { "a routine" } else { directive };
        let item = Name::of(name).expression.map(|it| format!(": {it}")).unwrap_or_default();
        format!("{place}{directive} on device {}{item}", device.number)
    }

    /// Tells of the construct's items, if that is wanted.
    #[inline]
    pub fn tell_of_items(&self, items: &[Item]) {
        if info::wants(info::CONSTRUCTS) {
            info::construct(self.device, self.place, self.directive, items);
        }
    }

    #[cold]
    fn fault(&self, error: client::Error) -> Fault {
        Fault::Device(self.device.failed(error))
    }

    pub fn on_host(&self, address: usize) -> Side {
        Side(address as u64, discovery::known().len() as _)
    }

    pub fn on_device(&self, address: u64) -> Side {
        Side(address, self.device.number)
    }

    /// Does `work`, which has the destination that `sides` gives.
    pub fn observed<E>(
        &self,
        operation: Operation,
        sides: impl FnOnce() -> (Side, Side),
        bytes: usize,
        work: impl FnOnce() -> Result<(), E>,
    ) -> Result<(), E> {
        if !self.watched {
            return work();
        }
        let sides = sides();
        self.tell_of(operation, sides, bytes, || work().map(|()| sides.1.0)).map(drop)
    }

    /// Does `work`, which allocates for a host range that starts at 0 if there is no host storage.
    #[inline(never)]
    pub fn observed_allocation(
        &self,
        host: Range<usize>,
        work: impl FnOnce() -> client::Result<u64>,
    ) -> Result<u64, Fault> {
        let sides = || (self.on_host(host.start), self.on_device(0));
        let address = if self.watched {
            self.tell_of(Operation::Allocate, sides(), host.len(), work)
        } else {
            work()
        };
        address.map_err(|error| self.fault(error))
    }

    #[inline(never)]
    pub fn observed_deletion(
        &self,
        address: u64,
        work: impl FnOnce() -> client::Result<()>,
    ) -> Result<(), Fault> {
        let sides = || (self.on_device(address), Side(0, -1));
        self.observed(Operation::Delete, sides, 0, work).map_err(|error| self.fault(error))
    }

    #[cold]
    fn tell_of<E>(
        &self,
        operation: Operation,
        sides: (Side, Side),
        bytes: usize,
        work: impl FnOnce() -> Result<u64, E>,
    ) -> Result<u64, E> {
        if matches!(operation, Operation::ToDevice | Operation::FromDevice)
            && info::wants(info::COPIES)
        {
            let (Side(from, _), Side(to, number)) = sides;
            let side = if number == self.on_host(0).1 { "host" } else { "device" };
            let name = Name::of(self.name.get());
            let copy = format!("{bytes} bytes at {from:#x} -> {to:#x}");
            info::print(
                self.device,
                self.place,
                format_args!("copying {name} to the {side}: {copy}"),
            );
        }
        self.tell_tools_of(operation, sides, bytes, work)
    }

    /// Does `work` under the item's label, and with an OMPT tool watching if there is one.
    #[cold]
    fn tell_tools_of<E>(
        &self,
        operation: Operation,
        sides: (Side, Side),
        bytes: usize,
        work: impl FnOnce() -> Result<u64, E>,
    ) -> Result<u64, E> {
        self.set_label(self.name.get());
        let outcome = match self.scope {
            Some(scope) => scope.operation(operation, sides, bytes, work),
            None => work(),
        };
        self.set_label(0);
        outcome
    }

    /// Stores words of ours on the device. No tool is told, since they are not the program's.
    pub fn write_words(&self, to: u64, words: &[u64]) -> Result<(), Fault> {
        self.transfer(Direction::ToDevice, self.queue.stage(words), to, size_of_val(words))
    }

    /// Copies the program's data.
    #[inline(always)]
    fn copy(&self, direction: Direction, host: Range<usize>, device: u64) -> Result<(), Fault> {
        if self.watched {
            return self.copy_and_tell(direction, host, device);
        }
        self.transfer(direction, host.start, device, host.len())
    }

    #[cold]
    fn copy_and_tell(
        &self,
        direction: Direction,
        host: Range<usize>,
        device: u64,
    ) -> Result<(), Fault> {
        let (on_host, on_device) = (self.on_host(host.start), self.on_device(device));
        let (operation, sides) = match direction {
            Direction::ToDevice => (Operation::ToDevice, (on_host, on_device)),
            Direction::ToHost => (Operation::FromDevice, (on_device, on_host)),
        };
        let copy = || self.transfer(direction, host.start, device, host.len());
        self.observed(operation, || sides, host.len(), copy)
    }

    #[inline(always)]
    fn transfer(
        &self,
        direction: Direction,
        host: usize,
        device: u64,
        length: usize,
    ) -> Result<(), Fault> {
        let queued = match self.queue.for_work() {
            // SAFETY: promised to `blocking`.
            Ok(stream) => unsafe { direction.copy(self.device, stream, host, device, length) },
            Err(error) => Err(error),
        };
        queued.or_else(|error| self.transfer_foreign(error, direction, host, device, length))
    }

    /// The runtime copies only memory that it knows, and the program may have associated any.
    #[cold]
    fn transfer_foreign(
        &self,
        refusal: client::Error,
        direction: Direction,
        host: usize,
        device: u64,
        length: usize,
    ) -> Result<(), Fault> {
        if refusal.status != status::INVALID_ARGUMENT {
            return Err(self.fault(refusal));
        }
        self.finish()?;
        // SAFETY: promised to `blocking`.
        let copied = unsafe { foreign::transfer(self.device, direction, host, device, length) };
        copied.unwrap_or(Err(refusal)).map_err(|error| self.fault(error))
    }

    /// Launches a kernel, for a tool as a region with this many teams.
    ///
    /// # Safety
    /// The description has the arguments that the kernel expects.
    #[inline]
    pub unsafe fn launch(
        &self,
        kernel: &Kernel,
        teams: u32,
        desc: &LaunchDesc,
    ) -> client::Result<()> {
        // SAFETY: the caller's promise.
        let launch = || unsafe { kernel.handle.launch(self.queue.for_work()?, desc) };
        match self.scope {
            None => launch(),
            Some(scope) => scope.submit(teams, launch),
        }
    }

    /// Ends the program over a construct that failed, unless exit or `fork` has taken the device.
    #[cold]
    pub fn construct_failed(&self, Error { item, fault }: Error) {
        let (place, number) = (self.place, self.device.number);
        if let Some(why) = self.device.gone() {
            return warn(format_args!(
                "{place}device {number} is gone, with the data there: {why}"
            ));
        }
        if item == Item::default() {
            fatal(format_args!("{place}a construct failed on device {number}: {fault}"));
        }
        if info::wants(info::TABLES) {
            info::print(self.device, place, info::table(self.device));
        }
        let bytes = format!("{} bytes at {:#x}", item.size as isize, item.begin);
        let (what, hint) = match Name::of(item.name) {
            Name { expression: Some(name), declared: Some(declared) } => {
                (format!("`{name}` ({bytes}, from {declared})"), "")
            }
            _ => (bytes, " (compile with -g or -gline-tables-only to see its name)"),
        };
        fatal(format_args!("{place}cannot map {what} on device {number}: {fault}{hint}"))
    }
}

impl Memory for Access<'_> {
    #[inline(always)]
    fn allocate(&self, host: Range<usize>, base: usize) -> Result<u64, Fault> {
        let pool = &self.device.pool;
        if self.watched {
            return self.observed_allocation(host.clone(), move || pool.allocate(&host, base));
        }
        pool.allocate(&host, base).map_err(|error| self.fault(error))
    }

    #[inline(always)]
    fn free(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        let (pool, length) = (&self.device.pool, host.len());
        // SAFETY: the table gives back what `allocate` gave it, and `blocking` has the other promise.
        unsafe {
            if self.watched {
                return self.observed_deletion(device, move || pool.free(length, device));
            }
            pool.free(length, device).map_err(|error| self.fault(error))
        }
    }

    #[inline(always)]
    fn copy_to_device(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        self.copy(Direction::ToDevice, host, device)
    }

    #[inline(always)]
    fn copy_to_host(&self, host: Range<usize>, device: u64) -> Result<(), Fault> {
        self.copy(Direction::ToHost, host, device)
    }

    #[inline]
    fn read_pointer(&self, host: usize) -> usize {
        // SAFETY: promised to `blocking`. A packed struct may leave it unaligned.
        unsafe { (host as *const usize).read_unaligned() }
    }

    fn write_pointer(&self, device: u64, value: u64) -> Result<(), Fault> {
        let start =
            if self.is_queued() { self.queue.stage(&[value]) } else { &raw const value as usize };
        let write = || self.transfer(Direction::ToDevice, start, device, size_of::<u64>());
        if !self.watched {
            return write();
        }
        if info::wants(info::COPIES) {
            let name = Name::of(self.name.get());
            let message = format!("setting the pointer of {name}, at {device:#x}, to {value:#x}");
            info::print(self.device, self.place, message);
        }
        let sides = (self.on_host(start), self.on_device(device));
        let work = || write().map(|()| device);
        self.tell_tools_of(Operation::ToDevice, sides, size_of::<u64>(), work).map(drop)
    }

    #[inline]
    fn is_queued(&self) -> bool {
        self.queue.is_queueing()
    }

    /// A tool is told of the operations in LLVM's order.
    #[inline]
    fn copies_back_early(&self) -> bool {
        self.is_queued() || self.scope.is_some()
    }

    #[inline]
    fn finish(&self) -> Result<(), Fault> {
        self.queue.finish().map_err(|error| self.fault(error))
    }

    #[inline]
    fn mark(&self) -> Result<Option<Marker>, Fault> {
        self.queue.mark().map_err(|error| self.fault(error))
    }

    fn wait_for(&self, marker: Option<Marker>) -> Result<(), Fault> {
        self.queue.wait_for(marker).map_err(|error| self.fault(error))
    }

    #[inline]
    fn set_name(&self, name: usize) {
        self.name.set(name);
    }

    #[inline]
    fn report(&self, change: Change, mapping: impl FnOnce() -> Summary) {
        if info::wants(info::PRESENT | info::CHANGES) {
            info::change(self.device, self.place, self.name.get(), change, &mapping());
        }
    }
}

/// Runs a routine's work with a tool watching, if there is one.
///
/// # Safety
/// As for [`Access::blocking`].
pub unsafe fn watched<R>(device: &Device, work: impl FnOnce(&Access<'_>) -> R) -> R {
    let scope = Scope::routine();
    // SAFETY: the caller's promise.
    work(&unsafe { Access::blocking(device, scope.as_deref()) })
}

/// Reads a word of an image's, and waits for it.
pub fn read_word(device: &Device, from: u64) -> client::Result<u64> {
    let mut word = 0_u64;
    // SAFETY: the word is ours, and the copy is blocking.
    unsafe {
        device.handle.download(Stream::BLOCKING, (&raw mut word).cast(), from, size_of::<u64>())
    }?;
    Ok(word)
}

/// Writes words of an image's, and waits for them.
pub fn write_words(device: &Device, to: u64, words: &[u64]) -> client::Result<()> {
    // SAFETY: the words are borrowed, and the copy is blocking.
    unsafe { device.handle.upload(Stream::BLOCKING, to, words.as_ptr().cast(), size_of_val(words)) }
}
