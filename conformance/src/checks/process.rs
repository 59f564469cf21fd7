//! INIT: exit and fork. The checks of exit do their real work after they have returned.

use std::io::{self, Read, Write};
use std::mem;
use std::os::unix::process::ExitStatusExt;
use std::process::ExitStatus;
use std::sync::Mutex;

use tenon_abi::PLATFORM_DRIVERLESS;

use super::expect::{expect, expect_bytes};
use super::work::{if_kernels, noise, round_trip, some_work};
use crate::check::{Check, Checked, Stop};
use crate::subject::{Device, Subject, keep_until_exit, lock};

checks! {
    "init.shutdown-at-exit" ["INIT-07"] shutdown_at_exit:
        "An exit handler can close the device and shut down.";
    "init.exit-without-shutdown" ["INIT-07"] exit_without_shutdown:
        "The process exits cleanly with idle objects open.";
    "init.works-after-fork" ["INIT-11"] works_after_fork:
        "A driverless plugin works in the child of a fork.";
}

/// A device that has done work, and still holds one idle object of each kind.
fn used_device(plugin: &Subject) -> Checked<Device> {
    let device = plugin.open(2)?;
    let kit = if_kernels(&device, device.kit())?;
    round_trip(&device, kit.as_ref(), plugin.setup().seed)?;
    mem::forget((
        kit,
        device.alloc(64)?,
        device.pinned(&[0; 64])?,
        device.event()?,
        device.acquire()?,
    ));
    Ok(device)
}

fn shutdown_at_exit(plugin: &Subject) -> Checked {
    static LEFT_OPEN: Mutex<Option<Device>> = Mutex::new(None);
    extern "C" fn close() {
        let Some(device) = lock(&LEFT_OPEN).take() else { return };
        let table = device.table().clone();
        drop(device);
        if let Err(stop) = table.releases() {
            // The check has returned, so the output and the exit status are all that is left.
            let _ = writeln!(io::stderr(), "in the kit's exit handler: {stop}");
            // SAFETY: it ends the process, which is exiting anyway.
            unsafe { libc::_exit(1) }
        }
    }
    *lock(&LEFT_OPEN) = Some(used_device(plugin)?);
    // After the driver has registered its own handlers, as the runtime does (HOST-09).
    // SAFETY: `close` is a plain function that does not unwind.
    let registered = unsafe { libc::atexit(close) } == 0;
    expect(registered, "the kit to register an exit handler", "a failure")
}

fn exit_without_shutdown(plugin: &Subject) -> Checked {
    keep_until_exit(Box::new(used_device(plugin)?));
    Ok(())
}

fn works_after_fork(plugin: &Subject) -> Checked {
    let (device, seed) = (plugin.open(2)?, plugin.setup().seed);
    if device.instance().platform_info()?.flags & PLATFORM_DRIVERLESS == 0 {
        return Err(Stop::not_applicable("the plugin does not claim PLATFORM_DRIVERLESS"));
    }
    let (kit, bytes) = (if_kernels(&device, device.kit())?, noise(seed, 64));
    let inherited = device.buffer(&bytes)?;
    round_trip(&device, kit.as_ref(), seed)?;
    in_a_child("work in a forked child", || {
        expect_bytes(&inherited.read()?, &bytes, "that the child inherited")?;
        round_trip(&device, kit.as_ref(), seed)?;
        some_work(&device, seed)
    })?;
    round_trip(&device, kit.as_ref(), seed)
}

/// Runs `body` in a forked child. If that dies, `what` is what should have finished.
pub(super) fn in_a_child(what: &str, body: impl FnOnce() -> Checked) -> Checked {
    let failed = |error: io::Error| Stop::broken("the kit to be able to fork", error);
    let (mut reader, writer) = io::pipe().map_err(failed)?;
    // SAFETY: the kit has no other thread now, and the plugin's threads are what is being tested.
    let child = unsafe { libc::fork() };
    if child < 0 {
        return Err(failed(io::Error::last_os_error()));
    }
    if child == 0 {
        let _ = serde_json::to_writer(&writer, &body());
        // SAFETY: it ends the child without running the parent's exit handlers.
        unsafe { libc::_exit(0) }
    }
    drop(writer);
    let (mut answer, mut status) = (Vec::new(), 0);
    reader.read_to_end(&mut answer).map_err(failed)?;
    // SAFETY: `status` is writable, and the child is this function's own.
    unsafe { libc::waitpid(child, &mut status, 0) };
    serde_json::from_slice(&answer).unwrap_or_else(|_| {
        let end = ExitStatus::from_raw(status);
        Err(Stop::broken(
            format_args!("{what} to finish"),
            format_args!("the child's end, with {end}"),
        ))
    })
}
