// What a profiler is told of the new calls, and the plugin's description that has grown.

#include "cases.h"

static tenon_activity last[32];
static char labels[32][16];

static void note(void *context, const tenon_activity *activity) {
    (void)context;
    CHECK(activity->size == sizeof *activity && activity->kind < 32);
    last[activity->kind] = *activity;
    snprintf(labels[activity->kind], sizeof *labels, "%s", activity->label);
}

static void nothing(void *data) { (void)data; }

void activities(tenon_stream *stream) {
    static char bytes[8];
    uint64_t here = allocate(device, TENON_MEMORY_DEVICE, 8);
    uint64_t there = allocate(peer, TENON_MEMORY_DEVICE, 8);
    tenon_subscriber *subscriber;
    tenon_event *event;
    OK(tenon_event_create, device, 0, &event);
    CHECK(tenon_subscriber_count() == 0);
    OK(tenon_subscribe, note, NULL, &subscriber);
    CHECK(tenon_subscriber_count() == 1);

    tenon_label_set("a.c:12");
    OK(tenon_copy_peer, stream, device, here, peer, there, 8);
    tenon_label_set(NULL);
    OK(tenon_stream_callback, stream, nothing, NULL);
    OK(tenon_event_record, event, stream);
    OK(tenon_stream_wait_event, stream, event);
    OK(tenon_host_register, device, bytes, sizeof bytes, 0);
    finish(stream);
    OK(tenon_unsubscribe, subscriber);
    CHECK(tenon_subscriber_count() == 0);

    tenon_activity *it = &last[TENON_ACTIVITY_COPY_PEER];
    CHECK(it->device == device && it->peer == peer && it->to == here && it->from == there);
    CHECK(strcmp(labels[TENON_ACTIVITY_COPY_PEER], "a.c:12") == 0);
    CHECK(last[TENON_ACTIVITY_CALLBACK].stream == stream && !*labels[TENON_ACTIVITY_CALLBACK]);
    CHECK(last[TENON_ACTIVITY_EVENT_RECORD].event == event);
    CHECK(last[TENON_ACTIVITY_EVENT_WAIT].event == event);
    it = &last[TENON_ACTIVITY_REGISTRATION];
    CHECK(it->phase == TENON_PHASE_BEGIN && it->to == (uintptr_t)bytes && it->length == 8);
    // The rest is left to the shutdown.
}

void plugin_info_of_either_size(void) {
    // The folder of TENON_PLUGIN_PATH comes first.
    tenon_plugin_info info = {.size = offsetof(tenon_plugin_info, formats), .formats = "untouched"};
    OK(tenon_plugin_describe, 0, &info);
    CHECK(info.size == offsetof(tenon_plugin_info, formats) && strcmp(info.name, "frozen") == 0);
    CHECK(strcmp(info.formats, "untouched") == 0);
    info.size = sizeof info;
    OK(tenon_plugin_describe, 0, &info);
    CHECK(info.size == sizeof info && strcmp(info.formats, "cpu-grid") == 0);
}
