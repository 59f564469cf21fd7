// The cases of the `host` program, each of which runs in a process of its own: `host CASE`.
//
// On its plugin path are the CPU plugin, the mocks alpha, beta and gamma, and `future`, which the
// gate refuses. A case passes if the process exits with 0.

#include <pthread.h>
#include <stdbool.h>
#include <stdlib.h>
#include <tenon/runtime.h>
#include <unistd.h>

#include "mock.h"

void add_case(const char *name, void (*run)(void));

#define CASE(name)                                                                                 \
    static void name(void);                                                                        \
    __attribute__((constructor)) static void add_##name(void) { add_case(#name, name); }           \
    static void name(void)

_Noreturn void fail(const char *file, int line, const char *what);
void expect(const char *file, int line, tenon_status got, tenon_status wanted, const char *words);
// This thread's error.
tenon_error *err(void);

#define CHECK(condition) ((condition) ? (void)0 : fail(__FILE__, __LINE__, #condition))
#define FAILS(status, words, function, ...)                                                        \
    expect(__FILE__, __LINE__, function(__VA_ARGS__, err()), TENON_##status, words)
#define OK(...) FAILS(OK, "", __VA_ARGS__)

// Stands between the mocks and their answers, if it is set.
extern tenon_status (*hook)(const char *plugin, const char *slot, void *out, tenon_error *error);
#define IS(text, literal) (strcmp(text, literal) == 0)
// How often the mocks have been called in a slot, or in any if it is null.
int calls(const char *slot);

void init(void);
void shut_down(void);
// The first device of a plugin.
tenon_device *device_of(const char *plugin);
uint64_t allocate(tenon_device *device, uint64_t length);
tenon_launch_desc one_thread(const void *args, uint32_t args_size);
bool is_mapped(const char *file);

// One of each thing that a device can hold.
typedef struct objects {
    tenon_device *device;
    uint64_t memory;
    tenon_module *module;
    tenon_kernel *kernel; // It takes one pointer.
    tenon_stream *stream;
    tenon_event *event;
} objects;
objects objects_on(tenon_device *mock);
void release(objects them);

// Runs `each` on several threads, which start together and are told their number.
enum { THREADS = 4 };
void on_threads(void *(*each)(void *));
void in_background(void *(*run)(void *));
void wait_for(const uint32_t *flag, uint32_t value);
// Runs `child` in a fork of this process, which must exit with 0.
void in_fork(void (*child)(void));

// The entries of a program over kernels.c, which is registered before `main`.
struct words {
    uint64_t flag;
};
extern tenon_program *cpu_program;
extern const tenon_param spin[1], leave[1];
extern char bump;
extern uint32_t counter;
uint32_t counter_on(tenon_device *device);
