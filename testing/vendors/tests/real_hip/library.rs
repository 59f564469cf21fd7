//! What HIP itself does, which the plugin must allow for and the simulator copies.

use std::thread;

use tenon_sim::EmulatedGpu;
use tenon_sim::code::{
    CAPTURE_INVALIDATED, CAPTURE_UNSUPPORTED, NO_BINARY_FOR_GPU, SHARED_OBJECT_INIT_FAILED,
};

use crate::built::{image, prepare};
use crate::hip::{call, make};

const READY: &str = "HIP has started";

fn load(name: &str) -> Result<u64, i32> {
    make("hipModuleLoadData", &[image(name).leak().as_ptr() as u64])
}

#[track_caller]
fn assert_crashes(gpu: EmulatedGpu, body: impl FnOnce()) {
    prepare();
    gpu.test_crashes(READY, || {
        assert_eq!(call("hipInit", &[0]), 0);
        println!("{READY}");
        body();
    });
}

#[test]
fn it_crashes_on_a_stripped_code_object() {
    EmulatedGpu::ALL.into_iter().for_each(|gpu| assert_crashes(gpu, || _ = load("stripped")));
}

#[test]
fn it_crashes_on_a_compressed_bundle_before_6_2() {
    assert_crashes(EmulatedGpu::HIP_6_1, || _ = load("compressed-19"));
}

#[test]
fn it_crashes_on_half_of_a_managed_variable() {
    assert_crashes(EmulatedGpu::HIP_6_3, || _ = load("half-managed"));
}

#[test]
fn it_crashes_on_a_name_of_the_wrong_kind() {
    assert_crashes(EmulatedGpu::HIP_6_3, || {
        _ = make("hipModuleGetFunction", &[load("plain").unwrap(), c"twice".as_ptr() as u64]);
    });
    assert_crashes(EmulatedGpu::HIP_6_3, || {
        let (mut size, name) = (0_u64, c"store.kd".as_ptr() as u64);
        _ = make("hipModuleGetGlobal", &[&raw mut size as u64, load("plain").unwrap(), name]);
    });
}

#[test]
fn it_crashes_at_exit_on_6_3_if_another_thread_loaded_it() {
    EmulatedGpu::HIP_6_3.test_crashes(READY, || {
        thread::spawn(|| call("hipInit", &[0])).join().unwrap();
        assert_eq!(call("hipInit", &[0]), 0);
        println!("{READY}");
    });
}

#[test]
fn it_refuses_version_6_before_6_2_and_a_query_during_a_capture() {
    prepare();
    for gpu in EmulatedGpu::ALL {
        gpu.test(|| {
            let (refusal, ended) = match gpu {
                EmulatedGpu::HIP_6_0 => (Some(SHARED_OBJECT_INIT_FAILED), 0),
                EmulatedGpu::HIP_6_1 => (Some(NO_BINARY_FOR_GPU), 0),
                _ => (None, CAPTURE_INVALIDATED),
            };
            assert_eq!(load("version-6").err(), refusal);

            let [capturing, other] =
                [(); 2].map(|()| make("hipStreamCreateWithFlags", &[1]).unwrap());
            assert_eq!(call("hipStreamBeginCapture", &[capturing, 0]), 0);
            assert_eq!(call("hipStreamQuery", &[other]), CAPTURE_UNSUPPORTED);
            let mut graph = 0_u64;
            assert_eq!(call("hipStreamEndCapture", &[capturing, &raw mut graph as u64]), ended);
        });
    }
}
