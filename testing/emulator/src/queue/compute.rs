//! A compute queue: HSA's AQL packets, and AMD's additions. They run one after another.

use std::cell::Cell;
use std::convert::Infallible;
use std::sync::atomic::Ordering::{AcqRel, Acquire, Relaxed, Release};

use super::Ring;
use crate::dispatch::{Dispatch, Dispatcher, Progress};
use crate::fault::Fault;
use crate::memory::{Access, Span};
use crate::{clock, unsupported};

const PACKET_SIZE: u64 = 64;
/// Where every packet has its completion signal.
const COMPLETION_SIGNAL: u64 = 56;
/// Where the read pointer is in `amd_queue_t`.
const READ_POINTER: u64 = 128;

const VENDOR: u8 = 0;
const INVALID: u8 = 1;
const DISPATCH: u8 = 2;
const BARRIER_AND: u8 = 3;
const BARRIER_OR: u8 = 5;

const VENDOR_PM4: u8 = 1;
const VENDOR_BARRIER_VALUE: u8 = 2;
const PM4_ACQUIRE_MEM: u8 = 0x58;

pub(super) fn run(ring: &Ring) -> Result<Infallible, Fault> {
    let mut dispatcher = Dispatcher::new(&ring.gpu.memory);
    // A barrier's completion, held back until the kernel behind it has had its first round. The
    // hardware starts that kernel before the host can react, and HIP depends on it: it frees a
    // fill's pattern at the barrier before the fill. This thread could be descheduled in between.
    let held = Cell::new(None::<Completion>);
    let release = || held.take().into_iter().for_each(|completion| completion.deliver(ring));
    loop {
        let index = ring.read.u64(0).load(Relaxed);
        let address = ring.layout.ring + offset(ring, index);
        let packet = ring.gpu.memory.span(address, PACKET_SIZE, Access::Write)?;
        // The host reserves a slot first, and writes its header last.
        ring.wait_for_packet(index)?;
        let slot = packet.clone();
        ring.wait_until(move || slot.u32(0).load(Acquire) as u8 != INVALID)?;

        let start = clock::ticks();
        let header = packet.read::<[u8; 3]>(0);
        match header {
            [DISPATCH, ..] => {
                let queue = ring.layout.read_pointer - READ_POINTER;
                let dispatch = Dispatch::new(&ring.gpu.memory, address, queue, index)?;
                dispatcher.run(&dispatch, |progress| {
                    release();
                    if let Progress::Interrupt(event) = progress {
                        ring.gpu.events.set(event);
                    }
                    ring.check_alive()
                })?;
            }
            [BARRIER_AND, ..] => {
                for signal in dependencies(ring, &packet)? {
                    ring.wait_until(move || signal.value() == 0)?;
                }
            }
            [BARRIER_OR, ..] => {
                let signals = dependencies(ring, &packet)?;
                ring.wait_until(move || signals.iter().any(|signal| signal.value() == 0))?;
            }
            [VENDOR, _, VENDOR_BARRIER_VALUE] => barrier_value(ring, &packet)?,
            [VENDOR, _, VENDOR_PM4] => pm4(ring, &packet)?,
            [VENDOR, _, format] => unsupported(format_args!("unknown AMD AQL packet {format}")),
            [kind, ..] => unsupported(format_args!("unknown AQL packet type {kind}")),
        }

        release();
        let signal = Signal::at(ring, packet.read(COMPLETION_SIGNAL))?;
        held.set(signal.map(|signal| Completion { signal, start, end: clock::ticks() }));
        packet.u32(0).store(INVALID.into(), Relaxed);
        ring.read.u64(0).store(index + 1, Release);
        let next = ring.packets.u32(offset(ring, index + 1)).load(Acquire) as u8;
        if header[0] == DISPATCH || next != DISPATCH {
            release();
        }
    }
}

fn offset(ring: &Ring, index: u64) -> u64 {
    index * PACKET_SIZE % ring.layout.size
}

fn dependencies(ring: &Ring, packet: &Span) -> Result<Vec<Signal>, Fault> {
    let handles = packet.read::<[u64; 5]>(8);
    handles.into_iter().filter_map(|handle| Signal::at(ring, handle).transpose()).collect()
}

fn barrier_value(ring: &Ring, packet: &Span) -> Result<(), Fault> {
    let Some(signal) = Signal::at(ring, packet.read(8))? else { return Ok(()) };
    let [value, mask] = packet.read::<[i64; 2]>(16);
    let holds = match packet.read::<u32>(32) {
        0 => i64::eq,
        1 => i64::ne,
        2 => i64::lt,
        3 => i64::ge,
        other => unsupported(format_args!("unknown condition {other} in a barrier-value packet")),
    };
    ring.wait_until(move || holds(&(signal.value() & mask), &value))
}

/// ROCr sends a buffer of PM4 commands to flush the caches after loading code. There are none.
fn pm4(ring: &Ring, packet: &Span) -> Result<(), Fault> {
    let [_, opcode, ..] = ring.gpu.memory.read::<[u8; 4]>(packet.read(8))?;
    if opcode != PM4_ACQUIRE_MEM {
        unsupported(format_args!("unknown PM4 packet {opcode:#04x}"));
    }
    Ok(())
}

/// An `amd_signal_t`.
struct Signal(Span);

impl Signal {
    const VALUE: u64 = 8;
    const MAILBOX: u64 = 16;
    const EVENT: u64 = 24;
    const START_TIME: u64 = 32;
    const END_TIME: u64 = 40;

    fn at(ring: &Ring, handle: u64) -> Result<Option<Self>, Fault> {
        (handle != 0).then(|| ring.gpu.memory.span(handle, 64, Access::Write).map(Self)).transpose()
    }

    fn value(&self) -> i64 {
        self.0.u64(Self::VALUE).load(Acquire) as i64
    }
}

/// A packet that has run, and the signal that is to say so.
struct Completion {
    signal: Signal,
    start: u64,
    end: u64,
}

impl Completion {
    fn deliver(self, ring: &Ring) {
        let Signal(fields) = self.signal;
        // Read first: once the value changes, the host may reuse the signal.
        let event = (fields.read::<u64>(Signal::MAILBOX) != 0).then(|| fields.read(Signal::EVENT));
        fields.u64(Signal::START_TIME).store(self.start, Relaxed);
        fields.u64(Signal::END_TIME).store(self.end, Relaxed);
        fields.u64(Signal::VALUE).fetch_sub(1, AcqRel);
        if let Some(event) = event {
            ring.gpu.events.set(event);
        }
        ring.gpu.poller.poll();
    }
}
