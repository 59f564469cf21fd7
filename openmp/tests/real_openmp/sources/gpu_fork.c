/* A forked child runs a region that its parent has run on a GPU. No kernel runs over this driver. */
#include <pthread.h>
#include <sys/wait.h>
#include <unistd.h>

#include "check.h"

static int a[4];

static void copied(void) {
#pragma omp target map(a)
    a[0]++;
}

static void only_copied_back(void) {
#pragma omp target map(from : a)
    a[0] = 1;
}

static void reduced(void) {
    int sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < 2; i++) sum += i;
    a[0] = sum;
}

/* Its storage is too large to be kept, so the child's first call is an allocation. */
static void large(void) {
    static char bytes[1 << 30];
#pragma omp target map(alloc : bytes)
    bytes[0] = 1;
    a[0] = bytes[0];
}

static void through_a_device_pointer(void) {
    static int *at;
    int *pointer = at = at ? at : omp_target_alloc(8, 0);
#pragma omp target is_device_ptr(pointer)
    pointer[1] = 1;
}

static int to_main[2];

static void tell_and_wait(void *byte) {
    if (write(to_main[1], byte, 1) == 1) pause();
}

/* A mapper runs inside its construct, so the thread that calls this stays in one. */
struct stop {
    char bytes[1];
};
#pragma omp declare mapper(struct stop it) map(it.bytes[0 : (tell_and_wait(it.bytes), 1)])

static void *stay_in_a_construct(void *unused) {
    struct stop stop = {{0}};
#pragma omp target enter data map(to : stop)
    return unused;
}

int main(int argc, char **argv) {
    void (*const regions[])(void) = {copied, only_copied_back, reduced, large,
                                     through_a_device_pointer};
    CHECK(argc == 3);
#pragma omp target enter data map(to : a) if (!strcmp(argv[2], "mapped"))
    void (*region)(void) = regions[atoi(argv[1])];
    region();
    if (!strcmp(argv[2], "busy")) {
        pthread_t thread;
        char byte;
        CHECK(!pipe(to_main) && !pthread_create(&thread, NULL, stay_in_a_construct, NULL));
        CHECK(read(to_main[0], &byte, 1) == 1);
    }
    if (!fork()) {
        region();
        printf("%d on the host\n", a[0]);
        fflush(stdout);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0);
    if (status) printf("signal %d\n", WTERMSIG(status));
    fflush(stdout);
    _exit(0);
}
