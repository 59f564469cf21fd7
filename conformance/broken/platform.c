// Instances, and what they say of the device.

#include <fcntl.h>
#include <locale.h>
#include <signal.h>

#include "broken.h"

// How C++ and Rust register the destructor of a thread-local. `exit` runs it before any handler.
int __cxa_thread_atexit_impl(void (*destructor)(void *), void *object, void *library);
extern void *__dso_handle;

static _Atomic int instances;
static _Thread_local bool locals_are_gone;

static void destroy_locals(void *unused) {
    (void)unused;
    locals_are_gone = true;
}

__attribute__((destructor)) static void on_exit_or_unload(void) {
    if (FAULT("init.exit-without-shutdown", "asserts-shutdown-in-a-destructor") && instances > 0)
        abort();
}

tenon_status no_flags(uint32_t flags, tenon_error *error) {
    return flags ? tenon_fail(error, TENON_UNSUPPORTED, "unknown flags %#x", flags) : TENON_OK;
}

// Loses 1 KiB.
void leak(void) {
    static void *volatile lost;
    lost = malloc(1024);
    (void)lost;
}

static uint32_t device_count(void) {
    bool has_two = FAULT("ver.every-device", "fills-on-the-first-device-only") ||
                   FAULT("ver.every-device", "sends-only-1-mib-to-other-devices") ||
                   FAULT("ver.every-device", "has-one-context-for-launches");
    return is_called("four-devices") ? 4 : has_two ? 2 : 1;
}

tenon_status known_index(uint32_t index, tenon_error *error) {
    if (index < device_count() || FAULT("init.index-past-the-count", "ignores-the-index"))
        return TENON_OK;
    if (FAULT("ver.error-reports", "overruns-the-message") && error && error->capacity)
        return strcpy(error->message, "there is no such device"), TENON_INVALID_ARGUMENT;
    return tenon_fail(error, TENON_INVALID_ARGUMENT, "there is no device %u", index);
}

tenon_status slot_init(const tenon_services *services, uint32_t flags, tenon_instance **instance,
                       tenon_error *error) {
    static bool has_failed;
    tenon_instance made = {.lent = services, .process = getpid()};
    if (FAULT("init.says-why-not", "exits-without-a-driver"))
        exit(1);
    if (FAULT("init.says-why-not", "fails-without-saying-why"))
        return tenon_fail(error, TENON_FAILED, "cannot start the driver");
    if (FAULT("init.failure-leaves-nothing", "remembers-a-failed-init") && !flags && has_failed)
        return tenon_fail(error, TENON_BAD_DRIVER, "an earlier init failed");
    TENON_TRY(tenon_read_services(&made.services, services, error));

    made.descriptor = open("/dev/null", O_RDONLY | O_CLOEXEC);
    if (flags) {
        if (!FAULT("init.failure-leaves-nothing", "leaks-when-init-fails"))
            close(made.descriptor);
        has_failed = true;
        return no_flags(flags, error);
    }
    if (FAULT("init.shutdown-at-exit", "needs-a-thread-local-to-shut-down"))
        __cxa_thread_atexit_impl(destroy_locals, NULL, &__dso_handle);
    if (FAULT("init.keeps-host-state", "catches-traps-from-init-on"))
        catch_traps();
    if (FAULT("init.keeps-host-state", "ignores-broken-pipes"))
        signal(SIGPIPE, SIG_IGN);
    if (FAULT("init.keeps-host-state", "resets-the-handler-of-ctrl-c"))
        signal(SIGINT, SIG_DFL);
    if (FAULT("init.keeps-host-state", "resets-the-locale"))
        setlocale(LC_ALL, "C");
    if (FAULT("init.keeps-host-state", "enters-the-drivers-folder") && chdir("/proc") != 0)
        return tenon_fail(error, TENON_BAD_DRIVER, "the driver's folder is missing");
    if (made.services.log || FAULT("ver.absent-services", "logs-without-looking"))
        made.services.log(made.services.context, TENON_LOG_DEBUG, "started");
    *instance = malloc(sizeof made);
    **instance = made;
    instances++;
    return TENON_OK;
}

tenon_status slot_shutdown(tenon_instance *instance, tenon_error *error) {
    if (locals_are_gone)
        return tenon_fail(error, TENON_FAILED, "a thread-local was used after its destruction");
    if (!FAULT("init.cycles-stay-flat", "leaks-a-descriptor"))
        close(instance->descriptor);
    instances = FAULT("init.two-instances", "stops-the-driver-for-everyone") ? 0 : instances - 1;
    free(instance);
    return TENON_OK;
}

tenon_status usable(tenon_device *device, tenon_error *error) {
    if (instances == 0)
        return tenon_fail(error, TENON_FAILED, "the driver has been stopped");
    if (!MINIMAL && device->instance->process != getpid())
        return tenon_fail(error, TENON_FAILED, "the workers did not survive the fork");
    if (FAULT("init.first-call-on-a-thread", "sets-its-context-only-once") &&
        device->opener != gettid())
        return tenon_fail(error, TENON_FAILED, "this thread has no current context");
    return TENON_OK;
}

tenon_status slot_platform_info(tenon_instance *instance, tenon_platform_info *info,
                                tenon_error *error) {
    tenon_platform_info ours = {.size = sizeof ours, .driver = "none"};
    if (FAULT("ver.keeps-no-pointer", "keeps-the-services"))
        instance->lent->log(instance->lent->context, TENON_LOG_DEBUG, "asked for the driver");
    if (DRIVERLESS)
        ours.flags = TENON_PLATFORM_DRIVERLESS;
    if (FAULT("ver.short-structs", "ignores-the-capacity"))
        return *info = ours, TENON_OK;
    return tenon_write_platform_info(info, &ours, error);
}

tenon_status slot_device_count(tenon_instance *instance, uint32_t *count, tenon_error *error) {
    (void)instance, (void)error;
    *count = device_count();
    return TENON_OK;
}

void describe(tenon_device_info *info) {
    static const tenon_device_info minimal = {
        .memory_size = 1 << 20,
        .max_grid = {100, 3, 1},
        .max_axis_threads = {256, 6, 1},
        .max_block = {4, 2, 1},
        .max_block_threads = 4,
        .max_args_size = 256,
        .alignment = 8,
    };
    static const tenon_device_info threaded = {
        .capabilities = TENON_CAP_GLOBALS | TENON_CAP_LIVE_PINNED | TENON_CAP_SURVIVES_FAULT |
                        TENON_CAP_HOST_POINTERS,
        .memory_size = 1 << 30,
        .max_grid = {INT32_MAX, INT32_MAX, 65535},
        .max_axis_threads = {1ull << 40, UINT32_MAX, UINT32_MAX},
        .max_block = {1024, 1024, 64},
        .max_block_threads = 1024,
        .max_shared_size = 64 << 10,
        .max_args_size = 4096,
        .alignment = 256,
    };
    *info = MINIMAL ? minimal : threaded;
    if (UNPINNED)
        info->capabilities &= ~(uint64_t)TENON_CAP_LIVE_PINNED;
    info->compute_units = 1;
    strcpy(info->name, "Test device");
#ifdef __aarch64__
    strcpy(info->architecture, "aarch64");
#else
    strcpy(info->architecture, "x86_64");
#endif
}

tenon_status slot_device_info(tenon_instance *instance, uint32_t index, tenon_device_info *info,
                              tenon_error *error) {
    tenon_device_info ours;
    TENON_TRY(known_index(index, error));
    describe(&ours);
    if (FAULT("ver.longer-structs", "demands-equal-sizes") && info->size != sizeof ours)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the struct has the wrong size");
    if (FAULT("ver.guard-pages", "fills-a-field-of-a-later-version"))
        memset(info + 1, 0, 8);
    if (FAULT("ver.error-reports", "clears-the-error-on-success"))
        tenon_fail(error, TENON_OK, "%s", "");
    if (FAULT("init.descriptions", "gives-free-memory-as-its-size"))
        ours.memory_size -= instance->allocated;
    if (FAULT("init.descriptions", "leaves-its-name-unterminated"))
        memset(ours.name, 'x', sizeof ours.name);
    return tenon_write_device_info(info, &ours, error);
}
