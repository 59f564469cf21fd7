/* A plugin that is only ever gated. The benchmark writes a number over the name's zeros. */

#include <tenon/plugin.h>

TENON_MANIFEST("gated-0000", "1.0.0", 1.0, 1.0, TENON_FORMATS("ptx", "cubin"));

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    (void)host, (void)plugin;
    return TENON_VERSION_MISMATCH;
}
