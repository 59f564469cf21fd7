// What the mock plugins need of the program that loads them.

#include <tenon/plugin.h>

#define MOCK_DEVICE_BIT (UINT64_C(1) << 63)

// Called at the end of each slot, whose main output is at `out`. The slot returns what this does.
tenon_status mock_hook(const char *plugin, const char *slot, void *out, tenon_error *error);
void *mock_allocate(uint64_t length);
