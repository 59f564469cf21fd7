/* Lists the devices and the plugins that have been started, and again after opening any LIBRARY. */
#include <dlfcn.h>

#include "check.h"

static void list(void) {
    static char maps[1 << 18];
    /* Clang 19's own library lacks it, so the program cannot be linked to it. */
    const char *(*uid)(int) = (const char *(*)(int))dlsym(RTLD_DEFAULT, "omp_get_uid_from_device");
    for (int device = 0; device < omp_get_num_devices(); device++) printf("%s ", uid(device));
    printf("%s, started:", uid(omp_get_initial_device()));
    FILE *file = fopen("/proc/self/maps", "r");
    CHECK(file && fread(maps, 1, sizeof maps - 1, file));
    fclose(file);
    const char *plugins[] = {"tenon_amdgpu", "tenon_cpu", "tenon_cuda"};
    for (int i = 0; i < 3; i++)
        if (strstr(maps, plugins[i])) printf(" %s", plugins[i] + strlen("tenon_"));
    puts("");
}

void never_called(void) { TARGET() END }

int main(int argc, char **argv) {
    list();
    if (argc < 2) return 0;
    int kept = 1;
#pragma omp target enter data map(to : kept) device(3)
    void *library = dlopen(argv[1], RTLD_NOW);
    CHECK(library);
    list();
    void (*run_on)(int) = (void (*)(int))dlsym(library, "run_on");
    run_on(4), run_on(0);
    CHECK(omp_target_is_present(&kept, 3) && !omp_target_is_present(&kept, 4));
}
