//! `TENON_LOG` and `TENON_TRACE_CALLS`.

use tenon_test_support::Run;

use crate::fixture::host;

#[test]
fn the_log_explains_discovery_gating_and_image_choice() {
    let log = |level| {
        let case = "the_best_image_is_loaded_once_on_each_device";
        host().arg(case).env("TENON_LOG", level).run().success().stderr
    };
    let (info, warn) = (log("1"), log("warn"));
    for words in [
        "tenon: info: searched /",
        "alpha.so (alpha 1.0.0) at ABI 1.0",
        "tenon: warn: refused ",
        "alpha: hello from the plugin",
        "image 5 does not suit: alpha: image_check: not ours",
        "alpha device 0: loading image 3 of 6",
    ] {
        assert!(info.contains(words), "no {words:?} in:\n{info}");
    }
    assert!(warn.contains("future.so") && !warn.contains("tenon: info"), "{warn}");
}

#[test]
fn a_misspelt_log_level_is_named() {
    let log = |level| host().arg("init_and_shutdown_are_counted").env("TENON_LOG", level).run();
    let misspelt = log("dbug").success();
    assert!(misspelt.stderr.contains(r#"warn: TENON_LOG is "dbug", not off, "#), "{misspelt}");
    assert!(misspelt.stderr.contains("tenon: info: "), "{misspelt}");
    for off in ["", "0", "OFF"] {
        assert_eq!(log(off).success().stderr, "");
    }
}

#[test]
fn each_call_into_a_plugin_is_printed_with_its_arguments_and_result() {
    let trace =
        |case, value| host().arg(case).env("TENON_TRACE_CALLS", value).run().success().stderr;
    let calls = trace("init_and_shutdown_are_counted", "1");
    let alloc = calls.lines().find(|line| line.starts_with("tenon: call: alpha: memory_alloc("));
    assert!(alloc.unwrap().contains("length=64, flags=0) -> OK, address=0x8"), "{calls}");
    assert!(calls.contains(", index=0) -> OK, info={size="), "{calls}");
    assert!(trace("with_no_device_the_error_tells_of_each_plugin", "1").contains("-> NO_DRIVER"));
    assert_eq!(trace("init_and_shutdown_are_counted", "0"), "");
}
