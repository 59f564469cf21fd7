//! Fetches and runs instructions.

use std::array;

use super::decode::{Instruction, decode};
use super::{Memory, Stop, Wave};
use crate::fault::Fault;
use crate::memory::Access;

const SLOTS: usize = 1 << 14;

#[derive(Clone, Copy)]
struct Slot {
    address: u64,
    generation: u64,
    instruction: &'static Instruction,
}

/// A direct-mapped cache of instructions by address.
pub struct Code {
    slots: Box<[Option<Slot>; SLOTS]>,
    generation: u64,
}

impl Default for Code {
    fn default() -> Self {
        Self { slots: vec![None; SLOTS].try_into().ok().unwrap(), generation: 0 }
    }
}

impl Code {
    /// Forgets every address, since other code may have been loaded there.
    pub fn invalidate(&mut self) {
        self.generation += 1;
    }

    /// Runs `count` instructions, or until one stops the wave.
    pub fn run(&mut self, wave: &mut Wave, memory: &mut Memory, count: u32) -> Result<(), Stop> {
        for _ in 0..count {
            let (address, generation) = (wave.pc, self.generation);
            let instruction = match &mut self.slots[(address / 4) as usize % SLOTS] {
                Some(slot) if slot.address == address && slot.generation == generation => {
                    slot.instruction
                }
                slot => {
                    let instruction = fetch(address, memory)?;
                    slot.insert(Slot { address, generation, instruction }).instruction
                }
            };
            wave.pc += instruction.size;
            (instruction.action)(wave, memory)?;
        }
        Ok(())
    }
}

#[cold]
fn fetch(address: u64, memory: &mut Memory) -> Result<&'static Instruction, Fault> {
    let mut word = |index: usize| {
        let host = memory.global.translate(address + 4 * index as u64, 4, Access::Read)?;
        // SAFETY: four bytes are mapped there.
        Ok::<_, Fault>(unsafe { host.cast::<u32>().read_unaligned() })
    };
    word(0)?;
    // A short instruction may be the last thing in its page.
    Ok(decode(array::from_fn(|index| word(index).unwrap_or(0))))
}
