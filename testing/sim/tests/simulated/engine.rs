//! What both simulators enforce. A simulator that let these pass would make the other tests empty.

use std::collections::BTreeMap;
use std::io::{self, Write};
use std::sync::atomic::Ordering::SeqCst;
use std::{slice, thread};

use tenon_sim::code::*;
use tenon_sim::{Driver, Kind};
use tenon_test_support::Cc;

use crate::app::{App, aborts, kit_image, store, with_app, word};

fn both() -> [Driver; 2] {
    [Driver::cuda(), Driver::hip7()]
}

fn on_both(body: impl Fn(&App)) {
    both().iter().for_each(|driver| with_app(driver, &body));
}

fn both_abort(reason: &str, body: impl Fn(&App)) {
    both().iter().for_each(|driver| aborts(driver, reason, &body));
}

/// Asks the operating system to read a byte, which it refuses where the host would fault.
fn host_can_read(address: u64) -> bool {
    let (_reader, mut writer) = io::pipe().unwrap();
    // SAFETY: only the operating system reads the slice.
    writer.write(unsafe { slice::from_raw_parts(address as _, 1) }).is_ok()
}

#[test]
fn a_kernel_writes_through_a_pointer_that_the_host_cannot_read() {
    on_both(|app| {
        let (stream, out) = (app.stream(), app.memory(4));
        assert_eq!(app.read(stream, out), 0xa5a5_a5a5, "new memory is not cleared");
        assert_eq!(app.run(stream, c"kit_store", &store(out, 77)), 0);
        assert_eq!(app.read(stream, out), 77);
        assert!(!host_can_read(out));
        assert!(host_can_read(app.pinned(4)));
    });
}

#[test]
fn work_runs_only_when_its_own_stream_is_asked_about() {
    on_both(|app| {
        let (stream, other, out) = (app.stream(), app.stream(), app.pinned(4));
        word(out).store(0, SeqCst);
        assert_eq!(app.fill(stream, out, 1, 4), 0);
        assert_eq!(app.run(other, c"kit_nothing", &[]), 0);
        assert_eq!((app.sync(other), word(out).load(SeqCst)), (0, 0));
        assert_eq!([app.query(stream), app.query(stream)], [NOT_READY, SUCCESS]);
        assert_eq!(word(out).load(SeqCst), 0x0101_0101);
    });
}

#[test]
fn a_wait_runs_the_other_stream_up_to_the_record_and_no_further() {
    on_both(|app| {
        let (first, second, event, out) = (app.stream(), app.stream(), app.event(), app.memory(4));
        app.fill(first, out, 1, 4);
        app.ok("cuEventRecord hipEventRecord", &[event, first]);
        app.fill(first, out, 2, 4);
        app.ok("cuStreamWaitEvent hipStreamWaitEvent", &[second, event, 0]);
        assert_eq!([app.read(second, out), app.read(first, out)], [0x0101_0101, 0x0202_0202]);
    });
}

#[test]
fn a_held_kernel_holds_up_neither_queries_nor_other_streams() {
    on_both(|app| {
        let (held, other, flags, out) = (app.stream(), app.stream(), app.pinned(12), app.memory(4));
        (0..3).for_each(|index| word(flags + 4 * index).store(0, SeqCst));
        app.run(held, c"kit_wait", &[flags, u64::MAX].map(u64::to_ne_bytes).concat());
        thread::scope(|scope| {
            let waiter = scope.spawn(|| (app.make_current(0), app.sync(held)).1);
            while word(flags + 4).load(SeqCst) == 0 {
                thread::yield_now();
            }
            app.run(other, c"kit_store", &store(out, 5));
            assert_eq!((app.read(other, out), app.query(held)), (5, NOT_READY));
            word(flags).store(1, SeqCst);
            assert_eq!(waiter.join().unwrap(), 0);
        });
        assert_eq!(word(flags + 8).load(SeqCst), 1);
    });
}

#[test]
fn a_trap_ruins_its_own_device_for_good_and_under_hip_7_the_other_too() {
    on_both(|app| {
        let stream = app.stream();
        assert_eq!(app.run(stream, c"kit_fault", &1u32.to_ne_bytes()), 0);
        assert_eq!([app.sync(stream), app.query(stream)], [LAUNCH_FAILED; 2]);
        assert_eq!(app.try_make("cuMemAlloc_v2 hipMalloc", &[4]), Err(LAUNCH_FAILED));
        if app.is_cuda() {
            app.make_current(1);
            assert_eq!(app.read(app.stream(), app.memory(4)), 0xa5a5_a5a5);
        } else {
            assert_eq!(app.call("hipSetDevice", &[1]), LAUNCH_FAILED);
        }
    });
}

#[test]
fn a_kernel_faults_on_memory_that_is_not_its_own() {
    let pageable = |_: &App| Box::into_raw(Box::new(0u32)) as u64;
    let past_the_end = |app: &App| app.memory(256) + 256;
    let freed = |app: &App| {
        let (stream, out) = (app.stream(), app.memory(4));
        assert_eq!((app.run(stream, c"kit_store", &store(out, 1)), app.sync(stream)), (0, 0));
        app.ok("cuMemFree_v2 hipFree", &[out]);
        out
    };
    let other_device = |app: &App| (app.make_current(1), app.memory(4), app.make_current(0)).1;
    for address in [pageable, past_the_end, freed, other_device] {
        on_both(|app| {
            let stream = app.stream();
            assert_eq!(app.run(stream, c"kit_store", &store(address(app), 1)), 0);
            assert_eq!(app.sync(stream), ILLEGAL_ADDRESS);
        });
    }
}

#[test]
fn a_kernel_faults_past_its_shared_memory() {
    on_both(|app| {
        let (stream, kernel) = (app.stream(), app.function(app.module("main"), c"kit_shared"));
        let arguments = [&app.memory(4).to_ne_bytes()[..], &64u32.to_ne_bytes()].concat();
        for (shared, outcome) in [(64, SUCCESS), (48, ILLEGAL_ADDRESS)] {
            assert_eq!(app.launch(stream, kernel, [1, 1, shared], &arguments), 0);
            assert_eq!(app.sync(stream), outcome);
        }
    });
}

#[test]
fn each_load_has_its_own_globals_which_copies_and_kernels_share() {
    on_both(|app| {
        let (stream, modules) = (app.stream(), [app.module("globals"), app.module("globals")]);
        let counters = modules.map(|module| {
            let name = c"kit_counter".as_ptr() as u64;
            app.make("cuModuleGetGlobal_v2 hipModuleGetGlobal", &[0, module, name])
        });
        app.launch(stream, app.function(modules[0], c"kit_bump"), [1, 1, 0], &2u32.to_ne_bytes());
        assert_eq!(counters.map(|counter| app.read(stream, counter)), [10, 7]);
        assert_eq!(app.fill(stream, counters[0], 0, 5), INVALID_VALUE);
        assert!(!host_can_read(counters[0]));
    });
}

#[test]
fn a_supplied_host_build_runs_in_place_of_an_image() {
    const PTX: &str = ".version 6.3\n.target sm_75\n.address_size 64\n\
                       .visible .entry answer(.param .u64 out) { ret; }\n\0";
    const SOURCE: &str = "#include <tenon/kernel.h>\n\
                          TENON_KERNEL(answer, (tenon_u32 *, out)) { *out = 42; }\n";
    let folder = tempfile::tempdir().unwrap();
    let build =
        Cc::c().source(folder.path().join("k.c"), SOURCE).shared(folder.path().join("k.so"));
    let run = |app: &App| {
        let kernel = app.function(app.load(PTX.as_bytes()).unwrap(), c"answer");
        let (stream, out) = (app.stream(), app.memory(4));
        assert_eq!(app.launch(stream, kernel, [1, 1, 0], &out.to_ne_bytes()), 0);
        assert_eq!(app.read(stream, out), 42);
    };
    with_app(&Driver::cuda().kernels(build), run);
    aborts(&Driver::cuda(), "no host build of the kernel `answer`", run);
}

#[test]
fn an_image_for_another_device_is_refused() {
    let driver = Driver::hip6();
    with_app(&driver, |app| {
        assert_eq!(app.load(&kit_image(&driver, 1, "main")), Err(NO_BINARY_FOR_GPU))
    });
    let driver = Driver::cuda().devices(&["sm_70"]);
    with_app(&driver, |app| {
        assert_eq!(app.load(&kit_image(&driver, 0, "main")), Err(NO_BINARY_FOR_GPU))
    });
}

#[test]
fn calls_and_objects_are_counted_and_any_call_can_fail() {
    on_both(|app| {
        app.probe.fail("*", 2, 999);
        let attempts = [(); 3].map(|()| app.try_make("cuMemAlloc_v2 hipMalloc", &[4]).err());
        assert_eq!(attempts, [None, Some(999), None]);
        let mut report = app.probe.report();
        assert_eq!(report.calls[if app.is_cuda() { "cuMemAlloc_v2" } else { "hipMalloc" }], 3);
        assert_eq!(report.live.remove(&(0, Kind::Context)), app.is_cuda().then_some(1));
        assert_eq!(report.live, BTreeMap::from([((0, Kind::DeviceMemory), 2)]));
    });
}

#[test]
fn a_failed_wait_takes_effect_unless_the_driver_is_told_otherwise() {
    for (driver, unfinished) in
        both().map(|it| [(it.clone(), 0), (it.failed_waits_do_nothing(), 1)]).concat()
    {
        with_app(&driver, |app| {
            let stream = app.stream();
            app.fill(stream, app.memory(4), 1, 4);
            app.probe.fail("*", 1, UNKNOWN);
            assert_eq!((app.sync(stream), app.probe.report().unfinished), (UNKNOWN, unfinished));
        });
    }
}

#[test]
fn a_wait_ruins_another_streams_capture_unless_the_threads_mode_is_relaxed() {
    on_both(|app| {
        for (mut mode, waited, ended) in [(0, CAPTURE_UNSUPPORTED, CAPTURE_INVALIDATED), (2, 0, 0)]
        {
            app.ok(
                "cuThreadExchangeStreamCaptureMode hipThreadExchangeStreamCaptureMode",
                &[&raw mut mode as u64],
            );
            let capturing = app.begin_capture();
            assert_eq!((app.sync(app.stream()), app.end_capture(capturing)), (waited, ended));
        }
    });
}

#[test]
fn the_default_stream_and_blocking_streams_are_ordered_and_journalled() {
    on_both(|app| {
        let (blocking, out) =
            (app.make("cuStreamCreate hipStreamCreateWithFlags", &[0]), app.memory(4));
        app.fill(0, out, 1, 4);
        assert_eq!(app.read(blocking, out), 0x0101_0101);
        let journal = app.probe.journal();
        let notes: Vec<_> = journal.iter().map(|line| line.split_once(": ").unwrap().1).collect();
        assert_eq!(notes, ["made a blocking stream", "used the default stream"]);
    });
}

#[test]
fn times_memory_and_occupancy_are_answered() {
    on_both(|app| {
        let (stream, events) = (app.stream(), [app.event(), app.event()]);
        let elapsed = || app.try_make("cuEventElapsedTime hipEventElapsedTime", &events);
        assert_eq!(elapsed(), Err(INVALID_HANDLE));
        app.ok("cuEventRecord hipEventRecord", &[events[0], stream]);
        app.run(stream, c"kit_nothing", &[]);
        app.ok("cuEventRecord hipEventRecord", &[events[1], stream]);
        assert_eq!((elapsed(), app.sync(stream)), (Err(NOT_READY), 0));
        assert!(f32::from_bits(elapsed().unwrap() as u32) > 0.0);

        let mut total = 0u64;
        let mut free = || app.make("cuMemGetInfo_v2 hipMemGetInfo", &[&raw mut total as u64]);
        let (before, _, after) = (free(), app.memory(1 << 20), free());
        assert_eq!((before - after, total), (1 << 20, 2 << 30));

        let kernel = app.function(app.module("main"), c"kit_nothing");
        let names = "cuOccupancyMaxActiveBlocksPerMultiprocessor \
                     hipModuleOccupancyMaxActiveBlocksPerMultiprocessor";
        assert_eq!([256, 2048].map(|threads| app.make(names, &[kernel, threads, 0])), [8, 0]);
    });
}

#[test]
fn a_stale_handle_or_address_aborts() {
    type Make = fn(&App) -> u64;
    let cases: [(&str, Make, &str); 4] = [
        ("not a live stream", |app| app.stream(), "cuStreamDestroy_v2 hipStreamDestroy"),
        ("not a live event", |app| app.event(), "cuEventDestroy_v2 hipEventDestroy"),
        ("not a live module", |app| app.module("second"), "cuModuleUnload hipModuleUnload"),
        ("a live allocation", |app| app.memory(4), "cuMemFree_v2 hipFree"),
    ];
    for (reason, make, release) in cases {
        both_abort(reason, |app| [make(app); 2].into_iter().for_each(|it| app.ok(release, &[it])));
    }
    both_abort("of Device memory", |app| app.ok("cuMemFree_v2 hipFree", &[app.pinned(4)]));
}

#[test]
fn unloading_a_module_in_use_aborts() {
    both_abort("unloaded while unfinished work uses it", |app| {
        let module = app.module("main");
        app.launch(app.stream(), app.function(module, c"kit_nothing"), [1, 1, 0], &[]);
        app.ok("cuModuleUnload hipModuleUnload", &[module]);
    });
}

#[test]
fn a_copy_with_bad_ranges_fails_or_aborts() {
    on_both(|app| assert_eq!(app.fill(app.stream(), app.memory(7) + 1, 0, 7), INVALID_VALUE));
    both_abort("not host memory", |app| {
        _ = app.download(app.stream(), app.memory(4), app.memory(4), 4)
    });
    both_abort("overlap", |app| {
        let start = app.memory(8);
        app.ok("cuMemcpyDtoDAsync_v2 hipMemcpyDtoDAsync", &[start + 3, start, 4, app.stream()]);
    });
    both_abort("host memory was gone", |app| {
        let (stream, unmapped) = (app.stream(), 4096);
        app.download(stream, unmapped, app.memory(4), 4);
        app.sync(stream);
    });
}

#[test]
fn the_other_vendors_end_tag_aborts() {
    both_abort("ends with the tag", |app| {
        let kernel = app.function(app.module("main"), c"kit_fault");
        app.launch_ending(
            if app.is_cuda() { 3 } else { 0 },
            app.stream(),
            kernel,
            [1, 1, 0],
            &[0; 4],
        );
    });
}
