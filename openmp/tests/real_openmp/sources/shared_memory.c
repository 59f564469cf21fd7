/* Unified shared memory. */
#include "check.h"

#pragma omp requires unified_shared_memory

int everywhere = 1, linked = 2;
#pragma omp declare target to(everywhere) link(linked)

int main(void) {
    int x = 1, near = 1, copy = 0, *heap = calloc(1, sizeof *heap);
    struct { int *data; int a, b; } s = {heap, 0, 0};
    everywhere = 10;
    TARGET(map(to : x) map(close, to : near) map(s.data[0 : 1]) map(close, tofrom : s.a, s.b)) {
        x = near = s.a = s.data[0] = everywhere + linked;
        everywhere = linked = 0;
    } END
    CHECK(x == 12 && near == 1 && s.a == 12 && *heap == 12 && !everywhere && !linked);

#pragma omp target data map(close, tofrom : near)
    {
        TARGET(map(near)) near = 5; END
        CHECK(near == 1 && PRESENT(&near));
    }
    CHECK(near == 5);

    /* Once its close copy has gone, a variable is the host's again. */
    TARGET(map(close, tofrom : linked)) linked = 3; END
    linked++;
    TARGET(map(from : x)) x = linked; END
    CHECK(x == 4);
#if __clang_major__ >= 22
    CHECK(omp_target_is_accessible(heap, sizeof *heap, 0));
#endif
    CHECK(omp_target_memcpy(&copy, heap, sizeof copy, 0, 0, omp_get_initial_device(), 0) == 0);
    CHECK(copy == 12);
    free(heap);
}
