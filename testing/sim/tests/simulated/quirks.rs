//! What only one vendor's simulator enforces.

use std::thread;

use tenon_sim::Driver;
use tenon_sim::code::*;

use crate::app::{App, aborts, kit_image, store, with_app};
use crate::failures::forked;
use crate::images::{HIP_6_1, ZLIB, bundled, compressed, stripped};

#[test]
fn cuda_needs_init_and_then_a_context_on_each_thread() {
    let driver = Driver::cuda();
    driver.test(|probe| {
        let allocate = || App { probe, driver: &driver }.try_make("cuMemAlloc_v2", &[4]).err();
        assert_eq!(allocate(), Some(NOT_INITIALIZED));
        App::start(&driver, probe);
        assert_eq!(thread::scope(|it| it.spawn(allocate).join().unwrap()), Some(INVALID_CONTEXT));
        assert_eq!(allocate(), None);
    });
}

#[test]
fn a_new_thread_does_not_inherit_the_current_context_or_device() {
    for driver in [Driver::cuda(), Driver::hip6()] {
        with_app(&driver, |app| {
            app.make_current(1);
            assert_ne!(app.current(), 0);
            assert_eq!(thread::scope(|it| it.spawn(|| app.current()).join().unwrap()), 0);
        });
    }
}

#[test]
fn cuda_resets_a_primary_context_at_its_last_release() {
    with_app(&Driver::cuda(), |app| {
        app.memory(4);
        app.ok("cuDevicePrimaryCtxRelease_v2", &[0]);
        assert_eq!(app.try_make("cuMemAlloc_v2", &[4]), Err(CONTEXT_IS_DESTROYED));
        assert!(app.probe.journal()[0].ends_with("the context still held a DeviceMemory"));
    });
    aborts(&Driver::cuda(), "released more often", |app| {
        app.ok("cuDevicePrimaryCtxRelease_v2", &[1])
    });
    aborts(&Driver::cuda(), "work that nobody has waited for", |app| {
        app.fill(app.stream(), app.memory(4), 0, 4);
        app.ok("cuDevicePrimaryCtxRelease_v2", &[0]);
    });
}

#[test]
fn cuda_has_decoys_of_older_and_newer_versions() {
    for (name, reason) in [
        ("cuMemAlloc", "an old version"),
        ("cuCtxSynchronize_v2", "takes other parameters"),
        ("cuLaunchKernel_ptsz", "per-thread"),
    ] {
        aborts(&Driver::cuda(), reason, |app| app.ok(name, &[]));
    }
}

#[test]
fn cuda_refuses_tail_padding_and_shared_memory_without_opting_in() {
    with_app(&Driver::cuda(), |app| {
        let (stream, kernel) = (app.stream(), app.function(app.module("main"), c"kit_store"));
        let arguments = store(app.memory(4), 1);
        let padded = [&arguments[..], &[0; 6]].concat();
        assert_eq!(app.launch(stream, kernel, [1, 1, 0], &padded), LAUNCH_OUT_OF_RESOURCES);
        assert_eq!(app.launch(stream, kernel, [1, 1, 64 << 10], &arguments), INVALID_VALUE);
        app.ok("cuFuncSetAttribute", &[kernel, 8, 64 << 10]);
        assert_eq!(app.launch(stream, kernel, [1, 1, 64 << 10], &arguments), SUCCESS);
    });
}

#[test]
fn cudas_synchronous_upload_races_with_a_non_blocking_stream() {
    with_app(&Driver::cuda(), |app| {
        let (to, value) = (app.memory(4), 9u32);
        app.ok("cuMemcpyHtoD_v2", &[to, &raw const value as u64, 4]);
        assert_eq!([app.read(app.stream(), to), app.read(0, to)], [0xa5a5_a5a5, 9]);
    });
}

#[test]
fn cuda_refuses_ptx_that_is_newer_than_the_driver() {
    let ptx = b".version 8.1\n.target sm_75\n.address_size 64\n\0";
    with_app(&Driver::cuda().version(12_000), |app| {
        assert_eq!(app.load(ptx), Err(UNSUPPORTED_PTX_VERSION))
    });
    with_app(&Driver::cuda().version(12_010), |app| assert!(app.load(ptx).is_ok()));
}

#[test]
fn freeing_busy_memory_waits_under_hip_and_aborts_under_cuda() {
    let free_busy = |app: &App| {
        let (stream, out) = (app.stream(), app.memory(4));
        app.run(stream, c"kit_store", &store(out, 1));
        app.ok("cuMemFree_v2 hipFree", &[out]);
        assert_eq!(app.query(stream), SUCCESS);
    };
    with_app(&Driver::hip6(), free_busy);
    aborts(&Driver::cuda(), "freed while unfinished work uses it", free_busy);
}

#[test]
fn destroying_a_busy_stream_and_recording_a_pending_event_abort_only_under_hip() {
    let record_twice = |app: &App| {
        let arguments = [app.event(), app.stream()];
        (0..2).for_each(|_| app.ok("cuEventRecord hipEventRecord", &arguments));
    };
    let destroy_busy = |app: &App| {
        let (stream, event) = (app.stream(), app.event());
        app.ok("cuEventRecord hipEventRecord", &[event, stream]);
        app.ok("cuStreamDestroy_v2 hipStreamDestroy", &[stream]);
        app.ok("cuEventSynchronize hipEventSynchronize", &[event]);
    };
    with_app(&Driver::cuda(), record_twice);
    with_app(&Driver::cuda(), destroy_busy);
    aborts(&Driver::hip6(), "recorded again", record_twice);
    aborts(&Driver::hip6(), "destroyed with unfinished work", destroy_busy);
}

#[test]
fn nothing_is_allocated_for_zero_bytes() {
    with_app(&Driver::cuda(), |app| {
        assert_eq!(app.try_make("cuMemAlloc_v2", &[0]), Err(INVALID_VALUE))
    });
    with_app(&Driver::hip6(), |app| assert_eq!(app.try_make("hipMalloc", &[0]), Ok(0)));
}

#[test]
fn hip_launches_only_on_the_current_device_and_below_two_to_the_32_threads() {
    with_app(&Driver::hip6(), |app| {
        let (stream, kernel) = (app.stream(), app.function(app.module("main"), c"kit_nothing"));
        assert_eq!(app.launch(stream, kernel, [1 << 24, 256, 0], &[]), INVALID_CONFIGURATION);
        app.make_current(1);
        assert_eq!(app.launch(stream, kernel, [1, 1, 0], &[]), INVALID_HANDLE);
    });
}

#[test]
fn hip_aborts_on_a_fault_a_short_buffer_and_an_overwritten_image() {
    let driver = Driver::hip6();
    aborts(&driver, "a kernel faulted", |app| {
        let stream = app.stream();
        app.run(stream, c"kit_fault", &1u32.to_ne_bytes());
        app.sync(stream);
    });
    aborts(&driver, "reads 10 bytes", |app| _ = app.run(app.stream(), c"kit_store", &[0; 8]));
    aborts(&driver, "the image has changed", |app| {
        let mut image = kit_image(&driver, 0, "main");
        let module = app.load(&image).unwrap();
        image.fill(0);
        app.function(module, c"kit_nothing");
    });
}

#[test]
fn hip_with_no_device_answers_as_the_real_releases_do() {
    for (driver, first) in [(Driver::hip5(), INVALID_DEVICE), (Driver::hip6(), NO_DEVICE)] {
        let driver = driver.devices(&[]);
        driver.test(|probe| {
            let app = App { probe, driver: &driver };
            assert_eq!(app.call("hipInit", &[0]), first);
            assert_eq!(app.try_make("hipGetDeviceCount", &[]), Err(NO_DEVICE));
        });
    }
}

#[test]
fn hip_aborts_in_a_fork_of_the_process_that_started_it() {
    aborts(&Driver::hip6(), "before this process was forked", |app| {
        // The fork's abort is passed on, so that the test sees it.
        if libc::WTERMSIG(forked(|| _ = app.current())) == libc::SIGABRT {
            std::process::abort();
        }
    });
}

#[test]
fn hips_first_query_of_finished_work_says_not_ready() {
    with_app(&Driver::hip6(), |app| {
        let (stream, event) = (app.stream(), app.event());
        app.ok("hipEventRecord", &[event, stream]);
        app.ok("hipEventSynchronize", &[event]);
        assert_eq!([app.query(stream), app.query(stream)], [NOT_READY, SUCCESS]);
    });
}

#[test]
fn hip_crashes_on_a_stripped_image_a_compressed_one_and_a_name_of_the_wrong_kind() {
    let driver = Driver::hip6().version(HIP_6_1);
    let image = kit_image(&driver, 0, "main");
    aborts(&driver, "stripped", |app| _ = app.load(&stripped(image.clone())));
    aborts(&driver, "compressed", |app| _ = app.load(&compressed(2, ZLIB, &bundled(&image))));
    aborts(&driver, "wrong kind", |app| {
        app.make("hipModuleGetGlobal", &[0, app.module("main"), c"kit_store.kd".as_ptr() as u64]);
    });
}
