// Subscribers.

#include "host.h"

static char heard[256];
static tenon_subscriber *subscriber;

// Notes a letter for the kind, then + for a beginning, - for an end, and = for what existed.
static void note(void *context, const tenon_activity *activity) {
    size_t end = strlen(heard);
    CHECK(context == heard && IS(activity->plugin, "alpha") && activity->time != 0);
    heard[end] = "?PDSMAuhcfLw"[activity->kind];
    heard[end + 1] = "?+-="[activity->phase];
    heard[end + 2] = '\0';
    if (activity->kind == TENON_ACTIVITY_LAUNCH)
        CHECK(IS(activity->name, "kernel") && activity->launch->grid[0] == 1 && activity->module);
    if (activity->kind == TENON_ACTIVITY_DEVICE && activity->phase != TENON_PHASE_END)
        CHECK(activity->device == device_of("alpha"));
}

#define HEARD(expected) (IS(heard, expected) ? (void)(*heard = 0) : fail(__FILE__, __LINE__, heard))

CASE(a_subscriber_hears_of_every_activity) {
    char byte = 0;
    OK(tenon_subscribe, note, heard, &subscriber);
    init();
    objects them = objects_on(device_of("alpha"));
    HEARD("P+D+A+M+S+");
    tenon_launch_desc desc = one_thread(&them.memory, 8);
    OK(tenon_copy_to_device, them.device, them.stream, them.memory, &byte, 1);
    OK(tenon_copy_on_device, them.device, NULL, them.memory + 1, them.memory, 1);
    OK(tenon_fill, them.device, NULL, them.memory, 0, 1);
    OK(tenon_launch, them.kernel, them.stream, &desc);
    OK(tenon_copy_to_host, them.device, them.stream, &byte, them.memory, 1);
    OK(tenon_stream_sync, them.stream);
    HEARD("u+u-c+c-f+f-L+L-h+h-w+w-");
    release(them), shut_down();
    HEARD("S-M-A-D-P-");
    OK(tenon_unsubscribe, subscriber);
}

CASE(a_late_subscriber_is_first_told_of_all_that_exists) {
    init();
    objects them = objects_on(device_of("alpha"));
    OK(tenon_subscribe, note, heard, &subscriber);
    HEARD("P=D=S=M=A=");
    OK(tenon_unsubscribe, subscriber);
    FAILS(INVALID_HANDLE, "stale", tenon_unsubscribe, subscriber);
    OK(tenon_stream_sync, them.stream);
    HEARD("");
    OK(tenon_subscribe, note, heard, &subscriber);
    shut_down();
    HEARD("P=D=S=M=A=S-M-A-D-P-");
}

static void leave_at_once(void *count, const tenon_activity *activity) {
    (void)activity, ++*(int *)count;
    OK(tenon_unsubscribe, subscriber);
}

CASE(a_subscriber_may_unsubscribe_from_its_callback) {
    int count = 0;
    OK(tenon_subscribe, leave_at_once, &count, &subscriber);
    init(), objects_on(device_of("alpha")), shut_down();
    CHECK(count == 1);
}
