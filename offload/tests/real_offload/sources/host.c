/* What only the host device does, or shows with certainty. */

#include "check.h"
#include <semaphore.h>

static void wait_for(void *semaphore) { CHECK(sem_wait(semaphore) == 0); }
static void count(void *counter) { ++*(int *)counter; }

static void plain_functions(ol_program_handle_t program, ol_queue_handle_t queue) {
    ol_kernel_launch_size_args_t one = {1, {1, 1, 1}, {1, 1, 1}, 0};
    uint64_t word = 0, words[] = {(uintptr_t)&word, 42};
    int number = 0;
    struct {
        int *out;
        int value;
    } unpadded = {&number, 7};
    OK(olLaunchKernel(queue, host, kernel_of(program, "store"), words, sizeof words, &one));
    OK(olLaunchKernel(queue, host, kernel_of(program, "store_int"), &unpadded, 12, &one));
    OK(olSyncQueue(queue));
    CHECK(word == 42 && number == 7);
    ol_symbol_handle_t absent;
    FAILS(NOT_FOUND, "absent", olGetSymbol(program, "absent", OL_SYMBOL_KIND_KERNEL, &absent));
}

/* While one queue is blocked its work waits, on any host memory, and the others go on. */
static void a_blocked_queue(ol_queue_handle_t queue) {
    sem_t gate;
    char text[8] = "";
    bool done;
    int counter = 0;
    ol_event_handle_t event;
    CHECK(sem_init(&gate, 0, 0) == 0);
    OK(olLaunchHostFunction(queue, wait_for, &gate));
    OK(olMemFill(queue, text, 2, "ab", 4));
    OK(olMemcpy(queue, text + 4, host, text + 1, host, 3));
    OK(olCreateEvent(queue, &event));
    for (int i = 0; i < 100; i++) {
        ol_queue_handle_t other = new_queue(host);
        OK(olLaunchHostFunction(other, count, &counter));
        OK(olSyncQueue(other));
    }
    OK(olGetQueueInfo(queue, OL_QUEUE_INFO_EMPTY, sizeof done, &done));
    CHECK(counter == 100 && !done && !text[0]);
    OK(olDestroyQueue(queue));
    OK(olGetEventInfo(event, OL_EVENT_INFO_IS_COMPLETE, sizeof done, &done));
    CHECK(!done && sem_post(&gate) == 0);
    OK(olSyncEvent(event));
    CHECK(IS(text, "ababbab"));
}

/* Queues that have shared streams, and were never synced, do not stay behind one that blocks. */
static void idle_queues_move(void) {
    enum { QUEUES = 50 };
    ol_queue_handle_t queues[QUEUES];
    ol_event_handle_t events[QUEUES];
    sem_t gate;
    CHECK(sem_init(&gate, 0, 0) == 0);
    for (int i = 0; i < QUEUES; i++) {
        queues[i] = new_queue(host);
        OK(olLaunchHostFunction(queues[i], free, NULL));
        OK(olCreateEvent(queues[i], &events[i]));
    }
    for (int i = 0; i < QUEUES; i++)
        OK(olSyncEvent(events[i]));
    OK(olLaunchHostFunction(queues[0], wait_for, &gate));
    for (int i = 1; i < QUEUES; i++) {
        OK(olLaunchHostFunction(queues[i], free, NULL));
        OK(olSyncQueue(queues[i]));
    }
    CHECK(sem_post(&gate) == 0);
    OK(olSyncQueue(queues[0]));
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    start(argv[1]);
    ol_queue_handle_t queue = new_queue(host);
    plain_functions(load(argv[2]), queue);
    a_blocked_queue(queue);
    /* Every stream that a queue can keep for itself is now taken. */
    for (int i = 0; i < 16; i++)
        OK(olLaunchHostFunction(new_queue(host), free, NULL));
    a_blocked_queue(new_queue(host));
    idle_queues_move();
    return finish();
}
