// What the plugin's files share. Each slot's contract is in its comment in tenon/plugin.h.

#pragma once

#include <elf.h>
#include <tenon/plugin.h>
#include <tenon/stream_pool.h>

#define ALIGNMENT 16 // What `malloc` gives.
#define MAX_GRID UINT32_MAX
#define MAX_BLOCK_THREADS 1024
#define MAX_SHARED_SIZE 16384
#define MAX_ARGS_SIZE 4096

// The first field of everything that a device owns, so that closing it can free the rest (INIT-08).
typedef struct object {
    struct object *previous, *next;
    void (*destroy)(void *object);
} object;

struct tenon_instance {
    uint64_t memory_size;
    char architecture[32];
};

struct tenon_device {
    tenon_instance *instance;
    tenon_stream_pool pool;
    pthread_mutex_t lock; // Guards `objects`.
    object objects;       // The head of a ring, newest first.
};

struct tenon_module {
    object object;
    void *library;
    int file;
};

// Makes `owned` the device's, to be ended with `destroy`.
void device_own(tenon_device *device, object *owned, void (*destroy)(void *));
// Ends an object of the device.
tenon_status device_drop(tenon_device *device, object *owned);

extern const tenon_stream_ops stream_ops;

// Finds a symbol of the type `STT_FUNC` or `STT_OBJECT` that the module itself defines, or gives null.
void *module_symbol(const tenon_module *module, const char *name, int type, uint64_t *size);

void image_host_architecture(char name[32]);
tenon_status image_check(const void *image, uint64_t length, tenon_error *error);

static inline tenon_status no_flags(uint32_t flags, tenon_error *error) {
    return flags ? tenon_fail(error, TENON_UNSUPPORTED, "unknown flags %#x", flags) : TENON_OK;
}

static inline tenon_status no_memory(tenon_error *error) {
    return tenon_fail(error, TENON_OUT_OF_MEMORY, "the host is out of memory");
}

static inline tenon_status check_index(uint32_t index, tenon_error *error) {
    return index ? tenon_fail(error, TENON_INVALID_ARGUMENT, "no device %u", index) : TENON_OK;
}

// The slots of the manifest's ABI version. `init` is the function `plugin_init`, and so on.
#define SLOTS TENON_SLOTS_1_0

// Declared from the table's own types, so that a wrong signature does not compile.
#define DECLARE(slot) __typeof__(*((tenon_plugin *)0)->slot) plugin_##slot;
SLOTS(DECLARE)
