//! LOAD and INIT: the state of the process that belongs to the application.

use std::collections::BTreeMap;
use std::ffi::CStr;
use std::{env, mem, ptr};

use crate::check::{Check, Checked, Stop};
use crate::process::describe_signal;
use crate::subject::Subject;

checks! {
    "load.keeps-host-state" ["LOAD-05"] loading_keeps_it:
        "Loading and registering change no floating-point mode, signal handler or working folder.";
    "init.keeps-host-state" ["INIT-12"] init_keeps_it:
        "Init and its queries change no floating-point mode, signal handler or working folder.";
}

/// Each setting's value, by its name.
type State = BTreeMap<String, String>;

/// The control bits, without the flags that any arithmetic may raise.
#[cfg(target_arch = "x86_64")]
fn floating_point_mode() -> String {
    let (mut sse, mut x87) = (0_u32, 0_u16);
    // SAFETY: each instruction only stores a control register in its variable.
    unsafe { std::arch::asm!("stmxcsr [{}]", "fnstcw [{}]", in(reg) &mut sse, in(reg) &mut x87) };
    format!("MXCSR {:#06x} and x87 control word {x87:#06x}", sse & !0x3f)
}

#[cfg(target_arch = "aarch64")]
fn floating_point_mode() -> String {
    let control: u64;
    // SAFETY: it only reads a register.
    unsafe { std::arch::asm!("mrs {}, fpcr", out(reg) control) };
    format!("FPCR {control:#x}")
}

#[cfg(not(any(target_arch = "x86_64", target_arch = "aarch64")))]
fn floating_point_mode() -> String {
    unsafe extern "C" {
        safe fn fegetround() -> libc::c_int;
    }
    let keeps_subnormals = std::hint::black_box(f64::MIN_POSITIVE) / 2.0 != 0.0;
    format!("rounding mode {}, with subnormal numbers {keeps_subnormals}", fegetround())
}

/// `None` for the signals that the C library keeps to itself.
fn handler(signal: libc::c_int) -> Option<libc::sighandler_t> {
    // SAFETY: zeroes are a valid `sigaction`, and with no new action the call only fills it.
    unsafe {
        let mut action: libc::sigaction = mem::zeroed();
        (libc::sigaction(signal, ptr::null(), &mut action) == 0).then_some(action.sa_sigaction)
    }
}

fn state() -> State {
    // SAFETY: each call only reads a setting, or puts back what it has just changed.
    let (blocked, umask, locale) = unsafe {
        let mut blocked: libc::sigset_t = mem::zeroed();
        libc::pthread_sigmask(libc::SIG_BLOCK, ptr::null(), &mut blocked);
        let umask = libc::umask(0o077);
        libc::umask(umask);
        (blocked, umask, CStr::from_ptr(libc::setlocale(libc::LC_ALL, ptr::null())).to_owned())
    };
    let mut state = State::from([
        ("the floating-point mode".into(), floating_point_mode()),
        ("the working folder".into(), format!("{:?}", env::current_dir().unwrap_or_default())),
        ("the umask".into(), format!("{umask:03o}")),
        ("the locale".into(), format!("{locale:?}")),
    ]);
    for signal in 1..=libc::SIGRTMAX() {
        let action = match handler(signal) {
            None | Some(libc::SIG_DFL) => "at its default".into(),
            Some(libc::SIG_IGN) => "ignored".into(),
            Some(address) => format!("handled at {address:#x}"),
        };
        // SAFETY: the set is initialised.
        let is_blocked = unsafe { libc::sigismember(&blocked, signal) } == 1;
        state.insert(describe_signal(signal), action + if is_blocked { ", blocked" } else { "" });
    }
    state
}

/// Gives the process settings of its own, as an application has, so that a plugin which puts back
/// the defaults is noticed too. With `own` false, it puts them back itself.
fn set_state(own: bool) {
    use libc::{SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP};
    extern "C" fn do_nothing(_: libc::c_int) {}
    unsafe extern "C" {
        fn fesetround(mode: libc::c_int) -> libc::c_int;
    }
    // `FE_UPWARD`. Where it is neither of these, the call refuses it.
    const UPWARD: libc::c_int = if cfg!(target_arch = "aarch64") { 0x40_0000 } else { 0x800 };
    let ours = do_nothing as *const () as libc::sighandler_t;
    // SAFETY: zeroes are a valid set and action, the handler does nothing, and the kit computes
    // nothing that depends on rounding.
    unsafe {
        for signal in 1..=libc::SIGRTMAX() {
            // A sanitizer keeps its handlers.
            if handler(signal).is_some_and(|it| [libc::SIG_DFL, libc::SIG_IGN, ours].contains(&it))
            {
                let mut action: libc::sigaction = mem::zeroed();
                action.sa_sigaction = if own { ours } else { libc::SIG_DFL };
                // A crash must still end the process.
                let is_crash =
                    [SIGABRT, SIGBUS, SIGFPE, SIGILL, SIGSEGV, SIGSYS, SIGTRAP].contains(&signal);
                action.sa_flags = if is_crash { libc::SA_RESETHAND } else { libc::SA_RESTART };
                libc::sigaction(signal, &action, ptr::null_mut());
            }
        }
        let mut blocked: libc::sigset_t = mem::zeroed();
        if own {
            libc::sigaddset(&mut blocked, libc::SIGWINCH);
        }
        libc::pthread_sigmask(libc::SIG_SETMASK, &blocked, ptr::null_mut());
        libc::umask(if own { 0o026 } else { 0o022 });
        // Where the system lacks this locale, the call changes nothing.
        libc::setlocale(libc::LC_ALL, if own { c"C.UTF-8" } else { c"C" }.as_ptr());
        fesetround(if own { UPWARD } else { 0 });
    }
}

/// Runs `body`, whose result lives until the state has been read again. The second time is for a
/// plugin that changes only what is at its default.
fn expect_kept<T>(when: &str, body: impl Fn() -> Checked<T>) -> Checked {
    [true, false].into_iter().try_for_each(|own| {
        set_state(own);
        expect_unchanged(when, &body)
    })
}

fn expect_unchanged<T>(when: &str, body: impl Fn() -> Checked<T>) -> Checked {
    let before = state();
    let _kept = body()?;
    let after = state();
    let changed = before.iter().filter(|&(name, value)| after[name] != *value);
    let changes: Vec<_> =
        changed.map(|(name, old)| format!("{name} was {old}, and is {}", after[name])).collect();
    if changes.is_empty() {
        return Ok(());
    }
    Err(Stop::broken(format_args!("the host's state to be the same {when}"), changes.join("\n")))
}

fn loading_keeps_it(plugin: &Subject) -> Checked {
    expect_kept("after loading and registering", || plugin.table())
}

fn init_keeps_it(plugin: &Subject) -> Checked {
    let table = plugin.table()?;
    expect_kept("after init", || {
        let instance = table.init()?;
        instance.platform_info()?;
        instance.device_info(instance.index())?;
        instance.best_images();
        Ok(instance)
    })
}
