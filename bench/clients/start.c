/* start time|memory PROGRAM: from the program's start to its exit in ns, or its peak in bytes.
 *
 * A child inherits its parent's peak, so the parent must be as small as this one. */

#include "measure.h"
#include <spawn.h>
#include <sys/resource.h>
#include <sys/wait.h>
#include <unistd.h>

int main(int argc, char **argv) {
    struct rusage usage;
    double ns;
    pid_t child;
    int status;
    TIME(ns, REQUIRE(posix_spawn(&child, argv[2], NULL, NULL, argv + 2, environ) == 0);
         REQUIRE(wait4(child, &status, 0, &usage) == child && status == 0));
    return report(IS("time") ? ns : 1024.0 * (double)usage.ru_maxrss);
}
