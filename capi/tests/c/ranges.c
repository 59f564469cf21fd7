// Ranges that the runtime learns of through extensions.

#include "host.h"

// The mock's device sees host memory at this distance.
#define SHIFT MOCK_DEVICE_BIT

static tenon_status pin(tenon_device *d, void *start, uint64_t length, uint32_t flags, tenon_error *e) {
    return (void)d, (void)start, (void)length, (void)flags, (void)e, TENON_OK;
}

static tenon_status unpin(tenon_device *d, void *start, tenon_error *e) {
    return (void)d, (void)start, (void)e, TENON_OK;
}

static tenon_status locate(tenon_device *d, const void *host, uint64_t *address, tenon_error *e) {
    return (void)d, (void)e, *address = (uintptr_t)host + SHIFT, TENON_OK;
}

static tenon_host_memory host_memory = {sizeof host_memory, 0, pin, unpin, locate};

static tenon_status offer(const char *plugin, const char *slot, void *out, tenon_error *error) {
    (void)error;
    if (IS(slot, "device_info") && IS(plugin, "alpha"))
        ((tenon_device_info *)out)->capabilities |= TENON_CAP_FOREIGN_RANGES;
    if (IS(slot, "other_extension") && IS(((mock_extension *)out)->name, TENON_HOST_MEMORY))
        ((mock_extension *)out)->table = &host_memory;
    return TENON_OK;
}

static void expect_usable(objects them, uint64_t address, bool usable) {
    tenon_launch_desc desc = one_thread(&address, sizeof address);
    tenon_status expected = usable ? TENON_OK : TENON_INVALID_ARGUMENT;
    CHECK(tenon_launch(them.kernel, NULL, &desc, NULL) == expected);
    CHECK(tenon_fill(them.device, them.stream, address, 0, 8, NULL) == expected);
    CHECK(tenon_copy_on_device(them.device, NULL, them.memory, address, 8, NULL) == expected);
}

CASE(a_plugins_extension_adds_and_withdraws_a_foreign_range) {
    const tenon_services *services;
    void *own;
    hook = offer, init();
    objects them = objects_on(device_of("alpha"));
    OK(tenon_device_extension, them.device, MOCK_SERVICES, (const void **)&services, &own);
    const tenon_foreign_ranges *host = services->get_extension(services->context, TENON_FOREIGN_RANGES);
    CHECK(host && !services->get_extension(services->context, "foreign-ranges/2"));

    expect_usable(them, 0x1008, false);
    OK(host->range_add, services->context, own, 0x1000, 16);
    expect_usable(them, 0x1008, true);
    FAILS(INVALID_ARGUMENT, "overrun", tenon_fill, them.device, NULL, 0x1008, 0, 9);
    FAILS(INVALID_HANDLE, "no live allocation", tenon_memory_free, them.device, 0x1000);
    FAILS(INVALID_ARGUMENT, "a foreign range", host->range_add, services->context, own, 0xfff, 2);
    FAILS(INVALID_ARGUMENT, "device memory", host->range_add, services->context, own, them.memory + 63, 2);
    FAILS(INVALID_ARGUMENT, "no range", host->range_add, services->context, own, UINT64_MAX, 2);
    FAILS(INVALID_ARGUMENT, "no open device", host->range_add, services->context, NULL, 0x2000, 2);
    FAILS(INVALID_ARGUMENT, "no foreign range", host->range_remove, services->context, own, them.memory);
    FAILS(INVALID_HANDLE, "no foreign range", tenon_foreign_range_remove, them.device, 0x1001);
    OK(host->range_remove, services->context, own, 0x1000);
    expect_usable(them, 0x1008, false);

    OK(tenon_device_extension, device_of("beta"), MOCK_SERVICES, (const void **)&services, &own);
    FAILS(UNSUPPORTED, "beta", host->range_add, services->context, own, 0x1000, 16);
    shut_down();
}

CASE(the_devices_address_of_host_memory_may_differ_and_ends_with_it) {
    static char page[64];
    uint64_t address, pinned;
    hook = offer, init();
    objects them = objects_on(device_of("alpha"));
    OK(tenon_host_register, them.device, page, sizeof page, 0);
    OK(tenon_host_device_address, them.device, page + 8, &address);
    CHECK(address == (uintptr_t)page + 8 + SHIFT);
    expect_usable(them, address, true), expect_usable(them, (uintptr_t)page + 8, false);
    FAILS(INVALID_ARGUMENT, "overlap", tenon_copy_to_device, them.device, NULL, address, page + 9, 2);
    OK(tenon_copy_to_device, them.device, NULL, address, page + 10, 2);
    OK(tenon_host_unregister, them.device, page);
    expect_usable(them, address, false);

    OK(tenon_memory_alloc, them.device, TENON_MEMORY_PINNED, 64, 0, &pinned);
    OK(tenon_host_device_address, them.device, (void *)(uintptr_t)pinned, &address);
    expect_usable(them, address, true);
    OK(tenon_memory_free, them.device, pinned);
    expect_usable(them, address, false);
    shut_down();
}

CASE(an_extension_with_a_null_slot_or_a_short_table_is_never_called) {
    static char page[64];
    hook = offer, init();
    host_memory.host_unregister = NULL;
    FAILS(FAILED, "lacks host_unregister", tenon_host_register, device_of("alpha"), page, 1, 0);
    host_memory.size = 8;
    FAILS(FAILED, "too short", tenon_host_register, device_of("alpha"), page, 1, 0);
    shut_down();
}
