//! The plugins beside an application that is capturing a graph in the global mode.

use tenon_sim::Driver;

use crate::app::App;
use crate::host::with_host;
use crate::images::HIP_6_0;
use crate::workload;

// Rule: GPU-01
#[test]
fn every_call_works_and_leaves_the_capture_and_the_threads_mode_alone() {
    for driver in Driver::all().into_iter().chain([Driver::hip6().version(HIP_6_0)]) {
        with_host(&driver, |host| {
            let app = App::start(&driver, host.probe);
            let capturing = app.begin_capture();
            workload::run(host, &driver, 0, || {}).unwrap();
            assert_eq!(app.end_capture(capturing), 0);
            let exchange = "cuThreadExchangeStreamCaptureMode hipThreadExchangeStreamCaptureMode";
            assert_eq!(app.make(exchange, &[]), 0);
        });
    }
}
