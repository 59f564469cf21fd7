/* OpenMP beside direct calls of the CUDA driver. It has no region, so no kernel needs to run. */
#include <dlfcn.h>

#include "check.h"

enum { COUNT = 6, SIZE = COUNT * sizeof(int) };

static void *driver;

int cuDeviceGet(int *device, int ordinal);
int cuDevicePrimaryCtxRetain(void **context, int device);
int cuCtxPushCurrent_v2(void *context);
int cuCtxPopCurrent_v2(void **context);
int cuMemAlloc_v2(void **memory, size_t size);
int cuMemcpyDtoH_v2(void *to, void *from, size_t size);
int cuMemsetD8Async(void *to, unsigned char value, size_t size, void *stream);

/* Calls one of those, which must succeed. */
#define CU(name, ...) CHECK(((__typeof__(name) *)dlsym(driver, #name))(__VA_ARGS__) == 0)

static void *primary_context(int ordinal) {
    int device;
    void *context;
    CU(cuDeviceGet, &device, ordinal);
    CU(cuDevicePrimaryCtxRetain, &context, device);
    return context;
}

static int *allocate(int ordinal) {
    void *memory, *context = primary_context(ordinal);
    CU(cuCtxPushCurrent_v2, context);
    CU(cuMemAlloc_v2, &memory, SIZE);
    CU(cuCtxPopCurrent_v2, &context);
    return memory;
}

static int holds(int *memory, int ordinal, const int *expected) {
    int found[COUNT];
    void *context = primary_context(ordinal);
    CU(cuCtxPushCurrent_v2, context);
    CU(cuMemcpyDtoH_v2, found, memory, SIZE);
    CU(cuCtxPopCurrent_v2, &context);
    return !memcmp(found, expected, SIZE);
}

#define HOLDS(memory, ordinal, ...) CHECK(holds(memory, ordinal, (int[COUNT]){__VA_ARGS__}))

static void interop_gives_the_drivers_own_handles(int number) {
    omp_interop_t object = omp_interop_none;
    int error = 1, device, words[2] = {0, 0};
#pragma omp interop init(targetsync : object) device(number)
    CHECK(omp_get_interop_int(object, omp_ipr_fr_id, &error) == omp_ifr_cuda && !error);
    CHECK(!strcmp(omp_get_interop_str(object, omp_ipr_vendor_name, &error), "nvidia"));
    CU(cuDeviceGet, &device, number);
    CHECK(omp_get_interop_int(object, omp_ipr_device, &error) == device && !error);
    void *context = omp_get_interop_ptr(object, omp_ipr_device_context, &error);
    CHECK(context == primary_context(number));
    void *stream = omp_get_interop_ptr(object, omp_ipr_targetsync, &error);
    CHECK(stream && !error);
#pragma omp target data map(words) device(number)
    {
        CU(cuCtxPushCurrent_v2, context);
        CU(cuMemsetD8Async, omp_get_mapped_ptr(words, number), 1, sizeof words, stream);
        CU(cuCtxPopCurrent_v2, &context);
#pragma omp interop destroy(object)
    }
    CHECK(words[1] == 0x01010101 && object == omp_interop_none);
}

void *omp_target_memset(void *, int, size_t, int);

static void routines_take_the_drivers_own_memory(void) {
    int in[COUNT] = {1, 2, 3, 4, 5, 6}, out[COUNT] = {0}, host = omp_get_initial_device();
    int *first = allocate(0), *second = allocate(1), *ours = omp_target_alloc(SIZE, 0);
    CHECK(!omp_target_memcpy(first, in, SIZE, 0, 0, 0, host));
    HOLDS(first, 0, 1, 2, 3, 4, 5, 6);
    CHECK(!omp_target_memcpy(first, first, SIZE - 4, 4, 0, 0, 0));
    HOLDS(first, 0, 1, 1, 2, 3, 4, 5);
    CHECK(!omp_target_memcpy(ours, first, SIZE, 0, 0, 0, 0));
    CHECK(!omp_target_memcpy(second, ours, SIZE, 0, 0, 1, 0));
    omp_target_memset(second + 4, 0, 8, 1);
    HOLDS(second, 1, 1, 1, 2, 3, 0, 0);

    size_t volume[] = {2, 2}, shape[] = {2, 3}, left[] = {0, 0}, right[] = {0, 1};
    CHECK(!omp_target_memcpy_rect(second, in, 4, 2, volume, left, right, shape, shape, 1, host));
    HOLDS(second, 1, 2, 3, 2, 5, 6, 0);
    CHECK(!omp_target_memcpy_async(first, second, SIZE, 0, 0, 0, 1, 0, NULL));
#pragma omp taskwait
    CHECK(!omp_target_memcpy(out, first, 8, 0, 12, host, 0) && out[0] == 5 && out[1] == 6);

    CHECK(!omp_target_associate_ptr(out, first, SIZE, 0, 0));
#pragma omp target update from(out)
    CHECK(out[0] == 2 && out[4] == 6);
    out[5] = 9;
#pragma omp target data map(always, to : out[4 : 2])
    HOLDS(first, 0, 2, 3, 2, 5, 6, 9);
    CHECK(!omp_target_disassociate_ptr(out, 0));
    omp_target_free(ours, 0);
}

int main(void) {
    CHECK((driver = dlopen("libcuda.so.1", RTLD_NOW)) && omp_get_num_devices() == 2);
    interop_gives_the_drivers_own_handles(0);
    interop_gives_the_drivers_own_handles(1);
    routines_take_the_drivers_own_memory();
}
