//! Runs one piece of work in a process of its own, whatever that work does.
//!
//! ```text
//! runner ──exec── supervisor ──fork── worker ── whatever the plugin starts
//! ```
//!
//! Only the worker runs plugin code. The supervisor keeps the time, collects the output, and inherits
//! every orphan below it, so it can end them all. It is a separate process because it must outlive
//! a runner that is killed: its standard input is a pipe from the runner, and it stops the work as
//! soon as that pipe is readable or closed. The worker's answer travels through shared memory, so
//! nothing that a plugin does to descriptors can damage or forge it.
//!
//! This contains accidents. It is not a sandbox against a hostile plugin.

mod descendants;
mod mailbox;
pub mod supervisor;
mod transcript;

use std::io::{self, PipeReader, PipeWriter, Write};
use std::os::unix::process::CommandExt;
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicBool, Ordering};

use serde::{Deserialize, Serialize};

/// How a worker ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum End {
    /// It ran its exit handlers and left with the status that it chose itself.
    Clean,
    /// Something else in the process called `exit` with this status.
    Exited(i32),
    /// This signal killed it.
    Signalled(i32),
    /// It was killed at the time limit.
    TimedOut,
    /// The run was stopped.
    Stopped,
    /// The supervisor itself ended without an account, in the way that the text says.
    Lost(String),
}

/// A supervisor's account of its worker.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Account {
    /// How it ended.
    pub end: End,
    /// What the work returned, if it got that far. It counts only with [`End::Clean`].
    pub answer: Option<String>,
    /// Standard output and standard error together, with the middle left out if there is much.
    pub output: String,
    /// The last calls into the plugin, if the work kept them and did not end cleanly.
    pub calls: Vec<String>,
}

/// The pipe that ties the supervisors of a run to the runner.
#[derive(Debug)]
pub struct StopSignal {
    reader: PipeReader,
    writer: PipeWriter,
    raised: AtomicBool,
}

impl StopSignal {
    /// Makes the pipe.
    pub fn new() -> io::Result<Self> {
        let (reader, writer) = io::pipe()?;
        Ok(Self { reader, writer, raised: AtomicBool::new(false) })
    }

    /// Stops the run: every check is killed, and no other starts. A signal handler may call this.
    pub fn raise(&self) {
        if !self.raised.swap(true, Ordering::SeqCst) {
            // One byte into an empty pipe whose reader we hold can neither block nor fail. Nobody
            // reads it, so it wakes every supervisor, also one that starts later.
            let _ = (&self.writer).write(&[0]);
        }
    }

    /// Whether the run has been stopped.
    pub fn is_raised(&self) -> bool {
        self.raised.load(Ordering::SeqCst)
    }
}

/// Runs `command`, which must call [`supervisor::watch`], and returns once all of its descendants are gone.
pub fn supervise(mut command: Command, stop: &StopSignal) -> io::Result<Account> {
    // In a group of its own, the supervisor survives a signal to the runner's whole group.
    command.process_group(0).stdin(stop.reader.try_clone()?);
    let supervisor = command.stdout(Stdio::piped()).stderr(Stdio::piped()).output()?;

    // A preloaded library may have printed before the account.
    let stdout = String::from_utf8_lossy(&supervisor.stdout);
    let account = stdout.lines().rev().find_map(|line| serde_json::from_str(line).ok());
    let stderr = String::from_utf8_lossy(&supervisor.stderr).into_owned();
    match account {
        Some(account) => Ok(account),
        None if supervisor.status.code().is_some() => {
            Err(io::Error::other(stderr.trim().to_owned()))
        }
        None => Ok(Account {
            end: End::Lost(supervisor.status.to_string()),
            answer: None,
            output: stderr,
            calls: Vec::new(),
        }),
    }
}

/// Such as `signal 11 (SIGSEGV)`.
pub fn describe_signal(signal: libc::c_int) -> String {
    macro_rules! names {
        ($($name:ident)*) => {
            match signal {
                $(libc::$name => format!("signal {signal} ({})", stringify!($name)),)*
                _ => format!("signal {signal}"),
            }
        };
    }
    names! {
        SIGABRT SIGALRM SIGBUS SIGFPE SIGHUP SIGILL SIGINT SIGKILL SIGPIPE SIGSEGV SIGSYS SIGTERM
        SIGTRAP
    }
}

/// Turns the result of a system call into an error.
fn os(result: libc::c_int) -> io::Result<libc::c_int> {
    if result < 0 { Err(io::Error::last_os_error()) } else { Ok(result) }
}
