// Programs that are hard on the trace file. `trace.rs` runs them with TENON_TRACE set, and reads it.

#include <fcntl.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/wait.h>

#include "host.h"

static void work(int fills) {
    tenon_device *device = device_of("alpha");
    uint64_t memory = allocate(device, 8);
    for (int i = 0; i < fills; i++)
        OK(tenon_fill, device, NULL, memory, 0, 8);
}

CASE(a_descriptor_that_the_program_has_closed_and_reused_is_left_alone) {
    FILE *files[16];
    struct stat about;
    init(), work(1);
    for (int descriptor = 3; descriptor < 16; descriptor++)
        close(descriptor);
    for (int i = 0; i < 16; i++)
        CHECK(files[i] = tmpfile());
    in_fork(shut_down);
    work(1), shut_down();
    for (int i = 0; i < 16; i++)
        CHECK(fstat(fileno(files[i]), &about) == 0 && about.st_size == 0);
}

CASE(the_standard_descriptors_are_never_taken) {
    int saved = fcntl(2, F_DUPFD, 100), taken = 0;
    close(0), close(1), close(2);
    init(), work(1), device_of("cpu"), counter_on(device_of("cpu"));
    for (int descriptor = 0; descriptor < 3; descriptor++)
        taken += fcntl(descriptor, F_GETFD) != -1;
    dup2(saved, 2);
    CHECK(taken == 0);
    shut_down();
}

CASE(work_goes_on_when_files_cannot_grow) {
    CHECK(setrlimit(RLIMIT_FSIZE, &(struct rlimit){4096, 4096}) == 0);
    init(), work(100), shut_down();
}

// A child that was forked before the trace began, and one that runs another program, both start the
// runtime after this process has ended.
static void leave_descendants(void) {
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    for (int runs_program = 0; runs_program < 2; runs_program++) {
        if (fork() == 0) {
            close(ends[1]);
            CHECK(read(ends[0], &byte, 1) == 0);
            usleep(50000);
            if (runs_program)
                execl("./host", "host", "init_and_shutdown_are_counted", (char *)NULL);
            init(), work(1), shut_down(), _exit(0);
        }
        if (!runs_program)
            usleep(20000), init(), work(7), shut_down();
    }
}

CASE(descendants_start_after_their_parent_has_ended) {
    int ends[2];
    char byte;
    CHECK(pipe(ends) == 0);
    in_fork(leave_descendants);
    // The pipe closes when the last of them ends.
    CHECK(close(ends[1]) == 0 && read(ends[0], &byte, 1) == 0);
}
