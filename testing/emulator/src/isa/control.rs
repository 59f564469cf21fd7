//! Branches, calls, barriers, messages and hints.

use std::sync::atomic::{Ordering, fence};

use super::syntax::{EXEC, M0, Operand, Syntax, VCC};
use super::{Action, Stop, Wave, action, bits};
use crate::clock;
use crate::fault::Exception;

fn stop(why: impl Fn(&Wave) -> Stop + Send + Sync + 'static) -> Option<Action> {
    Some(Box::new(move |wave, _| Err(why(wave))))
}

/// The instructions whose operands are not registers, but have a syntax of their own.
pub fn without_registers(text: &str) -> Option<Action> {
    match text.split_once(' ').unwrap_or((text, "")) {
        // Every instruction completes before the next, so there is nothing to wait for.
        (name, _) if name.starts_with("s_waitcnt") => action(|_| {}),
        ("s_nop" | "v_nop" | "s_delay_alu" | "s_clause" | "s_setprio" | "s_wakeup", _)
        | ("s_set_inst_prefetch_distance" | "s_denorm_mode" | "s_icache_inv", _)
        | ("s_sendmsg", "sendmsg(MSG_DEALLOC_VGPRS)") => action(|_| {}),
        ("buffer_gl0_inv" | "buffer_gl1_inv" | "s_dcache_inv" | "s_gl1_inv", _) => {
            action(|_| fence(Ordering::SeqCst))
        }
        ("s_endpgm", _) => stop(|_| Stop::End),
        ("s_barrier", _) => stop(|_| Stop::Barrier),
        ("s_sleep", _) => stop(|_| Stop::Sleep),
        ("s_trap", "2") => stop(|_| Stop::Fault(Exception::Trap.into())),
        // A breakpoint, with no debugger attached.
        ("s_trap", "3") => action(|_| {}),
        ("s_sendmsg", "sendmsg(MSG_INTERRUPT)") => stop(|wave| Stop::Interrupt(wave.scalars[M0])),
        (name @ ("s_sendmsg_rtn_b64" | "s_getreg_b32"), operands) => {
            let (destination, source) = operands.split_once(", ")?;
            let [destination] = Syntax::parse(&format!("{name} {destination}"))?.padded()?;
            hardware_register(destination, source)
        }
        _ => None,
    }
}

fn hardware_register(destination: Operand, source: &str) -> Option<Action> {
    /// Rounding to nearest, subnormals kept, and IEEE's treatment of NaN.
    const MODE: u64 = 0x3f0;
    let mut parts = source.split(['(', ',', ')']).skip(1);
    let name = parts.next()?;
    let [offset, width] =
        [0, 32].map(|all| parts.next().and_then(|it| it.trim().parse().ok()).unwrap_or(all));
    let field = move |register| bits::extract_unsigned(register, offset, width) as u32;
    match name {
        "HW_REG_MODE" => action(move |wave| wave.set(destination, field(MODE))),
        "MSG_RTN_GET_REALTIME" => action(move |wave| wave.set(destination, clock::ticks())),
        "HW_REG_SHADER_CYCLES" => {
            action(move |wave| wave.set(destination, field(clock::host() & 0xf_ffff)))
        }
        // Every wave runs in the first slot of the first compute unit.
        "HW_REG_HW_ID1" => action(move |wave| wave.set(destination, 0_u32)),
        _ => None,
    }
}

pub fn translate(op: &mut Syntax) -> Option<Action> {
    let [first, second] = op.padded()?;
    match op.mnemonic {
        "s_branch" => branch(first, |_| true),
        "s_cbranch_scc0" => branch(first, |wave| !wave.scc),
        "s_cbranch_scc1" => branch(first, |wave| wave.scc),
        "s_cbranch_vccz" => branch(first, |wave| wave.mask(VCC) == 0),
        "s_cbranch_vccnz" => branch(first, |wave| wave.mask(VCC) != 0),
        "s_cbranch_execz" => branch(first, |wave| wave.mask(EXEC) == 0),
        "s_cbranch_execnz" => branch(first, |wave| wave.mask(EXEC) != 0),
        "s_getpc_b64" => action(move |wave| wave.set(first, wave.pc)),
        "s_setpc_b64" => action(move |wave| wave.pc = wave.get(first)),
        "s_swappc_b64" => action(move |wave| {
            let target = wave.get(second);
            wave.set(first, wave.pc);
            wave.pc = target;
        }),
        _ => None,
    }
}

fn branch(words: Operand, taken: impl Fn(&Wave) -> bool + Send + Sync + 'static) -> Option<Action> {
    let distance = 4 * i64::from(words.constant()? as i16);
    action(move |wave| {
        if taken(wave) {
            wave.pc = wave.pc.wrapping_add_signed(distance);
        }
    })
}
