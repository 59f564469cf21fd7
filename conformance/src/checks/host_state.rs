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

/// Runs `body`, whose result lives until the state has been read again.
fn expect_kept<T>(when: &str, body: impl FnOnce() -> Checked<T>) -> Checked {
    // Rust ignores SIGPIPE, and `nohup` SIGHUP, which would hide a plugin that does the same.
    for signal in (1..=libc::SIGRTMAX()).filter(|&signal| handler(signal) == Some(libc::SIG_IGN)) {
        // SAFETY: it sets no handler.
        unsafe { libc::signal(signal, libc::SIG_DFL) };
    }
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
