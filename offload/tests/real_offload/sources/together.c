/* OpenMP, liboffload and Tenon's own API, on one device and the same memory. */

#include "check.h"
#include <omp.h>
#include <tenon/runtime.h>
#include <unistd.h>

#define TENON(call) CHECK((call) == TENON_OK)

static int launches;

static void count_launches(void *context, const tenon_activity *it) {
    (void)context;
    launches += it->kind == TENON_ACTIVITY_LAUNCH && it->phase == TENON_PHASE_END;
}

static void set_late(void *flag) {
    usleep(50000);
    *(bool *)flag = true;
}

static uint32_t leases(tenon_device *cpu) {
    tenon_pool_stats stats = {.size = sizeof stats};
    TENON(tenon_device_pool_stats(cpu, &stats, NULL));
    return stats.leased;
}

int main(int argc, char **argv) {
    tenon_device *cpu;
    tenon_subscriber *profiler;
    uint32_t count;
    CHECK(argc == 3);
    TENON(TENON_INIT(NULL));
    TENON(tenon_devices("cpu", &cpu, 1, &count, NULL));
    TENON(tenon_subscribe(count_launches, NULL, &profiler, NULL));
    start(argv[1]);
    ol_symbol_handle_t scale = kernel_of(load(argv[2]), "scale");

    uint64_t from_tenon, word = 0;
    TENON(tenon_memory_alloc(cpu, TENON_MEMORY_DEVICE, 8, 0, &from_tenon, NULL));
    uint64_t *ours = allocate(device, OL_ALLOC_TYPE_DEVICE, 8);
    uint64_t *all[] = {ours, omp_target_alloc(8, 0), (uint64_t *)from_tenon};
    for (int i = 0; i < 3; i++) {
        uint64_t *it = all[i], four = 4;
        TENON(tenon_copy_to_device(cpu, NULL, (uintptr_t)it, &four, 8, NULL));
#pragma omp target is_device_ptr(it)
        *it += 1;
        OK(run_scale(NULL, scale, (struct scale){it, 8, 2}, 1));
        OK(olMemcpy(NULL, &word, host, it, device, 8));
        CHECK(word == 42);
    }
    CHECK(launches == 6);
    char large[64] = "";
    FAILS(INVALID_ARGUMENT, "", olMemcpy(NULL, all[2], device, large, host, sizeof large));

    /* With no stream left in the pool, a queue's work is blocking. */
    tenon_stream *streams[64];
    int held = 0;
    while (tenon_stream_acquire(cpu, 0, &streams[held], NULL) == TENON_OK)
        held++;
    ol_queue_handle_t queue = new_queue(device);
    OK(run_scale(queue, scale, (struct scale){ours, 1, 1}, 1));
    OK(olSyncQueue(queue));
    CHECK(*ours == 43);
    while (held)
        TENON(tenon_stream_release(streams[--held], NULL));

    /* Any number of queues leave a quarter of the pool to others. */
    bool finished = false;
    OK(olLaunchHostFunction(queue, set_late, &finished));
    OK(olDestroyQueue(queue));
    for (int i = 0; i < 100; i++)
        OK(olLaunchHostFunction(new_queue(device), free, NULL));
    CHECK(leases(cpu) == 24);

    TENON(tenon_memory_free(cpu, (uintptr_t)allocate(device, OL_ALLOC_TYPE_DEVICE, 8), NULL));

    /* The last olShutDown waits for its own work, and releases its own objects and no others. */
    finish();
    CHECK(finished && leases(cpu) == 0);
    CHECK(tenon_memory_find(cpu, (uintptr_t)ours, NULL, NULL, NULL, NULL) == TENON_NOT_FOUND);
    TENON(tenon_memory_free(cpu, from_tenon, NULL));
    omp_target_free(all[1], 0);
    TENON(tenon_shutdown(NULL));
    return 0;
}
