/* Counts the calls of `null_cuda.c`, when the two are built together with -finstrument-functions. */

#include <dlfcn.h>
#include <string.h>

/* The calls that do work; those that switch the thread's context; and those that only read that,
 * or set the thread's capture mode. */
long driver_calls[3];

static int depth;

/* Hidden, or the C library's empty functions of these names would be called. */
#define HOOK __attribute__((no_instrument_function, visibility("hidden")))

HOOK void __cyg_profile_func_enter(void *function, void *site) {
    (void)site;
    Dl_info found;
    if (depth++ > 0 || !dladdr(function, &found) || !found.dli_sname) return;
    const char *name = found.dli_sname;
    int switches = strstr(name, "cuCtxSetCurrent") || strstr(name, "cuCtxPushCurrent") ||
                   strstr(name, "cuCtxPopCurrent");
    int local = strstr(name, "cuCtxGetCurrent") || strstr(name, "cuThreadExchange");
    driver_calls[switches ? 1 : local ? 2 : 0]++;
}

HOOK void __cyg_profile_func_exit(void *function, void *site) {
    (void)function, (void)site;
    depth--;
}
