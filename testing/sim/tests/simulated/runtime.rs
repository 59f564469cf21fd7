//! The GPU plugins as a Rust program meets them, through the runtime.

use tenon_runtime::{Device, Ptr, Runtime, Shape, status};
use tenon_sim::code::UNKNOWN;
use tenon_sim::{Driver, Probe};

use crate::app::{App, kit_image};
use crate::host::plugin;

fn with_devices(driver: &Driver, body: impl FnOnce(&Probe, &[Device])) {
    let path = plugin(driver.vendor);
    driver.test(|probe| body(probe, &Runtime::with_plugins([path]).unwrap().devices().unwrap()));
}

#[test]
fn the_applications_own_device_memory_serves_in_fills_launches_and_copies() {
    for driver in Driver::all() {
        with_devices(&driver, |probe, devices| {
            let (app, device) = (App::start(&driver, probe), &devices[0]);
            let address = app.memory(12);
            // SAFETY: the memory outlives the buffer, and the kernel writes its first word.
            let words = unsafe {
                let words = device.foreign_buffer::<u32>(address, 3).unwrap();
                let module = device.load(&kit_image(&driver, 0, "main")).unwrap();
                let store = module.kernel::<(Ptr<u32>, u16)>("kit_store").unwrap();
                words.as_slice().fill_pattern(&[9]).unwrap();
                store.launch(Shape::covering(1, 1), (&words, 5)).unwrap();
                words
            };
            words.slice(2..).unwrap().write(&[6]).unwrap();
            assert_eq!(words.to_vec().unwrap(), [5, 9, 6]);
            drop(words);
            assert_eq!(app.read(app.stream(), address), 5);
        });
    }
}

#[test]
fn a_scope_whose_queue_fails_on_hip_7_gives_device_lost() {
    with_devices(&Driver::hip7(), |probe, devices| {
        let (buffer, stream) = (devices[0].zeroed::<u32>(1).unwrap(), devices[0].stream().unwrap());
        let result = stream.scope(|queue| {
            queue.write(&buffer, &[1])?;
            queue.fill_bytes(&buffer, 2).inspect(|()| probe.fault(0, UNKNOWN))
        });
        assert_eq!(result.unwrap_err().status(), status::DEVICE_LOST);
    });
}

#[test]
fn a_read_whose_wait_fails_leaves_nothing_to_write_into_its_freed_vector() {
    with_devices(&Driver::cuda().failed_waits_do_nothing(), |probe, devices| {
        let buffer = devices[0].buffer(&[1_u8; 4096]).unwrap();
        probe.fail("cuStreamSynchronize", 1, UNKNOWN);
        assert_eq!(buffer.to_vec().unwrap_err().status(), status::FAILED);
        assert_eq!(probe.report().unfinished, 0);
    });
}
