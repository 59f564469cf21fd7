/* An image for the host that is written without Tenon's header. */

#include <stdint.h>

void store(uint64_t *out, uint64_t value) { *out = value; }
void store_int(int *out, int value) { *out = value; }
