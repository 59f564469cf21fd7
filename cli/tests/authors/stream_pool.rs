//! `tenon/stream_pool.h` under the kit.

use serde_json::Value;
use tenon_test_support::{Cc, cdylib, workspace};

use crate::tenon;

#[test]
fn the_c_pool_meets_every_pool_rule_with_work_in_flight() {
    let folder = tempfile::tempdir().unwrap();
    Cc::c()
        .arg(format!("-DCPU_PLUGIN={:?}", cdylib("tenon-cpu")))
        .arg(workspace().join("cli/tests/authors/pooled.c"))
        .args(["-pthread", "-ldl"])
        .shared(folder.path().join("pooled.so"));
    let finished =
        tenon(&folder, &["conform", "./pooled.so", "--filter", "POOL", "--json"]).success();
    let report: Value = serde_json::from_str(&finished.stdout).unwrap();
    let checks = report["checks"].as_array().unwrap();
    assert!(checks.iter().all(|check| check["outcome"] == "pass"), "{finished}");
    assert!(checks.iter().all(|check| check["best_effort"] == false), "{finished}");
    for number in 1..=8 {
        let rule = Value::from(format!("POOL-{number:02}"));
        let cites = |check: &Value| check["rules"].as_array().unwrap().contains(&rule);
        assert!(checks.iter().any(cites), "{rule} was not checked: {finished}");
    }
}
