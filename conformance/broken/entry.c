// The manifest and the handshake.

#include <dlfcn.h>
#include <fcntl.h>
#include <fenv.h>

#include "broken.h"

#ifndef BROKEN_ABI
#define BROKEN_ABI 1.2
#endif
TENON_MANIFEST("broken", "1.0.0", BROKEN_ABI, 1.0, TENON_FORMATS("cpu-grid"));

static char own_name[128];

bool is_called(const char *name) { return strcmp(own_name, name) == 0; }

static void *idle(void *unused) {
    pause();
    return unused;
}

__attribute__((constructor)) static void on_load(void) {
    Dl_info self;
    pthread_t thread;
    if (dladdr(own_name, &self))
        sscanf(basename(self.dli_fname), "%127[^.]", own_name);
    if (FAULT("load.starts-nothing", "starts-a-thread-on-load"))
        pthread_create(&thread, NULL, idle, NULL);
    if (FAULT("load.keeps-host-state", "rounds-towards-zero"))
        fesetround(FE_TOWARDZERO);
}

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
#define FILL_IN(slot) .slot = slot_##slot,
    tenon_plugin table = {TENON_SLOTS_1_1(FILL_IN)};
    tenon_identity identity = tenon_manifest;
    tenon_host offer = *host;
    static int registrations;

    add_abi_1_2(&table);
    if (FAULT("load.starts-nothing", "opens-its-device-to-register") &&
        open("/dev/zero", O_RDONLY) < 0)
        return TENON_NO_DEVICE;
    if (FAULT("load.handshake-matches-manifest", "states-a-stale-version"))
        identity.version = "0.9.0";
    if (FAULT("ver.serves-every-minor", "demands-its-own-minor") && host->abi_minor != 1)
        return TENON_VERSION_MISMATCH;
    if (FAULT("ver.refuses-other-hosts", "ignores-the-major"))
        offer.abi_major = TENON_ABI_MAJOR;
    if (FAULT("ver.same-answer-twice", "registers-only-once") && registrations++)
        return TENON_FAILED;
    if (FAULT("ver.every-slot-works", "leaves-a-slot-null"))
        table.event_query = NULL;
    if (FAULT("ver.every-slot-works", "claims-1-1-without-its-slots"))
        table.kernel_info = NULL;
    return tenon_answer(&identity, &table, &offer, plugin);
}
