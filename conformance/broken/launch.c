// Kernels and launches.

#include <setjmp.h>
#include <signal.h>

#include "broken.h"

struct tenon_kernel {
    object head;
    const tenon_cpu_kernel *code;
    uint32_t args_size, param_count;
    tenon_param params[16];
    bool is_wait;
    tenon_launch_desc last;
};

static _Thread_local sigjmp_buf *in_kernel;

static void on_trap(int number) {
    if (in_kernel)
        siglongjmp(*in_kernel, 1);
    signal(number, SIG_DFL);
}

void catch_traps(void) {
    signal(SIGILL, on_trap);
    signal(SIGTRAP, on_trap);
}

static void run_rows(const work *launch, void *shared) {
    tenon_cpu_blocks row = {.count = launch->shape.grid[0], .shared = shared};
    memcpy(row.grid, launch->shape.grid, sizeof row.grid);
    memcpy(row.block, launch->shape.block, sizeof row.block);
    uint64_t layers = FAULT("launch.every-thread-once", "ignores-the-third-axis") ? 1 : row.grid[2];
    if (FAULT("launch.large-grids", "stops-at-65535-blocks") && row.count > 65535)
        row.count = 65535;
    if (FAULT("launch.largest-blocks", "clamps-blocks-to-256-threads") && row.block[0] > 256)
        row.block[0] = 256;
    uint64_t rows = row.grid[1];
    if (FAULT("launch.longest-axes", "keeps-the-second-axis-in-23-bits"))
        rows &= (1 << 23) - 1;
    if (FAULT("launch.large-grids", "forgets-rows-when-it-splits-a-grid") && row.count > 65535)
        rows = 1;
    // The count of threads is zero only in a launch that should have been refused.
    if (row.grid[0] * row.grid[1] * row.grid[2] * row.block[0] == 0)
        return;
    for (row.first[2] = 0; row.first[2] < layers; row.first[2]++)
        for (row.first[1] = 0; row.first[1] < rows; row.first[1]++)
            launch->kernel->run(&row, launch->from);
}

// Stands for `kit_wait` under a watchdog, and says whether it ended within its 24 ms.
static bool run_watched(const work *launch) {
    volatile uint32_t *flags = *(uint32_t *const *)launch->from;
    flags[1] = 1;
    for (int nap = 0; nap < 24 && !flags[0]; nap++)
        usleep(1000);
    flags[2] = flags[0] || is_called("watchdog-cuts");
    return flags[2];
}

bool run_grid(const work *launch) {
    bool is_watched =
        is_called("watchdog-cuts") || is_called("watchdog-kills") || is_called("watchdog-resets");
    if (is_watched && launch->is_wait_kernel && ((const uint64_t *)launch->from)[1] >> 32)
        return run_watched(launch) || !is_called("watchdog-resets");
    void *shared = launch->shape.shared_size ? malloc(launch->shape.shared_size) : NULL;
    sigjmp_buf escape;
    volatile bool trapped = true;
    if (sigsetjmp(escape, 1) == 0) {
        in_kernel = &escape;
        run_rows(launch, shared);
        trapped = false;
    }
    in_kernel = NULL;
    free(shared);
    return !trapped;
}

static tenon_status read_params(tenon_kernel *kernel, const tenon_kernel_desc *desc,
                                tenon_error *error) {
    tenon_device_info info;
    uint32_t stride = desc->param_stride;
    uint64_t end = 0;
    describe(&info);
    if (desc->args_size > info.max_args_size || desc->param_count > 16 || stride < 12)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the description is past a limit");
    if (FAULT("ver.longer-structs", "ignores-the-stride"))
        stride = sizeof(tenon_param);
    for (uint32_t i = 0; i < desc->param_count; i++) {
        tenon_param param;
        memcpy(&param, (const char *)desc->params + i * stride, sizeof param);
        kernel->params[kernel->param_count++] = param;
        if (param.kind > TENON_PARAM_SHARED)
            return tenon_fail(error, TENON_UNSUPPORTED, "unknown kind of parameter");
        if (param.kind == TENON_PARAM_SHARED)
            continue;
        bool overlaps = param.offset < end;
        end = (uint64_t)param.offset + param.length;
        if (FAULT("launch.malformed-description", "adds-offsets-in-32-bits"))
            end = (uint32_t)end;
        if (overlaps || end > desc->args_size)
            return tenon_fail(error, TENON_INVALID_ARGUMENT, "parameter %u is out of place", i);
    }
    return TENON_OK;
}

tenon_status slot_kernel_open(tenon_device *device, tenon_module *module,
                              const tenon_kernel_desc *given, tenon_kernel **opened,
                              tenon_error *error) {
    tenon_kernel_desc desc;
    TENON_TRY(tenon_read_kernel_desc(&desc, given, error));
    TENON_TRY(no_flags(desc.flags, error));
    tenon_kernel kernel = {.code = find_kernel(module, desc.name), .args_size = desc.args_size};
    if (!kernel.code)
        return tenon_fail(error, TENON_NOT_FOUND, "no kernel is called %s", desc.name);
    kernel.is_wait = strcmp(desc.name, "kit_wait") == 0;
    TENON_TRY(read_params(&kernel, &desc, error));
    *opened = memcpy(malloc(sizeof kernel), &kernel, sizeof kernel);
    adopt(device, &(*opened)->head, NULL);
    return TENON_OK;
}

tenon_status slot_kernel_close(tenon_device *device, tenon_kernel *kernel, tenon_error *error) {
    (void)error;
    if (FAULT("init.modules-stay-flat", "leaks-when-a-kernel-closes"))
        leak();
    return destroy(device, &kernel->head);
}

tenon_status slot_kernel_info(tenon_device *device, tenon_kernel *kernel, uint32_t shared_size,
                              tenon_kernel_info *info, tenon_error *error) {
    (void)device, (void)kernel;
    tenon_device_info limits;
    describe(&limits);
    tenon_kernel_info ours = {.size = sizeof ours,
                              .max_block_threads = limits.max_block_threads,
                              .max_shared_size = limits.max_shared_size,
                              .suggested_block_threads = limits.max_block[0] / 2};
    if (FAULT("kernel.limits", "tells-a-limit-that-it-does-not-keep"))
        ours.max_shared_size /= 2;
    if (FAULT("kernel.suggested-block", "suggests-no-threads-for-a-tight-fit") && shared_size)
        ours.suggested_block_threads = 0;
    if (shared_size > ours.max_shared_size &&
        !FAULT("kernel.suggested-block", "suggests-for-any-shared-size"))
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the shared size is past the limit");
    if (FAULT("ver.guard-pages", "overruns-the-kernel-info"))
        memset(info + 1, 0, 8);
    return tenon_write_kernel_info(info, &ours, error);
}

static bool is_within_limits(tenon_launch_desc *desc) {
    tenon_device_info info;
    uint64_t block_threads = 1, threads = 1;
    describe(&info);
    for (int axis = 0; axis < 3; axis++) {
        uint64_t *blocks = &desc->grid[axis], block = desc->block[axis];
        if (FAULT("launch.past-the-limits", "clamps-the-grid") && *blocks > info.max_grid[axis])
            *blocks = 65535;
        if (FAULT("launch.past-the-limits", "narrows-the-grid-to-32-bits"))
            *blocks = (uint32_t)*blocks;
        if (*blocks == 0 && !FAULT("launch.zero-dimension", "takes-an-empty-grid-for-no-work"))
            return false;
        if (block == 0 || block > info.max_block[axis] || *blocks > info.max_grid[axis] ||
            *blocks * block > info.max_axis_threads[axis])
            return false;
        block_threads *= block;
        if (__builtin_mul_overflow(threads, *blocks * block, &threads) &&
            !FAULT("launch.past-the-limits", "lets-the-thread-count-wrap"))
            return false;
    }
    if (FAULT("launch.shared-memory", "never-opts-in-to-more-shared-memory"))
        info.max_shared_size = 48 << 10;
    if (FAULT("kernel.limits", "tells-the-devices-limit-for-the-kernels"))
        info.max_block_threads = 256;
    return block_threads <= info.max_block_threads && desc->shared_size <= info.max_shared_size;
}

// Whether the kernel can reach what its pointers point to.
static bool can_reach(tenon_device *device, const tenon_kernel *kernel, const char *args) {
    for (const tenon_param *p = kernel->params; p < kernel->params + kernel->param_count; p++) {
        uint64_t address;
        if (p->kind != TENON_PARAM_POINTER)
            continue;
        memcpy(&address, args + p->offset, sizeof address);
        if (address == 0)
            continue;
        const allocation *memory = allocation_at(device, address);
        memory = memory ? memory : allocation_at(device, address - 1);
        if (!memory && (MINIMAL || FAULT("mem.host-pointers", "claims-host-pointers-falsely")))
            return false;
        if (memory && memory->kind == TENON_MEMORY_PINNED &&
            (MINIMAL || FAULT("mem.live-pinned", "claims-live-pinned-falsely")))
            return false;
    }
    return true;
}

// Runs a launch with only the memory that its pointers name, or else any word of its arguments.
static tenon_status run_declared(tenon_device *device, tenon_stream *stream, work item,
                                 const tenon_kernel *kernel, bool any_word, tenon_error *error) {
    uint64_t declared[kernel->args_size / 8 + 1];
    size_t count = 0;
    for (const tenon_param *p = kernel->params; p < kernel->params + kernel->param_count; p++)
        if (any_word || p->kind == TENON_PARAM_POINTER)
            for (uint32_t at = 0; at + 8 <= p->length; at += 8)
                memcpy(&declared[count++], (const char *)item.from + p->offset + at, 8);
    if (stream)
        TENON_TRY(slot_stream_sync(device, stream, error));
    scramble_all_but(device, declared, count);
    tenon_status status = submit(device, NULL, item, error);
    scramble_all_but(device, declared, count);
    return status;
}

static void *capture(const tenon_kernel *kernel, const tenon_launch_desc *desc) {
    char *args = calloc(1, kernel->args_size + 8);
    uint32_t size = desc->args_size < kernel->args_size ? desc->args_size : kernel->args_size;
    if (FAULT("launch.most-arguments", "captures-only-1024-bytes") && size > 1024)
        size = 1024;
    if (FAULT("launch.odd-argument-sizes", "captures-whole-words"))
        size &= ~3u;
    if (!FAULT("launch.arguments", "takes-every-argument-for-a-pointer"))
        return size ? memcpy(args, desc->args, size) : args;
    for (uint32_t i = 0; i < kernel->param_count; i++) {
        const tenon_param *param = &kernel->params[i];
        uint32_t from = param->kind == TENON_PARAM_POINTER ? param->offset : param->offset & ~7u;
        memcpy(args + param->offset, (const char *)desc->args + from, param->length);
    }
    return args;
}

static uint32_t block_threads(const tenon_launch_desc *desc) {
    return desc->block[0] * desc->block[1] * desc->block[2];
}

tenon_status slot_launch(tenon_device *device, tenon_stream *stream, tenon_kernel *kernel,
                         const tenon_launch_desc *given, tenon_error *error) {
    work item = {.kind = LAUNCH, .kernel = kernel->code, .is_wait_kernel = kernel->is_wait};
    tenon_launch_desc *desc = &item.shape;
    TENON_TRY(tenon_read_launch_desc(desc, given, error));
    if (!FAULT("ver.unknown-kernel-flags", "ignores-launch-flags"))
        TENON_TRY(no_flags(desc->flags, error));
    if (desc->args_size != kernel->args_size &&
        !FAULT("launch.wrong-argument-size", "takes-any-argument-size"))
        return tenon_fail(error, TENON_INVALID_LAUNCH, "the arguments have the wrong size");
    if (!is_within_limits(desc)) {
        if (FAULT("stream.no-late-errors", "validates-on-the-worker") && stream)
            return submit(device, stream, (work){.kind = REFUSE}, NULL), TENON_OK;
        if (FAULT("launch.refusal-is-harmless", "stores-a-refusal-in-the-stream") && stream)
            stream->failure = TENON_INVALID_LAUNCH;
        return tenon_fail(error, TENON_INVALID_LAUNCH, "the shape is empty or past a limit");
    }
    if (FAULT("ver.every-device", "has-one-context-for-launches") && device->index > 0)
        abort();
    if (FAULT("init.work-stays-flat", "keeps-device-memory-for-each-launch"))
        count_allocated(device, 1024);
    if (FAULT("init.work-stays-flat", "leaks-for-large-arguments") && desc->args_size > 256)
        leak();
    if (FAULT("launch.shapes-of-equal-size", "caches-its-pipeline-by-the-number-of-threads")) {
        if (block_threads(desc) == block_threads(&kernel->last))
            memcpy(desc->block, kernel->last.block, sizeof desc->block);
        kernel->last = *desc;
    }
    if (FAULT("launch.shared-memory", "forgets-shared-memory-when-blocking") && !stream)
        desc->shared_size = 0;
    item.from = item.owned = capture(kernel, desc);
    if (!can_reach(device, kernel, item.from))
        return free(item.owned), tenon_fail(error, TENON_INVALID_LAUNCH, "a pointer is foreign");
    if (FAULT("launch.arguments-are-captured", "reads-arguments-late"))
        item.from = desc->args;
    if (FAULT("launch.indirect-addresses", "declares-only-its-pointer-parameters"))
        return run_declared(device, stream, item, kernel, false, error);
    if (FAULT("launch.indirect-addresses", "declares-only-what-its-arguments-name"))
        return run_declared(device, stream, item, kernel, true, error);
    return submit(device, stream, item, error);
}
