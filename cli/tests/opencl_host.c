// A host for what the kit cannot know of the OpenCL example: its native handles and its compiler.

#define CL_TARGET_OPENCL_VERSION 200
#undef NDEBUG
#include <CL/cl.h>
#include <assert.h>
#include <tenon/plugin.h>

tenon_status tenon_plugin_register(const tenon_host *host, tenon_plugin *plugin);

static tenon_plugin plugin = {.size = sizeof plugin};
static tenon_instance *instance;
static tenon_device *device;

static void a_record_covers_what_the_application_queued(void) {
    const tenon_native_handles *native = plugin.get_extension(instance, TENON_NATIVE_HANDLES);
    assert(native && native->api == TENON_NATIVE_OPENCL);
    tenon_stream *stream;
    tenon_event *event;
    uint64_t id, context, queue, address;
    assert(!plugin.stream_acquire(device, 0, &stream, NULL));
    assert(!plugin.event_create(device, 0, &event, NULL));
    assert(!plugin.memory_alloc(device, TENON_MEMORY_DEVICE, 4, 0, &address, NULL));
    assert(!native->device_handles(device, &id, &context, NULL));
    assert(!native->stream_handle(device, stream, &queue, NULL));
    cl_device_id behind;
    assert(!clGetCommandQueueInfo((void *)queue, CL_QUEUE_DEVICE, sizeof behind, &behind, NULL));
    assert(behind == (void *)id);

    cl_event gate = clCreateUserEvent((void *)context, NULL);
    uint32_t word = 0xfeed, seen = 0, done = 1;
    assert(!clEnqueueSVMMemFill((void *)queue, (void *)address, &word, 4, 4, 1, &gate, NULL));
    assert(!plugin.event_record(device, stream, event, NULL));
    assert(!plugin.event_query(device, event, &done, NULL) && !done);
    assert(!plugin.stream_query(device, stream, &done, NULL) && !done);
    assert(!clSetUserEventStatus(gate, CL_COMPLETE));
    assert(!plugin.event_sync(device, event, NULL));
    assert(!plugin.copy_to_host(device, NULL, &seen, address, 4, NULL) && seen == word);
    assert(!clReleaseEvent(gate));
}

static void bad_source_gives_the_compilers_log(void) {
    char message[1024];
    tenon_error error = {sizeof error, sizeof message, message, 0};
    const char source[] = "__kernel void k(void) { mistyped = 1; }";
    tenon_module *module;
    assert(plugin.module_load(device, source, sizeof source, 0, &module, &error) ==
           TENON_INVALID_IMAGE);
    assert(strstr(message, "mistyped") && error.vendor_code == CL_BUILD_PROGRAM_FAILURE);

    const char ptx[] = ".version 7.0\n.entry my__kernel() {}\n.entry __kernel_2() {}\n";
    uint32_t rank;
    assert(plugin.image_check(instance, 0, ptx, strlen(ptx), &rank, NULL) == TENON_INVALID_IMAGE);
}

static tenon_status open_with(tenon_module *module, tenon_param param, uint32_t count) {
    tenon_kernel_desc desc = {sizeof desc, 0, "k", &param, count, sizeof param, 8, 0};
    tenon_kernel *kernel;
    return plugin.kernel_open(device, module, &desc, &kernel, NULL);
}

static void a_description_is_held_to_the_source(void) {
    const char source[] = "__kernel void k(ulong n) {}";
    tenon_module *module;
    assert(!plugin.module_load(device, source, strlen(source), 0, &module, NULL));
    tenon_param right = {TENON_PARAM_VALUE, 0, 8}, narrow = {TENON_PARAM_VALUE, 0, 4},
                pointer = {TENON_PARAM_POINTER, 0, 8};
    assert(open_with(module, right, 1) == TENON_OK);
    assert(open_with(module, right, 0) == TENON_INVALID_ARGUMENT);
    assert(open_with(module, narrow, 1) == TENON_INVALID_ARGUMENT);
    assert(open_with(module, pointer, 1) == TENON_INVALID_ARGUMENT);
}

static void a_kernel_follows_an_address_that_it_finds_in_memory(void) {
    const char source[] = "__kernel void k(__global ulong *p) { *(__global ulong *)*p = 7; }";
    tenon_param param = {TENON_PARAM_POINTER, 0, 8};
    tenon_kernel_desc desc = {sizeof desc, 0, "k", &param, 1, sizeof param, 8, 0};
    tenon_module *module;
    tenon_kernel *kernel;
    uint64_t outer, inner, seen = 0;
    assert(!plugin.module_load(device, source, strlen(source), 0, &module, NULL));
    assert(!plugin.kernel_open(device, module, &desc, &kernel, NULL));
    assert(!plugin.memory_alloc(device, TENON_MEMORY_DEVICE, 8, 0, &outer, NULL));
    assert(!plugin.memory_alloc(device, TENON_MEMORY_DEVICE, 8, 0, &inner, NULL));
    assert(!plugin.copy_to_device(device, NULL, outer, &inner, 8, NULL));
    tenon_launch_desc launch = {sizeof launch, 0, {1, 1, 1}, {1, 1, 1}, 0, &outer, 8, 0};
    assert(!plugin.launch(device, NULL, kernel, &launch, NULL));
    assert(!plugin.copy_to_host(device, NULL, &seen, inner, 8, NULL) && seen == 7);
}

int main(void) {
    tenon_host host = {sizeof host, 1, 0};
    tenon_services services = {.size = sizeof services, .abi_major = 1};
    tenon_device_options options = {.size = sizeof options, .stream_limit = 1};
    assert(!tenon_plugin_register(&host, &plugin));
    assert(!plugin.init(&services, 0, &instance, NULL));
    assert(!plugin.device_open(instance, 0, &options, &device, NULL));
    a_record_covers_what_the_application_queued();
    bad_source_gives_the_compilers_log();
    a_description_is_held_to_the_source();
    a_kernel_follows_an_address_that_it_finds_in_memory();
    assert(!plugin.device_close(device, NULL));
    assert(!plugin.shutdown(instance, NULL));
}
