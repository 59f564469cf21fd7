/* Usage: compare HOST_BUILD CODE_OBJECT
 *
 * Runs kernel_0, kernel_1 and so on of both on the same inputs, and prints where they differ. */

#include "../programs/hip.h"
#include "shape.h"

#include <dlfcn.h>
#include <inttypes.h>
#include <math.h>
#include <string.h>
#include <ucontext.h>

static input inputs[THREADS];
static output on_host, on_gpu;

static uint64_t next(void) {
    static uint64_t state = 1;
    state = state * 6364136223846793005 + 1442695040888963407;
    return state ^ state >> 29;
}

/* Most faults show at the edges of a type, which uniform bits would never reach. */
static uint64_t integer(void) {
    switch (next() % 4) {
    case 0: return ((uint64_t)1 << next() % 64) - next() % 3;
    case 1: return next() % 40 - 8;
    case 2: return (int64_t)next() >> next() % 64;
    default: return next();
    }
}

static double real(int largest_exponent) {
    static const double special[] = {0.0, -0.0, 1, -1, 0.5, -2.5, INFINITY, -INFINITY, NAN};
    double fraction = (int64_t)next() * 0x1p-63;
    switch (next() % 8) {
    case 0: return special[next() % (sizeof special / sizeof *special)];
    case 1: return ldexp(fraction, largest_exponent - (int)(next() % 4));
    case 2: return ldexp(fraction, (int)(next() % 60) - 20 - largest_exponent);
    case 3: return ldexp(fraction, (int)(next() % (2 * largest_exponent)) - largest_exponent);
    case 4: return ldexp(fraction, next() % 66);
    default: return ldexp(fraction, next() % 10);
    }
}

static void (*kernel)(const input *, output *);
static ucontext_t scheduler, threads[GROUP_SIZE];
static uint32_t thread, group, ended;

uint32_t thread_id(void) { return thread; }
uint32_t group_id(void) { return group; }
void barrier(void) { swapcontext(&threads[thread], &scheduler); }

static void run_thread(void) {
    kernel(inputs, &on_host);
    ended++;
}

static void run_on_host(void) {
    static char stacks[GROUP_SIZE][1 << 16];
    memset(&on_host, 0, sizeof on_host);
    for (group = 0; group < GROUPS; group++) {
        for (thread = 0; thread < GROUP_SIZE; thread++) {
            getcontext(&threads[thread]);
            threads[thread].uc_stack.ss_sp = stacks[thread];
            threads[thread].uc_stack.ss_size = sizeof *stacks;
            threads[thread].uc_link = &scheduler;
            makecontext(&threads[thread], run_thread, 0);
        }
        for (ended = 0; ended < GROUP_SIZE;)
            for (thread = 0; thread < GROUP_SIZE; thread++)
                swapcontext(&scheduler, &threads[thread]);
    }
}

static void run_on_gpu(hipFunction_t function) {
    void *from, *to;
    CHECK(hipMalloc(&from, sizeof inputs));
    CHECK(hipMalloc(&to, sizeof on_gpu));
    CHECK(hipMemcpyHtoD(from, inputs, sizeof inputs));
    CHECK(hipMemset(to, 0, sizeof on_gpu));
    launch(function, GROUPS, GROUP_SIZE, NULL, (void *[]){&from, &to});
    CHECK(hipMemcpyDtoH(&on_gpu, to, sizeof on_gpu));
    CHECK(hipFree(from));
    CHECK(hipFree(to));
}

static void print_difference(const char *name) {
    for (int result = 1; result <= RESULTS; result++)
        for (int id = 0; id < THREADS; id++) {
            uint64_t host = on_host.results[id][result % RESULTS];
            uint64_t gpu = on_gpu.results[id][result % RESULTS];
            if (host == gpu) continue;
            printf("%s: results[%d] of thread %d is %#" PRIx64 ", and on the host %#" PRIx64 "\n",
                   name, result % RESULTS, id, gpu, host);
            return;
        }
    printf("%s: the totals differ\n", name);
}

int main(int argc, char **argv) {
    void *host_build = argc == 3 ? dlopen(argv[1], RTLD_NOW) : NULL;
    if (!host_build) return 2;
    CHECK(hipDeviceSetLimit(hipLimitStackSize, 16 << 10));
    hipModule_t module;
    CHECK(hipModuleLoad(&module, argv[2]));

    for (int same = 0, count = 0;; count++) {
        char name[32];
        snprintf(name, sizeof name, "kernel_%d", count);
        if (!(*(void **)&kernel = dlsym(host_build, name))) {
            printf("%d of %d kernels agree\n", same, count);
            return same != count;
        }
        for (input *it = inputs; it < inputs + THREADS; it++)
            for (int i = 0; i < INPUTS; i++) {
                it->integers[i] = integer();
                it->doubles[i] = real(1024);
                it->floats[i] = (float)real(128);
            }
        run_on_host();
        run_on_gpu(function(module, name));
        if (memcmp(&on_host, &on_gpu, sizeof on_host) == 0)
            same++;
        else
            print_difference(name);
    }
}
