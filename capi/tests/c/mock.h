// What the mock plugins need of the program that loads them.

#include <tenon/plugin.h>

#define MOCK_DEVICE_BIT (UINT64_C(1) << 63)

// An extension whose table is the `tenon_services` that the mock was given.
#define MOCK_SERVICES "mock-services/1"

// The output of the slot "other_extension".
typedef struct mock_extension {
    const char *name;
    const void *table;
} mock_extension;

// Called at the end of each slot, whose main output is at `out`. The slot returns what this does.
tenon_status mock_hook(const char *plugin, const char *slot, void *out, tenon_error *error);
void *mock_allocate(uint64_t length);
