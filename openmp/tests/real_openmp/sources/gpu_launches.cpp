/* Launches whose grids and arguments `gpu_shapes.c` does not have. Nothing here reads a result. */
#include <omp.h>

#pragma omp declare target
struct Object {
    long value;
    Object() : value(omp_get_device_num()) {}
    ~Object() { value = -1; }
};
__attribute__((init_priority(300))) Object second;
__attribute__((init_priority(200))) Object first;
#pragma omp end declare target

#if __clang_major__ >= 19
long indirect() { return 1; }
#pragma omp declare target to(indirect) indirect
#endif

int main() {
    long scalar = 0x11, mapped[4] = {21, 22, 23, 24}, copied[2] = {31, 32}, *inside = mapped + 2;
#pragma omp target map(mapped) firstprivate(scalar, copied)
    mapped[0] = scalar + copied[1] + *inside + first.value + second.value;
#pragma omp target parallel map(mapped) ompx_dyn_cgroup_mem(96)
    mapped[1] = *(long *)llvm_omp_target_dynamic_shared_alloc();
#if __clang_major__ >= 19
#pragma omp target teams ompx_bare num_teams(5) thread_limit(70) map(mapped)
    mapped[2] = 0;
#endif
}
