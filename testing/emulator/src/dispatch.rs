//! Runs a kernel: starts the waves of each workgroup, and takes turns among them.

use std::time::Duration;
use std::{array, thread};

use crate::fault::{Exception, Fault};
use crate::isa::{Code, LANES, Memory, Stop, Wave};
use crate::memory::PageTable;
use crate::unsupported;

const MAX_WORKGROUP_SIZE: u64 = 1024;
const MAX_SHARED_SIZE: u32 = 64 << 10;
/// For each lane. The hardware gives a wave less than 8 MiB.
const MAX_PRIVATE_SIZE: u32 = 256 << 10;
/// Instructions in one wave's turn. A wave that spins on a lock must let its holder run.
const TURN: u32 = 2048;
/// How many workgroups may be under way, for kernels in which one waits for a later one.
const MAX_RESIDENT: usize = 16;
/// How long to sleep when every wave is only waiting for the host.
const PAUSE: Duration = Duration::from_micros(100);

/// `hsa_kernel_dispatch_packet_t`.
#[repr(C)]
#[derive(Clone, Copy)]
struct Packet {
    _header: u16,
    dimensions: u16,
    workgroup: [u16; 3],
    /// In work-items.
    grid: [u32; 3],
    private_size: u32,
    shared_size: u32,
    descriptor: u64,
    arguments: u64,
}

/// The kernel descriptor, as in LLVM's "User Guide for AMDGPU Backend".
#[repr(C)]
#[derive(Clone, Copy)]
struct Descriptor {
    _sizes: [u32; 4],
    entry_offset: i64,
    _reserved_rsrc3_rsrc1: [u32; 7],
    rsrc2: u32,
    properties: u16,
}

/// What every wave of a launch starts with.
pub struct Dispatch {
    packet: Packet,
    entry: u64,
    wave_size: usize,
    user_registers: Vec<u32>,
    /// Which of a workgroup's three ids follow the user registers.
    wants_id: [bool; 3],
    /// Which bits of a work-item's packed ids go in v0: x, x and y, or all three.
    item_mask: u32,
}

impl Dispatch {
    /// Reads the packet at `address`, which is number `id` in the `amd_queue_t` at `queue`.
    pub fn new(memory: &PageTable, address: u64, queue: u64, id: u64) -> Result<Self, Fault> {
        let packet: Packet = memory.read(address)?;
        let descriptor: Descriptor = memory.read(packet.descriptor)?;
        let size: u64 = packet.workgroup.into_iter().map(u64::from).product();
        if packet.dimensions & 3 == 0 || size == 0 {
            return Err(Exception::InvalidDimensions.into());
        } else if size > MAX_WORKGROUP_SIZE {
            return Err(Exception::WorkgroupTooLarge.into());
        } else if packet.shared_size > MAX_SHARED_SIZE {
            return Err(Exception::TooMuchSharedMemory.into());
        } else if packet.private_size > MAX_PRIVATE_SIZE {
            let size = packet.private_size;
            unsupported(format_args!("a launch asks for {size} bytes of private memory a lane"));
        }

        let pair = |value: u64| [value as u32, (value >> 32) as u32];
        // In the order of their bits. The zeros set up private memory, which gfx11 does itself.
        let offered: [&[u32]; 7] = [
            &[0; 4],
            &pair(address),
            &pair(queue),
            &pair(packet.arguments),
            &pair(id),
            &[0; 2],
            &[packet.private_size],
        ];
        let has = |bit: usize| descriptor.properties >> bit & 1 != 0;
        let mut user_registers: Vec<_> = (0..offered.len())
            .filter(|&bit| has(bit))
            .flat_map(|bit| offered[bit])
            .copied()
            .collect();
        user_registers.resize((descriptor.rsrc2 >> 1 & 31) as usize, 0);
        Ok(Self {
            packet,
            entry: packet.descriptor.wrapping_add_signed(descriptor.entry_offset),
            wave_size: if has(10) { LANES } else { 2 * LANES },
            user_registers,
            wants_id: [7, 8, 9].map(|bit| descriptor.rsrc2 >> bit & 1 != 0),
            item_mask: [0x3ff, 0xf_ffff, !0, !0][(descriptor.rsrc2 >> 11 & 3) as usize],
        })
    }

    fn workgroup_ids(&self) -> impl Iterator<Item = [u32; 3]> {
        let Packet { grid, workgroup, .. } = self.packet;
        let [x, y, z] = array::from_fn(|axis| grid[axis].div_ceil(workgroup[axis].into()));
        (0..z).flat_map(move |z| (0..y).flat_map(move |y| (0..x).map(move |x| [x, y, z])))
    }

    /// The last workgroup along an axis may be smaller than the others.
    fn workgroup_shape(&self, id: [u32; 3]) -> [u32; 3] {
        array::from_fn(|axis| {
            let size = u32::from(self.packet.workgroup[axis]);
            size.min(self.packet.grid[axis] - id[axis] * size)
        })
    }
}

/// What a running kernel has to say to its queue.
pub enum Progress {
    /// A round of turns is over.
    Round,
    /// A wave has asked for this event to be set.
    Interrupt(u32),
}

#[derive(Clone, Copy, PartialEq)]
enum State {
    Running,
    AtBarrier,
    Ended,
}

/// Kept from one workgroup to the next, so registers and memory start with old values in them.
struct Workgroup {
    memory: Memory,
    waves: Vec<Wave>,
    /// One for each wave that is in use.
    states: Vec<State>,
    /// The shape and the mask for which `items` was made.
    layout: ([u32; 3], u32),
    /// Each work-item's three ids, packed as v0 holds them.
    items: Vec<u32>,
}

impl Workgroup {
    fn new(table: &'static PageTable) -> Self {
        let memory = Memory::new(table);
        Self {
            memory,
            waves: Vec::new(),
            states: Vec::new(),
            layout: ([0; 3], 0),
            items: Vec::new(),
        }
    }

    fn start(&mut self, dispatch: &Dispatch, id: [u32; 3]) {
        let shape @ [x, y, z] = dispatch.workgroup_shape(id);
        if (shape, dispatch.item_mask) != self.layout {
            self.layout = (shape, dispatch.item_mask);
            let packed = |index| (index % x) | (index / x % y) << 10 | (index / x / y) << 20;
            self.items = (0..x * y * z).map(|index| packed(index) & dispatch.item_mask).collect();
        }
        self.memory.resize_shared(dispatch.packet.shared_size);
        self.states.clear();
        for (index, items) in self.items.chunks(dispatch.wave_size).enumerate() {
            if index == self.waves.len() {
                self.waves.push(Wave::new());
            }
            let ids = (0..3).filter(|&axis| dispatch.wants_id[axis]).map(|axis| id[axis]);
            let registers = dispatch.user_registers.iter().copied().chain(ids);
            let wave = &mut self.waves[index];
            wave.resize(dispatch.wave_size, dispatch.packet.private_size);
            wave.start(dispatch.entry, registers, items);
            self.states.push(State::Running);
        }
    }

    /// Gives each wave a turn, and says whether any did more than wait for the host.
    fn advance(
        &mut self,
        code: &mut Code,
        report: &impl Fn(Progress) -> Result<(), Fault>,
    ) -> Result<bool, Fault> {
        self.memory.global.refresh();
        let mut worked = false;
        for (wave, state) in self.waves.iter_mut().zip(&mut self.states) {
            if *state != State::Running {
                continue;
            }
            match code.run(wave, &mut self.memory, TURN) {
                Ok(()) | Err(Stop::Sleep) => {}
                Err(Stop::Barrier) => *state = State::AtBarrier,
                Err(Stop::End) => *state = State::Ended,
                Err(Stop::Interrupt(event)) => report(Progress::Interrupt(event))?,
                Err(Stop::Fault(fault)) => return Err(fault),
            }
            worked |= !self.memory.take_polling() || *state != State::Running;
        }
        if !self.states.contains(&State::Running) {
            let waiting = self.states.iter_mut().filter(|state| **state == State::AtBarrier);
            waiting.for_each(|state| *state = State::Running);
        }
        Ok(worked)
    }

    fn has_ended(&self) -> bool {
        self.states.iter().all(|&state| state == State::Ended)
    }
}

/// Runs the kernels of one queue.
pub struct Dispatcher {
    table: &'static PageTable,
    code: Code,
    workgroups: Vec<Workgroup>,
}

impl Dispatcher {
    pub fn new(table: &'static PageTable) -> Self {
        Self { table, code: Code::default(), workgroups: Vec::new() }
    }

    /// Runs a kernel to its end, or until it faults or `report` gives an error.
    pub fn run(
        &mut self,
        dispatch: &Dispatch,
        report: impl Fn(Progress) -> Result<(), Fault>,
    ) -> Result<(), Fault> {
        self.code.invalidate();
        let mut ids = dispatch.workgroup_ids().fuse();
        // Those under way are the first of `workgroups`. One more starts in each round.
        let mut resident = 0;
        loop {
            if let Some(id) = (resident < MAX_RESIDENT).then(|| ids.next()).flatten() {
                if resident == self.workgroups.len() {
                    self.workgroups.push(Workgroup::new(self.table));
                }
                self.workgroups[resident].start(dispatch, id);
                resident += 1;
            } else if resident == 0 {
                return Ok(());
            }
            let mut worked = false;
            for index in (0..resident).rev() {
                worked |= self.workgroups[index].advance(&mut self.code, &report)?;
                if self.workgroups[index].has_ended() {
                    resident -= 1;
                    self.workgroups.swap(index, resident);
                }
            }
            report(Progress::Round)?;
            if !worked {
                thread::sleep(PAUSE);
            }
        }
    }
}
