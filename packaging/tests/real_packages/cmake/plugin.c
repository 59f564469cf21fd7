#include <tenon/plugin.h>

TENON_MANIFEST("acme", "1.0.0", 1.0, 1.0, TENON_FORMATS("ptx"));

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    static const tenon_plugin table;
    return tenon_answer(&tenon_manifest, &table, host, plugin);
}
