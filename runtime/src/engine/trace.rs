//! `TENON_TRACE`: a timeline in Chrome's JSON trace format, which Perfetto opens.
//!
//! Each event is written at once, over the closing bracket, with a new one after it. So the file
//! is whole however the process ends, and needs no exit handler.

use std::ffi::OsString;
use std::fmt::Write;
use std::fs::{self, File};
use std::io;
use std::os::fd::AsRawFd;
use std::os::unix::fs::FileExt;
use std::process;

use super::log::log;
use super::sync::{Mutex, lock};
use super::tools::{self, Activity, ActivityKind, Phase};
use crate::Result;
use crate::error::error;

const TAIL: &str = "\n]\n";

pub struct Output {
    path: OsString,
    /// `None` once a write has failed.
    file: Option<File>,
    process: u32,
    /// Where the tail begins.
    end: u64,
}

pub static OUTPUT: Mutex<Option<Output>> = Mutex::new(None);

/// Starts tracing, if it is asked for and has not begun.
pub fn configure() -> Result<()> {
    let Some(path) = tenon_loader::secure_var(c"TENON_TRACE") else { return Ok(()) };
    let mut output = lock(&OUTPUT);
    if output.is_none() {
        let file = create(&path).map_err(|cause| {
            error!(INVALID_ARGUMENT, "TENON_TRACE: cannot write {}: {cause}", path.display())
        })?;
        *output = Some(Output { path, file: Some(file), process: process::id(), end: 1 });
        drop(output);
        tools::subscribe(record);
    }
    Ok(())
}

/// Creates an empty trace. A process that finds another writing the file takes `FILE.PID`.
fn create(path: &OsString) -> io::Result<File> {
    let mut file = open(path)?;
    // SAFETY: the descriptor is open.
    let locked = unsafe { libc::flock(file.as_raw_fd(), libc::LOCK_EX | libc::LOCK_NB) } == 0;
    if !locked && io::Error::last_os_error().kind() == io::ErrorKind::WouldBlock {
        let mut own = path.clone();
        own.push(format!(".{}", process::id()));
        file = open(&own)?;
    }
    file.set_len(0)?;
    file.write_all_at(format!("[{TAIL}").as_bytes(), 0)?;
    Ok(file)
}

/// Anything but a regular file is refused unopened: it cannot be rewritten, and a FIFO would block.
fn open(path: &OsString) -> io::Result<File> {
    if fs::metadata(path).is_ok_and(|found| !found.is_file()) {
        return Err(io::Error::other("it is not a regular file"));
    }
    File::options().write(true).create(true).truncate(false).open(path)
}

impl Output {
    fn append(&mut self, event: &str) -> io::Result<()> {
        if self.process != process::id() {
            (self.process, self.end) = (process::id(), 1);
            self.file = Some(create(&self.path)?);
        }
        let Some(file) = &self.file else { return Ok(()) };
        let text = format!("{}\n{event}{TAIL}", if self.end == 1 { "" } else { "," });
        file.write_all_at(text.as_bytes(), self.end)?;
        self.end += (text.len() - TAIL.len()) as u64;
        Ok(())
    }
}

fn record(activity: &Activity<'_>) {
    let event = event(activity);
    if let Some(output) = &mut *lock(&OUTPUT)
        && let Err(cause) = output.append(&event)
    {
        output.file = None;
        log!(LOG_ERROR, "TENON_TRACE: cannot write {}: {cause}", output.path.display());
    }
}

fn event(activity: &Activity<'_>) -> String {
    let Activity { kind, phase, id, time, device, stream, length, status, .. } = *activity;
    let (category, is_call) = match kind {
        ActivityKind::Plugin => ("plugin", false),
        ActivityKind::Device => ("device", false),
        ActivityKind::Stream => ("stream", false),
        ActivityKind::Module => ("module", false),
        ActivityKind::Memory => ("memory", false),
        ActivityKind::CopyToDevice => ("copy to device", true),
        ActivityKind::CopyToHost => ("copy to host", true),
        ActivityKind::CopyOnDevice => ("copy on device", true),
        ActivityKind::Fill => ("fill", true),
        ActivityKind::Launch => ("launch", true),
        ActivityKind::Sync => ("sync", true),
    };
    // A call is a slice of its thread; an object's life is an asynchronous slice.
    let mark = match (is_call, phase) {
        (true, Phase::End) => 'E',
        (true, _) => 'B',
        (false, Phase::End) => 'e',
        (false, _) => 'b',
    };
    let mut args = format!(r#""plugin":{}"#, quoted(activity.plugin.as_str()));
    for (name, handle) in [("device", device), ("stream", stream)] {
        if handle.0 != 0 {
            let _ = write!(args, r#","{name}":"{:#x}""#, handle.0);
        }
    }
    for (name, number) in [("bytes", length), ("status", status as u64)] {
        if number != 0 {
            let _ = write!(args, r#","{name}":{number}"#);
        }
    }
    if let Some(launch) = activity.launch {
        let _ = write!(args, r#","grid":{:?},"block":{:?}"#, launch.grid, launch.block);
    }
    let name = quoted(activity.name.map_or(category, |name| name.as_str()));
    let id = if is_call { String::new() } else { format!(r#""id":"{id:#x}","#) };
    // SAFETY: it has no precondition.
    let (pid, tid) = (process::id(), unsafe { libc::syscall(libc::SYS_gettid) });
    let (micros, nanos) = (time / 1000, time % 1000);
    format!(
        r#"{{"name":{name},"cat":"{category}","ph":"{mark}",{id}"ts":{micros}.{nanos:03},"pid":{pid},"tid":{tid},"args":{{{args}}}}}"#
    )
}

fn quoted(text: &str) -> String {
    let escape = |c: char| match c {
        '"' | '\\' | ..' ' => format!("\\u{:04x}", u32::from(c)),
        _ => c.into(),
    };
    format!("\"{}\"", text.chars().map(escape).collect::<String>())
}
