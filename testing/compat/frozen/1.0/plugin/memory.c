// Allocations, copies and fills. Both kinds of memory are the host's own. The host has checked
// every range, but a length of 0 may come with any address (MEM-01).

#include <inttypes.h>

#include "internal.h"

// An allocation's `object` lies just before it. For memory that the host cannot touch, keep the
// objects apart and find them by address, as with `tsearch`.
#define HEADER (2 * ALIGNMENT)
_Static_assert(sizeof(object) <= HEADER, "no room for the object");

static void *pointer(uint64_t address) {
    return (void *)(uintptr_t)address;
}

static tenon_status check_kind(uint32_t kind, tenon_error *error) {
    if (kind != TENON_MEMORY_DEVICE && kind != TENON_MEMORY_PINNED)
        return tenon_fail(error, TENON_UNSUPPORTED, "unknown memory kind %u", kind);
    return TENON_OK;
}

tenon_status plugin_memory_alloc(tenon_device *device, uint32_t kind, uint64_t length,
                                 uint32_t flags, uint64_t *address, tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    TENON_TRY(check_kind(kind, error));
    *address = 0;
    if (length == 0)
        return TENON_OK;
    void *block = length <= device->instance->memory_size ? malloc(HEADER + length) : NULL;
    if (!block)
        return tenon_fail(error, TENON_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes", length);
    device_own(device, block, free);
    *address = (uintptr_t)block + HEADER;
    return TENON_OK;
}

tenon_status plugin_memory_free(tenon_device *device, uint32_t kind, uint64_t address,
                                tenon_error *error) {
    TENON_TRY(check_kind(kind, error));
    return address ? device_drop(device, pointer(address - HEADER)) : TENON_OK;
}

static tenon_status copy(void *to, const void *from, uint64_t length) {
    if (length > 0)
        memcpy(to, from, length);
    return TENON_OK;
}

tenon_status plugin_copy_to_device(tenon_device *device, tenon_stream *stream, uint64_t to,
                                   const void *from, uint64_t length, tenon_error *error) {
    return copy(pointer(to), from, length);
}

tenon_status plugin_copy_to_host(tenon_device *device, tenon_stream *stream, void *to,
                                 uint64_t from, uint64_t length, tenon_error *error) {
    return copy(to, pointer(from), length);
}

tenon_status plugin_copy_on_device(tenon_device *device, tenon_stream *stream, uint64_t to,
                                   uint64_t from, uint64_t length, tenon_error *error) {
    return copy(pointer(to), pointer(from), length);
}

tenon_status plugin_fill(tenon_device *device, tenon_stream *stream, uint64_t to, uint8_t value,
                         uint64_t length, tenon_error *error) {
    if (length > 0)
        memset(pointer(to), value, length);
    return TENON_OK;
}
