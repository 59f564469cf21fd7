// What host.c and program.c share.

#include <stdlib.h>

#include <tenon/plugin.h>

enum { COUNT = 1000, BLOCK = 64, FACTOR = 3, TERM = 7 };

// The arguments of kernel.c's kernel.
struct args {
    uint64_t to, from;
    uint32_t factor, term;
    uint64_t count;
};

static char message[1024];
static tenon_error error = {sizeof error, sizeof message, message, 0};

#define EXPECT(truth)                                                                              \
    do {                                                                                           \
        if (!(truth)) {                                                                            \
            fprintf(stderr, "%s:%d: expected %s\n%s\n", __FILE__, __LINE__, #truth, message);      \
            exit(EXIT_FAILURE);                                                                    \
        }                                                                                          \
    } while (0)

#define OK(call) EXPECT((call) == TENON_OK)

// A struct for the other side to fill, and zeros after it where a later version's fields would lie.
#define OUTPUT(type, name)                                                                         \
    struct {                                                                                       \
        type it;                                                                                   \
        char beyond[1024];                                                                         \
    } name = {.it = {.size = sizeof(type)}}

#define EXPECT_FILLED(name)                                                                        \
    EXPECT(name.it.size == sizeof name.it && !name.beyond[0] &&                                    \
           !memcmp(name.beyond, name.beyond + 1, sizeof name.beyond - 1))

static void fill_input(uint32_t *words) {
    for (uint32_t i = 0; i < COUNT; i++)
        words[i] = i;
}

static void report_output(const uint32_t *words, const char *plugin) {
    int right = 0;
    for (uint32_t i = 0; i < COUNT; i++)
        right += words[i] == i * FACTOR + TERM;
    printf("%s: %d of %d words are right\n", plugin, right, COUNT);
    EXPECT(right == COUNT);
}
