//! The model: byte arrays, and each piece of work done to them in the program's order.

use std::ops::Range;

use super::Fault;
use super::intent::{COUNTED, SIZES, Work};
use super::program::{Call, Program};
use crate::kernels::calls::Step;

/// The host's memory, in which each upload and each download has a range of its own.
pub struct Host {
    /// Its bytes before the program runs.
    pub bytes: Vec<u8>,
    /// The range of each step.
    pub ranges: Vec<Range<usize>>,
}

/// What `kit_count` does to each word.
pub const ADD_ONE: Step = Step { factor: 1, term: 1 };

/// The kernel's step for a launch. An odd factor loses no bit, so no earlier fault is hidden.
pub fn mix(operand: u32) -> Step {
    Step { factor: 2 * operand + 1, term: operand }
}

impl Host {
    pub fn new(program: &Program) -> Self {
        let mut bytes = Vec::new();
        let ranges = program.steps.iter().map(|step| {
            let start = bytes.len();
            match step.call {
                // The period is prime, so that a copy from the wrong offset shows.
                Call::Work(_, Work::Upload { to, pattern, .. }) => {
                    bytes.extend((0..to.length).map(|at| pattern.wrapping_add((at % 251) as u8)));
                }
                Call::Work(_, Work::Download { from, .. }) => {
                    bytes.resize(start + from.length, 0xee)
                }
                _ => {}
            }
            start..bytes.len()
        });
        Self { ranges: ranges.collect(), bytes }
    }

    /// Compares each download in `after`, this memory once the program has run, with the model's.
    pub fn compare(&self, program: &Program, after: &[u8]) -> Result<(), Fault> {
        let mut buffers = SIZES.map(|size| vec![0; size]);
        for ((step, range), number) in program.steps.iter().zip(self.ranges.clone()).zip(1..) {
            let Call::Work(_, work) = step.call else { continue };
            match work {
                Work::Upload { to, .. } => {
                    buffers[to.buffer][to.bytes()].copy_from_slice(&self.bytes[range]);
                }
                Work::Copy { to, from } => {
                    let bytes = buffers[from.buffer][from.bytes()].to_vec();
                    buffers[to.buffer][to.bytes()].copy_from_slice(&bytes);
                }
                Work::Fill { to, value } => buffers[to.buffer][to.bytes()].fill(value),
                Work::Launch { over, operand } => {
                    mix(operand).apply(&mut buffers[over.buffer][over.bytes()]);
                }
                Work::Count { over, .. } => {
                    ADD_ONE.apply(&mut buffers[over.buffer][over.bytes()][..4 * COUNTED]);
                }
                Work::Store { to, value } => {
                    buffers[to.buffer][to.bytes()].copy_from_slice(&u32::from(value).to_le_bytes());
                }
                Work::Delay { over } => {
                    let words = [0, 1, 1].map(u32::to_le_bytes);
                    buffers[over.buffer][over.bytes()].copy_from_slice(words.as_flattened());
                }
                Work::Download { from, .. } => {
                    let pairs = buffers[from.buffer][from.bytes()].iter().zip(&after[range]);
                    let mut wrong = pairs.zip(from.offset..).filter(|((a, b), _)| a != b);
                    if let Some(((expected, actual), at)) = wrong.next() {
                        let (buffer, count) = (from.buffer, 1 + wrong.count());
                        return Err(Fault {
                            expected: format!(
                                "call {number} to read {expected:#04x} at b{buffer}[{at}]"
                            ),
                            actual: format!(
                                "{actual:#04x}, with {count} of its {} bytes wrong",
                                from.length
                            ),
                        });
                    }
                }
            }
        }
        Ok(())
    }
}
