/* What the random kernels and the program that runs them agree on. */

#include <stdint.h>

enum {
    GROUPS = 6,
    /* Three waves of 32 lanes, or one and a half of 64. */
    GROUP_SIZE = 96,
    THREADS = GROUPS * GROUP_SIZE,
    INPUTS = 16,
    RESULTS = 48,
    TOTALS = 16,
};

/* Values of each kind for one thread. The floats have no signalling NaN. */
typedef struct {
    uint64_t integers[INPUTS];
    double doubles[INPUTS];
    float floats[INPUTS];
} input;

typedef struct {
    uint64_t results[THREADS][RESULTS];
    /* All threads update these, in ways whose order does not matter. */
    uint64_t wide[TOTALS];
    uint32_t narrow[TOTALS];
} output;
