/* Policy, errors, and what happens around a region. Each case is a process of its own. */
#include <pthread.h>
#include <stdatomic.h>
#include <unistd.h>

#include "check.h"

static void region(void) {
    int x = 0, device = -1;
#pragma omp target data map(x)
    {
        for (int i = 0; i < omp_get_num_devices(); i++)
            if (omp_target_is_present(&x, i)) device = i;
#pragma omp target map(x)
        x = 1 + ON_DEVICE;
    }
    printf("%s, data on %d of %d\n", x == 2 ? "device" : x ? "host" : "lost", device,
           omp_get_num_devices());
}

static void not_present(void) {
    int absent_array[4] = {0};
    printf("%d\n", __LINE__ + 1);
#pragma omp target map(present, to : absent_array)
    absent_array[0]++;
}

static void extension(void) {
    int grown_array[8] = {0};
#pragma omp target enter data map(to : grown_array[0 : 4])
    printf("%d\n", __LINE__ + 1);
#pragma omp target enter data map(to : grown_array[2 : 4])
}

static void update_not_present(void) {
    int absent_scalar = 0;
    printf("%d\n", __LINE__ + 1);
#pragma omp target update to(present : absent_scalar)
}

static void strided_member(void) {
    static struct { int before, m[4][4]; } holder;
#pragma omp target enter data map(to : holder)
#pragma omp target update to(holder.m[1 : 2][1 : 2])
}

static char maps_before_main[1 << 16];

static void read_maps(char *text) {
    FILE *file = fopen("/proc/self/maps", "r");
    CHECK(file && fread(text, 1, sizeof maps_before_main - 1, file) && feof(file));
    fclose(file);
}

static void maps(void) {
    static char later[sizeof maps_before_main];
    TARGET() END
    read_maps(later);
    printf("%s--- after a region\n%s", maps_before_main, later);
}

static atomic_int rounds;

static void *offload_for_ever(void *unused) {
    for (int a[4096];; rounds++) TARGET(map(from : a)) a[4095] = 1; END
    return unused;
}

static void exit_beside_other_threads(void) {
    pthread_t thread;
    for (int i = 0; i < 3; i++) CHECK(!pthread_create(&thread, NULL, offload_for_ever, NULL));
    while (rounds < 100) usleep(100);
    exit(7);
}

static void exit_in_a_region(void) {
#pragma omp target
    exit(7 * ON_DEVICE);
}

int main(int argc, char **argv) {
    read_maps(maps_before_main);
    CASE(region);
    CASE(not_present);
    CASE(extension);
    CASE(update_not_present);
    CASE(strided_member);
    CASE(maps);
    CASE(exit_beside_other_threads);
    CASE(exit_in_a_region);
    return 2;
}
