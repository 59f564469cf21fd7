/* What a GPU's device runtime needs of the host, and the routines on memory that only it reaches. */
#include <dlfcn.h>

#include "check.h"

/* Clang 16 has no device `malloc` for AMD, and no `indirect`. */
#define MODERN (__clang_major__ >= 19)

#pragma omp declare target
struct Global {
    int device, *heap;
    Global() : device(omp_get_device_num()), heap(nullptr) {
#if MODERN
        *(heap = (int *)malloc(sizeof(int))) = 40;
#endif
    }
};
Global global;
#pragma omp end declare target

static void constructors_run_on_each_device_with_its_number_and_heap() {
    for (int device = 0; device < 2; device++) {
        int constructed = -1, number = -1, count = 0, value = 40;
        TARGET(device(device) map(constructed, number, count, value)) {
            constructed = global.device, number = omp_get_device_num(), count = omp_get_num_devices();
            if (MODERN) value = *global.heap;
        } END
        CHECK(constructed == device && number == device && count == 2 && value == 40);
    }
}

static void pointers_are_attached_and_globals_updated() {
    int data[3] = {1, 2, 3};
    struct { int *data, length; } s = {data, 3};
    global.device = 10;
#pragma omp target update to(global.device)
    TARGET(map(s, s.data[0 : 3])) global.device = s.data[2] += s.length + global.device; END
#pragma omp target update from(global.device)
    CHECK(data[2] == 16 && s.data == data && global.device == 16);
}

static void a_team_has_the_dynamic_memory_that_was_asked_for() {
    int sum = 0;
#pragma omp target parallel num_threads(32) map(sum) ompx_dyn_cgroup_mem(32 * sizeof(int))
    {
        int *shared = (int *)llvm_omp_target_dynamic_shared_alloc();
        shared[omp_get_thread_num()] = omp_get_thread_num();
#pragma omp barrier
        if (omp_get_thread_num() == 0) sum = shared[31] + shared[5];
    }
    CHECK(sum == 36);
}

#if MODERN
int where() { return ON_DEVICE + 1; }
#pragma omp declare target to(where) indirect

/* Clang leaves it to the program to look up a pointer that it finds in mapped data. */
#pragma omp begin declare target device_type(nohost)
extern "C" void *__llvm_omp_indirect_call_lookup(void *);
#pragma omp end declare target

#pragma omp begin declare variant match(device = {kind(gpu)})
inline void *look_up(void *function) { return __llvm_omp_indirect_call_lookup(function); }
#pragma omp end declare variant
inline void *look_up(void *function) { return function; }

static void function_pointers_reach_the_devices_version() {
    struct { int (*volatile function)(); int seen; } s = {where, 0};
    int (*captured)() = s.function;
    TARGET(map(s)) s.seen = ((int (*)())look_up((void *)s.function))() + captured(); END
    CHECK(s.seen == 4);
}
#endif

static void memory_is_copied_between_devices_and_within_one() {
    int in[4] = {1, 2, 3, 4}, out[4], host = omp_get_initial_device();
    void *first = omp_target_alloc(sizeof in, 0), *second = omp_target_alloc(sizeof in, 1);
    CHECK(!omp_target_memcpy(first, in, sizeof in, 0, 0, 0, host));
    CHECK(!omp_target_memcpy(first, first, 12, 4, 0, 0, 0));
    CHECK(!omp_target_memcpy(second, first, sizeof in, 0, 0, 1, 0));
    CHECK(!omp_target_memcpy(out, second, sizeof in, 0, 0, host, 1));
    CHECK(out[0] == 1 && out[1] == 1 && out[3] == 3);
    omp_target_free(first, 0), omp_target_free(second, 1);
}

/* Neither region can end until the other has begun, and both map `table` afresh. */
static void nowait_regions_overlap() {
    int arrived = 0, table[2] = {3, 4}, results[2] = {0, 0};
#pragma omp target data map(arrived, results)
    {
        for (int me = 0; me < 2; me++) {
#pragma omp target nowait map(arrived, results) map(to : table)
            {
                __atomic_fetch_add(&arrived, 1, __ATOMIC_SEQ_CST);
                while (__atomic_load_n(&arrived, __ATOMIC_SEQ_CST) < 2) {}
                results[me] = table[me];
            }
        }
#pragma omp taskwait
    }
    CHECK(results[0] == 3 && results[1] == 4);
}

static void threads_that_share_an_array_each_get_their_result() {
    int results[4] = {0};
#pragma omp parallel num_threads(4)
    for (int round = 0, me = omp_get_thread_num(); round < 10; round++) {
        TARGET(map(results)) results[me]++; END
    }
    for (int result : results) CHECK(result == 10);
}

static void interop_gives_hips_own_stream() {
    omp_interop_t object = omp_interop_none;
    int error = 1, words[2] = {0, 0};
#pragma omp interop init(targetsync : object) device(1)
    CHECK(omp_get_interop_int(object, omp_ipr_fr_id, &error) == omp_ifr_hip && !error);
    CHECK(!strcmp(omp_get_interop_str(object, omp_ipr_vendor_name, &error), "amd"));
    CHECK(omp_get_interop_int(object, omp_ipr_device_num, &error) == 1);
    CHECK(!omp_get_interop_ptr(object, omp_ipr_fr_name, &error) && error == omp_irc_type_str);
    void *stream = omp_get_interop_ptr(object, omp_ipr_targetsync, &error);
    void *hip = dlopen("libamdhip64.so.6", RTLD_NOW | RTLD_NOLOAD);
    auto fill = (int (*)(void *, int, size_t, void *))dlsym(hip, "hipMemsetAsync");
#pragma omp target data map(words) device(1)
    {
        CHECK(fill(omp_get_mapped_ptr(words, 1), 1, sizeof words, stream) == 0);
#pragma omp interop destroy(object)
    }
    CHECK(words[1] == 0x01010101 && object == omp_interop_none);
}

/* One is mapped by its constructor, and so is destroyed while the driver is still there. The other
 * is older than the driver, and outlasts it. */
static struct Late {
    int data[2];
    ~Late() {
#pragma omp target exit data map(delete : data[0 : 2])
        puts("late object destroyed");
    }
} late;

static struct Early {
    int data[2] = {1, 1};
    Early() {
#pragma omp target enter data map(to : data[0 : 2])
    }
    ~Early() {
        TARGET(map(data[0 : 2])) data[1] = 2; END
#pragma omp target exit data map(from : data[0 : 2])
        printf("early object saw %d\n", data[1]);
    }
} early;

int main() {
    CHECK(omp_get_num_devices() == 2);
#pragma omp target enter data map(to : late.data)
    constructors_run_on_each_device_with_its_number_and_heap();
    pointers_are_attached_and_globals_updated();
    a_team_has_the_dynamic_memory_that_was_asked_for();
#if MODERN
    function_pointers_reach_the_devices_version();
#endif
    memory_is_copied_between_devices_and_within_one();
    nowait_regions_overlap();
    threads_that_share_an_array_each_get_their_result();
    interop_gives_hips_own_stream();
}
