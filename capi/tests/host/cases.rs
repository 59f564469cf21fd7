//! The cases that are written in C. Each runs in a process of its own.

use std::collections::BTreeSet;

use tenon_test_support::Run;

use crate::fixture::{FOLDER, cases, host, in_folder};

macro_rules! cases {
    ($(#[test] $name:ident,)*) => {
        const LISTED: &[&str] = &[$(stringify!($name)),*];
        $(
            #[test]
            fn $name() {
                let run = host().arg(stringify!($name)).run().success();
                assert_eq!(run.stderr, "", "the runtime printed without being asked to");
            }
        )*
    };
}

#[test]
fn every_case_is_listed_here() {
    let listed: BTreeSet<_> = LISTED.iter().map(|&name| name.to_owned()).collect();
    assert_eq!(listed, cases().into_iter().collect());
}

#[test]
fn running_out_of_memory_at_any_allocation_gives_a_status_and_leaks_nothing() {
    let run = in_folder(FOLDER.join("no_memory")).run().success();
    assert!(run.stdout.trim().parse::<u32>().unwrap() > 20, "too few allocations were failed");
}

cases! {
    // c/lifecycle.c
    #[test] nothing_is_loaded_before_it_is_needed,
    // Rule: HOST-01
    #[test] a_refused_plugin_is_an_error_and_is_never_mapped,
    #[test] a_bad_policy_fails_init_which_is_not_counted,
    // Rule: HOST-02
    #[test] a_failing_plugin_in_any_position_leaves_the_others_usable,
    #[test] with_no_device_the_error_tells_of_each_plugin,
    // Rule: HOST-06
    #[test] init_and_shutdown_are_counted,
    // Rule: HOST-07
    #[test] racers_to_first_use_see_one_platform_and_do_the_work_once,
    // Rule: HOST-08
    #[test] a_constructor_does_not_wait_for_the_thread_that_is_starting,
    #[test] racers_share_a_failure_and_a_later_call_tries_again,
    #[test] a_waiter_takes_over_from_a_thread_that_is_stuck_starting,
    #[test] a_child_does_not_use_a_plugin_that_another_thread_was_starting,
    #[test] threads_start_use_and_stop_the_runtime_at_once,
    // Rule: HOST-13
    #[test] a_program_that_needs_a_newer_runtime_is_refused,

    // c/misuse.c
    // Rule: HOST-11
    #[test] stale_repeated_and_foreign_handles_are_errors,
    // Rule: HOST-11
    #[test] a_range_outside_its_buffer_or_an_overlap_is_an_error,
    #[test] unloading_a_module_ends_its_kernels_and_globals,
    #[test] null_pointers_and_short_structs_are_errors,
    #[test] a_message_is_cut_to_fit_at_a_whole_character,
    #[test] of_threads_that_release_one_object_one_succeeds,

    // c/lies.c
    // Rule: HOST-05
    #[test] a_slot_that_is_null_or_past_the_end_is_never_called,
    // Rule: HOST-12
    #[test] absurd_answers_at_the_start_are_errors,
    // Rule: HOST-12
    #[test] text_that_is_unterminated_or_not_utf8_is_mended,
    // Rule: HOST-12
    #[test] unknown_statuses_are_failures,
    // Rule: HOST-12
    #[test] null_handles_and_impossible_addresses_are_errors,

    // c/measures.c
    #[test] a_plugin_for_1_1_gives_its_measures,
    // Rule: HOST-14
    #[test] a_plugin_for_1_0_is_not_asked_for_what_came_later,
    // Rule: HOST-12
    #[test] impossible_measures_are_errors,

    // c/process.c
    // Rule: HOST-09
    #[test] at_exit_an_idle_platform_shuts_down_before_its_driver,
    // Rule: HOST-09
    #[test] exit_gives_queued_work_time_to_finish,
    // Rule: HOST-09
    #[test] exit_leaves_a_platform_whose_work_never_ends,
    // Rule: HOST-09
    #[test] exit_leaves_a_platform_whose_released_stream_never_drains,
    // Rule: HOST-09
    #[test] exit_leaves_a_platform_that_a_thread_is_calling,
    // Rule: HOST-09
    #[test] exit_may_come_from_inside_a_blocking_kernel,
    // Rule: HOST-09
    #[test] exit_may_come_from_inside_a_queued_kernel,
    // Rule: HOST-09
    #[test] exit_does_not_wait_for_a_thread_in_a_kernel_that_never_ends,
    // Rule: HOST-09
    #[test] exit_does_not_wait_for_a_queued_kernel_that_never_ends,
    #[test] a_driverless_platform_works_after_its_exit_handler,
    // Rule: HOST-10
    #[test] after_fork_only_a_driver_that_the_parent_started_is_refused,
    #[test] a_child_inherits_no_lock_from_another_thread,
    #[test] a_child_exits_or_shuts_down_whatever_other_threads_were_doing,
    #[test] a_driverless_plugin_that_was_being_called_works_in_a_child_after_a_new_init,
    #[test] a_child_does_not_wait_for_work_that_its_parent_queued,
    #[test] a_child_does_not_wait_for_a_subscriber_on_another_thread,
    // Rule: HOST-09
    #[test] a_shutdown_from_an_exit_handler_succeeds_under_a_kernel,

    // c/registry.c
    #[test] the_best_image_is_loaded_once_on_each_device,
    #[test] a_program_with_no_image_for_the_device_says_why,
    #[test] entries_are_matched_by_kind_and_size,
    #[test] the_next_program_answers_for_an_address_when_the_first_goes,
    // Rule: HOST-08
    #[test] constructors_offload_while_other_threads_do_the_same,

    // c/ranges.c
    #[test] a_plugins_extension_adds_and_withdraws_a_foreign_range,
    #[test] the_devices_address_of_host_memory_may_differ_and_ends_with_it,
    // Rule: HOST-12
    #[test] an_extension_with_a_null_slot_or_a_short_table_is_never_called,

    // c/shutdown.c
    #[test] the_last_shutdown_frees_nothing_under_a_call_that_stays,
    #[test] the_last_shutdown_fails_under_blocking_work,
    #[test] the_last_shutdown_fails_if_it_cannot_wait_for_queued_work,
    #[test] the_last_shutdown_fails_while_an_earlier_one_waits_for_work,
    #[test] the_last_shutdown_reports_a_device_whose_work_may_go_on,
    #[test] the_last_shutdown_is_not_put_off_by_a_thread_that_asks_for_devices,

    // c/unloading.c
    #[test] a_module_is_not_unloaded_under_queued_work,
    #[test] a_module_is_not_unloaded_under_work_on_a_released_stream,
    #[test] a_module_is_not_unloaded_under_a_copy_to_its_global,
    #[test] a_module_does_not_wait_for_later_work_on_its_stream,
    #[test] a_module_does_not_wait_for_an_event_that_its_stream_waits_for,
    #[test] steady_work_records_no_event_and_markers_are_reused,
    #[test] a_module_whose_work_cannot_be_followed_stays_loaded,
    #[test] a_blocking_launch_holds_only_its_own_module,

    // c/traced.c
    #[test] a_descriptor_that_the_program_has_closed_and_reused_is_left_alone,
    #[test] the_standard_descriptors_are_never_taken,
    #[test] work_goes_on_when_files_cannot_grow,
    #[test] descendants_start_after_their_parent_has_ended,

    // c/tools.c
    #[test] a_subscriber_hears_of_every_activity,
    #[test] a_late_subscriber_is_first_told_of_all_that_exists,
    #[test] a_subscriber_may_unsubscribe_from_its_callback,
}
