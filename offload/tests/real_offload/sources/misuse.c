/* Each mistake gives its code and names its cause, and the library goes on working. */

#include "check.h"

static ol_program_handle_t program;
static ol_symbol_handle_t scale;
static ol_queue_handle_t queue;
static ol_kernel_launch_size_args_t one = {1, {1, 1, 1}, {1, 1, 1}, 0};
static char bytes[256];
static size_t size;
static void *pointer;
static bool flag;

static void nothing(void *data) { (void)data; }

/* Every function that takes a handle of each kind, given a bad one. */
#define BAD_PLATFORM(code, words, it)                                                              \
    FAILS(code, words, olGetPlatformInfo(it, OL_PLATFORM_INFO_NAME, sizeof bytes, bytes));         \
    FAILS(code, words, olGetPlatformInfoSize(it, OL_PLATFORM_INFO_NAME, &size))
#define BAD_DEVICE(code, words, it)                                                                \
    FAILS(code, words, olGetDeviceInfo(it, OL_DEVICE_INFO_NAME, sizeof bytes, bytes));             \
    FAILS(code, words, olGetDeviceInfoSize(it, OL_DEVICE_INFO_NAME, &size));                       \
    FAILS(code, words, olMemAlloc(it, OL_ALLOC_TYPE_DEVICE, 8, &pointer));                         \
    FAILS(code, words, olMemRegister(it, bytes, 8, 0, &pointer));                                  \
    FAILS(code, words, olMemUnregister(it, bytes));                                                \
    FAILS(code, words, olMemcpy(NULL, bytes, it, bytes + 8, host, 8));                             \
    FAILS(code, words, olMemcpy(NULL, bytes, host, bytes + 8, it, 8));                             \
    FAILS(code, words, olCreateQueue(it, &queue));                                                 \
    FAILS(code, words, olCreateProgram(it, image, image_size, &program));                          \
    FAILS(code, words, olIsValidBinary(it, image, image_size, &flag));                             \
    FAILS(code, words, olCalculateOptimalOccupancy(it, scale, 0, &size));                          \
    FAILS(code, words, olLaunchKernel(queue, it, scale, bytes, 24, &one))
#define BAD_QUEUE(code, words, it)                                                                 \
    FAILS(code, words, olSyncQueue(it));                                                           \
    FAILS(code, words, olDestroyQueue(it));                                                        \
    FAILS(code, words, olGetQueueInfo(it, OL_QUEUE_INFO_EMPTY, 1, &flag));                         \
    FAILS(code, words, olGetQueueInfoSize(it, OL_QUEUE_INFO_EMPTY, &size));                        \
    FAILS(code, words, olLaunchHostFunction(it, nothing, NULL));                                   \
    FAILS(code, words, olCreateEvent(it, (void *)bytes));                                          \
    FAILS(code, words, olWaitEvents(it, (void *)bytes, 0))
#define BAD_EVENT(code, words, it)                                                                 \
    FAILS(code, words, olSyncEvent(it));                                                           \
    FAILS(code, words, olDestroyEvent(it));                                                        \
    FAILS(code, words, olGetEventInfo(it, OL_EVENT_INFO_IS_COMPLETE, 1, &flag));                   \
    FAILS(code, words, olGetEventInfoSize(it, OL_EVENT_INFO_IS_COMPLETE, &size));                  \
    FAILS(code, words, olWaitEvents(queue, &(ol_event_handle_t){it}, 1))
#define BAD_PROGRAM(code, words, it)                                                               \
    FAILS(code, words, olGetSymbol(it, "scale", OL_SYMBOL_KIND_KERNEL, &scale));                   \
    FAILS(code, words, olDestroyProgram(it))
#define BAD_SYMBOL(code, words, it)                                                                \
    FAILS(code, words, olGetSymbolInfo(it, OL_SYMBOL_INFO_KIND, sizeof bytes, bytes));             \
    FAILS(code, words, olGetSymbolInfoSize(it, OL_SYMBOL_INFO_KIND, &size));                       \
    FAILS(code, words, olCalculateOptimalOccupancy(device, it, 0, &size));                         \
    FAILS(code, words, olLaunchKernel(queue, device, it, bytes, 24, &one))

static void bad_queue(const char *words, ol_queue_handle_t it) {
    BAD_QUEUE(INVALID_QUEUE, words, it);
    FAILS(INVALID_QUEUE, words, olMemcpy(it, bytes, device, bytes + 8, host, 8));
    FAILS(INVALID_QUEUE, words, olMemFill(it, bytes, 1, "", 8));
    FAILS(INVALID_QUEUE, words, olLaunchKernel(it, device, scale, bytes, 24, &one));
}

static void null_and_invented_handles(void) {
    BAD_PLATFORM(INVALID_NULL_HANDLE, "platform is null", NULL);
    BAD_DEVICE(INVALID_NULL_HANDLE, "device is null", NULL);
    BAD_QUEUE(INVALID_NULL_HANDLE, "queue is null", NULL);
    BAD_EVENT(INVALID_NULL_HANDLE, "event is null", NULL);
    BAD_PROGRAM(INVALID_NULL_HANDLE, "program is null", NULL);
    BAD_SYMBOL(INVALID_NULL_HANDLE, "symbol is null", NULL);
    void *invented[] = {bytes, (void *)1, (void *)-1};
    for (int i = 0; i < 3; i++) {
        BAD_PLATFORM(INVALID_PLATFORM, "any platform", invented[i]);
        BAD_DEVICE(INVALID_DEVICE, "any device", invented[i]);
        bad_queue("any queue", invented[i]);
        BAD_EVENT(INVALID_EVENT, "any event", invented[i]);
        BAD_PROGRAM(INVALID_ARGUMENT, "any program", invented[i]);
        BAD_SYMBOL(INVALID_ARGUMENT, "any symbol", invented[i]);
    }
    bad_queue("any queue", (void *)device);
}

static void null_pointers(void) {
#define NULL_POINTER(name, call) FAILS(INVALID_NULL_POINTER, name " is null", call)
    NULL_POINTER("Callback", olIterateDevices(NULL, NULL));
    NULL_POINTER("Callback", olLaunchHostFunction(queue, NULL, NULL));
    NULL_POINTER("PropValue", olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, 4, NULL));
    NULL_POINTER("PropSizeRet", olGetDeviceInfoSize(device, OL_DEVICE_INFO_TYPE, NULL));
    NULL_POINTER("AllocationOut", olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 8, NULL));
    NULL_POINTER("Address", olMemFree(NULL));
    NULL_POINTER("Ptr", olGetMemInfoSize(NULL, OL_MEM_INFO_BASE, &size));
    NULL_POINTER("Ptr", olMemRegister(device, NULL, 8, 0, &pointer));
    NULL_POINTER("PinnedPtr", olMemRegister(device, bytes, 8, 0, NULL));
    NULL_POINTER("Ptr", olMemUnregister(device, NULL));
    NULL_POINTER("DstPtr", olMemcpy(NULL, NULL, host, bytes, host, 8));
    NULL_POINTER("SrcPtr", olMemcpy(NULL, bytes, host, NULL, host, 8));
    NULL_POINTER("Ptr", olMemFill(queue, NULL, 1, "", 8));
    NULL_POINTER("PatternPtr", olMemFill(queue, bytes, 1, NULL, 8));
    NULL_POINTER("Queue", olCreateQueue(device, NULL));
    NULL_POINTER("Event", olCreateEvent(queue, NULL));
    NULL_POINTER("Events", olWaitEvents(queue, NULL, 1));
    NULL_POINTER("ProgData", olCreateProgram(device, NULL, 8, &program));
    NULL_POINTER("Program", olCreateProgram(device, image, image_size, NULL));
    NULL_POINTER("Valid", olIsValidBinary(device, image, image_size, NULL));
    NULL_POINTER("Name", olGetSymbol(program, NULL, OL_SYMBOL_KIND_KERNEL, &scale));
    NULL_POINTER("Symbol", olGetSymbol(program, "scale", OL_SYMBOL_KIND_KERNEL, NULL));
    NULL_POINTER("GroupSize", olCalculateOptimalOccupancy(device, scale, 0, NULL));
    NULL_POINTER("LaunchSizeArgs", olLaunchKernel(queue, device, scale, bytes, 24, NULL));
}

static void bad_ranges(void) {
    for (ol_alloc_type_t type = OL_ALLOC_TYPE_HOST; type <= OL_ALLOC_TYPE_DEVICE; type++) {
        char *memory = allocate(device, type, 64);
        FAILS(INVALID_ARGUMENT, "overrun", olMemcpy(queue, memory + 1, device, bytes, host, 64));
        FAILS(INVALID_ARGUMENT, "overrun", olMemcpy(NULL, bytes, host, memory, device, 65));
        FAILS(INVALID_ARGUMENT, "overlap", olMemcpy(queue, memory + 1, device, memory, device, 8));
        FAILS(INVALID_SIZE, "cannot have", olMemcpy(NULL, bytes, host, memory, device, SIZE_MAX));
        FAILS(INVALID_ARGUMENT, "overrun", olMemFill(queue, memory + 2, 2, "a", 64));
        FAILS(INVALID_SIZE, "no multiple", olMemFill(queue, memory, 3, "ab", 64));
        FAILS(INVALID_SIZE, "no multiple", olMemFill(queue, memory, 0, "", 64));
        if (type == OL_ALLOC_TYPE_DEVICE && last_device != device)
            FAILS(INVALID_ARGUMENT, "another device", olMemcpy(NULL, bytes, host, memory, host, 8));
        FAILS(INVALID_ARGUMENT, "starts at", olMemFree(memory + 1));
        OK(olMemFree(memory));
        FAILS(INVALID_ARGUMENT, "starts at", olMemFree(memory));
        FAILS(NOT_FOUND, "no live allocation", olGetMemInfoSize(memory, OL_MEM_INFO_BASE, &size));
        FAILS(INVALID_ARGUMENT, "no device", olMemFill(NULL, memory, 1, "", 8));
        if (device != host)
            FAILS(INVALID_ARGUMENT, "", olMemcpy(queue, memory, device, bytes, host, 8));
    }
    if (device != host)
        FAILS(INVALID_ARGUMENT, "both devices", olMemcpy(queue, bytes, host, bytes + 8, host, 8));
    FAILS(INVALID_SIZE, "Size is 0", olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 0, &pointer));
    FAILS(OUT_OF_RESOURCES, "", olMemAlloc(device, OL_ALLOC_TYPE_DEVICE, 1ul << 60, &pointer));

    OK(olMemRegister(device, bytes + 64, 64, 0, &pointer));
    FAILS(INVALID_ARGUMENT, "partly", olMemRegister(device, bytes + 65, 64, 0, &pointer));
    FAILS(INVALID_ARGUMENT, "partly", olMemRegister(device, bytes, sizeof bytes, 0, &pointer));
    FAILS(INVALID_SIZE, "Size is 0", olMemRegister(device, bytes, 0, 0, &pointer));
    OK(olMemUnregister(device, pointer));
}

static void bad_names_and_launches(void) {
    FAILS(INVALID_ENUMERATION, "29", olGetDeviceInfoSize(device, OL_DEVICE_INFO_LAST, &size));
    FAILS(INVALID_ENUMERATION, "3", olMemAlloc(device, OL_ALLOC_TYPE_LAST, 8, &pointer));
    FAILS(INVALID_ENUMERATION, "2", olGetSymbol(program, "scale", OL_SYMBOL_KIND_LAST, &scale));
    FAILS(INVALID_SIZE, "has 4 bytes", olGetDeviceInfo(device, OL_DEVICE_INFO_TYPE, 3, bytes));
    FAILS(NOT_FOUND, "absent", olGetSymbol(program, "absent", OL_SYMBOL_KIND_KERNEL, &scale));
    FAILS(NOT_FOUND, "scale", olGetSymbol(program, "scale", OL_SYMBOL_KIND_GLOBAL_VARIABLE, &scale));
    FAILS(SYMBOL_KIND, "kernel",
          olGetSymbolInfoSize(scale, OL_SYMBOL_INFO_GLOBAL_VARIABLE_SIZE, &size));
    FAILS(INVALID_BINARY, "", olCreateProgram(device, "not an image", 12, &program));
    FAILS(INVALID_BINARY, "", olCreateProgram(device, image, 0, &program));
    flag = true;
    OK(olIsValidBinary(device, image, 20, &flag));
    CHECK(!flag);

    ol_kernel_launch_size_args_t shapes[] = {{1, {0, 1, 1}, {1, 1, 1}, 0},
                                             {2, {1, 1, 1}, {1, 0, 1}, 0},
                                             {1, {1, 1, 1}, {1 << 30, 1, 1}, 0},
                                             {1, {1, 1, 1}, {1, 1, 1}, 1 << 30},
                                             {1, {1, 1, 1}, {1, 1, 1}, 1ul << 32}};
    for (int i = 0; i < 5; i++)
        FAILS(INVALID_SIZE, "", olLaunchKernel(queue, device, scale, bytes, 24, &shapes[i]));
    FAILS(INVALID_SIZE, "", olLaunchKernel(queue, device, scale, bytes, 1 << 30, &one));
    FAILS(INVALID_SIZE, "", olLaunchKernel(queue, device, scale, bytes, (1ul << 32) + 24, &one));
    CHECK(olLaunchKernel(queue, device, scale, bytes, 16, &one) != OL_SUCCESS);
    FAILS(INVALID_ARGUMENT, "are null", olLaunchKernel(queue, device, scale, NULL, 24, &one));
    if (device != host) {
        FAILS(INVALID_DEVICE, "kernel", olLaunchKernel(NULL, host, scale, bytes, 24, &one));
        FAILS(INVALID_DEVICE, "queue",
              olLaunchKernel(new_queue(host), device, scale, bytes, 24, &one));
    }
}

static void call_back_in(void *ran) {
    FAILS(UNSUPPORTED, "host function", olSyncQueue(queue));
    FAILS(UNSUPPORTED, "host function", olDestroyQueue(queue));
    FAILS(UNSUPPORTED, "host function", olShutDown());
    *(bool *)ran = true;
}

static void results(void) {
    ol_code_location_t here = {"main", "app.c", 12, 3}, nowhere = {0};
    ol_result_t first = olSyncQueue(NULL);
    FAILS(INVALID_NULL_HANDLE, "(in main at app.c:12:3)", olSyncQueueWithCodeLoc(NULL, &here));
    FAILS(INVALID_NULL_HANDLE, "queue", olSyncQueueWithCodeLoc(NULL, &nowhere));
    OK(olSyncQueueWithCodeLoc(queue, NULL));
    CHECK(olSyncQueue(NULL) == first && IS(first->Details, "olSyncQueue: the queue is null"));
}

static void set_up(char **argv) {
    start(argv[1]);
    program = load(argv[2]);
    scale = kernel_of(program, "scale");
    queue = new_queue(device);
}

/* Each is tried after a new object has taken its slot. */
static void stale_handles(char **argv) {
    ol_queue_handle_t old_queue = queue;
    ol_program_handle_t old_program = program;
    ol_symbol_handle_t old_symbol = scale;
    ol_event_handle_t old_event, event;
    OK(olCreateEvent(queue, &old_event));
    OK(olDestroyEvent(old_event));
    OK(olDestroyQueue(queue));
    OK(olDestroyProgram(program));
    set_up(argv);
    OK(olCreateEvent(queue, &event));
    bad_queue("no longer exists", old_queue);
    BAD_EVENT(INVALID_EVENT, "no longer exists", old_event);
    BAD_PROGRAM(INVALID_ARGUMENT, "no longer exists", old_program);
    BAD_SYMBOL(INVALID_ARGUMENT, "no longer exists", old_symbol);

    ol_platform_handle_t old_platform = platform;
    ol_device_handle_t old_device = device;
    old_queue = queue;
    OK(olShutDown());
    OK(olShutDown());
    BAD_QUEUE(UNINITIALIZED, "olInit", queue);
    set_up(argv);
    BAD_PLATFORM(INVALID_PLATFORM, "no longer exists", old_platform);
    BAD_DEVICE(INVALID_DEVICE, "no longer exists", old_device);
    bad_queue("no longer exists", old_queue);
    BAD_EVENT(INVALID_EVENT, "no longer exists", event);
}

int main(int argc, char **argv) {
    CHECK(argc == 3);
    set_up(argv);
    /* Work gives the queue its stream, so that launches are tried on the fast path too. */
    OK(olLaunchHostFunction(queue, nothing, NULL));
    OK(olSyncQueue(queue));
    null_and_invented_handles();
    null_pointers();
    bad_ranges();
    bad_names_and_launches();
    results();
    bool ran = false;
    OK(olLaunchHostFunction(queue, call_back_in, &ran));
    OK(olSyncQueue(queue));
    CHECK(ran);
    stale_handles(argv);
    return finish();
}
