//! Runs each case of the C programs in `c/` as a test of its own.

use std::path::{Path, PathBuf};
use std::sync::LazyLock;

use tenon_test_support::{Cc, Run, command, workspace};

fn build(program: &str) -> PathBuf {
    let source = workspace().join(format!("xtask/tests/xtask/c/{program}.c"));
    let output = Path::new(env!("CARGO_TARGET_TMPDIR")).join(format!("xtask-{program}"));
    Cc::c().args(["-pedantic", "-pthread"]).arg(source).build(output)
}

macro_rules! cases {
    ($program:ident: $($case:ident)*) => {
        mod $program {
            use super::*;

            static PROGRAM: LazyLock<PathBuf> = LazyLock::new(|| build(stringify!($program)));

            $(#[test]
            fn $case() {
                command(&*PROGRAM).arg(stringify!($case)).run().success();
            })*
        }
    };
}

cases! { helpers:
    a_newer_host_gets_only_the_agreed_table
    an_unservable_offer_is_refused_untouched
    a_message_is_cut_between_characters
    an_error_needs_no_buffer
    a_shorter_struct_reads_as_zero_past_its_end
    a_longer_struct_is_written_only_as_far_as_known
}

cases! { stream_pool:
    streams_are_made_on_demand_and_reused
    the_limit_is_exact
    a_busy_stream_is_not_leased_again
    a_waiter_is_a_lease_and_gets_the_first_stream_to_drain
    a_newcomer_does_not_take_a_waiters_stream
    a_slow_driver_holds_up_no_other_call
    a_failed_creation_takes_no_lease
    a_failed_creation_leaves_its_place_to_a_blocking_call_that_waits
    a_blocking_call_that_is_woken_in_vain_waits_again
    a_failing_query_ends_the_wait
    blocking_calls_need_no_lease
    destroying_waits_for_leased_and_released_streams
    a_blocking_call_whose_wait_fails_ends_only_with_its_work
    a_later_wait_that_succeeds_needs_no_query
    a_query_that_fails_is_not_believed
    work_that_was_queued_in_part_is_waited_for
    destroying_outlasts_a_wait_that_fails
    a_blocking_call_aborts_if_the_driver_never_answers
    a_dead_driver_fails_a_blocking_call_and_its_streams_are_not_destroyed
    a_stream_is_reset_between_leases
    busy_streams_cost_each_later_lease_a_bounded_number_of_queries
    the_counters_stay_true_under_contention
}
