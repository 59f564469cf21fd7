// Allocations, `managed-memory/1`, copies and fills, all on SVM pointers. The host has checked
// every range, but a length of 0 may come with any address (MEM-01).

#include <inttypes.h>
#include <search.h>

#include "internal.h"

// Kept apart from the memory, which the host cannot touch.
typedef struct allocation {
    object object;
    uint64_t address;
    bool is_svm;
} allocation;

// The kind of what `managed_alloc` gives, beside the ABI's two.
#define MEMORY_MANAGED UINT32_MAX

static void *pointer(uint64_t address) {
    return (void *)(uintptr_t)address;
}

static int by_address(const void *left, const void *right) {
    const allocation *a = left, *b = right;
    return (a->address > b->address) - (a->address < b->address);
}

static void destroy_allocation(tenon_device *device, void *object) {
    allocation *memory = object;
    // Forgotten first: once it is free, another thread may be given the same address.
    pthread_mutex_lock(&device->memory_lock);
    if (tdelete(memory, &device->allocations, by_address))
        device->allocation_count--;
    pthread_mutex_unlock(&device->memory_lock);
    if (memory->is_svm)
        device->cl->SVMFree(device->context, pointer(memory->address));
    else
        free(pointer(memory->address));
}

static tenon_status check_kind(uint32_t kind, tenon_error *error) {
    if (kind != TENON_MEMORY_DEVICE && kind != TENON_MEMORY_PINNED)
        return tenon_fail(error, TENON_UNSUPPORTED, "unknown memory kind %u", kind);
    return TENON_OK;
}

// Gives the address 0 if there is no room.
static allocation allocate(tenon_device *device, uint32_t kind, uint64_t length) {
    if (length > device->hardware->max_allocation)
        return (allocation){0};
    cl_svm_mem_flags flags = CL_MEM_READ_WRITE;
    if (kind == MEMORY_MANAGED)
        flags |= CL_MEM_SVM_FINE_GRAIN_BUFFER;
    if (kind == TENON_MEMORY_PINNED) {
        // The host may touch coarse-grained SVM only while it is mapped, so that will not do.
        if (!(device->hardware->info.capabilities & TENON_CAP_LIVE_PINNED)) {
            void *block;
            int failed = posix_memalign(&block, ALIGNMENT, length);
            return (allocation){.address = failed ? 0 : (uintptr_t)block};
        }
        flags |= CL_MEM_SVM_FINE_GRAIN_BUFFER | CL_MEM_SVM_ATOMICS;
    }
    void *block = device->cl->SVMAlloc(device->context, flags, length, ALIGNMENT);
    return (allocation){.address = (uintptr_t)block, .is_svm = true};
}

static tenon_status alloc_any(tenon_device *device, uint32_t kind, uint64_t length, uint32_t flags,
                              uint64_t *address, tenon_error *error) {
    TENON_TRY(no_flags(flags, error));
    *address = 0;
    if (length == 0)
        return TENON_OK;
    allocation *memory = malloc(sizeof *memory);
    if (!memory)
        return no_memory(error);
    *memory = allocate(device, kind, length);
    if (!memory->address) {
        free(memory);
        return tenon_fail(error, TENON_OUT_OF_MEMORY, "cannot allocate %" PRIu64 " bytes", length);
    }
    device_own(device, &memory->object, destroy_allocation);
    pthread_mutex_lock(&device->memory_lock);
    bool listed = tsearch(memory, &device->allocations, by_address);
    device->allocation_count += listed;
    pthread_mutex_unlock(&device->memory_lock);
    if (!listed) {
        device_drop(device, &memory->object);
        return no_memory(error);
    }
    *address = memory->address;
    return TENON_OK;
}

static tenon_status free_any(tenon_device *device, uint64_t address, tenon_error *error) {
    if (address == 0)
        return TENON_OK;
    pthread_mutex_lock(&device->memory_lock);
    allocation **node = tfind(&(allocation){.address = address}, &device->allocations, by_address);
    allocation *memory = *node;
    pthread_mutex_unlock(&device->memory_lock);
    return device_drop(device, &memory->object);
}

tenon_status plugin_memory_alloc(tenon_device *device, uint32_t kind, uint64_t length,
                                 uint32_t flags, uint64_t *address, tenon_error *error) {
    TENON_TRY(check_kind(kind, error));
    return alloc_any(device, kind, length, flags, address, error);
}

tenon_status plugin_memory_free(tenon_device *device, uint32_t kind, uint64_t address,
                                tenon_error *error) {
    TENON_TRY(check_kind(kind, error));
    return free_any(device, address, error);
}

static tenon_status managed_alloc(tenon_device *device, uint64_t length, uint32_t flags,
                                  uint64_t *address, tenon_error *error) {
    return alloc_any(device, MEMORY_MANAGED, length, flags, address, error);
}

const tenon_managed_memory managed_memory = {
    .size = sizeof managed_memory,
    .managed_alloc = managed_alloc,
    .managed_free = free_any,
};

static void list_svm(const void *node, VISIT visit, void *cursor) {
    const allocation *memory = *(allocation *const *)node;
    void ***next = cursor;
    if (memory->is_svm && (visit == postorder || visit == leaf))
        *(*next)++ = pointer(memory->address);
}

// A kernel may follow an address that it finds in a struct or in memory, and OpenCL must be told.
cl_int memory_declare(tenon_device *device, cl_kernel kernel) {
    void **list = calloc(device->allocation_count + 1, sizeof *list), **end = list;
    if (!list)
        return CL_OUT_OF_HOST_MEMORY;
    twalk_r(device->allocations, list_svm, &end);
    cl_int result = CL_SUCCESS;
    if (end != list)
        result = device->cl->SetKernelExecInfo(kernel, CL_KERNEL_EXEC_INFO_SVM_PTRS,
                                               (end - list) * sizeof *list, list);
    free(list);
    return result;
}

typedef struct transfer {
    void *to;
    const void *from; // For a fill, its one byte.
    uint64_t length;
} transfer;

static cl_int enqueue_copy(const driver *cl, cl_command_queue queue, void *details, cl_event *end) {
    transfer *it = details;
    return cl->EnqueueSVMMemcpy(queue, CL_FALSE, it->to, it->from, it->length, 0, NULL, end);
}

static cl_int enqueue_fill(const driver *cl, cl_command_queue queue, void *details, cl_event *end) {
    transfer *it = details;
    return cl->EnqueueSVMMemFill(queue, it->to, it->from, 1, it->length, 0, NULL, end);
}

static tenon_status copy(tenon_device *device, tenon_stream *stream, transfer it,
                         tenon_error *error) {
    return it.length ? stream_submit(device, stream, enqueue_copy, &it, "copy", error) : TENON_OK;
}

tenon_status plugin_copy_to_device(tenon_device *device, tenon_stream *stream, uint64_t to,
                                   const void *from, uint64_t length, tenon_error *error) {
    return copy(device, stream, (transfer){pointer(to), from, length}, error);
}

tenon_status plugin_copy_to_host(tenon_device *device, tenon_stream *stream, void *to,
                                 uint64_t from, uint64_t length, tenon_error *error) {
    return copy(device, stream, (transfer){to, pointer(from), length}, error);
}

tenon_status plugin_copy_on_device(tenon_device *device, tenon_stream *stream, uint64_t to,
                                   uint64_t from, uint64_t length, tenon_error *error) {
    return copy(device, stream, (transfer){pointer(to), pointer(from), length}, error);
}

tenon_status plugin_fill(tenon_device *device, tenon_stream *stream, uint64_t to, uint8_t value,
                         uint64_t length, tenon_error *error) {
    transfer it = {pointer(to), &value, length};
    return length ? stream_submit(device, stream, enqueue_fill, &it, "fill", error) : TENON_OK;
}
