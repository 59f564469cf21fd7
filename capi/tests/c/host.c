// What the cases share, and `main`.

#include "host.h"

#include <sys/wait.h>

static struct {
    const char *name;
    void (*run)(void);
} cases[128];
static int case_count;

void add_case(const char *name, void (*run)(void)) {
    CHECK(case_count < 128);
    cases[case_count].name = name;
    cases[case_count++].run = run;
}

int main(int argc, char **argv) {
    for (int i = 0; i < case_count; i++) {
        if (argc == 1)
            puts(cases[i].name);
        else if (IS(argv[1], cases[i].name))
            return cases[i].run(), 0;
    }
    return argc != 1;
}

void fail(const char *file, int line, const char *what) {
    fprintf(stderr, "%s:%d: %s\n", file, line, what);
    _exit(1);
}

tenon_error *err(void) {
    static _Thread_local char message[2048];
    static _Thread_local tenon_error error;
    error.size = sizeof error, error.capacity = sizeof message, error.message = message;
    return &error;
}

void expect(const char *file, int line, tenon_status got, tenon_status wanted, const char *words) {
    if (got == wanted && strstr(err()->message, words))
        return;
    fprintf(stderr, "got %s: %s\nwanted \"%s\"\n", tenon_status_name(got), err()->message, words);
    fail(file, line, tenon_status_name(wanted));
}

tenon_status (*hook)(const char *, const char *, void *, tenon_error *);
static const char *journal[1 << 16];
static int journal_length;

tenon_status mock_hook(const char *plugin, const char *slot, void *out, tenon_error *error) {
    int at = __atomic_fetch_add(&journal_length, 1, __ATOMIC_SEQ_CST);
    if (at < 1 << 16)
        journal[at] = slot;
    return hook ? hook(plugin, slot, out, error) : TENON_OK;
}

int calls(const char *slot) {
    int count = 0;
    for (int i = 0; i < 1 << 16 && journal[i]; i++)
        count += !slot || IS(journal[i], slot);
    return count;
}

void *mock_allocate(uint64_t length) {
    static _Alignas(16) char arena[1 << 20];
    static uint64_t used;
    // With a gap, so that the byte past one allocation is in no other.
    uint64_t at = __atomic_fetch_add(&used, length / 16 * 16 + 32, __ATOMIC_SEQ_CST);
    CHECK(at + length <= sizeof arena);
    return arena + at;
}

void init(void) { expect(__FILE__, __LINE__, TENON_INIT(err()), TENON_OK, ""); }
void shut_down(void) { expect(__FILE__, __LINE__, tenon_shutdown(err()), TENON_OK, ""); }

tenon_device *device_of(const char *plugin) {
    tenon_device *device;
    uint32_t count;
    OK(tenon_devices, plugin, &device, 1, &count);
    return device;
}

uint64_t allocate(tenon_device *device, uint64_t length) {
    uint64_t address;
    OK(tenon_memory_alloc, device, TENON_MEMORY_DEVICE, length, 0, &address);
    return address;
}

tenon_launch_desc one_thread(const void *args, uint32_t args_size) {
    return tenon_launch_covering(1, 1, args, args_size);
}

bool is_mapped(const char *file) {
    FILE *maps = fopen("/proc/self/maps", "r");
    char line[4096];
    bool found = false;
    CHECK(maps);
    while (fgets(line, sizeof line, maps))
        found |= strstr(line, file) != NULL;
    fclose(maps);
    return found;
}

objects objects_on(tenon_device *mock) {
    const tenon_param pointer = {TENON_PARAM_POINTER, 0, 8};
    const tenon_kernel_desc desc = {sizeof desc, 0, "kernel", &pointer, 1, sizeof pointer, 8, 0};
    objects them = {.device = mock, .memory = allocate(mock, 64)};
    OK(tenon_module_load, mock, "mock1", 5, 0, &them.module);
    OK(tenon_kernel_open, them.module, &desc, &them.kernel);
    OK(tenon_stream_acquire, mock, 0, &them.stream);
    OK(tenon_event_create, mock, 0, &them.event);
    return them;
}

void release(objects them) {
    OK(tenon_event_destroy, them.event);
    OK(tenon_stream_release, them.stream);
    OK(tenon_kernel_close, them.kernel);
    OK(tenon_module_unload, them.module);
    OK(tenon_memory_free, them.device, them.memory);
}

static pthread_barrier_t together;
static void *(*each_thread)(void *);

static void *start_together(void *number) {
    pthread_barrier_wait(&together);
    return each_thread(number);
}

void on_threads(void *(*each)(void *)) {
    pthread_t threads[THREADS];
    each_thread = each;
    pthread_barrier_init(&together, NULL, THREADS);
    for (intptr_t i = 0; i < THREADS; i++)
        CHECK(pthread_create(&threads[i], NULL, start_together, (void *)i) == 0);
    for (int i = 0; i < THREADS; i++)
        pthread_join(threads[i], NULL);
    pthread_barrier_destroy(&together);
}

void in_background(void *(*run)(void *)) {
    pthread_t thread;
    CHECK(pthread_create(&thread, NULL, run, NULL) == 0 && pthread_detach(thread) == 0);
}

void wait_for(const uint32_t *flag, uint32_t value) {
    while (__atomic_load_n(flag, __ATOMIC_SEQ_CST) < value)
        usleep(100);
}

void in_fork(void (*child)(void)) {
    int status;
    pid_t pid = fork();
    if (pid == 0)
        child(), exit(0);
    CHECK(waitpid(pid, &status, 0) == pid && status == 0);
}

TENON_EMBED(kernels, "kernels.so");
const tenon_param spin[] = {TENON_POINTER(struct words, flag)};
const tenon_param leave[] = {TENON_VALUE(struct words, flag)};
char bump;
uint32_t counter;
static const tenon_image images[] = {TENON_IMAGE(kernels)};
static const tenon_entry entries[] = {
    TENON_KERNEL_ENTRY(spin, struct words), TENON_KERNEL_ENTRY(leave, struct words),
    TENON_BARE_KERNEL_ENTRY(bump), TENON_GLOBAL_ENTRY(counter)};
TENON_PROGRAM(program, images, entries);

tenon_program *cpu_program;
__attribute__((constructor)) static void share_the_program(void) { cpu_program = program; }

uint32_t counter_on(tenon_device *device) {
    uint64_t address;
    uint32_t value;
    OK(tenon_entry_global, device, &counter, &address);
    OK(tenon_copy_to_host, device, NULL, &value, address, sizeof value);
    return value;
}
