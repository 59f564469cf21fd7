/* Unusual programs, and failures around them. Each case is a process of its own. */
#include <dlfcn.h>
#include <fcntl.h>
#include <pthread.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

#pragma omp declare target
int scale = 1, neighbour[16];
#pragma omp end declare target

static int first_taken, last_taken;

/* With no descriptor left, no image can be loaded. */
static void take_every_descriptor(void) {
    CHECK(omp_get_num_devices() > 0 && !setrlimit(RLIMIT_NOFILE, &(struct rlimit){64, 64}));
    first_taken = last_taken = open("/dev/null", O_RDONLY);
    for (int next; (next = dup(first_taken)) >= 0;) last_taken = next;
}

static void give_them_back(void) {
    while (last_taken >= first_taken) close(last_taken--);
}

static void print_scale(void) {
    int seen = 0, on_device = 0;
#pragma omp target map(from : seen, on_device)
    seen = scale, on_device = ON_DEVICE;
    printf("%d on the %s\n", seen, on_device ? "device" : "host");
}

static void load_fails_in_a_routine(void) {
    take_every_descriptor();
    omp_target_is_present(&first_taken, 0);
    give_them_back();
    scale = 42;
#pragma omp target update to(scale)
    print_scale();
}

static void load_fails_in_an_update(void) {
    take_every_descriptor();
    scale = 42;
#pragma omp target update to(scale)
    give_them_back();
    print_scale();
}

static void load_fails_and_a_variable_is_mapped(void) {
    take_every_descriptor();
#pragma omp target data map(scale)
    {
        give_them_back();
#pragma omp target
        scale = 2;
    }
}

static void routines_stay_within_a_variable(void) {
    char bytes[16] = {1};
    int host = omp_get_initial_device();
    char *at = omp_get_mapped_ptr(&scale, 0), *next = omp_get_mapped_ptr(neighbour, 0);
    CHECK(omp_target_memcpy(at, bytes, sizeof scale, 0, 0, 0, host) == 0);
    CHECK(omp_target_memcpy(at, bytes, sizeof bytes, 0, 0, 0, host) != 0);
    CHECK(omp_target_memcpy(bytes, at, sizeof bytes, 0, 0, host, 0) != 0);
    CHECK(omp_target_memcpy(at, bytes, 4, next - at, 0, 0, host) != 0);
    CHECK(omp_target_memcpy(next, bytes, 4, sizeof neighbour, 0, 0, host) != 0);
    CHECK(omp_target_memcpy(next, at, sizeof bytes, 0, 0, 0, 0) != 0);
}

void *llvm_omp_target_alloc_shared(size_t size, int device);

static void routines_stay_within_an_allocation(void) {
    char bytes[512] = {1}, *rows = omp_target_alloc(256, 0), *other = omp_target_alloc(16, 1);
    char *shared = llvm_omp_target_alloc_shared(16, 0);
    int host = omp_get_initial_device();
    size_t volume[] = {2, 32}, zero[] = {0, 0}, shape[] = {16, 32};
    for (size_t row = 0; row <= 9; row++) {
        size_t at[] = {row, 0};
        int to = omp_target_memcpy_rect(rows, bytes, 1, 2, volume, at, zero, shape, shape, 0, host);
        int from = omp_target_memcpy_rect(bytes, rows, 1, 2, volume, zero, at, shape, shape, host, 0);
        CHECK((to == 0) == (row <= 6) && (from == 0) == (row <= 6));
    }
    CHECK(omp_target_memcpy_async(rows, bytes, 257, 0, 0, 0, host, 0, NULL) != 0);
    CHECK(omp_target_memcpy(shared, bytes, 16, 0, 0, 0, host) == 0);
    CHECK(omp_target_memcpy(shared, bytes, 17, 0, 0, 0, host) != 0);
    CHECK(omp_target_memcpy(other, bytes, 4, 16, 0, 0, host) != 0);
    CHECK(omp_target_associate_ptr(bytes, other, 17, 0, 0) != 0);
}

static void only_what_a_routine_allocated_is_freed(void) {
    _Alignas(128) int a[4] = {0};
#pragma omp target data map(a)
    {
        omp_target_free(omp_get_mapped_ptr(a, 0), 0);
        TARGET() a[0] = 1; END
    }
    CHECK(a[0] == 1);
}

static void overlapping_ranges_are_moved(void) {
    enum { COUNT = 700000 }; /* Several of the pieces in which it is done. */
    int host = omp_get_initial_device(), size = COUNT * sizeof(int);
    int *values = malloc(size), *device = omp_target_alloc(size, 0);
    for (int i = 0; i < COUNT; i++) values[i] = i;
    CHECK(!omp_target_memcpy(device, values, size, 0, 0, 0, host));
    CHECK(!omp_target_memcpy(device, device, size, 0, 0, 0, 0));
    CHECK(!omp_target_memcpy(device, device, size - 8, 8, 0, 0, 0));
    CHECK(!omp_target_memcpy(device, device, size - 4, 0, 4, 0, 0));
    CHECK(!omp_target_memcpy(values, device, size, 0, 0, host, 0));
    for (int i = 1; i < COUNT - 1; i++) CHECK(values[i] == i - 1);
}

static void partly_present_items_are_passed_over(void) {
    int v[8] = {7, 7};
#pragma omp target enter data map(to : v[0 : 2])
    TARGET(map(alloc : v[0 : 2])) v[1] = -1; END
#pragma omp target update from(v[0 : 8])
#pragma omp target exit data map(from : v[0 : 8])
    CHECK(v[1] == 7 && PRESENT(v));
}

static void any_memory_can_be_associated_and_held(void) {
    int x = 1, *storage = malloc(sizeof x);
    CHECK(!omp_target_associate_ptr(&x, storage, sizeof x, 0, 0));
#pragma omp target data map(ompx_hold, always, to : x)
    CHECK(*storage == 1 && omp_target_disassociate_ptr(&x, 0) != 0 && PRESENT(&x));
    CHECK(omp_target_disassociate_ptr(&x, 0) == 0);
}

static void misdescribed_updates(void) {
    static int t[4][6][8], m[6][8], a[16], step = 2;
#pragma omp target enter data map(to : t, m, a)
#pragma omp target update to(a[0 : 4 : step])
#pragma omp target update to(m[1 : 2 : 2][0 : 4])
#pragma omp target update to(t[1][0 : 2 : 2][0 : 4])
    /* These are described rightly. */
#pragma omp target update to(m[0 : 2 : 2][1 : 2 : 3], t[0 : 2][1][0 : 4], a[step ? 1 : 2 : 3])
}

static void mapping_log(void) {
    double edge[8] = {0};
#pragma omp target data map(edge[2 : 4])
    {
#pragma omp target map(edge[2 : 4])
        edge[2] = 1;
        ((void (*)(void))dlsym(RTLD_DEFAULT, "ompx_dump_mapping_tables"))();
    }
}

static void overrun(void) {
    static double row[100];
    volatile int last = 100;
#pragma omp target map(row)
    row[last] = 1; /* The line that is blamed. */
}

void *llvm_omp_target_lock_mem(void *, size_t, int);
void llvm_omp_target_unlock_mem(void *, int);

static void locks_of_host_memory_nest(void) {
    static char page[4096];
    CHECK(llvm_omp_target_lock_mem(page, 2048, 0) == page);
    CHECK(llvm_omp_target_lock_mem(page + 8, 8, 0) == page + 8);
    llvm_omp_target_unlock_mem(page + 8, 0);
    CHECK(!llvm_omp_target_lock_mem(page + 8, 4000, 0));
    llvm_omp_target_unlock_mem(page, 0);
    CHECK(llvm_omp_target_lock_mem(page + 8, 4000, 0));
}

static int shared_by_all[64];

static void *map_for_ever(void *unused) {
    for (int size = 1;; size = size % 64 + 1) {
        int own[64];
        TARGET(map(shared_by_all, own[0 : size])) own[0] = 1; END
    }
    return unused;
}

static void unmap_at_exit(void) {
#pragma omp target exit data map(delete : shared_by_all)
}

static int to_main[2], to_region[2];

static void *wait_in_a_region(void *unused) {
    int tell = to_main[1], hear = to_region[0];
    char byte = 0;
    TARGET(map(byte)) byte = write(tell, "", 1) + read(hear, &byte, 1); END
    CHECK(byte == 2);
    return unused;
}

static int add_one(int value) {
#pragma omp target map(value)
    value += ON_DEVICE ? 1 : 100;
    return value;
}

static void a_child_uses_the_host_if_a_kernel_was_running(void) {
    pthread_t thread;
    char byte;
    int status = 0;
    CHECK(add_one(1) == 2 && !pipe(to_main) && !pipe(to_region));
    CHECK(!pthread_create(&thread, NULL, wait_in_a_region, NULL) && read(to_main[0], &byte, 1) == 1);
    if (!fork()) {
        alarm(60);
        CHECK(add_one(1) == 101);
#pragma omp target data map(status)
        CHECK(add_one(2) == 102);
        _exit(0);
    }
    CHECK(wait(&status) > 0 && status == 0);
    CHECK(write(to_region[1], "", 1) == 1 && !pthread_join(thread, NULL));
}

static void children_exit_whatever_other_threads_were_doing(void) {
    pthread_t thread;
    TARGET() END
    for (int i = 0; i < 2; i++) CHECK(!pthread_create(&thread, NULL, map_for_ever, NULL));
    for (int round = 0, status; round < 100; round++) {
        if (!fork()) alarm(60), atexit(unmap_at_exit), exit(0);
        CHECK(wait(&status) > 0 && status == 0);
    }
    _exit(0);
}

static void count_reused_addresses(void) {
    int a[4] = {0}, reused = 0;
    void *seen[50];
    for (int i = 0; i < 50; i++) {
#pragma omp target data map(a)
        seen[i] = omp_get_mapped_ptr(a, 0);
        for (int j = 0; j < i; j++) reused += seen[j] == seen[i];
    }
    printf("%d\n", reused);
}

static void map_and_unmap(void) {
    size_t size = atol(getenv("SIZE"));
    char *host = malloc(size);
    for (int left = atoi(getenv("TIMES")); left > 0; left--) {
#pragma omp target data map(alloc : host[0 : size])
        CHECK(PRESENT(host));
    }
    _exit(0);
}

static void use_after_unmapping(void) {
    int a[4] = {0}, *stale;
#pragma omp target data map(a)
    stale = omp_get_mapped_ptr(a, 0);
#pragma omp target is_device_ptr(stale)
    *stale = 1;
}

static void attachment_log(void) {
    int a[8] = {0};
    struct { int *p; } s = {a};
#pragma omp target data map(to : s)
    TARGET(map(s.p[0 : 8])) s.p[0] = 1; END
}

int main(int argc, char **argv) {
    CASE(load_fails_in_a_routine);
    CASE(load_fails_in_an_update);
    CASE(load_fails_and_a_variable_is_mapped);
    CASE(routines_stay_within_a_variable);
    CASE(routines_stay_within_an_allocation);
    CASE(only_what_a_routine_allocated_is_freed);
    CASE(overlapping_ranges_are_moved);
    CASE(partly_present_items_are_passed_over);
    CASE(any_memory_can_be_associated_and_held);
    CASE(misdescribed_updates);
    CASE(mapping_log);
    CASE(attachment_log);
    CASE(count_reused_addresses);
    CASE(map_and_unmap);
    CASE(use_after_unmapping);
    CASE(overrun);
    CASE(locks_of_host_memory_nest);
    CASE(a_child_uses_the_host_if_a_kernel_was_running);
    CASE(children_exit_whatever_other_threads_were_doing);
    return 2;
}
