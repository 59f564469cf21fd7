/* An LD_AUDIT module under which the loader finds no GPU driver but a simulator. So a test does the
 * same whatever is installed, and a run that is marked as simulated never reaches hardware. */

#include <link.h>
#include <string.h>

unsigned la_version(unsigned version) { return version; }

char *la_objsearch(const char *name, uintptr_t *cookie, unsigned flag) {
    (void)cookie;
    (void)flag;
    int is_driver = strstr(name, "/libcuda.so") || strstr(name, "/libamdhip64.so");
    return is_driver && !strstr(name, "/simulated-driver-") ? NULL : (char *)name;
}
