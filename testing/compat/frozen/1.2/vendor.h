// The extension of plugin.c's own, with which it tells the host of memory.

#include <tenon/plugin.h>

#define FROZEN_RANGES "frozen.ranges/1"

typedef struct {
    uint32_t size, reserved;
    tenon_status (*adopt)(tenon_device *device, uint64_t address, uint64_t length,
                          tenon_error *error);
    tenon_status (*withdraw)(tenon_device *device, uint64_t address, tenon_error *error);
} frozen_ranges;
