// Linked into each drop-in library, in place of a dependency on libtenon.so.1.
//
// The dynamic loader takes $ORIGIN for the folder of the name that it opened, even if that name is
// a link. So no run path leads from a link to the installation, and a library that must work behind
// one has to open libtenon.so.1 itself. This file does that, and forwards each call to it.

#define _GNU_SOURCE
#include <dlfcn.h>
#include <limits.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

// Defines FUNCTIONS(X), which is X(name, "version") for each function of libtenon.map.
#include "libtenon-functions.h"

#define SONAME "libtenon.so.1"

// Each forwarder is a jump, in assembly where Tenon is tested. From C, clang 15 for AArch64 writes
// the arguments on the stack back. Where the caller passed fewer, those words are its variables,
// which another thread may be changing.
#if defined __x86_64__
#define JUMP(to) "endbr64; jmp *" to "(%rip)"
#elif defined __aarch64__
// `hint 34` is `bti c`, as old assemblers spell it.
#define JUMP(to) "hint 34; adrp x16, " to "; ldr x16, [x16, :lo12:" to "]; br x16"
#endif

#ifdef JUMP
typedef void function(void);
#define FORWARD(name, version)                                                                     \
    __attribute__((used)) static function *real_##name;                                            \
    __asm__(".pushsection .text; .balign 16; .globl " #name "; .hidden " #name "\n"                \
            ".type " #name ", %function; " #name ": .cfi_startproc; " JUMP("real_" #name) "\n"     \
            ".cfi_endproc; .size " #name ", . - " #name "; .popsection");
#else
// Every function of the C API takes at most 12 integers or pointers, and returns at most one. A
// function ignores the arguments that it does not take.
#define PARAMETERS                                                                                 \
    uintptr_t a, uintptr_t b, uintptr_t c, uintptr_t d, uintptr_t e, uintptr_t f, uintptr_t g,     \
        uintptr_t h, uintptr_t i, uintptr_t j, uintptr_t k, uintptr_t l
typedef uintptr_t function(PARAMETERS);
#define FORWARD(name, version)                                                                     \
    static function *real_##name;                                                                  \
    __attribute__((visibility("hidden"))) uintptr_t name(PARAMETERS) {                             \
        return real_##name(a, b, c, d, e, f, g, h, i, j, k, l);                                    \
    }
#endif
FUNCTIONS(FORWARD)

// Ends the process as the dynamic loader would for a missing dependency.
static _Noreturn void fail(const char *own_name) {
    const char *why = dlerror();
    fprintf(stderr, "%s needs the %s of its own release: %s\n", own_name, SONAME, why ? why : "");
    _exit(127);
}

static void *open_beside_real_file(const char *own_name, int flags) {
    char real[PATH_MAX], path[PATH_MAX + sizeof "/../../" SONAME];
    if (!realpath(own_name, real))
        return NULL;
    *strrchr(real, '/') = '\0';
    snprintf(path, sizeof path, "%s/../../%s", real, SONAME);
    return dlopen(path, flags);
}

__attribute__((constructor(101))) static void import_functions(void) {
    static const char inside_this_library;
    Dl_info own = {.dli_fname = "this library"};
    dladdr(&inside_this_library, &own);
    // The usual search comes first: it finds a runtime that is already loaded, and it follows
    // LD_LIBRARY_PATH and the run path.
    const int flags = RTLD_NOW | RTLD_GLOBAL;
    if (!dlopen(SONAME, flags) && !open_beside_real_file(own.dli_fname, flags))
        fail(own.dli_fname);

#define IMPORT(name, version)                                                                      \
    if (!(real_##name = (function *)dlvsym(RTLD_DEFAULT, #name, version)))                         \
        fail(own.dli_fname);
    FUNCTIONS(IMPORT)
}
