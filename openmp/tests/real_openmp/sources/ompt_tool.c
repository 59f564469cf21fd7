/* An OMPT tool that prints what it is told, without addresses, so that two runtimes compare.
 * With EMI set in the environment it takes the callbacks that have a beginning and an end. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <omp-tools.h>
#include <signal.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const char *is(const void *pointer) { return pointer ? "set" : "null"; }

/* The file that a return address lies in. */
static const char *from(const void *code) {
    Dl_info info;
    return code && dladdr(code, &info) ? basename(info.dli_fname) : "nowhere";
}

static void device_initialize(int number, const char *type, ompt_device_t *device,
                              ompt_function_lookup_t lookup, const char *documentation) {
    (void)lookup, (void)documentation;
    printf("initialize device=%d type=%s handle=%s\n", number, is(type), is(device));
}

static void device_finalize(int number) { printf("finalize device=%d\n", number); }

static void device_load(int number, const char *file, int64_t offset, void *in_file, size_t bytes,
                        void *host, void *device, uint64_t module) {
    (void)file, (void)offset, (void)in_file, (void)device, (void)module;
    printf("load device=%d bytes=%zu elf=%d\n", number, bytes, !memcmp(host, "\177ELF", 4));
}

static ompt_id_t region;

static void target(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number,
                   ompt_data_t *task, ompt_id_t id, const void *code) {
    int fresh = id != region;
    region = id;
    printf("target kind=%d endpoint=%d device=%d task=%s fresh=%d from=%s\n", kind, endpoint,
           number, is(task), fresh, from(code));
}

static void print_operation(ompt_target_data_op_t type, void *source, int source_number,
                            void *destination, int destination_number, size_t bytes,
                            const void *code) {
    printf("type=%d source=%s@%d destination=%s@%d bytes=%zu from=%s\n", type, is(source),
           source_number, is(destination), destination_number, bytes, from(code));
}

static void operation(ompt_id_t id, ompt_id_t operation_id, ompt_target_data_op_t type,
                      void *source, int source_number, void *destination, int destination_number,
                      size_t bytes, const void *code) {
    printf("operation in_region=%d id=%d ", id && id == region, operation_id != 0);
    print_operation(type, source, source_number, destination, destination_number, bytes, code);
}

static void submit(ompt_id_t id, ompt_id_t operation_id, unsigned teams) {
    printf("submit in_region=%d id=%d teams=%u\n", id == region, operation_id != 0, teams);
}

static void target_emi(ompt_target_t kind, ompt_scope_endpoint_t endpoint, int number,
                       ompt_data_t *task, ompt_data_t *target_task, ompt_data_t *data,
                       const void *code) {
    if (endpoint == ompt_scope_begin) data->value = ++region;
    printf("target kind=%d endpoint=%d device=%d task=%s target_task=%s region=%lu from=%s\n", kind,
           endpoint, number, is(task), is(target_task), data->value, from(code));
}

static void operation_emi(ompt_scope_endpoint_t endpoint, ompt_data_t *target_task,
                          ompt_data_t *data, ompt_id_t *id, ompt_target_data_op_t type,
                          void *source, int source_number, void *destination,
                          int destination_number, size_t bytes, const void *code) {
    (void)target_task;
    if (endpoint == ompt_scope_begin) *id = 77;
    printf("operation endpoint=%d region=%lu id=%lu ", endpoint, data->value, *id);
    print_operation(type, source, source_number, destination, destination_number, bytes, code);
}

static void submit_emi(ompt_scope_endpoint_t endpoint, ompt_data_t *data, ompt_id_t *id,
                       unsigned teams) {
    if (endpoint == ompt_scope_begin) *id = 88;
    printf("submit endpoint=%d region=%lu id=%lu teams=%u\n", endpoint, data->value, *id, teams);
}

static int initialize(ompt_function_lookup_t lookup, int host, ompt_data_t *data) {
    (void)host, (void)data;
    ompt_set_callback_t set = (ompt_set_callback_t)lookup("ompt_set_callback");
#define SET(event, function) set(ompt_callback_##event, (ompt_callback_t)function)
    SET(device_initialize, device_initialize);
    SET(device_finalize, device_finalize);
    SET(device_load, device_load);
    signal(SIGUSR1, (void (*)(int))lookup("ompt_finalize_tool"));
    if (getenv("EMI")) {
        SET(target_emi, target_emi);
        SET(target_data_op_emi, operation_emi);
        SET(target_submit_emi, submit_emi);
    } else {
        SET(target, target);
        SET(target_data_op, operation);
        SET(target_submit, submit);
    }
    return 1;
}

static void finalize(ompt_data_t *data) {
    (void)data;
    puts("tool ends");
}

ompt_start_tool_result_t *ompt_start_tool(unsigned version, const char *runtime) {
    (void)version, (void)runtime;
    static ompt_start_tool_result_t result = {initialize, finalize, {0}};
    return &result;
}
