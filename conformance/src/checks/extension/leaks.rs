//! INIT: the calls of the standard extensions stay flat in a loop, as the core's do.

use std::ffi::c_void;

use tenon_abi::extension::*;

use super::find;
use crate::check::{Check, Checked, Stop};
use crate::checks::guard::Guarded;
use crate::checks::leak_test::LeakTest;
use crate::subject::{Call, Queue, Subject};

checks! {
    "init.extensions-stay-flat" ["INIT-03"] stay_flat:
        "Each call of the standard extensions that are offered repeats, and leaves nothing behind.";
}

const SIZE: u64 = 1024;

extern "C" fn nothing(_: *mut c_void) {}

fn stay_flat(plugin: &Subject) -> Checked {
    let (instance, host) = (plugin.init()?, Guarded::bytes(&[1; SIZE as usize])?);
    let (device, peer) = (instance.open(1)?, instance.open(1)?);
    let (ours, theirs) = (device.buffer(&[1; SIZE as usize])?, peer.alloc(SIZE as usize)?);
    let (blocking, stream) = (device.blocking(), device.acquire()?);
    let (test, mut loops) = (LeakTest::new(plugin, &device), 0);
    let mut repeat = |what: &str, queues: &[&Queue], call: &dyn Fn(&Queue) -> Call| {
        loops += 1;
        queues.iter().try_for_each(|queue| {
            let what = format!("{} calls of {what}", queue.how());
            test.expect_flat(what, || Ok(call(queue).and_then(|()| queue.sync())?))
        })
    };
    let (both, start) = ([&blocking, &*stream], host.pointer::<c_void>());

    // SAFETY: in each call the handles are live, and the memory outlasts the work.
    unsafe {
        if let Some(table) = find::<HostMemory>(&instance)? {
            repeat("host_register and host_unregister", &both[..1], &|_| {
                call_in!(device, table.host_register(start, SIZE, 0))?;
                call_in!(device, table.device_address(start, &mut 0))?;
                call_in!(device, table.host_unregister(start))
            })?;
        }
        if let Some(table) = find::<ManagedMemory>(&instance)? {
            repeat("managed_alloc and managed_free", &both[..1], &|_| {
                let mut address = 0;
                call_in!(device, table.managed_alloc(SIZE, 0, &mut address))?;
                call_in!(device, table.managed_free(address))
            })?;
        }
        if let Some(table) = find::<HostCallback>(&instance)? {
            repeat("callback_enqueue", &both[1..], &|queue| {
                call_in!(device, table.callback_enqueue(queue.raw(), nothing as HostFn, start))
            })?;
        }
        if let Some(table) = find::<PeerCopy>(&instance)? {
            let (to, from) = (theirs.address, ours.address);
            repeat("copy_peer", &both, &|queue| {
                call_in!(
                    device,
                    table.copy_peer(queue.raw(), peer.raw(), to, device.raw(), from, SIZE)
                )
            })?;
        }
        if let Some(table) = find::<PatternFill>(&instance)? {
            // Drivers have calls of their own for patterns of 1, 2 and 4 bytes.
            for size in [4, SIZE / 2] {
                repeat("fill_pattern", &both, &|queue| {
                    call_in!(
                        device,
                        table.fill_pattern(queue.raw(), ours.address, start, size, SIZE)
                    )
                })?;
            }
        }
        if let Some(table) = find::<StridedCopy>(&instance)? {
            let (host, own) = (start.expose_provenance() as u64, ours.address);
            let ways = [
                (COPY_TO_DEVICE, own, host),
                (COPY_TO_HOST, host, own),
                (COPY_ON_DEVICE, own, own + 512),
            ];
            for (direction, to, from) in ways {
                let (extent, to_pitch, from_pitch) = ([64, 2, 2], [128, 256], [64, 128]);
                let desc = StridedDesc {
                    direction,
                    to,
                    from,
                    extent,
                    to_pitch,
                    from_pitch,
                    ..StridedDesc::default()
                };
                repeat("copy_strided", &both, &|queue| {
                    call_in!(device, table.copy_strided(queue.raw(), &desc))
                })?;
            }
        }
    }
    if loops > 0 {
        Ok(())
    } else {
        Err(Stop::not_applicable("the plugin offers no such extension"))
    }
}
