// What the C tests share. A program runs the one case that its argument names.

#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#define EXPECT(condition)                                                                          \
    do {                                                                                           \
        if (!(condition)) {                                                                        \
            fprintf(stderr, "%s:%d: expected %s\n", __FILE__, __LINE__, #condition);               \
            exit(1);                                                                               \
        }                                                                                          \
    } while (0)

#define CASE(name)                                                                                 \
    if (argc == 2 && strcmp(argv[1], #name) == 0)                                                  \
    return name(), 0
