// Computes y = a * x + y with a kernel that is embedded in the program. With Tenon installed:
//
//     cc -O2 -shared -fPIC kernel.c $(pkg-config --cflags tenon) -o saxpy.so
//     cc saxpy.c $(pkg-config --cflags --libs tenon) -o saxpy
//
// CMakeLists.txt builds it too, in a way that also suits link-time optimisation.

#include <stdio.h>
#include <stdlib.h>
#include <tenon/runtime.h>

// To run on a GPU too, embed kernel.c as built for it, and add it to `images`.
#ifdef EMBEDDED_BY_THE_BUILD
TENON_DECLARE_EMBED(for_cpu);
#else
TENON_EMBED(for_cpu, "saxpy.so");
#endif

struct args {
    float a;
    uint64_t x, y, n;
};
static const tenon_param saxpy[] = {TENON_VALUE(struct args, a), TENON_POINTER(struct args, x),
                                    TENON_POINTER(struct args, y), TENON_VALUE(struct args, n)};

static const tenon_image images[] = {TENON_IMAGE(for_cpu)};
static const tenon_entry entries[] = {TENON_KERNEL_ENTRY(saxpy, struct args)};
TENON_PROGRAM(program, images, entries);

enum { N = 1 << 20 };
static float x[N], y[N];

// Whatever a failure leaves behind is freed by `tenon_shutdown`.
static tenon_status run(tenon_device_info *info, tenon_error *error) {
    tenon_device *device;
    uint32_t count;
    TENON_TRY(tenon_program_devices(program, &device, 1, &count, error));
    TENON_TRY(tenon_device_describe(device, info, error));

    struct args args = {.a = 3, .n = N};
    TENON_TRY(tenon_memory_alloc(device, TENON_MEMORY_DEVICE, sizeof x, 0, &args.x, error));
    TENON_TRY(tenon_memory_alloc(device, TENON_MEMORY_DEVICE, sizeof y, 0, &args.y, error));

    tenon_stream *stream;
    tenon_launch_desc launch = tenon_launch_covering(N, 256, &args, sizeof args);
    TENON_TRY(tenon_stream_acquire(device, 0, &stream, error));
    TENON_TRY(tenon_copy_to_device(device, stream, args.x, x, sizeof x, error));
    TENON_TRY(tenon_copy_to_device(device, stream, args.y, y, sizeof y, error));
    TENON_TRY(tenon_entry_launch(device, stream, saxpy, &launch, error));
    TENON_TRY(tenon_copy_to_host(device, stream, y, args.y, sizeof y, error));
    TENON_TRY(tenon_stream_sync(stream, error));

    TENON_TRY(tenon_stream_release(stream, error));
    TENON_TRY(tenon_memory_free(device, args.x, error));
    return tenon_memory_free(device, args.y, error);
}

int main(void) {
    for (int i = 0; i < N; i++)
        x[i] = (float)i, y[i] = 1;

    TENON_DECLARE_ERROR(error);
    tenon_device_info info = {.size = sizeof info};
    tenon_status status = TENON_INIT(&error);
    if (status == TENON_OK) {
        status = run(&info, &error);
        tenon_shutdown(NULL);
    }
    if (status != TENON_OK) {
        fprintf(stderr, "saxpy: %s: %s\n", tenon_status_name(status), error.message);
        return EXIT_FAILURE;
    }

    int right = 0;
    for (int i = 0; i < N; i++)
        right += y[i] == 3 * x[i] + 1;
    printf("%d of %d elements are right, on %s\n", right, N, info.name);
    return right == N ? EXIT_SUCCESS : EXIT_FAILURE;
}
