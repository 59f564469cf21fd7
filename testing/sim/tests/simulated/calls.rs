//! The driver calls that steady work costs, and what becomes of a stream between leases.

use std::collections::BTreeMap;

use tenon_abi::{Device, Error, Status, status};
use tenon_sim::Driver;
use tenon_sim::code::INVALID_CONTEXT;

use crate::app::{App, kit_image};
use crate::host::{assert_fails, slot, with_device, with_host};

/// The calls of a lease with one launch and one sync, but for those that only read or swap the
/// thread's own state.
fn assert_costs(driver: Driver, current: Option<u64>, expected: &[(&str, u64)]) {
    with_device(&driver, |host, device| {
        current
            .inspect(|&current| App { probe: host.probe, driver: &driver }.make_current(current));
        let module = host.load(device, &kit_image(&driver, 0, "main")).unwrap();
        let kernel = host.kernel(device, module, c"kit_nothing", &[]).unwrap();
        let region = || {
            let stream = host.stream(device);
            host.launch(device, stream, kernel, &[]).unwrap();
            slot!(host, stream_sync, device, stream).unwrap();
            slot!(host, stream_release, device, stream).unwrap();
            host.probe.report().calls
        };
        let (before, after) = (region(), region());
        let mut made: BTreeMap<_, _> =
            after.iter().map(|(name, count)| (name.as_str(), count - before[name])).collect();
        made.retain(|name, count| {
            *count > 0
                && !["cuCtxGetCurrent", "hipGetDevice"].contains(name)
                && !name.ends_with("CaptureMode")
        });
        assert_eq!(made, expected.iter().copied().collect());
    });
}

#[test]
fn a_launch_and_a_sync_switch_context_only_for_the_launch_and_only_if_need_be() {
    let cuda = [
        ("cuLaunchKernel", 1),
        ("cuStreamSynchronize", 1),
        ("cuCtxPushCurrent_v2", 1),
        ("cuCtxPopCurrent_v2", 1),
    ];
    let hip = [("hipModuleLaunchKernel", 1), ("hipStreamSynchronize", 1), ("hipSetDevice", 2)];
    assert_costs(Driver::cuda(), Some(0), &cuda[..2]);
    assert_costs(Driver::cuda(), Some(1), &cuda);
    assert_costs(Driver::cuda(), None, &cuda);
    assert_costs(Driver::hip7(), Some(0), &hip[..2]);
    assert_costs(Driver::hip7(), Some(1), &hip);
}

#[test]
fn calls_between_enter_and_leave_share_one_push() {
    type Slot = unsafe extern "C" fn(*mut Device, *mut Error) -> Status;
    with_host(&Driver::cuda(), |host| {
        let instance = host.init().unwrap();
        let [first, second] = [0, 1].map(|index| host.open(instance, index).unwrap());
        // SAFETY: the table has two slots after its size.
        let [enter, leave] = unsafe {
            let table = host.table.get_extension.unwrap()(instance, c"current-device/1".as_ptr());
            table.byte_add(8).cast::<[Slot; 2]>().read()
        };
        // SAFETY: the device is open.
        let call = |slot: Slot, device| tenon_loader::call(|error| unsafe { slot(device, error) });

        for device in [first, first] {
            call(enter, device).unwrap();
        }
        assert_eq!(host.read(first, host.filled(first, 1, 4)), Ok(0x0101_0101));
        assert_eq!((host.calls("cuCtxPushCurrent_v2"), host.calls("cuCtxPopCurrent_v2")), (1, 0));
        let outer = host.probe.report().current;
        call(enter, second).unwrap();
        assert_ne!(host.probe.report().current, outer);
        for (device, current) in [(second, outer), (first, outer), (first, 0)] {
            call(leave, device).unwrap();
            assert_eq!(host.probe.report().current, current);
        }
        assert_fails(call(leave, first), status::INVALID_ARGUMENT, &["no enter"]);
    });
}

#[test]
fn a_cuda_driver_that_wants_a_context_for_a_wait_gets_one() {
    with_device(&Driver::cuda().failed_waits_do_nothing(), |host, device| {
        let (memory, stream) = (host.filled(device, 0, 4), host.stream(device));
        slot!(host, fill, device, stream, memory, 1, 4).unwrap();
        let pushes = host.calls("cuCtxPushCurrent_v2");
        host.probe.fail("cuStreamSynchronize", 1, INVALID_CONTEXT);
        slot!(host, stream_sync, device, stream).unwrap();
        assert_eq!(
            (host.probe.report().unfinished, host.calls("cuCtxPushCurrent_v2")),
            (0, pushes + 1)
        );
    });
}

#[test]
fn the_applications_own_work_counts_while_it_has_the_handle_and_the_next_lease_starts_afresh() {
    for driver in Driver::all() {
        with_device(&driver, |host, device| {
            let app = App::start(&driver, host.probe);
            let (memory, stream) = (host.filled(device, 0, 4), host.stream(device));
            let native = host.native_stream(device, stream);
            assert_eq!(app.fill(native, memory, 1, 4), 0);
            assert!(!host.is_idle(device, stream));
            assert_eq!(app.fill(native, memory, 2, 4), 0);
            slot!(host, stream_sync, device, stream).unwrap();
            assert_eq!(host.probe.report().unfinished, 0);
            slot!(host, stream_release, device, stream).unwrap();

            assert_eq!(host.stream(device), stream);
            assert!(host.is_idle(device, stream));
            assert_eq!(host.calls("hipStreamQuery"), if app.is_cuda() { 0 } else { 2 });
            assert_eq!(host.native_stream(device, stream) != native, app.is_cuda());
        });
    }
}
