//! Each kind of work and each way to wait for it, for the checks that try them all.

use std::fmt::{self, Display};
use std::ops::Range;

use tenon_abi::EVENT_TIMING;

use super::expect::{expect, expect_bytes};
use super::work::noise;
use crate::check::Checked;
use crate::kernels::calls::Step;
use crate::subject::{Buffer, Call, Device, Event, Kit, Queue, Staging, Stream, eventually};

/// The memory on the host's side of a copy.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum HostMemory {
    Pinned,
    Ordinary,
}

impl HostMemory {
    pub const ALL: [Self; 2] = [Self::Pinned, Self::Ordinary];
}

impl Display for HostMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(["pinned memory", "ordinary memory"][*self as usize])
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum WorkKind {
    Launch,
    Fill,
    Copy,
    Upload(HostMemory),
    Download(HostMemory),
}

impl WorkKind {
    /// Those whose calls are likeliest to wait for the stream come last.
    pub const ALL: [Self; 7] = [
        Self::Launch,
        Self::Fill,
        Self::Copy,
        Self::Upload(HostMemory::Pinned),
        Self::Download(HostMemory::Pinned),
        Self::Upload(HostMemory::Ordinary),
        Self::Download(HostMemory::Ordinary),
    ];
}

impl Display for WorkKind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Launch => f.write_str("launch"),
            Self::Fill => f.write_str("fill"),
            Self::Copy => f.write_str("copy_on_device"),
            Self::Upload(host) => write!(f, "copy_to_device from {host}"),
            Self::Download(host) => write!(f, "copy_to_host into {host}"),
        }
    }
}

/// Slots of device memory, on each of which any kind of work can be done, and a model of what that
/// should leave. Work on different slots never races.
pub(super) struct WorkArea<'a> {
    kit: Option<&'a Kit<'a>>,
    device: &'a Device,
    slot_size: usize,
    /// The slots, and then the source of copies to them.
    memory: Buffer<'a>,
    /// Of each kind: where downloads land, and then the source of uploads.
    host: [Staging<'a>; 2],
    wanted: Vec<u8>,
    wanted_on_host: [Vec<u8>; 2],
    /// Makes each launch and fill differ from the one before.
    count: u32,
}

impl<'a> WorkArea<'a> {
    /// `slot_size` is a multiple of 4. Without a `kit` there is no launch.
    pub fn new(
        device: &'a Device,
        kit: Option<&'a Kit<'a>>,
        slots: usize,
        slot_size: usize,
    ) -> Call<Self> {
        let bytes = |seed| noise(device.table().setup().seed ^ seed, 2 * slots * slot_size);
        let (wanted, wanted_on_host) = (bytes(0), [bytes(1), bytes(2)]);
        let memory = device.buffer(&wanted)?;
        let host = [device.pinned(&wanted_on_host[0])?, device.pageable(&wanted_on_host[1])];
        Ok(Self { kit, device, slot_size, memory, host, wanted, wanted_on_host, count: 0 })
    }

    /// The kinds that it can do.
    pub fn kinds(&self) -> &'static [WorkKind] {
        &WorkKind::ALL[usize::from(self.kit.is_none())..]
    }

    /// The bytes of a slot, and those of its source.
    fn ranges(&self, slot: usize) -> [Range<usize>; 2] {
        let start = slot * self.slot_size;
        [start, start + self.wanted.len() / 2].map(|start| start..start + self.slot_size)
    }

    fn step(&self) -> Step {
        Step { factor: 2 * self.count + 3, term: self.count }
    }

    /// Queues work, and leaves the model alone.
    pub fn submit(&self, queue: &Queue, kind: WorkKind, slot: usize) -> Call {
        let ([own, source], size) = (self.ranges(slot), self.slot_size);
        let address = self.memory.address + own.start as u64;
        match kind {
            WorkKind::Launch => {
                let kit = self.kit.expect("a launch is among the kinds only with kernels");
                kit.mix_words(queue, address, size as u64 / 4, self.step())
            }
            WorkKind::Fill => queue.fill(address, self.count as u8, size),
            WorkKind::Copy => queue.copy(address, self.memory.address + source.start as u64, size),
            WorkKind::Upload(host) => queue.upload(address, self.host[host as usize].span(source)),
            WorkKind::Download(host) => queue.download(self.host[host as usize].span(own), address),
        }
    }

    fn predict(&mut self, kind: WorkKind, slot: usize) {
        let ([own, source], step) = (self.ranges(slot), self.step());
        match kind {
            WorkKind::Launch => step.apply(&mut self.wanted[own]),
            WorkKind::Fill => self.wanted[own].fill(self.count as u8),
            WorkKind::Copy => self.wanted.copy_within(source, own.start),
            WorkKind::Upload(host) => {
                self.wanted[own].copy_from_slice(&self.wanted_on_host[host as usize][source]);
            }
            WorkKind::Download(host) => {
                self.wanted_on_host[host as usize][own.clone()].copy_from_slice(&self.wanted[own]);
            }
        }
    }

    /// Queues work, and does it to the model.
    pub fn queue(&mut self, queue: &Queue, kind: WorkKind, slot: usize) -> Call {
        // The model goes first, so that the check looks as soon after the call as it can.
        self.count += 1;
        self.predict(kind, slot);
        self.submit(queue, kind, slot)
    }

    /// Compares everything with the model. It looks first where unfinished work would show last,
    /// and at the host's memory before it makes any call.
    pub fn expect_results(&mut self, what: impl Display) -> Checked {
        let last = self.wanted.len() / 2 - 4..self.wanted.len() / 2;
        for (host, kind) in self.host.iter_mut().zip(HostMemory::ALL) {
            let wanted = &self.wanted_on_host[kind as usize];
            let at_end = format!("at the end of {kind} {what}");
            expect_bytes(&host.bytes()[last.clone()], &wanted[last.clone()], at_end)?;
            expect_bytes(host.bytes(), wanted, format_args!("of {kind} {what}"))?;
        }
        let end = self.device.read(self.memory.address + last.start as u64, last.len())?;
        expect_bytes(&end, &self.wanted[last], format_args!("at the end of device memory {what}"))?;
        expect_bytes(&self.memory.read()?, &self.wanted, format_args!("of device memory {what}"))
    }
}

/// An event of each kind that the device has, with the words for it.
pub(super) fn events(device: &Device) -> Call<Vec<(Event<'_>, &'static str)>> {
    event_kinds(device).map(|(flags, name)| Ok((device.event_with(flags)?, name))).collect()
}

/// The flags of each kind of event that the device has, with the words for it.
pub(super) fn event_kinds(device: &Device) -> impl Iterator<Item = (u32, &'static str)> {
    let kinds = [(0, "a plain event"), (EVENT_TIMING, "a timed event")];
    kinds.into_iter().take(1 + usize::from(device.table().has_minor(1)))
}

/// A way for the host to learn that a stream's work has finished.
#[derive(Clone, Copy)]
pub(super) struct Wait<'e> {
    /// With none, it asks the stream itself.
    event: Option<&'e (Event<'e>, &'static str)>,
    polls: bool,
}

impl<'e> Wait<'e> {
    pub const SYNC: Self = Self { event: None, polls: false };

    pub fn all(events: &'e [(Event<'e>, &'static str)]) -> Vec<Self> {
        let asked = [None].into_iter().chain(events.iter().map(Some));
        asked.flat_map(|event| [false, true].map(|polls| Self { event, polls })).collect()
    }

    pub fn on(self, stream: &Stream) -> Checked {
        let event = self.event.map(|(event, _)| event);
        event.map_or(Ok(()), |event| stream.record(event))?;
        if !self.polls {
            return Ok(event.map_or_else(|| stream.sync(), Event::sync)?);
        }
        let done = eventually(|| event.map_or_else(|| stream.is_done(), Event::is_done))?;
        expect(done, format_args!("{self} to see the work finish"), "no end to it in half a minute")
    }
}

impl Display for Wait<'_> {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let call = if self.polls { "query" } else { "sync" };
        match self.event {
            Some((_, kind)) => write!(f, "event_{call} of {kind}"),
            None => write!(f, "stream_{call}"),
        }
    }
}
