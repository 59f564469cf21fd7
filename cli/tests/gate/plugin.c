// A plugin whose note the tests overwrite, and whose behaviour the environment chooses.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include <tenon/plugin.h>

// Room for any note. The tests find it by its text, and zeroes are empty notes.
__attribute__((used, section(".note.tenon"), aligned(4))) static const struct {
    uint32_t owner_size, text_size, type;
    char owner[8], text[20000];
} note = {6, 20000, 1, "Tenon", "NOTES GO HERE"};

__attribute__((constructor)) static void leave_a_trace(void) {
    const char *path = getenv("TRACE");
    if (path)
        fclose(fopen(path, "w"));
}

static int told_to(const char *what) {
    const char *fault = getenv("FAULT");
    return fault && strcmp(fault, what) == 0;
}

#ifdef DEPENDENT
extern int helper(void);
int uses_helper(void) { return helper(); }
#endif

static tenon_status init(const tenon_services *services, uint32_t flags, tenon_instance **instance,
                         tenon_error *error) {
    (void)services;
    puts("noise from the driver");
    if (told_to("crash"))
        *(volatile int *)(uintptr_t)flags = 1;
    if (told_to("exit"))
        exit(0);
    while (told_to("hang"))
        pause();
    if (told_to("no-driver"))
        return tenon_fail(error, TENON_NO_DRIVER, "libacme.so.1 is not \033[2Jinstalled");
    *instance = (tenon_instance *)&note;
    return TENON_OK;
}

static tenon_status platform_info(tenon_instance *instance, tenon_platform_info *out,
                                  tenon_error *error) {
    tenon_platform_info info = {.driver = "acme driver 7"};
    (void)instance;
    return tenon_write_platform_info(out, &info, error);
}

static tenon_status device_count(tenon_instance *instance, uint32_t *count, tenon_error *error) {
    (void)instance, (void)error;
    *count = told_to("absurd-count") ? 0xffffffffu : 2;
    return TENON_OK;
}

static tenon_status device_info(tenon_instance *instance, uint32_t index, tenon_device_info *out,
                                tenon_error *error) {
    tenon_device_info info = {.kind = TENON_DEVICE_GPU, .memory_size = 3ull << 30,
                              .compute_units = 5, .architecture = "acme9"};
    (void)instance;
    snprintf(info.name, sizeof info.name, "Acme %u", (unsigned)index);
    if (told_to("bad-text"))
        memset(info.name, 0xff, sizeof info.name);
    return tenon_write_device_info(out, &info, error);
}

static tenon_status succeed(void) { return TENON_OK; }

#ifndef ENTRY
#define ENTRY tenon_plugin_register
#endif

tenon_status ENTRY(const tenon_host *host, tenon_plugin *plugin) {
    static const tenon_identity identity = {"acme", "2.3.0", "1.0", "1.0"};
    tenon_status (*const filler)(void) = succeed;
    tenon_plugin table = {0};
    for (size_t at = offsetof(tenon_plugin, init); at < sizeof table; at += sizeof filler)
        memcpy((char *)&table + at, &filler, sizeof filler);
    table.init = init;
    table.platform_info = platform_info;
    table.device_count = told_to("null-slot") ? NULL : device_count;
    table.device_info = device_info;
    return tenon_answer(&identity, &table, host, plugin);
}
