//! INIT: every call that makes, ends or queues something stays flat in a loop.
//!
//! Each has a loop of its own, since one call may tidy up after another.

use std::time::Duration;

use tenon_abi::{ACQUIRE_NO_WAIT, CAP_GLOBALS, MEMORY_DEVICE, MEMORY_PINNED};

use super::area::{Wait, WorkArea, WorkKind, event_kinds, events};
use super::image::{for_another_architecture, own_architecture};
use super::kernel::load_functions;
use super::leak_test::LeakTest;
use super::shapes::shape;
use super::version::UNKNOWN;
use super::work::{if_kernels, round_trip, together};
use crate::check::{Check, Checked};
use crate::kernels::Part;
use crate::kernels::calls::{self, Invocation};
use crate::subject::{Call, Kernel, Shape, Subject};

checks! {
    "init.handles-stay-flat" ["INIT-03"] handles:
        "Beside an open device, instances and other handles come and go, and leave nothing behind.";
    "init.memory-stays-flat" ["INIT-03"] memory:
        "Allocations of each kind and size are made, used and freed, and leave nothing behind.";
    "init.modules-stay-flat" ["INIT-03"] modules:
        "Modules and kernels are opened, refused and closed, and leave nothing behind.";
    "init.events-stay-flat" ["INIT-03"] streams_and_events:
        "Leases, events, records and waits repeat, and leave nothing behind.";
    "init.pending-stays-flat" ["INIT-03"] while_pending:
        "Calls that find work still pending repeat, and leave nothing behind.";
    "init.work-stays-flat" ["INIT-03"] work:
        "Work of each kind repeats, blocking or queued and awaited in each way, and leaves nothing.";
}

/// Makes a call that should be refused. Whether it is, is the concern of other checks.
fn refused<T>(call: Call<T>) -> Checked {
    drop(call);
    Ok(())
}

fn handles(plugin: &Subject) -> Checked {
    // It stays open, so that a driver which counts references never has to start anew.
    let device = plugin.open(1)?;
    let (instance, test) = (device.instance(), LeakTest::new(plugin, &device));
    test.expect_flat("init and shutdown", || Ok(device.table().try_init(0).map(drop)?))?;
    test.expect_flat("a refused init", || refused(device.table().try_init(UNKNOWN)))?;
    test.expect_flat("device_open and device_close", || Ok(instance.open(2).map(drop)?))?;
    test.expect_flat("a refused device_open", || refused(instance.open(0)))?;
    test.expect_flat("closing a device that has an event and memory", || {
        let other = instance.open(2)?;
        // Not uploaded to, since a blocking copy makes a stream.
        let memory = (other.alloc(1024)?, other.pinned(&[1; 1024])?);
        std::mem::forget((memory, other.event()?));
        Ok(())
    })?;
    // HIP 6 loses over 1 KiB with each stream that it destroys.
    test.tolerating(8 << 10).expect_flat("closing a device that has streams", || {
        Ok(instance.open(2)?.acquire_many(2).map(drop)?)
    })?;
    // Drivers keep a little for each thread that they have seen.
    test.tolerating(8 << 10).expect_flat("calls from a thread that then ends", || {
        together(1, |_| round_trip(&device, None, plugin.setup().seed)).map(drop)
    })?;
    test.expect_flat("the queries on an instance and a device", || {
        instance.platform_info()?;
        instance.device_count()?;
        instance.device_info(instance.index())?;
        instance.extension(c"native-handles/1");
        device.stats()?;
        device.table().has_minor(1).then(|| device.memory_info()).transpose()?;
        Ok(())
    })
}

fn memory(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let test = LeakTest::new(plugin, &device);
    // Drivers serve small sizes from a pool, and large ones by themselves.
    for size in [8, 1024, 100_000, 3 << 20].map(|size| device.affordable(size)) {
        // Written, so that it is resident wherever it lives.
        let bytes = vec![1; size.min(1 << 14)];
        let on_device = || Ok(device.write(device.alloc(size)?.address, &bytes)?);
        let pinned = || Ok(device.pinned_of(size).map(|memory| memory.write(&bytes))?);
        let what = |kind| format!("memory_alloc and memory_free of {size} bytes of {kind} memory");
        test.expect_flat(what("device"), on_device)?;
        test.expect_flat(what("pinned"), pinned)?;
    }
    for (kind, name) in [(MEMORY_DEVICE, "device"), (MEMORY_PINNED, "pinned")] {
        let size = device.affordable(257 << 20) as u64;
        // A device need not have room for it, but one that has must go on having it.
        if device.alloc_with(kind, size, 0).is_ok() {
            let what = format!("memory_alloc and memory_free of {size} bytes of {name} memory");
            let cycle = || Ok(device.alloc_with(kind, size, 0).map(drop)?);
            test.with_short_rounds().expect_flat(what, cycle)?;
        }
    }
    test.expect_flat("allocations that are empty or refused", || {
        let cases = [MEMORY_DEVICE, MEMORY_PINNED]
            .map(|kind| [(kind, 0, 0), (kind, 1 << 62, 0), (kind, 8, UNKNOWN)]);
        cases
            .as_flattened()
            .iter()
            .try_for_each(|&(kind, size, flags)| refused(device.alloc_with(kind, size, flags)))
    })?;
    let Some(test) = test.with_long_rounds() else { return Ok(()) };
    test.expect_flat("memory_alloc and memory_free of 1024 bytes", || {
        Ok(device.alloc(1024).map(drop)?)
    })
}

fn modules(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (instance, image) = (device.instance(), device.image(Part::Second)?);
    let (kit, out) = (device.kit()?, device.alloc(4)?);
    let (store, test) = (calls::store(out.address, 1), LeakTest::new(plugin, &device));

    test.expect_flat("kernel_open and kernel_close", || {
        Ok(kit.module.kernel(&store).map(drop)?)
    })?;
    test.expect_flat("kernel_open, launch and kernel_close", || {
        Ok(kit.module.run(Shape::ONE, &store)?)
    })?;
    if device.table().has_minor(1) {
        test.expect_flat("kernel_info", || Ok(kit.store.info(0).map(drop)?))?;
    }
    let (absent, mut malformed) = (Invocation::named("kit_absent"), store.clone());
    malformed.params[1].offset = 6;
    test.expect_flat("a refused kernel_open or global_find", || {
        refused(kit.module.kernel(&absent))?;
        refused(kit.module.kernel(&malformed))?;
        refused(kit.module.global(&absent.name))
    })?;
    test.expect_flat("image_check", || {
        Ok(instance.image_check(instance.index(), image).map(drop)?)
    })?;
    let foreign = [0x89; 2048];
    // Only where the format states a length: a driver might have to compile anything else.
    let cut = if image.starts_with(b"\x7fELF") { &image[..image.len() / 2] } else { &foreign };
    test.expect_flat("a refused image_check or module_load", || {
        [cut, &foreign].into_iter().try_for_each(|image| {
            refused(instance.image_check(instance.index(), image))?;
            refused(device.load_with(image, 0))
        })
    })?;
    if let Some(set) = instance.best_images() {
        if let Some((other, _)) = for_another_architecture(set, &own_architecture(&device)) {
            test.expect_flat("the refusal of an image for another architecture", || {
                refused(instance.image_check(instance.index(), &other))?;
                refused(device.load_with(&other, 0))
            })?;
        }
        if set.is_for_host() {
            // Few plugins read this field, so the load gets as far as `dlopen`, which does.
            const E_VERSION: usize = 20;
            let mut unloadable = set.image(Part::Second).to_vec();
            unloadable[E_VERSION] = 0;
            test.expect_flat("module_load of an image that dlopen refuses", || {
                refused(device.load_with(&unloadable, 0))
            })?;
        }
    }
    if device.has(CAP_GLOBALS)
        && let Some(module) = if_kernels(&device, device.load(Part::Globals))?
    {
        test.expect_flat("global_find", || Ok(module.global(c"kit_counter").map(drop)?))?;
        test.expect_flat("module_load, global_find and module_unload", || {
            Ok(device.load(Part::Globals)?.global(c"kit_counter").map(drop)?)
        })?;
    }
    test.expect_flat("module_load, a launch and module_unload", || {
        Ok(device.load_with(image, 0)?.run(Shape::ONE, &store)?)
    })
}

fn streams_and_events(plugin: &Subject) -> Checked {
    let device = plugin.open(2)?;
    let (out, test) = (device.alloc(4)?, LeakTest::new(plugin, &device));
    test.expect_flat("stream_acquire and stream_release", || Ok(device.acquire()?.release()?))?;
    let (first, second) = (device.acquire()?, device.acquire()?);
    test.expect_flat("a refused stream_acquire or event_create", || {
        refused(device.acquire_with(ACQUIRE_NO_WAIT))?;
        refused(device.event_with(UNKNOWN))
    })?;
    test.expect_flat("stream_query and stream_sync of an idle stream", || {
        Ok(first.is_done().and_then(|_| first.sync())?)
    })?;

    for (flags, name) in event_kinds(&device) {
        let (make, event) = (|| device.event_with(flags), device.event_with(flags)?);
        test.expect_flat(format_args!("making and destroying {name}"), || Ok(make().map(drop)?))?;
        test.expect_flat(format_args!("recording {name} anew, and event_sync"), || {
            first.record(&event)?;
            Ok(event.sync().and_then(|()| event.is_done()).map(drop)?)
        })?;
        // The rest are pending when they are replaced, awaited or destroyed.
        let record = |event: &_| first.fill(out.address, 0, 4).and_then(|()| first.record(event));
        test.expect_flat(format_args!("recording {name} while it is pending"), || {
            record(&event)?;
            Ok(record(&event).and_then(|()| first.sync())?)
        })?;
        test.expect_flat(format_args!("stream_wait_event for {name}"), || {
            record(&event)?;
            Ok(second.wait_for(&event).and_then(|()| second.sync())?)
        })?;
        let destroy_pending = || {
            let event = make()?;
            record(&event).and_then(|()| second.wait_for(&event))?;
            drop(event);
            Ok(second.sync().and_then(|()| first.sync())?)
        };
        test.expect_flat(
            format_args!("destroying {name} that a stream waits for"),
            destroy_pending,
        )?;
        if flags != 0 {
            test.expect_flat("event_elapsed", || Ok(event.until(&event).map(drop)?))?;
            let Some(test) = test.with_long_rounds() else { continue };
            test.expect_flat("events, records and waits", destroy_pending)?;
        }
    }
    Ok(())
}

fn while_pending(plugin: &Subject) -> Checked {
    /// Behind a kernel this long, most of a few calls are made before it ends.
    const DELAY: Duration = Duration::from_micros(300);
    const CALLS: usize = 4;
    let device = plugin.open(1)?;
    let (kit, flags) = (device.kit()?, device.buffer(&[0; 12])?);
    kit.looks_for(DELAY)?;
    let test = LeakTest::new(plugin, &device);
    test.expect_flat("a stream_acquire that would block, or waits", || {
        let stream = device.acquire()?;
        kit.delay(&stream, flags.address, DELAY)?;
        stream.release()?;
        (0..CALLS).try_for_each(|_| refused(device.acquire_with(ACQUIRE_NO_WAIT)))?;
        Ok(device.acquire().map(drop)?)
    })?;
    let stream = device.acquire()?;
    for (kind, name) in event_kinds(&device) {
        test.expect_flat(format_args!("using and destroying {name} that is pending"), || {
            kit.delay(&stream, flags.address, DELAY)?;
            for _ in 0..CALLS {
                let event = device.event_with(kind)?;
                stream.record(&event).and_then(|()| stream.record(&event))?;
                stream.is_done().and_then(|_| event.is_done())?;
                if kind != 0 {
                    refused(event.until(&event))?;
                }
            }
            Ok(stream.sync()?)
        })?;
    }
    Ok(())
}

fn work(plugin: &Subject) -> Checked {
    let device = plugin.open(1)?;
    let (kit, events) = (if_kernels(&device, device.kit())?, events(&device)?);
    let small = WorkArea::new(&device, kit.as_ref(), 1, 1024)?;
    let large = WorkArea::new(&device, kit.as_ref(), 1, device.affordable(1 << 20) / 16 * 4)?;
    let (blocking, test) = (device.blocking(), LeakTest::new(plugin, &device));

    for &kind in small.kinds() {
        let stream = device.acquire()?;
        // Drivers stage small copies and large ones in different ways.
        let is_copy = !matches!(kind, WorkKind::Launch);
        for (area, size) in
            [(&small, "small"), (&large, "large")].into_iter().take(1 + usize::from(is_copy))
        {
            test.expect_flat(format_args!("a {size} blocking {kind}"), || {
                Ok(area.submit(&blocking, kind, 0)?)
            })?;
            // Timed events have loops of their own.
            let waits = if size == "small" { Wait::all(&events[..1]) } else { vec![Wait::SYNC] };
            for wait in waits {
                test.expect_flat(format_args!("a {size} queued {kind} and {wait}"), || {
                    area.submit(&stream, kind, 0)?;
                    wait.on(&stream)
                })?;
            }
        }
        drop(stream);
        // With a limit of 1, each acquire waits for the work before it.
        let released =
            test.expect_flat(format_args!("{kind} on a stream that is then released"), || {
                let stream = device.acquire()?;
                small.submit(&stream, kind, 0)?;
                Ok(stream.release()?)
            });
        device.acquire()?;
        released?;
    }

    let stream = device.acquire()?;
    let (out, host) = (device.alloc(1024)?, device.pinned(&[0; 64])?);
    for queue in [&blocking, &stream] {
        // Whether a driver can do these is MEM-03's concern.
        test.expect_flat(format_args!("{} work at odd offsets and sizes", queue.how()), || {
            refused(queue.fill(out.address + 1, 7, 37))?;
            refused(queue.copy(out.address + 129, out.address + 2, 37))?;
            refused(queue.upload(out.address + 3, host.span(1..38)))?;
            refused(queue.download(host.span(2..39), out.address + 1))?;
            Ok(queue.sync()?)
        })?;
        test.expect_flat(format_args!("{} copies and fills of 0 bytes", queue.how()), || {
            refused(queue.fill(out.address, 7, 0))?;
            refused(queue.copy(out.address + 128, out.address, 0))?;
            refused(queue.upload(out.address, host.span(0..0)))?;
            refused(queue.download(host.span(0..0), out.address))?;
            Ok(queue.sync()?)
        })?;
    }
    if let Some(kit) = &kit {
        let shared = device.fit(Shape { shared: 1024, ..Shape::ONE });
        let launches = [
            (calls::shared(out.address, 0), shared, "with shared memory"),
            (calls::args(out.address, &[0; 248]), Shape::ONE, "with 256 bytes of arguments"),
            (calls::nothing(), Shape::ONE, "with no arguments"),
            (calls::nothing(), device.fit(shape([2; 3], [2; 3])), "in three dimensions"),
            (calls::nothing(), Shape { grid: [0; 3], ..Shape::ONE }, "that is refused"),
        ];
        let expect_flat = |kernel: Kernel, call: &Invocation, shape, what: &str| {
            [&blocking, &stream].into_iter().try_for_each(|queue| {
                test.expect_flat(format_args!("a {} launch {what}", queue.how()), || {
                    refused(queue.launch(&kernel, shape, &call.args))?;
                    Ok(queue.sync()?)
                })
            })
        };
        for (call, shape, what) in launches {
            expect_flat(kit.module.kernel(&call)?, &call, shape, what)?;
        }
        // A plugin may keep small arguments in place, and allocate for large ones.
        let call = calls::args(out.address, &[0; 1016]);
        if device.info.max_args_size >= 1024
            && let Ok(kernel) = kit.module.kernel(&call)
        {
            expect_flat(kernel, &call, Shape::ONE, "with 1024 bytes of arguments")?;
        }
        if let Some(module) = load_functions(plugin, &device)? {
            let call = calls::function(out.address, &[0; 56]);
            expect_flat(module.kernel(&call)?, &call, Shape::ONE, "in the format cpu-function")?;
        }
    }
    let Some(test) = test.with_long_rounds() else { return Ok(()) };
    test.expect_flat("queued work of every kind", || {
        small.kinds().iter().try_for_each(|&kind| small.submit(&stream, kind, 0))?;
        Ok(stream.sync()?)
    })
}
