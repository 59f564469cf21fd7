/* The device memory routines. */
#include "check.h"

static int host;

static void memory_is_copied_between_any_two_devices(void) {
    enum { COUNT = 300000 }; /* More than one piece of a copy between devices. */
    size_t size = COUNT * sizeof(int);
    int *in = malloc(size), *out = omp_target_alloc(size, host);
    int *first = omp_target_alloc(size, 0), *second = omp_target_alloc(size, 1);
    for (int i = 0; i < COUNT; i++) in[i] = i;
    CHECK(omp_target_memcpy(first, in, size, 0, 0, 0, host) == 0);
    TARGET(is_device_ptr(first)) first[1] = -1; END
    CHECK(omp_target_memcpy(first, first, 4, 8, 4, 0, 0) == 0);
    CHECK(omp_target_memcpy(second, first, size, 0, 0, 1, 0) == 0);
    CHECK(omp_target_memcpy(out, second, size - 4, 4, 4, host, 1) == 0);
    CHECK(omp_target_memcpy(out, in, 4, 0, 0, host, host) == 0);
    for (int i = 0; i < COUNT; i++) CHECK(out[i] == (i == 1 || i == 2 ? -1 : i));

    CHECK(omp_target_memcpy(first, in, size, 4, 0, 0, host) != 0);
    CHECK(omp_target_memcpy(first, in, size, 4, 0, 1, host) != 0);
    CHECK(omp_target_memcpy(first, in, size, 0, 0, 1, host) == 0);
    CHECK(omp_target_memcpy(NULL, in, 4, 0, 0, 0, host) != 0);
    CHECK(!omp_target_alloc(0, 0) && !omp_target_alloc(4, host + 1));
    CHECK(!omp_target_alloc((size_t)1 << 60, 0));
    omp_target_free(NULL, 0);
    omp_target_free(first, 0);
    omp_target_free(second, 1);
    omp_target_free(out, host);
    free(in);
}

static void memory_that_a_region_allocated_can_be_copied(void) {
    int *heap = NULL, value = 0;
    TARGET(map(from : heap)) *(heap = malloc(sizeof *heap)) = 5; END
    CHECK(omp_target_memcpy(&value, heap, sizeof value, 0, 0, host, 0) == 0 && value == 5);
    TARGET(is_device_ptr(heap)) free(heap); END
}

static void memory_that_both_sides_reach_can_be_copied(void) {
    int *shared = omp_alloc(sizeof *shared, llvm_omp_target_shared_mem_alloc), value = 5;
    CHECK(shared && omp_target_memcpy(shared, &value, sizeof value, 0, 0, 0, host) == 0);
    TARGET(is_device_ptr(shared)) ++*shared; END
    CHECK(omp_target_memcpy(&value, shared, sizeof value, 0, 0, host, 0) == 0 && value == 6);
    omp_free(shared, llvm_omp_target_shared_mem_alloc);
}

static void a_rectangle_is_copied_and_nothing_beside_it(void) {
    short in[3][4][5], out[2][3][3] = {0};
    for (int i = 0; i < 60; i++) in[i / 20][i / 5 % 4][i % 5] = i + 1;
    size_t volume[] = {2, 2, 2}, none[] = {0, 0, 0}, at[] = {1, 2, 3}, to[] = {0, 1, 1};
    size_t in_shape[] = {3, 4, 5}, out_shape[] = {2, 3, 3};
    void *device = omp_target_alloc(16, 0);
    CHECK(omp_target_memcpy_rect(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, host) >= 3);
    CHECK(!omp_target_memcpy_rect(device, in, 2, 3, volume, none, at, volume, in_shape, 0, host));
    CHECK(!omp_target_memcpy_rect(out, device, 2, 3, volume, to, none, out_shape, volume, host, 0));
    for (int i = 0; i < 18; i++) {
        int x = i / 9, y = i / 3 % 3, z = i % 3;
        CHECK(out[x][y][z] == (y && z ? in[x + 1][y + 1][z + 2] : 0));
    }
    CHECK(omp_target_memcpy_rect(out, device, 2, 3, volume, at, none, out_shape, volume, host, 0));
    omp_target_free(device, 0);
}

static void associated_storage_is_used_until_it_is_disassociated(void) {
    int a[2] = {1, 1}, mapped = 0, *storage = omp_target_alloc(16, 0);
    CHECK(omp_target_associate_ptr(a, storage, sizeof a, 12, 0) != 0);
    CHECK(omp_target_associate_ptr(a, storage + 3, sizeof a, 0, 0) != 0);
    CHECK(omp_target_associate_ptr(a, storage, sizeof a, 16, 0) != 0 && !PRESENT(a));
    CHECK(omp_target_associate_ptr(a, storage, sizeof a, 8, 0) == 0);
    CHECK(omp_target_associate_ptr(a, storage, sizeof a, 8, 0) == 0);
    CHECK(omp_target_associate_ptr(a, storage, sizeof a, 0, 0) != 0);
    CHECK(omp_get_mapped_ptr(a + 1, 0) == storage + 3 && omp_get_mapped_ptr(a, host) == a);
    CHECK(!omp_target_is_present(a, 1) && omp_target_is_present(a, host));
    TARGET(map(a)) a[1] = 2; END
    CHECK(a[1] == 1);
#pragma omp target update from(a[1])
    CHECK(a[1] == 2 && omp_target_disassociate_ptr(a, 0) == 0 && !omp_get_mapped_ptr(a, 0));
#pragma omp target data map(alloc : mapped)
    CHECK(omp_target_disassociate_ptr(&mapped, 0) != 0 && PRESENT(&mapped));
#if __clang_major__ >= 22
    CHECK(!omp_target_is_accessible(a, sizeof a, 0) && omp_target_is_accessible(storage, 16, 0));
#endif
    omp_target_free(storage, 0);
}

/* Clang 16's own runtime lacks these, so its programs cannot be linked to them. */
#if __clang_major__ >= 19
static void asynchronous_routines_are_tasks_with_dependences(void) {
    char in[4] = {0}, out[4] = {0}, *device = omp_target_alloc(4, 0);
    size_t volume = 4, none = 0;
    omp_depend_t order;
#pragma omp depobj(order) depend(inout : in)
#pragma omp parallel num_threads(2)
#pragma omp single
    {
        omp_event_handle_t event;
#pragma omp task depend(out : in) detach(event)
        {}
        CHECK(omp_target_memcpy_async(device, in, 4, 0, 0, 0, host, 1, &order) == 0);
        CHECK(omp_target_memcpy_rect_async(out, device, 1, 1, &volume, &none, &none, &volume,
                                           &volume, host, 0, 1, &order) == 0);
        memcpy(in, "abc", 4);
        omp_fulfill_event(event);
#pragma omp taskwait
    }
    CHECK(!strcmp(out, "abc"));
    CHECK(omp_target_memset(device, 'x', 2, 0) == device);
    CHECK(omp_target_memset_async(device, 'y', 1, 0, 1, &order) == device);
#pragma omp taskwait
    CHECK(omp_target_memcpy(out, device, 4, 0, 0, host, 0) == 0 && !strcmp(out, "yxc"));
#pragma omp depobj(order) destroy
    omp_target_free(device, 0);
}
#endif

static void the_default_device_can_be_changed(void) {
    int x = 0;
    omp_set_default_device(2);
#pragma omp target data map(x)
    CHECK(omp_target_is_present(&x, 2) && !omp_target_is_present(&x, 0));
    omp_set_default_device(host);
#pragma omp target map(to : x)
    x = 1 + ON_DEVICE;
    CHECK(x == 1);
    omp_set_default_device(0);
}

static void an_interop_object_is_none(void) {
    omp_interop_t object = &object;
#pragma omp interop init(targetsync : object)
    CHECK(object == omp_interop_none);
#pragma omp interop destroy(object)
}

#if __clang_major__ >= 22
static void every_device_has_its_own_uid(void) {
    for (int device = 0; device <= host; device++)
        CHECK(omp_get_device_from_uid(omp_get_uid_from_device(device)) == device);
    CHECK(omp_get_device_from_uid("none") == omp_invalid_device);
}
#endif

int main(void) {
    host = omp_get_initial_device();
    CHECK(host == 4 && omp_get_num_devices() == 4 && omp_get_device_num() == 4);
    memory_is_copied_between_any_two_devices();
    memory_that_a_region_allocated_can_be_copied();
    memory_that_both_sides_reach_can_be_copied();
    a_rectangle_is_copied_and_nothing_beside_it();
    associated_storage_is_used_until_it_is_disassociated();
#if __clang_major__ >= 19
    asynchronous_routines_are_tasks_with_dependences();
#endif
    the_default_device_can_be_changed();
    an_interop_object_is_none();
#if __clang_major__ >= 22
    every_device_has_its_own_uid();
#endif
}
