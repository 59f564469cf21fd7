/* Uses what OpenMP's device runtime does on a GPU, and prints results that the host gives too. */

#include <omp.h>
#include <stdio.h>

enum { N = 3000 };

#pragma omp declare target
#if defined(__AMDGPU__) && __clang_major__ == 16
/* Its device runtime needs these, and with -nogpulib it leaves them out. */
const int __omp_rtl_debug_kind = 0, __omp_rtl_assume_no_thread_state = 0,
          __omp_rtl_assume_no_nested_parallelism = 0;
#endif

static int counter;

__attribute__((noinline)) static long triangle(int n) { return n ? n + triangle(n - 1) % 1000 : 0; }
#pragma omp end declare target

static void reductions(int divisor) {
    double sum = 0;
    long most = 0;
    unsigned char parity = 0;
    static float roots[N];
#pragma omp target teams distribute parallel for reduction(+ : sum) reduction(max : most) \
    reduction(^ : parity) map(from : roots)
    for (int i = 0; i < N; i++) {
        long value = (long)i * i * i / divisor % 100003;
        sum += i / (divisor + 1.0);
        most = value > most ? value : most;
        parity ^= value;
        roots[i] = i / (float)divisor;
    }
    printf("reductions: %.3f %ld %d %a\n", sum, most, parity, roots[N - 1]);
}

/* One thread runs the serial parts, and shares its variables with the team. */
static void serial_and_parallel(int depth) {
    long total = 0;
    double halves = 0;
#pragma omp target map(total, halves)
    {
        int shared[64] = {0};
        total = triangle(depth);
#pragma omp parallel num_threads(64)
        {
#pragma omp for schedule(static, 3)
            for (int i = 0; i < 64; i++) shared[i] = i * i;
#pragma omp for
            for (int i = 0; i < 64; i++) {
#pragma omp atomic
                total += shared[63 - i] * i;
#pragma omp atomic
                halves += i / 2.0;
#pragma omp atomic
                counter++;
            }
#pragma omp single
            total *= 2;
        }
        total += counter;
    }
    printf("serial and parallel: %ld %.1f\n", total, halves);
}

int main(int argc, char **argv) {
    (void)argv;
    int on_host = 1;
#pragma omp target map(from : on_host)
    on_host = omp_is_initial_device();
    fprintf(stderr, "ran on the %s\n", on_host ? "host" : "device");
    reductions(argc + 6);
    serial_and_parallel(argc + 4);
}
