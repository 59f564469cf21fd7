// Kernels and launches.

#include <dlfcn.h>
#include <inttypes.h>

#include "internal.h"

// The two structs of the `cpu-grid` format: a run of blocks along axis 0, and a kernel.
typedef struct {
    uint64_t grid[3], first[3], count;
    void *shared;
    uint32_t block[3], reserved;
} grid_blocks;

typedef struct {
    void (*run)(const grid_blocks *blocks, const void *args);
    const uint32_t *params; // Each parameter's offset and length, then two zeros.
} grid_kernel;

// A kernel of the `cpu-function` format takes pointer-sized words. The caller owns a C function's
// arguments, so each can be given as many as the longest takes.
#define MAX_WORDS 64
#define EIGHT_WORDS uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t, uint64_t
typedef void word_function(EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS,
                           EIGHT_WORDS, EIGHT_WORDS, EIGHT_WORDS);

// It has one of `code` and `function`.
struct tenon_kernel {
    object object;
    const grid_kernel *code;
    word_function *function;
    uint32_t args_size;
};

// Holds the host's description to what the image tells (LAUNCH-07). If your format does not tell,
// check that the parameters ascend without overlapping.
static tenon_status check_params(const tenon_kernel_desc *desc, const uint32_t *actual,
                                 tenon_error *error) {
    if (desc->args_size > MAX_ARGS_SIZE)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "%u bytes of arguments; the most is %u",
                          desc->args_size, MAX_ARGS_SIZE);
    if (desc->param_count > 0 &&
        (!desc->params || desc->param_stride < sizeof(tenon_param) || desc->param_stride % 4 != 0))
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "the array of parameters is malformed");

    int shared = 0;
    for (size_t i = 0; i < desc->param_count; i++) {
        // A newer host's parameters may be longer than ours (VER-01).
        const tenon_param *param =
            (const void *)((const char *)desc->params + i * desc->param_stride);
        int matches;
        if (param->kind == TENON_PARAM_SHARED) {
            matches = !shared++ && param->offset == 0 && param->length == 0;
        } else if (param->kind == TENON_PARAM_VALUE || param->kind == TENON_PARAM_POINTER) {
            matches = actual[1] != 0 && param->offset == actual[0] && param->length == actual[1] &&
                      (uint64_t)param->offset + param->length <= desc->args_size &&
                      (param->kind == TENON_PARAM_VALUE || param->length == 8);
            actual += 2;
        } else {
            return tenon_fail(error, TENON_UNSUPPORTED, "unknown parameter kind %u", param->kind);
        }
        if (!matches)
            return tenon_fail(error, TENON_INVALID_ARGUMENT,
                              "parameter %zu of %s is described wrongly", i, desc->name);
    }
    if (actual[1] != 0)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "%s has more parameters", desc->name);
    return TENON_OK;
}

static tenon_status find_grid_kernel(tenon_module *module, const tenon_kernel_desc *desc,
                                     tenon_kernel *kernel, tenon_error *error) {
    char *symbol;
    if (asprintf(&symbol, "tenon_grid1_%s", desc->name) < 0)
        return no_memory(error);
    kernel->code = dlsym(module->library, symbol);
    free(symbol);
    if (!kernel->code)
        return tenon_fail(error, TENON_NOT_FOUND, "no kernel is called %s", desc->name);
    return check_params(desc, kernel->code->params, error);
}

// The image does not tell how many words a function takes, so the description is believed.
static tenon_status find_function(tenon_module *module, const tenon_kernel_desc *desc,
                                  tenon_kernel *kernel, tenon_error *error) {
    uint64_t size;
    void *address = module_symbol(module, desc->name, STT_FUNC, &size);
    if (!address)
        return tenon_fail(error, TENON_NOT_FOUND, "no kernel is called %s", desc->name);
    memcpy(&kernel->function, &address, sizeof address);
    if (desc->args_size > 8 * MAX_WORDS)
        return tenon_fail(error, TENON_INVALID_ARGUMENT, "%s has more than %d arguments",
                          desc->name, MAX_WORDS);
    uint32_t words[2 * MAX_WORDS + 2] = {0};
    for (uint32_t i = 0; i < desc->args_size / 8; i++)
        words[2 * i] = 8 * i, words[2 * i + 1] = 8;
    return check_params(desc, words, error);
}

tenon_status plugin_kernel_open(tenon_device *device, tenon_module *module,
                                const tenon_kernel_desc *given, tenon_kernel **out,
                                tenon_error *error) {
    tenon_kernel_desc desc;
    TENON_TRY(tenon_read_kernel_desc(&desc, given, error));
    TENON_TRY(no_flags(desc.flags, error));

    tenon_kernel found = {.args_size = desc.args_size};
    if (dlsym(module->library, "tenon_grid1"))
        TENON_TRY(find_grid_kernel(module, &desc, &found, error));
    else
        TENON_TRY(find_function(module, &desc, &found, error));

    tenon_kernel *kernel = malloc(sizeof *kernel);
    if (!kernel)
        return no_memory(error);
    *kernel = found;
    device_own(device, &kernel->object, free);
    *out = kernel;
    return TENON_OK;
}

tenon_status plugin_kernel_close(tenon_device *device, tenon_kernel *kernel, tenon_error *error) {
    return device_drop(device, &kernel->object);
}

static tenon_status within(const char *what, uint64_t value, uint64_t least, uint64_t most,
                           tenon_error *error) {
    if (value < least || value > most)
        return tenon_fail(error, TENON_INVALID_LAUNCH,
                          "%" PRIu64 " %s; expected %" PRIu64 " to %" PRIu64, value, what, least,
                          most);
    return TENON_OK;
}

// Refuses what is past a limit in `plugin_device_info`, and never clamps (LAUNCH-02).
static tenon_status check_launch(const tenon_launch_desc *desc, uint32_t args_size,
                                 tenon_error *error) {
    uint64_t threads = 1;
    for (int axis = 0; axis < 3; axis++) {
        threads *= desc->block[axis];
        TENON_TRY(within("threads in a block", threads, 1, MAX_BLOCK_THREADS, error));
    }
    for (int axis = 0; axis < 3; axis++) {
        TENON_TRY(within("blocks on an axis", desc->grid[axis], 1, MAX_GRID, error));
        if (__builtin_mul_overflow(threads, desc->grid[axis], &threads))
            return tenon_fail(error, TENON_INVALID_LAUNCH, "the grid has 2^64 threads or more");
    }
    TENON_TRY(within("bytes of shared memory", desc->shared_size, 0, MAX_SHARED_SIZE, error));
    return within("bytes of arguments", desc->args_size, args_size, args_size, error);
}

static void run_grid(const grid_kernel *code, const tenon_launch_desc *desc) {
    _Alignas(16) char shared[MAX_SHARED_SIZE];
    grid_blocks row = {.count = desc->grid[0], .shared = shared};
    memcpy(row.grid, desc->grid, sizeof row.grid);
    memcpy(row.block, desc->block, sizeof row.block);
    for (row.first[2] = 0; row.first[2] < row.grid[2]; row.first[2]++)
        for (row.first[1] = 0; row.first[1] < row.grid[1]; row.first[1]++)
            code->run(&row, desc->args);
}

static tenon_status call(word_function *function, const tenon_launch_desc *desc,
                         tenon_error *error) {
    for (int axis = 0; axis < 3; axis++)
        TENON_TRY(within("calls of a function", desc->grid[axis] * desc->block[axis], 1, 1, error));
    uint64_t w[MAX_WORDS] = {0};
    if (desc->args_size > 0)
        memcpy(w, desc->args, desc->args_size);
#define FROM(i) w[i], w[i + 1], w[i + 2], w[i + 3], w[i + 4], w[i + 5], w[i + 6], w[i + 7]
    function(FROM(0), FROM(8), FROM(16), FROM(24), FROM(32), FROM(40), FROM(48), FROM(56));
    return TENON_OK;
}

// If you queue the launch, copy the arguments before you return (LAUNCH-03).
tenon_status plugin_launch(tenon_device *device, tenon_stream *stream, tenon_kernel *kernel,
                           const tenon_launch_desc *given, tenon_error *error) {
    tenon_launch_desc desc;
    TENON_TRY(tenon_read_launch_desc(&desc, given, error));
    TENON_TRY(no_flags(desc.flags, error));
    TENON_TRY(check_launch(&desc, kernel->args_size, error));
    if (kernel->function)
        return call(kernel->function, &desc, error);
    run_grid(kernel->code, &desc);
    return TENON_OK;
}
