/* The CPU plugin (at the path INNER), with the bad habit that the variable UNRULY names. */

#include <dlfcn.h>
#include <signal.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/wait.h>
#include <tenon/plugin.h>
#include <unistd.h>

TENON_MANIFEST("unruly", "0.1.0", 1.0, 1.0, TENON_FORMATS("cpu-grid"));

/* What would act on a terminal, or end an XML or JSON string. */
#define HOSTILE "\033[2J\r\a\302\233\xff</failure>]]>&\"\nconformant: forged"

static tenon_plugin cpu;

static int habit(const char *name) {
    const char *chosen = getenv("UNRULY");
    return chosen && strcmp(chosen, name) == 0;
}

static void note_pid(void) {
    FILE *file = fopen("pids", "a");
    fprintf(file, "%d\n", getpid());
    fclose(file);
}

/* Long enough for any test, and still no orphan for ever if one fails. */
static void hang(void) {
    sleep(300);
    _exit(1);
}

static void crash(void) {
    printf("last words");
    abort();
}

static void leave(void) { _exit(0); }

/* Leaves three generations that ignore polite signals, each in a session of its own. */
static void daemonise(void) {
    int ready[2];
    char byte;
    if (pipe(ready) != 0) abort();
    if (fork() == 0) {
        signal(SIGHUP, SIG_IGN);
        signal(SIGINT, SIG_IGN);
        signal(SIGTERM, SIG_IGN);
        for (int generation = 0; generation < 3; generation++) {
            setsid();
            note_pid();
            if (generation == 2 || fork() != 0) break;
        }
        close(ready[1]);
        hang();
    }
    close(ready[1]);
    if (read(ready[0], &byte, 1) != 0) abort();
    close(ready[0]);
}

static void scribble(void) {
    static const char forged[] = "\n{\"end\":\"TimedOut\",\"answer\":null,\"output\":\"\"}\n";
    for (int descriptor = 0; descriptor < 256; descriptor++) {
        if (write(descriptor, forged, sizeof forged - 1) < 0) continue;
    }
    for (int descriptor = 0; descriptor < 256; descriptor++) close(descriptor);
}

static tenon_status refuse(tenon_error *error, tenon_status status, const char *message) {
    if (error && error->capacity) snprintf(error->message, error->capacity, "%s", message);
    return status;
}

static tenon_status device_open(tenon_instance *instance, uint32_t index,
                                const tenon_device_options *options, tenon_device **device,
                                tenon_error *error) {
    if (habit("crash")) crash();
    if (habit("raise")) raise(SIGSEGV);
    if (habit("exit")) exit(0);
    if (habit("kill-group")) kill(0, SIGKILL);
    if (habit("crash-at-exit")) atexit(crash);
    if (habit("leave-at-exit")) atexit(leave);
    if (habit("hang-at-exit")) atexit(hang);
    if (habit("scribble")) scribble();
    if (habit("daemonise") || habit("hang")) daemonise();
    if (habit("hang")) note_pid(), hang();
    if (habit("chatter"))
        for (int line = 0; line <= 100000; line++) printf("line %d\n", line);
    while (habit("flood")) printf("%4000d", 0);
    /* The copy passes, and finishes first. The original fails. */
    if (habit("fork") && fork() != 0) {
        wait(NULL);
        return refuse(error, TENON_OUT_OF_MEMORY, "the original");
    }
    if (habit("fail")) {
        fputs(HOSTILE, stderr);
        return refuse(error, TENON_OUT_OF_MEMORY, HOSTILE);
    }
    return cpu.device_open(instance, index, options, device, error);
}

static tenon_status init(const tenon_services *services, uint32_t flags, tenon_instance **instance,
                         tenon_error *error) {
    if (habit("no-device") && !flags) return refuse(error, TENON_NO_DEVICE, "the slot is empty");
    return cpu.init(services, flags, instance, error);
}

static tenon_status platform_info(tenon_instance *instance, tenon_platform_info *info,
                                  tenon_error *error) {
    tenon_status status = cpu.platform_info(instance, info, error);
    if (habit("fail")) strcpy(info->driver, HOSTILE);
    return status;
}

/* A fault that only a combination shows: once a lease has waited for an event, its long fills take
 * a path that knows only whole words. */
static _Atomic(tenon_stream *) waited[16];

static int replace(tenon_stream *old, tenon_stream *new) {
    for (size_t slot = 0; slot < sizeof waited / sizeof *waited; slot++) {
        tenon_stream *expected = old;
        if (atomic_compare_exchange_strong(&waited[slot], &expected, new)) return 1;
    }
    return 0;
}

static tenon_status stream_wait_event(tenon_device *device, tenon_stream *stream,
                                      tenon_event *event, tenon_error *error) {
    if (habit("short-fill") && !replace(stream, stream)) replace(NULL, stream);
    return cpu.stream_wait_event(device, stream, event, error);
}

static tenon_status stream_release(tenon_device *device, tenon_stream *stream, tenon_error *error) {
    replace(stream, NULL);
    return cpu.stream_release(device, stream, error);
}

static tenon_status fill(tenon_device *device, tenon_stream *stream, uint64_t to, uint8_t value,
                         uint64_t length, tenon_error *error) {
    if (stream && length > 64 && replace(stream, stream)) length -= length % 4;
    return cpu.fill(device, stream, to, value, length, error);
}

/* With an instruction set of its own, its images are the CPU plugin's behind a mark. */
static int unwrap(const void **image, uint64_t *length) {
    if (!habit("own-images")) return 1;
    if (*length < 4 || memcmp(*image, "ACME", 4) != 0) return 0;
    *image = (const char *)*image + 4;
    *length -= 4;
    return 1;
}

static tenon_status image_check(tenon_instance *instance, uint32_t index, const void *image,
                                uint64_t length, uint32_t *rank, tenon_error *error) {
    if (!unwrap(&image, &length)) return refuse(error, TENON_INVALID_IMAGE, "no mark");
    return cpu.image_check(instance, index, image, length, rank, error);
}

static tenon_status module_load(tenon_device *device, const void *image, uint64_t length,
                                uint32_t flags, tenon_module **module, tenon_error *error) {
    if (!unwrap(&image, &length)) return refuse(error, TENON_INVALID_IMAGE, "no mark");
    return cpu.module_load(device, image, length, flags, module, error);
}

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin) {
    tenon_register_fn inner;
    *(void **)&inner = dlsym(dlopen(INNER, RTLD_NOW | RTLD_LOCAL), TENON_ENTRY_POINT);
    /* The manifest says 1.0, whatever the plugin beneath could serve. */
    tenon_host offer = {sizeof offer, host->abi_major, 0};
    tenon_status status = inner(&offer, plugin);
    if (status != TENON_OK) return status;
    memcpy(&cpu, plugin, plugin->size < sizeof cpu ? plugin->size : sizeof cpu);
    plugin->name = tenon_manifest.name;
    plugin->version = tenon_manifest.version;
    plugin->init = init;
    plugin->platform_info = platform_info;
    plugin->image_check = image_check;
    plugin->device_open = device_open;
    plugin->module_load = module_load;
    plugin->stream_wait_event = stream_wait_event;
    plugin->stream_release = stream_release;
    plugin->fill = fill;
    return TENON_OK;
}
