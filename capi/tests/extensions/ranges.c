// Registered, managed and foreign memory, and limits.

#include "cases.h"

static bool has(uint64_t capability) {
    tenon_device_info info = {.size = sizeof info};
    OK(tenon_device_describe, device, &info);
    return info.capabilities & capability;
}

static void expect_range(uint64_t address, uint32_t kind, uint64_t start, uint64_t length) {
    uint32_t its_kind;
    uint64_t its_start, its_length;
    OK(tenon_memory_find, device, address, &its_kind, &its_start, &its_length);
    CHECK(its_kind == kind && its_start == start && its_length == length);
}

void registered_memory(void) {
    static uint8_t bytes[300];
    uint8_t *start = bytes + 101;
    uint64_t memory = allocate(device, TENON_MEMORY_DEVICE, 200), first, later;
    OK(tenon_host_register, device, start, 100, 0);
    expect_range((uintptr_t)start + 99, TENON_MEMORY_REGISTERED, (uintptr_t)start, 100);
    OK(tenon_fill, device, NULL, memory, 9, 200);
    OK(tenon_copy_to_host, device, NULL, start, memory, 100);
    CHECK(start[-1] == 0 && start[0] == 9 && start[99] == 9 && start[100] == 0);

    if (offers(TENON_HOST_MEMORY) || has(TENON_CAP_HOST_POINTERS)) {
        OK(tenon_host_device_address, device, start, &first);
        OK(tenon_host_device_address, device, start + 50, &later);
        CHECK(later == first + 50);
    } else {
        GIVES(UNSUPPORTED, tenon_host_device_address, device, start, &first);
    }
    GIVES(INVALID_ARGUMENT, tenon_host_device_address, device, start, NULL);
    CHECK(tenon_host_device_address(device, bytes, &first, &error) != TENON_OK);

    GIVES(INVALID_ARGUMENT, tenon_host_register, device, start, 100, 0);
    GIVES(INVALID_ARGUMENT, tenon_host_register, device, start - 1, 2, 0);
    GIVES(INVALID_ARGUMENT, tenon_host_register, device, start + 99, 2, 0);
    GIVES(INVALID_ARGUMENT, tenon_host_register, device, bytes, 0, 0);
    GIVES(INVALID_ARGUMENT, tenon_host_register, device, start + 100, UINT64_MAX, 0);
    GIVES(INVALID_ARGUMENT, tenon_host_register, device, NULL, 1, 0);
    GIVES(UNSUPPORTED, tenon_host_register, device, bytes, 1, 1);
    // A neighbour on the same page, and the same range on another device.
    OK(tenon_host_register, device, start + 100, 10, 0);
    OK(tenon_host_register, peer, start, 100, 0);
    OK(tenon_host_unregister, peer, start);
    OK(tenon_host_unregister, device, start + 100);

    GIVES(INVALID_HANDLE, tenon_memory_free, device, (uintptr_t)start);
    GIVES(INVALID_HANDLE, tenon_host_unregister, device, start + 1);
    OK(tenon_host_unregister, device, start);
    GIVES(INVALID_HANDLE, tenon_host_unregister, device, start);
    OK(tenon_memory_free, device, memory);
}

void managed_memory(void) {
    uint64_t address;
    if (!offers(TENON_MANAGED_MEMORY)) {
        GIVES(UNSUPPORTED, tenon_memory_alloc, device, TENON_MEMORY_MANAGED, 8, 0, &address);
        return;
    }
    address = allocate(device, TENON_MEMORY_MANAGED, 8);
    expect_range(address + 7, TENON_MEMORY_MANAGED, address, 8);
    char *text = strcpy((char *)address, "ab");
    OK(tenon_copy_on_device, device, NULL, address + 2, address, 2);
    OK(tenon_fill_pattern, device, NULL, address + 4, "cd", 2, 4);
    CHECK(memcmp(text, "ababcdcd", 8) == 0);
    GIVES(INVALID_ARGUMENT, tenon_host_register, device, text, 8, 0);
    OK(tenon_memory_free, device, address);
}

void foreign_ranges(void) {
    static uint8_t bytes[16];
    uint64_t address = (uintptr_t)bytes;
    if (!has(TENON_CAP_FOREIGN_RANGES)) {
        GIVES(UNSUPPORTED, tenon_foreign_range_add, device, address, 16);
        return;
    }
    GIVES(INVALID_ARGUMENT, tenon_fill, device, NULL, address, 5, 16);
    OK(tenon_foreign_range_add, device, address, 16);
    expect_range(address + 15, TENON_MEMORY_FOREIGN, address, 16);
    // On any other device the range is only a number, which no work may use.
    if (has(TENON_CAP_HOST_POINTERS)) {
        OK(tenon_fill, device, NULL, address, 5, 16);
        CHECK(bytes[15] == 5);
    }
    GIVES(INVALID_ARGUMENT, tenon_fill, device, NULL, address + 1, 5, 16);
    GIVES(INVALID_ARGUMENT, tenon_foreign_range_add, device, address + 15, 1);
    GIVES(INVALID_ARGUMENT, tenon_foreign_range_add, device, 0, 1);
    GIVES(INVALID_ARGUMENT, tenon_foreign_range_add, device, address + 16, 0);
    GIVES(INVALID_HANDLE, tenon_memory_free, device, address);
    OK(tenon_foreign_range_remove, device, address);
    GIVES(INVALID_HANDLE, tenon_foreign_range_remove, device, address);
    GIVES(INVALID_ARGUMENT, tenon_fill, device, NULL, address, 5, 16);
}

void limits(void) {
    uint64_t before, after;
    GIVES(INVALID_ARGUMENT, tenon_device_limit_get, device, TENON_LIMIT_STACK_SIZE, NULL);
    GIVES(UNSUPPORTED, tenon_device_limit_get, device, 99, &before);
    if (!offers(TENON_DEVICE_LIMITS)) {
        GIVES(UNSUPPORTED, tenon_device_limit_get, device, TENON_LIMIT_STACK_SIZE, &before);
        GIVES(UNSUPPORTED, tenon_device_limit_set, device, TENON_LIMIT_STACK_SIZE, 4096);
        return;
    }
    OK(tenon_device_limit_get, device, TENON_LIMIT_STACK_SIZE, &before);
    OK(tenon_device_limit_set, device, TENON_LIMIT_STACK_SIZE, 2 * before);
    OK(tenon_device_limit_get, device, TENON_LIMIT_STACK_SIZE, &after);
    CHECK(after >= 2 * before);
}
