// Pattern fills, strided and peer copies, and callbacks.

#include "cases.h"

enum { SIZE = 4096 };

void pattern_fills(tenon_stream *stream) {
    uint64_t memory = allocate(device, TENON_MEMORY_DEVICE, SIZE);
    const uint64_t lengths[] = {1, 2, 3, 4, 8, 17, 1000};
    uint8_t pattern[1000], seen[SIZE];
    for (size_t each = 0; each < sizeof lengths / sizeof *lengths; each++) {
        uint64_t unit = lengths[each], length = (SIZE - 2) / unit * unit;
        for (uint64_t i = 0; i < unit; i++)
            pattern[i] = (uint8_t)(i % 200 + 1);
        OK(tenon_fill, device, stream, memory, 255, SIZE);
        OK(tenon_fill_pattern, device, stream, memory + 1, pattern, unit, length);
        memset(pattern, 0, sizeof pattern); // It has been captured.
        OK(tenon_copy_to_host, device, stream, seen, memory, SIZE);
        finish(stream);
        for (uint64_t i = 0; i < SIZE; i++)
            CHECK(seen[i] == (i == 0 || i > length ? 255 : (i - 1) % unit % 200 + 1));
    }
    OK(tenon_fill_pattern, device, stream, memory, pattern, 3, 0);
    GIVES(INVALID_ARGUMENT, tenon_fill_pattern, device, stream, memory, pattern, 3, 10);
    GIVES(INVALID_ARGUMENT, tenon_fill_pattern, device, stream, memory, pattern, 0, 10);
    GIVES(INVALID_ARGUMENT, tenon_fill_pattern, device, stream, memory, NULL, 2, 10);
    GIVES(INVALID_ARGUMENT, tenon_fill_pattern, device, stream, memory, pattern, UINT64_MAX, 10);
    GIVES(INVALID_ARGUMENT, tenon_fill_pattern, device, stream, memory + 2, pattern, 4, SIZE);
    OK(tenon_memory_free, device, memory);
}

// 3 slices of 4 rows of 5 bytes. No slice's pitch but the dense one is a multiple of its row's.
static tenon_strided_desc box(uint32_t direction, uint64_t to, uint64_t to_row, uint64_t from,
                              uint64_t from_row) {
    return (tenon_strided_desc){.size = sizeof(tenon_strided_desc),
                                .direction = direction,
                                .to = to,
                                .from = from,
                                .extent = {5, 4, 3},
                                .to_pitch = {to_row, to_row == 5 ? 20 : 4 * to_row + 3},
                                .from_pitch = {from_row, from_row == 5 ? 20 : 4 * from_row + 3}};
}

void strided_copies(tenon_stream *stream) {
    uint64_t a = allocate(device, TENON_MEMORY_DEVICE, 256), b = a + 128;
    uint8_t dense[60], back[60] = {0}, seen[128];
    for (int i = 0; i < 60; i++)
        dense[i] = (uint8_t)(i + 1);
    OK(tenon_fill, device, stream, a, 0, 256);
    tenon_strided_desc steps[] = {box(TENON_COPY_TO_DEVICE, a, 7, (uintptr_t)dense, 5),
                                  box(TENON_COPY_ON_DEVICE, b, 9, a, 7),
                                  box(TENON_COPY_TO_HOST, (uintptr_t)back, 5, b, 9)};
    for (int i = 0; i < 3; i++)
        OK(tenon_copy_strided, device, stream, &steps[i]);
    OK(tenon_copy_to_host, device, stream, seen, b, sizeof seen);
    finish(stream);
    CHECK(memcmp(dense, back, sizeof back) == 0);
    for (int i = 0; i < 128; i++) {
        int slice = i / 39, row = i % 39 / 9, byte = i % 39 % 9;
        CHECK(seen[i] == (slice < 3 && row < 4 && byte < 5 ? slice * 20 + row * 5 + byte + 1 : 0));
    }

    tenon_strided_desc one_row = box(TENON_COPY_TO_DEVICE, a, 0, (uintptr_t)dense, 0);
    one_row.extent[1] = one_row.extent[2] = 1;
    OK(tenon_copy_strided, device, stream, &one_row);
    finish(stream);

    tenon_strided_desc bad[] = {box(TENON_COPY_ON_DEVICE, b + 100, 9, a, 7),
                                box(TENON_COPY_ON_DEVICE, b, 4, a, 7),
                                box(TENON_COPY_ON_DEVICE, a + 1, 7, a, 7),
                                box(TENON_COPY_ON_DEVICE, b, UINT64_MAX / 2, a, 7),
                                box(TENON_COPY_TO_HOST, 0, 5, a, 7),
                                {.size = 4}};
    for (size_t i = 0; i < sizeof bad / sizeof *bad; i++)
        GIVES(INVALID_ARGUMENT, tenon_copy_strided, device, stream, &bad[i]);
    GIVES(INVALID_ARGUMENT, tenon_copy_strided, device, stream, NULL);
    steps[1].direction = 9;
    GIVES(UNSUPPORTED, tenon_copy_strided, device, stream, &steps[1]);
    OK(tenon_memory_free, device, a);
}

void peer_copies(tenon_stream *stream) {
    uint64_t here = allocate(device, TENON_MEMORY_DEVICE, 2 * SIZE);
    uint64_t there = allocate(peer, TENON_MEMORY_DEVICE, SIZE);
    uint8_t seen[2 * SIZE];
    // The stream is the source's, and then the destination's.
    OK(tenon_fill, device, stream, here, 7, SIZE);
    OK(tenon_copy_peer, stream, peer, there, device, here, SIZE);
    OK(tenon_fill, device, stream, here, 0, 2 * SIZE);
    OK(tenon_copy_peer, stream, device, here + 1, peer, there, SIZE - 1);
    OK(tenon_copy_peer, stream, device, here + SIZE, device, here, SIZE);
    OK(tenon_copy_to_host, device, stream, seen, here, sizeof seen);
    finish(stream);
    for (int i = 0; i < 2 * SIZE; i++)
        CHECK(seen[i] == (i % SIZE ? 7 : 0));

    GIVES(INVALID_ARGUMENT, tenon_copy_peer, stream, peer, there + 1, device, here, SIZE);
    GIVES(INVALID_ARGUMENT, tenon_copy_peer, stream, device, here, peer, there, SIZE + 1);
    GIVES(INVALID_HANDLE, tenon_copy_peer, stream, NULL, there, device, here, SIZE);
    OK(tenon_memory_free, device, here);
    OK(tenon_memory_free, peer, there);
}

static void add_one(void *byte) { ++*(uint8_t *)byte; }

static void call_back_in(void *stream) {
    GIVES(UNSUPPORTED, tenon_stream_sync, stream);
    CHECK(tenon_shutdown(&error) == TENON_UNSUPPORTED);
}

void callbacks(tenon_stream *stream) {
    uint64_t memory = allocate(device, TENON_MEMORY_DEVICE, 1);
    uint8_t *pinned = (uint8_t *)allocate(device, TENON_MEMORY_PINNED, 1), seen;
    OK(tenon_fill, device, stream, memory, 40, 1);
    for (int i = 0; i < 2; i++) {
        OK(tenon_copy_to_host, device, stream, pinned, memory, 1);
        OK(tenon_stream_callback, stream, add_one, pinned);
        OK(tenon_copy_to_device, device, stream, memory, pinned, 1);
    }
    OK(tenon_stream_callback, stream, call_back_in, stream);
    finish(stream);
    CHECK(strstr(error.message, "callback"));
    OK(tenon_copy_to_host, device, NULL, &seen, memory, 1);
    CHECK(seen == 42);

    GIVES(INVALID_ARGUMENT, tenon_stream_callback, stream, NULL, NULL);
    GIVES(INVALID_HANDLE, tenon_stream_callback, NULL, add_one, pinned);
    CHECK(*pinned == 42);
    OK(tenon_memory_free, device, memory);
    OK(tenon_memory_free, device, (uintptr_t)pinned);
}
