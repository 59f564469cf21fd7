//! INIT: calls for which the system has no descriptor, file space or memory.

use std::ffi::CString;

use tenon_abi::{KernelDesc, PLATFORM_DRIVERLESS};

use super::expect::expect;
use super::image::expect_stores;
use super::process::in_a_child;
use super::resources::{address_space, open_files};
use super::work::some_work;
use crate::check::{Check, Checked, Stop};
use crate::kernels::{Part, calls};
use crate::sanitizer;
use crate::subject::{Device, Limit, Subject};

checks! {
    "init.short-of-resources" ["INIT-13"] short_of_resources:
        "A driverless plugin survives a shortage of descriptors, file space and memory.";
}

/// Each shortage has a process of its own, so that a crash or a hang is only a warning.
fn short_of_resources(plugin: &Subject) -> Checked {
    let survives = |what: &str, calls: fn(&Device) -> Checked| {
        in_a_child(&format!("calls that are short of {what}"), || {
            let device = plugin.open(2)?;
            if device.instance().platform_info()?.flags & PLATFORM_DRIVERLESS == 0 {
                return Err(Stop::not_applicable("the plugin does not claim PLATFORM_DRIVERLESS"));
            }
            // A hang ends the child before the check's own time is up.
            let seconds = (plugin.setup().time_limit.as_secs() / 2).max(1);
            // SAFETY: neither has a handler. Without the signal, a write past the limit fails as
            // one to a full disk does.
            unsafe {
                libc::alarm(seconds.try_into().unwrap_or(0));
                libc::signal(libc::SIGXFSZ, libc::SIG_IGN);
            }
            // What the plugin opens once and keeps is then no part of a failed call.
            device.load(Part::Main)?;
            calls(&device)?;
            some_work(&device, plugin.setup().seed)?;
            device.table().releases()
        })
    };
    survives("descriptors", short_of_descriptors)?;
    survives("file space", short_of_file_space)?;
    if sanitizer::is_present() {
        plugin.best_effort("a sanitizer or Valgrind cannot work under RLIMIT_AS");
        return Ok(());
    }
    survives("memory", short_of_memory)
}

/// The load gives a module that works, or fails. Says whether it failed and left more open.
fn load_under(device: &Device, limit: Limit) -> Checked<bool> {
    let (image, before) = (device.image(Part::Main)?, open_files()?.len());
    let Ok(module) = limit.during(|| device.load_with(image, 0)) else {
        return Ok(open_files()?.len() > before);
    };
    expect_stores(device, &module, 0, &format!("of a load under {limit}"))?;
    Ok(false)
}

/// Loads under each limit. A plugin may keep spare descriptors, so they are leaked only if their
/// number rises every time that the loads are repeated.
fn load_under_each(device: &Device, limits: impl Fn() -> Vec<Limit>) -> Checked {
    const ROUNDS: usize = 8;
    let first = open_files()?.len();
    for _ in 0..ROUNDS {
        let (before, mut left_more) = (open_files()?.len(), false);
        for limit in limits() {
            left_more |= load_under(device, limit)?;
        }
        if !left_more || open_files()?.len() <= before {
            return Ok(());
        }
    }
    Err(Stop::broken(
        "the number of descriptors to level off when loads keep failing",
        format_args!("a rise in each of {ROUNDS} rounds, from {first} to {}", open_files()?.len()),
    ))
}

/// With none to spare, then one, and so on, so that each step of a load is refused in turn.
fn short_of_descriptors(device: &Device) -> Checked {
    load_under_each(device, || {
        // SAFETY: it only reads a descriptor's flags.
        let free = (0..).filter(|&number| unsafe { libc::fcntl(number, libc::F_GETFD) } < 0);
        free.take(6).map(|number| Limit::Descriptors(number as usize)).collect()
    })
}

fn short_of_file_space(device: &Device) -> Checked {
    let length = device.image(Part::Main)?.len();
    load_under_each(device, || [0, length / 4, length / 2, length - 1].map(Limit::FileSize).into())
}

/// Looks up a name that there is no room to copy. There is room for the stack to grow.
fn short_of_memory(device: &Device) -> Checked {
    const ROOM: usize = 1 << 20;
    let module = device.load(Part::Main)?;
    let mut name = vec![b'k'; 4 * ROOM];
    name[4 * ROOM - 1] = 0;
    let name = CString::from_vec_with_nul(name).expect("only its last byte is 0");
    let desc = KernelDesc { name: name.as_ptr(), ..calls::nothing().desc() };
    let limit = Limit::AddressSpace(address_space()? + ROOM);

    // SAFETY: the description is whole, and has no parameters.
    let opened = limit.during(|| unsafe { module.kernel_with(&desc) });
    let expected = |slot| format!("{slot} of an unknown name to fail under {limit}");
    // A kernel that should not exist is not closed, which could crash and hide this failure.
    expect(opened.map(std::mem::forget).is_err(), expected("kernel_open"), "OK")?;
    expect(limit.during(|| module.global(&name)).is_err(), expected("global_find"), "OK")?;
    expect_stores(device, &module, 0, "after look-ups that had no memory")
}
