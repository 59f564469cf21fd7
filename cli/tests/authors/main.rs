//! Tests of `tenon abi diff`, of `tenon new`, and of the pool that its C plugin uses.

mod abi_diff;
mod new;
mod stream_pool;

use std::path::Path;

use tenon_test_support::{Finished, Run, command};

const TENON: &str = env!("CARGO_BIN_EXE_tenon");

fn tenon(folder: impl AsRef<Path>, arguments: &[&str]) -> Finished {
    command(TENON).args(arguments).current_dir(folder).run()
}

#[track_caller]
fn assert_usage_error(finished: Finished, why: &str) {
    let finished = finished.code(2);
    assert!(finished.stderr.contains(why) && finished.stdout.is_empty(), "{why:?}: {finished}");
}
