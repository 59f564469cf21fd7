/* Usage: gpu KERNELS SCENARIO
 *
 * Does one thing with the emulated GPUs, and prints "done" if it gets to the end. Any other
 * scenario than those below is a kernel to launch. */

#include "hip.h"

#include <hsa/hsa.h>
#include <string.h>

static const char *kernels;

static void run(const char *name, int groups, hipStream_t stream, void **args) {
    hipModule_t module;
    CHECK(hipModuleLoad(&module, kernels));
    launch(function(module, name), groups, 1, stream, args);
}

static int *on_device(void) {
    void *memory;
    CHECK(hipMalloc(&memory, sizeof(int)));
    CHECK(hipMemset(memory, 0, sizeof(int)));
    CHECK(hipDeviceSynchronize());
    return memory;
}

static void store(int *to, int value) {
    run("store", 1, NULL, (void *[]){&to, &value});
    CHECK(hipDeviceSynchronize());
}

static void use_each_gpu(void) {
    int count, value;
    CHECK(hipGetDeviceCount(&count));
    for (int device = 0; device < count; device++) {
        char name[64];
        CHECK(hipSetDevice(device));
        CHECK(hipDeviceGetName(name, sizeof name, device));
        int *memory = on_device();
        store(memory, 10 + device);
        CHECK(hipMemcpyDtoH(&value, memory, sizeof value));
        printf("%s: %d\n", name, value);
    }
}

static void sum_x_over_three_dimensions(void) {
    int *sum = on_device(), value;
    hipModule_t module;
    CHECK(hipModuleLoad(&module, kernels));
    hipFunction_t sum_x = function(module, "sum_x");
    CHECK(hipModuleLaunchKernel(sum_x, 1, 1, 1, 4, 3, 2, 0, NULL, (void *[]){&sum}, NULL));
    CHECK(hipMemcpyDtoH(&value, sum, sizeof value));
    printf("%d\n", value);
}

static void meet_across_streams(void) {
    int *flags[] = {on_device(), on_device()};
    hipModule_t module;
    hipStream_t streams[2];
    CHECK(hipModuleLoad(&module, kernels));
    for (int i = 0; i < 2; i++) CHECK(hipStreamCreateWithFlags(&streams[i], hipStreamNonBlocking));
    for (int i = 0; i < 2; i++)
        launch(function(module, "meet"), 1, 1, streams[i], (void *[]){&flags[i], &flags[1 - i]});
}

/* HIP does these with its own kernels and ROCr's, or on a copy queue. */
static void copy_and_fill(void) {
    enum { SIZE = 1 << 18, WIDTH = 100, HEIGHT = 30 };
    static unsigned char expected[SIZE];
    unsigned char *device, *pinned;
    CHECK(hipMalloc((void **)&device, SIZE));
    CHECK(hipHostMalloc((void **)&pinned, SIZE, 0));
    for (int i = 0; i < SIZE; i++) expected[i] = pinned[i] = i % 251;
    CHECK(hipMemcpyHtoD(device, pinned, SIZE));

    CHECK(hipMemsetD8(device + 3, 7, 1001));
    memset(expected + 3, 7, 1001);
    CHECK(hipMemsetD16(device + 2002, 0x0102, 333));
    for (int i = 0; i < 333; i++) memcpy(expected + 2002 + 2 * i, "\2\1", 2);
    CHECK(hipMemsetD32(device + 3004, 0x01020304, 777));
    for (int i = 0; i < 777; i++) memcpy(expected + 3004 + 4 * i, "\4\3\2\1", 4);
    CHECK(hipMemcpyDtoD(device + 10001, device + 2, 5003));
    memcpy(expected + 10001, expected + 2, 5003);
    CHECK(hipMemcpyHtoD(device + 100001, pinned + 6, 100003));
    memcpy(expected + 100001, pinned + 6, 100003);

    CHECK(hipMemcpy2D(device + 20004, 256, pinned + 8, 128, WIDTH, HEIGHT, hipMemcpyHostToDevice));
    CHECK(hipMemcpy2D(device + 30001, 131, device + 5, 103, WIDTH, HEIGHT, hipMemcpyDefault));
    for (int row = 0; row < HEIGHT; row++) {
        memcpy(expected + 20004 + 256 * row, pinned + 8 + 128 * row, WIDTH);
        memcpy(expected + 30001 + 131 * row, expected + 5 + 103 * row, WIDTH);
    }
    CHECK(hipMemcpyDtoH(pinned, device, SIZE));
    for (int i = 0; i < SIZE; i++)
        if (pinned[i] != expected[i]) printf("byte %d is %d, not %d\n", i, pinned[i], expected[i]);
}

/* Enough to use HIP's pool of kernel arguments many times over. */
static void queue_many_fills(void) {
    enum { COUNT = 60000 };
    static int values[COUNT];
    int *device;
    CHECK(hipMalloc((void **)&device, sizeof values));
    for (int i = 0; i < COUNT; i++) CHECK(hipMemsetD32Async(device + i, i, 1, NULL));
    CHECK(hipMemcpyDtoH(values, device, sizeof values));
    for (int i = 0; i < COUNT; i++)
        if (values[i] != i) printf("fill %d wrote %d\n", i, values[i]);
}

static hsa_status_t keep_last(hsa_agent_t agent, void *last) {
    *(hsa_agent_t *)last = agent;
    return HSA_STATUS_SUCCESS;
}

static void submit_unknown_packet(void) {
    hsa_agent_t gpu;
    hsa_queue_t *queue;
    hsa_signal_t done;
    if (hsa_init() || hsa_iterate_agents(keep_last, &gpu) || hsa_signal_create(1, 0, NULL, &done) ||
        hsa_queue_create(gpu, 64, HSA_QUEUE_TYPE_SINGLE, NULL, NULL, 0, 0, &queue))
        exit(3);
    hsa_agent_dispatch_packet_t *packet = queue->base_address;
    packet->completion_signal = done;
    packet->header = HSA_PACKET_TYPE_AGENT_DISPATCH;
    hsa_queue_store_write_index_screlease(queue, 1);
    hsa_signal_store_screlease(queue->doorbell_signal, 0);
    hsa_signal_wait_scacquire(done, HSA_SIGNAL_CONDITION_EQ, 0, UINT64_MAX, HSA_WAIT_STATE_BLOCKED);
}

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    kernels = argv[1];
    const char *scenario = argv[2];
    if (!strcmp(scenario, "each-gpu")) {
        use_each_gpu();
    } else if (!strcmp(scenario, "copies")) {
        copy_and_fill();
    } else if (!strcmp(scenario, "fills")) {
        queue_many_fills();
    } else if (!strcmp(scenario, "ids")) {
        sum_x_over_three_dimensions();
    } else if (!strcmp(scenario, "streams")) {
        meet_across_streams();
    } else if (!strcmp(scenario, "groups")) {
        int *flag = on_device();
        run("wait_for_next_group", 2, NULL, (void *[]){&flag});
    } else if (!strcmp(scenario, "host-reads-device")) {
        volatile int *memory = on_device();
        fprintf(stderr, "reading\n");
        printf("%d\n", *memory);
    } else if (!strcmp(scenario, "other-gpu")) {
        int *memory = on_device();
        CHECK(hipSetDevice(1));
        store(memory, 1);
    } else if (!strcmp(scenario, "pageable")) {
        static int pageable;
        store(&pageable, 1);
    } else if (!strcmp(scenario, "unknown-packet")) {
        submit_unknown_packet();
    } else {
        run(scenario, 1, NULL, NULL);
    }
    CHECK(hipDeviceSynchronize());
    puts("done");
}
