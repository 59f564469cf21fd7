/* A forked child runs a region that its parent has run on a GPU. No kernel runs over this driver. */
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

int main(int argc, char **argv) {
    void (*const regions[])(void) = {copied, only_copied_back, reduced, large};
    CHECK(argc == 3);
#pragma omp target enter data map(to : a) if (atoi(argv[2]))
    void (*region)(void) = regions[atoi(argv[1])];
    region();
    if (!fork()) {
        region();
        printf("%d on the host\n", a[0]);
        fflush(stdout);
        _exit(0);
    }
    int status;
    CHECK(wait(&status) > 0);
    if (status) printf("signal %d\n", WTERMSIG(status));
}
