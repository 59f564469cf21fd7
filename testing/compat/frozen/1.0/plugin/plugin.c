// The manifest, which the host reads without running any code, and the one exported function.

#include "internal.h"

// The name, the plugin's version, the newest and the oldest ABI that it serves, and its formats.
TENON_MANIFEST("frozen", "0.1.0", 1.0, 1.0, TENON_FORMATS("cpu-grid"));

#define FILL(slot) .slot = plugin_##slot,
static const tenon_plugin table = {SLOTS(FILL)};

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    return tenon_answer(&tenon_manifest, &table, host, plugin);
}
