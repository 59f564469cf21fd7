// program PLUGIN PEER_PLUGIN: runs every case, and prints the extensions that the plugin offers.

#include "cases.h"

tenon_device *device, *peer;
static char message[1024];
tenon_error error = {sizeof error, sizeof message, message, 0};

void expect(const char *file, int line, bool holds, const char *what) {
    if (holds)
        return;
    fprintf(stderr, "%s:%d: %s\nthe last error: %s\n", file, line, what, message);
    _Exit(1);
}

bool offers(const char *extension) {
    uint32_t offered = 2;
    OK(tenon_device_has_extension, device, extension, &offered);
    CHECK(offered <= 1);
    return offered;
}

uint64_t allocate(tenon_device *owner, uint32_t kind, uint64_t length) {
    uint64_t address;
    OK(tenon_memory_alloc, owner, kind, length, 0, &address);
    return address;
}

void finish(tenon_stream *stream) {
    if (stream)
        OK(tenon_stream_sync, stream);
}

int main(int argc, char **argv) {
    tenon_device *peers[16];
    uint32_t count;
    CHECK(argc == 3 && TENON_INIT(&error) == TENON_OK);
    OK(tenon_devices, argv[1], &device, 1, &count);
    OK(tenon_devices, argv[2], peers, 16, &count);
    peer = peers[count - 1];
    CHECK(peer != device);

    const char *extensions[] = {TENON_HOST_MEMORY,    TENON_PEER_COPY,    TENON_HOST_CALLBACK,
                                TENON_MANAGED_MEMORY, TENON_STRIDED_COPY, TENON_PATTERN_FILL,
                                TENON_DEVICE_LIMITS,  "nobody.has-this/1"};
    printf("offered:");
    for (size_t i = 0; i < sizeof extensions / sizeof *extensions; i++)
        if (offers(extensions[i]))
            printf(" %s", extensions[i]);
    printf("\n");
    GIVES(INVALID_ARGUMENT, tenon_device_has_extension, device, NULL, &count);
    GIVES(INVALID_ARGUMENT, tenon_device_has_extension, device, TENON_PEER_COPY, NULL);

    tenon_stream *streams[2] = {NULL};
    OK(tenon_stream_acquire, device, 0, &streams[1]);
    for (int i = 0; i < 2; i++) {
        pattern_fills(streams[i]);
        strided_copies(streams[i]);
        peer_copies(streams[i]);
    }
    callbacks(streams[1]);
    registered_memory();
    managed_memory();
    foreign_ranges();
    limits();
    activities(streams[1]);
    plugin_info_of_either_size();
    OK(tenon_stream_release, streams[1]);
    CHECK(tenon_shutdown(&error) == TENON_OK);
    return 0;
}
