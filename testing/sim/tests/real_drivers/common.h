/* What the two applications share. Each lists the error names it knows when it has no argument, and
 * otherwise uses the driver with the kit's main image. */

#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: %s\n", __FILE__, __LINE__, #condition);                        \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)
#define OK(call) EXPECT((call) == 0)

/* The file's bytes, and a NUL. */
static void *read_image(const char *path) {
    static _Alignas(16) char image[1 << 20];
    FILE *file = fopen(path, "rb");
    EXPECT(file && fread(image, 1, sizeof image - 1, file) > 0 && feof(file));
    fclose(file);
    return image;
}
