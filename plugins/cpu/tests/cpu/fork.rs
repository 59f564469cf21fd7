//! A forked child has none of the workers, whatever they were doing.

use std::ptr::null_mut;
use std::sync::atomic::{AtomicBool, AtomicU8, Ordering::SeqCst};
use std::thread;

use tenon_sdk::{abi, status};
use tenon_test_support::Cc;

use crate::child::{end_thread, in_child};
use crate::device::{Device, call, image, take_turn};

#[test]
fn work_left_in_the_parent_is_lost_to_the_child_and_finished_work_is_not() {
    let device = Device::open();
    let (gate, state, byte) = (device.gate_kernel(), AtomicU8::new(0), AtomicU8::new(0));
    let [busy, blocked, idle] = [(); 3].map(|()| device.stream());
    let [before, after] = [(); 2].map(|()| device.event(abi::EVENT_TIMING));
    assert_eq!(call!(device, event_record(device.handle, busy, before)), status::OK);
    assert_eq!(device.launch(busy, gate, 1, &[state.as_ptr() as u64]), status::OK);
    assert_eq!(call!(device, event_record(device.handle, busy, after)), status::OK);
    assert_eq!(call!(device, stream_wait_event(device.handle, blocked, after)), status::OK);
    while state.load(SeqCst) == 0 {
        thread::yield_now();
    }

    let uses_of_lost_work: [&dyn Fn() -> abi::Status; 7] = [
        &|| device.sync(busy),
        &|| device.sync(blocked),
        &|| device.touch(blocked, &byte),
        &|| call!(device, stream_query(device.handle, busy, &mut 0)),
        &|| call!(device, event_sync(device.handle, after)),
        &|| call!(device, stream_wait_event(device.handle, idle, after)),
        &|| call!(device, event_elapsed(device.handle, before, after, &mut 0)),
    ];
    let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| {
        for (index, use_of_lost_work) in uses_of_lost_work.iter().enumerate() {
            in_child(|| {
                assert_eq!(call!(device, event_sync(device.handle, before)), status::OK);
                assert_eq!(device.touch(null_mut(), &byte), status::OK);
                assert_eq!(
                    (device.touch(idle, &byte), device.sync(idle)),
                    (status::OK, status::OK)
                );
                assert_eq!(use_of_lost_work(), status::DEVICE_LOST, "use {index}");
                assert_eq!(call!(device, device_close(device.handle)), status::OK);
            });
        }
    }));
    state.store(2, SeqCst);
    assert_eq!((device.sync(blocked), outcome.is_ok()), (status::OK, true));
}

#[test]
fn a_child_forked_while_workers_take_tasks_has_workers_of_its_own() {
    let device = Device::open();
    let ([busy, other, own], byte) = ([(); 3].map(|()| device.stream()), AtomicU8::new(0));
    for _ in 0..40 {
        // The tasks are so small that a worker mostly holds the scheduler's lock.
        for stream in [busy, other].repeat(2000) {
            assert_eq!(device.touch(stream, &byte), status::OK);
        }
        in_child(|| {
            let done = AtomicU8::new(0);
            assert_eq!(device.touch(own, &done), status::OK);
            while done.load(SeqCst) == 0 {
                thread::yield_now();
            }
            assert_eq!(call!(device, device_close(device.handle)), status::OK);
        });
    }
    assert_eq!((device.sync(busy), device.sync(other)), (status::OK, status::OK));
}

#[test]
fn idle_workers_do_not_keep_a_process_alive() {
    let _turn = take_turn();
    in_child(|| {
        let (device, done) = (Device::open_in_turn(), AtomicU8::new(0));
        assert_eq!(device.touch(device.stream(), &done), status::OK);
        while done.load(SeqCst) == 0 {
            thread::yield_now();
        }
        end_thread(0);
    });
}

#[test]
fn a_child_can_load_and_exit_though_other_threads_were_loading_and_unloading() {
    let _turn = take_turn();
    let (image, forking) = (image(Cc::c(), "k.c", "void f(void) {}"), AtomicBool::new(true));
    let cycle = |device: &Device| {
        let module = device.load(&image).unwrap();
        assert_eq!(call!(device, module_unload(device.handle, module)), status::OK);
    };
    let opened = std::sync::Barrier::new(3);
    let outcome = thread::scope(|scope| {
        for _ in 0..2 {
            scope.spawn(|| {
                let device = Device::open_in_turn();
                opened.wait();
                while forking.load(SeqCst) {
                    cycle(&device);
                }
            });
        }
        opened.wait();
        let load_and_exit = || {
            cycle(&Device::open_in_turn());
            // SAFETY: it ends the child, which has one thread.
            unsafe { libc::exit(0) }
        };
        let outcome = scope.spawn(move || (0..200).for_each(|_| in_child(load_and_exit))).join();
        forking.store(false, SeqCst);
        outcome
    });
    assert!(outcome.is_ok());
}

#[test]
fn an_images_constructor_can_fork() {
    let device = Device::open();
    let source = "#include <sys/wait.h>\n#include <unistd.h>
        int status = -1;
        __attribute__((constructor)) static void start(void) {
            pid_t child = fork();
            if (child == 0) _exit(0);
            waitpid(child, &status, 0);
        }";
    let module = device.load(&image(Cc::c(), "k.c", source)).unwrap();
    assert_eq!(device.global(module, c"status").unwrap(), [0; 4]);
}
