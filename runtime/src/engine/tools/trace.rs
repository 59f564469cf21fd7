//! `TENON_TRACE`: a timeline in Chrome's JSON trace format, which Perfetto opens.

use std::fmt::Write;
use std::process;

use tenon_abi::LOG_WARN;

use super::trace_file::{TRACE, TraceFile};
use super::{Activity, ActivityKind, Phase};
use crate::Result;
use crate::engine::single_flight::thread_id;
use crate::engine::sync::lock;
use crate::engine::{Handle, log};
use crate::error::error;

/// Starts tracing, if it is asked for and has not begun.
pub fn configure() -> Result<()> {
    let Some(path) = tenon_loader::secure_var(c"TENON_TRACE") else { return Ok(()) };
    let mut trace = lock(&TRACE);
    if trace.is_none() {
        *trace = Some(TraceFile::create(&path).map_err(|cause| {
            error!(INVALID_ARGUMENT, "TENON_TRACE: cannot write {}: {cause}", path.display())
        })?);
        drop(trace);
        super::subscribe(record);
    }
    Ok(())
}

fn record(activity: &Activity<'_>) {
    let event = event(activity);
    if let Some(trace) = &mut *lock(&TRACE)
        && let Err(cause) = trace.append(&event)
    {
        // Whatever the log's level is: a trace was asked for, and would look complete.
        let path = trace.path().display();
        log::write(LOG_WARN, format_args!("TENON_TRACE: the trace {path} stops here: {cause}"));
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
        ActivityKind::CopyPeer => ("copy to peer", true),
        ActivityKind::Callback => ("callback", true),
        ActivityKind::EventRecord => ("record event", true),
        ActivityKind::EventWait => ("wait for event", true),
        ActivityKind::Registration => ("registration", false),
    };
    // A call is a slice of its thread; an object's life is an asynchronous slice.
    let mark = match (is_call, phase) {
        (true, Phase::End) => 'E',
        (true, _) => 'B',
        (false, Phase::End) => 'e',
        (false, _) => 'b',
    };
    let mut args = format!(r#""plugin":{}"#, quoted(activity.plugin.as_str()));
    if device != Handle::NULL {
        let _ = write!(args, r#","device index":{}"#, activity.device_index);
    }
    if let Some(label) = activity.label {
        let _ = write!(args, r#","label":{}"#, quoted(&label.to_string_lossy()));
    }
    let Activity { event, peer, .. } = *activity;
    for (name, handle) in [("device", device), ("stream", stream), ("event", event), ("peer", peer)]
    {
        if handle != Handle::NULL {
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
    let (pid, tid) = (process::id(), thread_id());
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
