/* Creates and destroys the program of constructed.c. */

#include "check.h"

int main(int argc, char **argv) {
    CHECK(argc == 3);
    start(argv[1]);
    ol_program_handle_t program = load(argv[2]);
    memset(image, 0, image_size);
    uint64_t *digits = allocate(device, OL_ALLOC_TYPE_HOST, 8);
    ol_kernel_launch_size_args_t one = {1, {1, 1, 1}, {1, 1, 1}, 0};
    OK(olLaunchKernel(NULL, device, kernel_of(program, "report_to"), &digits, 8, &one));
    CHECK(*digits == 12);
    OK(olDestroyProgram(program));
    CHECK(*digits == 123);
    return finish();
}
