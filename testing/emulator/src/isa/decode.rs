//! Turns an encoding into an action, once in a process.

use std::collections::BTreeMap;
use std::sync::Mutex;

use super::syntax::{Place, Syntax};
use super::{Action, compare, control, cross_lane, float, integer, llvm, load_store, scalar};
use crate::unsupported;

/// The longest instruction.
const MAX_WORDS: usize = 3;

pub struct Instruction {
    /// In bytes.
    pub size: u64,
    pub action: Action,
}

/// The instruction that `words` start with.
pub fn decode(words: [u32; MAX_WORDS]) -> &'static Instruction {
    static DECODED: Mutex<BTreeMap<Vec<u32>, &Instruction>> = Mutex::new(BTreeMap::new());
    let mut decoded = DECODED.lock().unwrap();
    // No encoding is the start of another, so at most one length matches.
    if let Some(instruction) = (1..=MAX_WORDS).find_map(|length| decoded.get(&words[..length])) {
        return instruction;
    }
    // SAFETY: the lock keeps other threads out.
    let Some((text, length)) = (unsafe { llvm::disassemble(&words) }) else {
        unsupported(format_args!("unknown instruction: {:#010x} is no encoding", words[0]))
    };
    let Some(action) = translate(&text) else {
        unsupported(format_args!("unknown instruction: {text}"))
    };
    let instruction = Box::leak(Box::new(Instruction { size: 4 * length as u64, action }));
    decoded.insert(words[..length].to_vec(), instruction);
    instruction
}

fn translate(text: &str) -> Option<Action> {
    if let Some((first, second)) = text.split_once(" :: ") {
        return dual(&first.replace("v_dual_", "v_"), &second.replace("v_dual_", "v_"));
    }
    if let Some(action) = control::without_registers(text) {
        return Some(action);
    }
    let mut syntax = Syntax::parse(text)?;
    let action = match syntax.mnemonic.split_once('_')?.0 {
        "v" => cross_lane::with_dpp(&mut syntax, vector),
        "s" => scalar::translate(&mut syntax)
            .or_else(|| control::translate(&mut syntax))
            .or_else(|| load_store::scalar(&mut syntax)),
        _ => cross_lane::translate(&mut syntax).or_else(|| load_store::vector(&mut syntax)),
    };
    // Ignoring a modifier would give a wrong result in silence.
    action.filter(|_| syntax.modifiers.is_empty())
}

fn vector(syntax: &mut Syntax) -> Option<Action> {
    let modules = [integer::translate, float::translate, compare::translate, cross_lane::translate];
    modules.into_iter().find_map(|translate| translate(syntax))
}

/// Two instructions that are issued together: the second does not see the result of the first.
fn dual(first: &str, second: &str) -> Option<Action> {
    let Place::Vector(register) = Syntax::parse(first)?.operands.first()?.place else {
        return None;
    };
    let (first, second) = (translate(first)?, translate(second)?);
    Some(Box::new(move |wave, memory| {
        let before = *wave.vector(register);
        first(wave, memory)?;
        let after = std::mem::replace(wave.vector_mut(register), before);
        second(wave, memory)?;
        *wave.vector_mut(register) = after;
        Ok(())
    }))
}
