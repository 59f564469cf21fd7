use std::sync::{Arc, Mutex};
use std::thread;
use std::time::{Duration, Instant};

use tenon_runtime::{ActivityKind, Entry, Phase, Program, Ptr, Shape, Shared, status, subscribe};

use crate::{IMAGE, ONE, assert_fails, device, module, runtime};

#[test]
fn arguments_of_mixed_sizes_arrive() {
    let device = device();
    let kernel = module(&device).kernel::<(u8, Ptr<u64>, u16, f64, Ptr<u64>, u8)>("mixed").unwrap();
    let out = device.zeroed(5).unwrap();
    // SAFETY: the kernel writes five elements.
    unsafe { kernel.launch(ONE, (1, &out, 515, 3.0, None::<&tenon_runtime::Buffer<_>>, 4)) }
        .unwrap();
    assert_eq!(out.to_vec().unwrap(), [1, 515, 3, 1, 4]);
}

#[test]
fn a_kernel_uses_shared_and_pinned_memory() {
    let device = device();
    let kernel = module(&device).kernel::<(Ptr<u8>, Shared)>("through_shared").unwrap();
    let mut out = device.pinned(1).unwrap();
    // SAFETY: the kernel uses 64 bytes of shared memory, and writes one element.
    unsafe { kernel.launch(ONE.with_shared(64), (&mut out, Shared)) }.unwrap();
    assert_eq!(*out, [9]);
}

#[test]
fn a_kernel_runs_with_the_block_size_suggested_for_it() {
    let device = device();
    let kernel = module(&device).kernel::<(u32, Ptr<u32>)>("add").unwrap();
    let info = kernel.info(0).unwrap();
    assert_eq!((info.max_block_threads, info.max_shared_size), (1024, 64 << 10));
    let threads = info.suggested_block_threads;
    let values = device.zeroed(threads as usize).unwrap();
    // SAFETY: there is an element for each thread.
    unsafe { kernel.launch(Shape::covering(1, threads), (5, &values)) }.unwrap();
    assert_eq!(values.to_vec().unwrap(), [5; 256]);
    assert_fails(kernel.info(u32::MAX), status::INVALID_ARGUMENT, "at most 65536");
}

#[test]
fn timed_events_measure_what_lies_between_their_records() {
    let device = device();
    let stream = device.stream().unwrap();
    let [start, end] = [(); 2].map(|()| device.timed_event().unwrap());
    assert_fails(end.duration_since(&start), status::INVALID_ARGUMENT, "never been recorded");

    let (pause, outside) = (Duration::from_millis(2), Instant::now());
    stream.record(&start).and_then(|()| start.sync()).unwrap();
    thread::sleep(pause);
    stream.record(&end).and_then(|()| end.sync()).unwrap();
    let measured = end.duration_since(&start).unwrap();
    assert!((pause..=outside.elapsed()).contains(&measured), "{measured:?}");
    assert_eq!(start.duration_since(&end).unwrap(), Duration::ZERO);
    let untimed = device.event().unwrap();
    assert_fails(untimed.duration_since(&start), status::INVALID_ARGUMENT, "without EVENT_TIMING");
}

#[test]
fn the_plugins_refusals_come_with_its_words() {
    let module = module(&device());
    assert_fails(module.kernel::<()>("absent"), status::NOT_FOUND, "absent");
    assert_fails(module.kernel::<(u8,)>("add"), status::INVALID_ARGUMENT, "cpu: kernel_open");
    // SAFETY: nothing is written.
    assert_fails(unsafe { module.global::<u64>("counter") }, status::INVALID_ARGUMENT, "4 bytes");
    // SAFETY: the kernel does nothing.
    let refused =
        unsafe { module.kernel::<()>("empty").unwrap().launch(Shape::covering(1, 0), ()) };
    assert_fails(refused, status::INVALID_LAUNCH, "cpu: launch");
}

#[test]
fn an_event_orders_the_streams_of_nested_scopes() {
    let device = device();
    let add = module(&device).kernel::<(u32, Ptr<u32>)>("add").unwrap();
    let (first, second) = (device.stream().unwrap(), device.stream().unwrap());
    let (event, buffer) = (device.event().unwrap(), device.zeroed(1 << 16).unwrap());
    let (input, mut output) = (vec![1; 1 << 16], vec![0; 1 << 16]);
    let queued = first.scope(|one| {
        second.scope(|other| {
            one.write(&buffer, &input)?;
            // SAFETY: there is an element for each thread.
            unsafe { one.launch(&add, Shape::covering(1 << 16, 64), (2, &buffer)) }?;
            first.record(&event)?;
            second.wait_for(&event)?;
            other.read(&buffer, &mut output)
        })
    });
    queued.unwrap();
    assert!(output.iter().all(|&value| value == 3));
    assert!(event.is_complete().unwrap() && first.is_idle().unwrap());
}

#[test]
fn a_dropped_stream_goes_back_to_the_pool() {
    let device = device();
    device.open_with_stream_limit(1).unwrap();
    assert_fails(device.open_with_stream_limit(2), status::INVALID_ARGUMENT, "limit of 1");
    let stream = device.stream().unwrap();
    assert_fails(device.try_stream(), status::POOL_EXHAUSTED, "cpu");
    drop(stream);
    assert_eq!(device.pool_stats().unwrap().leased, 0);
    device.stream().unwrap();
}

#[test]
fn a_program_has_one_module_on_each_device() {
    static BUMP: u8 = 0;
    static COUNTER: u32 = 0;
    static TOO_WIDE: u64 = 0;
    let entries = [
        Entry::kernel(&BUMP, "bump"),
        Entry::global(&COUNTER, "counter"),
        Entry::global(&TOO_WIDE, "counter"),
    ];
    // SAFETY: the first image is no code at all, and the second is kernels.c.
    let program = unsafe { Program::register([b"foreign".as_slice(), &IMAGE], entries) }.unwrap();
    let devices = program.devices(&runtime()).unwrap();
    thread::scope(|scope| {
        for _ in 0..3 {
            // SAFETY: the kernel touches only its global.
            scope.spawn(|| unsafe {
                program.kernel::<()>(&devices[0], &BUMP).unwrap().launch(ONE, ()).unwrap()
            });
        }
    });
    let counter =
        |index: usize| program.global::<u32>(&devices[index], &COUNTER).unwrap().to_vec().unwrap();
    assert_eq!([counter(0), counter(1)], [[10], [7]]);
    assert_fails(
        program.global::<u64>(&devices[0], &TOO_WIDE),
        status::INVALID_IMAGE,
        "8 bytes on the host, and 4",
    );
    assert_fails(program.kernel::<()>(&devices[0], &COUNTER), status::NOT_FOUND, "is the global");
}

#[test]
fn a_late_subscriber_hears_of_what_exists_and_then_of_what_happens() {
    let _alone = crate::allocations::NO_SUBSCRIBER.lock().unwrap();
    let device = device();
    let (kernel, _buffer) =
        (module(&device).kernel::<()>("empty").unwrap(), device.zeroed::<u8>(12345));
    let (heard, us) = (Arc::new(Mutex::new(Vec::new())), thread::current().id());
    let log = Arc::clone(&heard);
    let subscription = subscribe(move |it| {
        if thread::current().id() == us && (it.bytes() == 12345 || it.name() == Some("empty")) {
            log.lock().unwrap().push((it.kind(), it.phase(), it.shape()));
        }
    });
    // SAFETY: the kernel does nothing.
    let launch = || unsafe { kernel.launch(ONE, ()) }.unwrap();
    launch();
    drop(subscription);
    launch();
    let expected = [
        (ActivityKind::Memory, Phase::Existing, None),
        (ActivityKind::Launch, Phase::Begin, Some(ONE)),
        (ActivityKind::Launch, Phase::End, Some(ONE)),
    ];
    assert_eq!(*heard.lock().unwrap(), expected);
}
