/* Prints the driver calls that regions make once they have run before. */
#include <dlfcn.h>
#include <stdio.h>

static float large[3][1 << 20];

static void three_arrays(int count) {
    float *a = large[0], *b = large[1], *c = large[2];
#pragma omp target map(a[0 : count], b[0 : count], c[0 : count])
    a[0] = b[0] + c[0];
}

static void reduction(int count) {
    long sum = 0;
#pragma omp target teams distribute parallel for reduction(+ : sum)
    for (int i = 0; i < count; i++) sum += i;
}

static void measure(const char *what, void (*region)(int), int count) {
    const volatile long *calls = dlsym(dlopen("libcuda.so.1", RTLD_NOW), "driver_calls");
    region(count);
    long work = calls[0], switches = calls[1];
    region(count);
    printf("%s: %ld calls, %ld switches\n", what, calls[0] - work, calls[1] - switches);
}

int main(void) {
    measure("small", three_arrays, 16);
    measure("large", three_arrays, 1 << 20);
    measure("reduction", reduction, 1000);
}
