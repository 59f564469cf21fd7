/* Regions of every execution mode. Each prints its answer, and the teams and threads that it had. */
#include <omp.h>
#include <stdio.h>

#define PRAGMA(...) _Pragma(#__VA_ARGS__)

/* The recording driver shows the first word of each mapped item, so each starts with a long. */
struct seen { long sum; int teams, threads; };

#define NOTE(seen) (seen.teams = omp_get_num_teams(), seen.threads = omp_get_num_threads())
#define SHOW(what) printf("%s, %d: %ld from %d x %d\n", what, count, s.sum, s.teams, s.threads)

#define LOOP(...)                                                                                  \
    {                                                                                              \
        struct seen s = {7, 0, 0};                                                                 \
        PRAGMA(omp target teams distribute parallel for map(s) __VA_ARGS__)                        \
        for (int i = 0; i < count; i++)                                                            \
            if (i == count - 1) s.sum += i, NOTE(s);                                               \
        SHOW("loop " #__VA_ARGS__);                                                                \
    }

/* Serial code around a call keeps a kernel in generic mode, or makes it generic-SPMD. */
__attribute__((noinline, optnone)) static void in_parallel(struct seen *s) {
#pragma omp parallel
    if (omp_get_thread_num() == 0 && omp_get_team_num() == 0) NOTE((*s));
}

static void serial_parts(int count) {
    struct seen s = {1, 0, 0};
#pragma omp target map(s)
    s.sum += count, NOTE(s);
    SHOW("one thread");
#pragma omp target teams num_teams(2) thread_limit(64) map(s)
    in_parallel(&s);
    SHOW("generic");
#pragma omp target teams distribute map(s)
    for (int i = 0; i < count; i++) {
#pragma omp parallel
        if (i == 0 && omp_get_thread_num() == 0) NOTE(s);
    }
    SHOW("distribute");
#pragma omp target parallel num_threads(64) map(s)
    if (omp_get_thread_num() == 63) s.sum++, NOTE(s);
    SHOW("parallel");
#pragma omp target teams map(s)
    if (omp_get_team_num() == 0) NOTE(s);
    SHOW("teams");
}

static void reduction(int count) {
    long sum = 5;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < count; i++) sum += i;
    printf("reduction, %d: %ld\n", count, sum);
}

int main(void) {
    static const int counts[] = {1, 100, 700, 3000, 20000, 200000, 500000};
    for (int device = 0; device < omp_get_num_devices(); device++) {
        omp_set_default_device(device);
        for (int at = 0; at < (device ? 2 : 7); at++) {
            int count = counts[at];
            LOOP()
            if (count > 3000) continue;
            LOOP(num_teams(3))
            LOOP(thread_limit(40))
        }
        serial_parts(5);
        reduction(1000);
    }
    /* These set the host's limits, and not a GPU's. */
    omp_set_num_teams(2), omp_set_teams_thread_limit(16);
    int count = 700;
    LOOP()
    printf("%d devices\n", omp_get_num_devices());
}
