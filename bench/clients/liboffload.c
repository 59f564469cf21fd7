/* liboffload CASE cpu|cuda IMAGE: through liboffload, LLVM's or Tenon's. */

#include "measure.h"
#include <stdbool.h>
/* It needs the line above. */
#include <offload/OffloadAPI.h>

static void check(ol_result_t failure) {
    REQUIRE(!failure || (fprintf(stderr, "%s\n", failure->Details), 0));
}

struct search {
    ol_platform_backend_t backend;
    ol_device_handle_t device;
};

static bool consider(ol_device_handle_t device, void *context) {
    struct search *search = context;
    ol_platform_handle_t platform;
    ol_platform_backend_t backend;
    check(olGetDeviceInfo(device, OL_DEVICE_INFO_PLATFORM, sizeof platform, &platform));
    check(olGetPlatformInfo(platform, OL_PLATFORM_INFO_BACKEND, sizeof backend, &backend));
    if (backend == search->backend) search->device = device;
    return !search->device;
}

int main(int argc, char **argv) {
    struct search search = {
        strcmp(argv[2], "cuda") == 0 ? OL_PLATFORM_BACKEND_CUDA : OL_PLATFORM_BACKEND_HOST, NULL};
    double ns = now_ns();
    check(olInit());
    if (IS("init-alone")) return report(now_ns() - ns);
    check(olIterateDevices(consider, &search));
    REQUIRE(search.device);
    if (IS("init")) return report(now_ns() - ns);

    ol_queue_handle_t queue;
    if (IS("lease")) {
        TIME(ns, check(olCreateQueue(search.device, &queue)); check(olDestroyQueue(queue)));
        return report(ns);
    }

    REQUIRE(IS("launch"));
    size_t length;
    void *image = read_file(argv[3], &length);
    ol_program_handle_t program;
    ol_symbol_handle_t kernel;
    ol_kernel_launch_size_args_t size = {1, {1, 1, 1}, {1, 1, 1}, 0};
    check(olCreateProgram(search.device, image, length, &program));
    check(olGetSymbol(program, "empty", OL_SYMBOL_KIND_KERNEL, &kernel));
    check(olCreateQueue(search.device, &queue));
    TIME(ns, check(olLaunchKernel(queue, search.device, kernel, NULL, 0, &size));
         check(olSyncQueue(queue)));
    return report(ns);
}
