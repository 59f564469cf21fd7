// Programs, their entries, and libraries that come and go.

#include <dlfcn.h>

#include "host.h"

static char kernel, words;
static uint32_t global;
static uint64_t wide_global;

// Each five bytes of `text` are an image.
static tenon_program *enrol(const char *text) {
    const tenon_entry entries[] = {TENON_BARE_KERNEL_ENTRY(kernel), TENON_GLOBAL_ENTRY(global),
                                   TENON_GLOBAL_ENTRY(wide_global),
                                   {&words, "words", 0, TENON_ENTRY_WORD_KERNEL, 0, NULL}};
    tenon_image images[8];
    tenon_program_desc desc = {sizeof desc, 0, images, entries, 0, 4, sizeof *images,
                               sizeof *entries, sizeof(tenon_param), 0};
    tenon_program *program;
    for (; *text; text += 5)
        images[desc.image_count++] = (tenon_image){text, text + 5};
    OK(tenon_program_register, &desc, &program);
    return program;
}

CASE(the_best_image_is_loaded_once_on_each_device) {
    tenon_program *program = enrol("otherMOCK9mock3mock7mock7mockZ");
    tenon_launch_desc desc = one_thread(NULL, 0);
    tenon_module *module;
    uint32_t image;
    init();
    tenon_device *alpha = device_of("alpha");
    CHECK(calls("module_load") == 0);
    OK(tenon_entry_launch, alpha, NULL, &kernel, &desc);
    OK(tenon_entry_launch, alpha, NULL, &kernel, &desc);
    OK(tenon_program_load, program, alpha, &module, &image);
    CHECK(image == 3 && calls("module_load") == 1 && calls("kernel_open") == 1);
    FAILS(INVALID_ARGUMENT, "unregister", tenon_module_unload, module);
    OK(tenon_entry_launch, device_of("beta"), NULL, &kernel, &desc);
    CHECK(calls("module_load") == 2);

    // A program outlasts the runtime, and is loaded again.
    shut_down(), init();
    OK(tenon_entry_launch, device_of("alpha"), NULL, &kernel, &desc);
    CHECK(calls("module_load") == 3);
    shut_down();
    OK(tenon_program_unregister, program);
}

CASE(a_program_with_no_image_for_the_device_says_why) {
    tenon_program *program = enrol("othermockZ");
    uint32_t count;
    init();
    FAILS(WRONG_ARCHITECTURE, "not ours", tenon_program_load, program, device_of("alpha"), NULL, NULL);
    FAILS(WRONG_ARCHITECTURE, "not ours", tenon_program_devices, program, NULL, 0, &count);
    FAILS(INVALID_IMAGE, "no image", tenon_program_devices, enrol(""), NULL, 0, &count);
    shut_down();
}

CASE(entries_are_matched_by_kind_and_size) {
    uint64_t address, args[2] = {0};
    tenon_launch_desc desc = one_thread(args, 16);
    enrol("mock1"), init();
    tenon_device *d = device_of("alpha");
    OK(tenon_entry_global, d, &global, &address);
    OK(tenon_copy_to_device, d, NULL, address, &global, sizeof global);
    FAILS(INVALID_IMAGE, "8 bytes on the host, and 4", tenon_entry_global, d, &wide_global, &address);
    FAILS(NOT_FOUND, "is the kernel", tenon_entry_global, d, &kernel, &address);
    FAILS(NOT_FOUND, "is the global", tenon_entry_launch, d, NULL, &global, &desc);
    FAILS(NOT_FOUND, "no entry", tenon_entry_launch, d, NULL, &desc, &desc);
    OK(tenon_entry_launch, d, NULL, &words, &desc);
    desc.args_size = 12;
    FAILS(INVALID_LAUNCH, "8-byte arguments", tenon_entry_launch, d, NULL, &words, &desc);
    desc.args_size = UINT32_MAX - 7;
    FAILS(INVALID_LAUNCH, "256 bytes at most", tenon_entry_launch, d, NULL, &words, &desc);
    shut_down();
}

CASE(the_next_program_answers_for_an_address_when_the_first_goes) {
    tenon_program *first = enrol("mock1"), *second = enrol("mock2");
    tenon_launch_desc desc = one_thread(NULL, 0);
    init();
    tenon_device *d = device_of("alpha");
    OK(tenon_entry_launch, d, NULL, &kernel, &desc);
    OK(tenon_program_unregister, first);
    CHECK(calls("kernel_close") == 1 && calls("module_unload") == 1);
    FAILS(INVALID_HANDLE, "stale", tenon_program_unregister, first);
    OK(tenon_entry_launch, d, NULL, &kernel, &desc);
    CHECK(calls("module_load") == 2);
    OK(tenon_program_unregister, second);
    FAILS(NOT_FOUND, "no entry", tenon_entry_launch, d, NULL, &kernel, &desc);
    shut_down();
}

static void *open_libraries_or_offload(void *number) {
    char name[32];
    snprintf(name, sizeof name, "./library%d.so", (int)(intptr_t)number);
    for (int i = 0; i < 8; i++) {
        if ((intptr_t)number < 2) {
            void *library = dlopen(name, RTLD_NOW);
            CHECK(library && dlclose(library) == 0);
        } else {
            tenon_launch_desc desc = tenon_launch_covering(1 << 14, 1, NULL, 0);
            init();
            OK(tenon_entry_launch, device_of("cpu"), NULL, &bump, &desc);
            release(objects_on(device_of("alpha")));
            shut_down();
        }
    }
    return NULL;
}

CASE(constructors_offload_while_other_threads_do_the_same) {
    on_threads(open_libraries_or_offload);
    CHECK(!is_mapped("library0.so"));
}
