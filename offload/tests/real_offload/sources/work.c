/* All that a correct program does. The plugin `frozen` has no extension and no globals. */

#include "check.h"
#include <pthread.h>

enum { COUNT = 32, SIZE = COUNT * sizeof(uint64_t) };
static ol_symbol_handle_t scale;
static bool is_frozen;

static void sync_if_any(ol_queue_handle_t queue) {
    if (queue)
        OK(olSyncQueue(queue));
}

static void expect_words(ol_queue_handle_t queue, void *memory, ol_device_handle_t owner,
                         uint64_t value) {
    uint64_t words[COUNT] = {0};
    OK(olMemcpy(queue, words, host, memory, owner, SIZE));
    sync_if_any(queue);
    for (int i = 0; i < COUNT; i++)
        CHECK(words[i] == value);
}

static void fill_words(ol_queue_handle_t queue, void *memory, uint64_t value) {
    OK(olMemFill(queue, memory, sizeof value, &value, SIZE));
}

static void every_type_of_memory(ol_queue_handle_t queue) {
    for (ol_alloc_type_t type = 0; type < OL_ALLOC_TYPE_LAST; type++) {
        void *base;
        if (is_frozen && type == OL_ALLOC_TYPE_MANAGED) {
            FAILS(UNSUPPORTED, "managed", olMemAlloc(device, type, SIZE, &base));
            continue;
        }
        uint64_t *memory = allocate(device, type, 2 * SIZE);
        fill_words(queue, memory, 20);
        OK(run_scale(queue, scale, (struct scale){memory, 2, 2}, COUNT));
        OK(olMemcpy(queue, memory + COUNT, device, memory, device, SIZE));
        OK(olMemFill(queue, memory, 1, "", SIZE));
        expect_words(queue, memory + COUNT, device, 42);
        expect_words(queue, memory, device, 0);
        CHECK(type == OL_ALLOC_TYPE_DEVICE || memory[COUNT] == 42);

        ol_device_handle_t owner;
        ol_alloc_type_t its_type;
        size_t size;
        char *last = (char *)memory + 2 * SIZE - 1;
        OK(olGetMemInfo(last, OL_MEM_INFO_DEVICE, sizeof owner, &owner));
        OK(olGetMemInfo(last, OL_MEM_INFO_BASE, sizeof base, &base));
        OK(olGetMemInfo(last, OL_MEM_INFO_SIZE, sizeof size, &size));
        OK(olGetMemInfo(last, OL_MEM_INFO_TYPE, sizeof its_type, &its_type));
        CHECK(owner == device && base == memory && size == 2 * SIZE && its_type == type);
        OK(olMemFree(memory));
    }
}

static void registered_memory(ol_queue_handle_t queue) {
    static uint64_t words[2 * COUNT];
    void *whole, *half;
    OK(olMemRegister(device, words, sizeof words, 0, &whole));
    OK(olMemRegister(device, words + COUNT, SIZE, 0, &half));
    CHECK(half == (char *)whole + SIZE);
    OK(olMemUnregister(device, whole));
    fill_words(queue, half, 3);
    OK(run_scale(queue, scale, (struct scale){half, 3, 0}, COUNT));
    expect_words(queue, half, device, 9);
    CHECK(words[COUNT - 1] == 0 && words[COUNT] == 9);
    /* The kernels' address serves as the host's too. */
    ol_queue_handle_t on_host = new_queue(host);
    fill_words(on_host, half, 10);
    expect_words(on_host, half, host, 10);
    OK(olDestroyQueue(on_host));
    OK(olMemUnregister(device, words + COUNT));
    FAILS(INVALID_ARGUMENT, "not registered", olMemUnregister(device, whole));

    /* Memory that is pinned already stays so. */
    void *pinned = allocate(device, OL_ALLOC_TYPE_HOST, SIZE);
    OK(olMemRegister(device, pinned, SIZE, 0, &whole));
    OK(olMemUnregister(device, whole));
    OK(olMemFree(pinned));
}

static void between_devices(ol_queue_handle_t queue) {
    void *here = allocate(device, OL_ALLOC_TYPE_DEVICE, SIZE);
    void *there = allocate(last_device, OL_ALLOC_TYPE_DEVICE, SIZE);
    ol_queue_handle_t theirs = new_queue(last_device);
    ol_event_handle_t event;
    fill_words(queue, here, 7);
    OK(olMemcpy(queue, there, last_device, here, device, SIZE));
    OK(olCreateEvent(queue, &event));
    OK(olWaitEvents(theirs, &event, 1));
    expect_words(theirs, there, last_device, 7);
    /* A queue of a device that the copy does not involve. */
    fill_words(queue, here, 8);
    OK(olMemcpy(queue, there, last_device, here, device, SIZE));
    expect_words(queue, there, last_device, 8);
    OK(olDestroyEvent(event));
    OK(olDestroyQueue(theirs));
    OK(olMemFree(here));
    OK(olMemFree(there));
}

static void globals_and_shapes(ol_program_handle_t program, ol_queue_handle_t queue) {
    ol_symbol_handle_t place = kernel_of(program, "place"), global;
    uint32_t *out = allocate(device, OL_ALLOC_TYPE_DEVICE, 24 * 4), seen[24], hundred = 100;
    struct {
        uint8_t small;
        uint32_t *out;
        uint16_t width;
    } arguments = {7, out, 4};
    ol_kernel_launch_size_args_t shape = {2, {2, 2, 0}, {2, 3, 0}, 6};
    size_t size;
    if (is_frozen) {
        FAILS(UNSUPPORTED, "3 of 8 bytes each",
              olLaunchKernel(queue, device, place, &arguments, sizeof arguments, &shape));
        FAILS(UNSUPPORTED, "1.0", olCalculateOptimalOccupancy(device, scale, 0, &size));
        return;
    }
    OK(olCalculateOptimalOccupancy(device, place, 6, &size));
    CHECK(size >= 32 && size <= 1024);

    void *address;
    OK(olGetSymbol(program, "offset", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &global));
    OK(olGetSymbolInfo(global, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, sizeof address, &address));
    OK(olGetSymbolInfo(global, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, sizeof size, &size));
    CHECK(size == sizeof hundred);
    OK(olMemcpy(queue, address, device, &hundred, host, size));
    OK(olLaunchKernel(queue, device, place, &arguments, sizeof arguments, &shape));
    OK(olMemcpy(queue, seen, host, out, device, sizeof seen));
    OK(olSyncQueue(queue));
    for (uint32_t y = 0; y < 6; y++)
        for (uint32_t x = 0; x < 4; x++)
            CHECK(seen[y * 4 + x] == 107 + y % 3 * 2 + x % 2);

    FAILS(INVALID_ARGUMENT, "", olMemcpy(queue, address, device, seen, host, 5));
    if (device != host) {
        FAILS(INVALID_ARGUMENT, "another device", olMemcpy(NULL, seen, host, address, host, 4));
        FAILS(INVALID_ARGUMENT, "another device", olMemFill(new_queue(host), address, 1, "", 4));
        FAILS(INVALID_ARGUMENT, "another device", olMemRegister(device, out, 4, 0, &address));
    } else {
        OK(olGetSymbol(program, "constant", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &global));
        OK(olGetSymbolInfo(global, OL_SYMBOL_INFO_GLOBAL_VARIABLE_ADDRESS, 8, &address));
        FAILS(INVALID_ARGUMENT, "read-only", olMemcpy(queue, address, host, seen, host, 4));
        FAILS(INVALID_ARGUMENT, "read-only", olMemFill(NULL, address, 1, "", 4));
        OK(olMemcpy(NULL, seen, host, address, host, 4));
        CHECK(seen[0] == 6);
    }
    FAILS(SYMBOL_KIND, "not a kernel", olLaunchKernel(queue, device, global, NULL, 0, &shape));
    FAILS(SYMBOL_KIND, "not a kernel", olCalculateOptimalOccupancy(device, global, 0, &size));
}

static void add_one(void *word) { ++*(uint64_t *)word; }

/* Each of far more queues than a pool has streams adds 2 to one word, after the one before it. */
static void a_chain_of_queues(void) {
    enum { QUEUES = 300 };
    ol_queue_handle_t queues[QUEUES], its_queue;
    ol_event_handle_t events[QUEUES];
    uint64_t *word = allocate(device, OL_ALLOC_TYPE_HOST, 8);
    *word = 0;
    for (int i = 0; i < QUEUES; i++) {
        queues[i] = new_queue(device);
        OK(olWaitEvents(queues[i], &events[i ? i - 1 : 0], i > 0));
        OK(run_scale(queues[i], scale, (struct scale){word, 1, 1}, 1));
        OK(olLaunchHostFunction(queues[i], add_one, word));
        OK(olCreateEvent(queues[i], &events[i]));
        if (i % 2)
            OK(olDestroyQueue(queues[i]));
    }
    OK(olSyncEvent(events[QUEUES - 1]));
    CHECK(*word == 2 * QUEUES);
    for (int i = 0; i < QUEUES; i++) {
        bool done = false;
        OK(olSyncEvent(events[i]));
        OK(olGetEventInfo(events[i], OL_EVENT_INFO_IS_COMPLETE, sizeof done, &done));
        OK(olGetEventInfo(events[i], OL_EVENT_INFO_QUEUE, sizeof its_queue, &its_queue));
        CHECK(done && its_queue == queues[i]);
        OK(olDestroyEvent(events[i]));
        if (i % 2 == 0) {
            OK(olSyncQueue(queues[i]));
            OK(olGetQueueInfo(queues[i], OL_QUEUE_INFO_EMPTY, sizeof done, &done));
            CHECK(done);
        }
    }
}

static void *count_on_a_shared_queue(void *queue) {
    void *memory = allocate(device, OL_ALLOC_TYPE_DEVICE, SIZE);
    fill_words(queue, memory, 0);
    for (uint64_t i = 1; i <= 20; i++) {
        OK(run_scale(queue, scale, (struct scale){memory, 1, 1}, COUNT));
        expect_words(queue, memory, device, i);
    }
    OK(olMemFree(memory));
    return NULL;
}

static void threads_share(ol_queue_handle_t queue) {
    pthread_t threads[4];
    for (int i = 0; i < 4; i++)
        CHECK(pthread_create(&threads[i], NULL, count_on_a_shared_queue, queue) == 0);
    for (int i = 0; i < 4; i++)
        CHECK(pthread_join(threads[i], NULL) == 0);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    start(argv[1]);
    is_frozen = IS(argv[1], "frozen");
    ol_program_handle_t program = load(argv[2]);
    bool valid = false;
    OK(olIsValidBinary(device, image, image_size, &valid));
    CHECK(valid);
    memset(image, 0, image_size);
    scale = kernel_of(program, "scale");
    CHECK(scale == kernel_of(program, "scale"));

    ol_queue_handle_t queue = new_queue(device);
    every_type_of_memory(NULL);
    every_type_of_memory(queue);
    registered_memory(NULL);
    registered_memory(queue);
    between_devices(queue);
    globals_and_shapes(program, queue);
    threads_share(queue);
    a_chain_of_queues();
    /* The chain's queues are still there, so this one gets no stream of its own. */
    for (int i = 0; i < 16; i++)
        OK(olLaunchHostFunction(new_queue(device), free, NULL));
    threads_share(new_queue(device));
    return finish();
}
