/* SPDX-License-Identifier: MIT OR Apache-2.0 */

/* An image in the format `cpu-function`, which only the kit builds. `kit_words_N` takes N words: an
 * address, and those that it copies there. */

#include <stdint.h>

#define SEVEN(F, x) F(x##1) F(x##2) F(x##3) F(x##4) F(x##5) F(x##6) F(x##7)
#define EIGHT(F, x) F(x##0) SEVEN(F, x)
#define THIRTY_TWO(F, x) EIGHT(F, x##0) EIGHT(F, x##1) EIGHT(F, x##2) EIGHT(F, x##3)

#define WORDS_8(F) SEVEN(F, a)
#define WORDS_32(F) WORDS_8(F) EIGHT(F, b) EIGHT(F, c) EIGHT(F, d)
#define WORDS_64(F) WORDS_32(F) THIRTY_TWO(F, e)
#define WORDS_128(F) WORDS_64(F) THIRTY_TWO(F, f) THIRTY_TWO(F, g)

#define PARAMETER(name) , uint64_t name
#define COPY(name) *out++ = name;
#define FUNCTION(count)                                                                            \
    void kit_words_##count(uint64_t *out WORDS_##count(PARAMETER)) { WORDS_##count(COPY) }

FUNCTION(8)
FUNCTION(32)
FUNCTION(64)
FUNCTION(128)

void kit_nothing(void) {}

/* Its name has 1,000 bytes: kit_name_xx...xa. */
#define PASTE(a, b) a##b
#define JOIN(a, b) PASTE(a, b)
#define THRICE(x) JOIN(JOIN(x, x), x)
#define X_110 JOIN(THRICE(THRICE(xxxxxxxxxxxx)), xx)
void JOIN(JOIN(kit_name_, THRICE(THRICE(X_110))), a)(uint32_t *out) { *out = 1; }
