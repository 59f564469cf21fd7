//! The RDNA3 instruction set.
//!
//! LLVM turns an encoding into text, and [`syntax`] splits that into a mnemonic and operands. The
//! module that knows the mnemonic then makes a closure of it. That happens once for each encoding.

mod bits;
mod code;
mod compare;
mod control;
mod cross_lane;
mod decode;
mod float;
mod integer;
mod lanewise;
mod llvm;
mod load_store;
mod scalar;
mod spaces;
mod syntax;
mod value;
mod wave;

pub use code::Code;
pub use llvm::open as open_disassembler;
pub use spaces::Memory;
pub use wave::{LANES, Wave};

use crate::fault::Fault;

/// Why a wave's turn ends early.
pub enum Stop {
    Sleep,
    Barrier,
    End,
    /// The wave asks for this event to be set.
    Interrupt(u32),
    Fault(Fault),
}

impl From<Fault> for Stop {
    fn from(fault: Fault) -> Self {
        Self::Fault(fault)
    }
}

/// What an instruction does. The program counter has already moved past it.
type Action = Box<dyn Fn(&mut Wave, &mut Memory) -> Result<(), Stop> + Send + Sync>;

/// An action that touches only registers.
fn action(body: impl Fn(&mut Wave) + Send + Sync + 'static) -> Option<Action> {
    Some(Box::new(move |wave, _| {
        body(wave);
        Ok(())
    }))
}
