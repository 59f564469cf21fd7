/* What the test programs share of HIP. Any error ends the program. */

#define __HIP_PLATFORM_AMD__
#include <hip/hip_runtime_api.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check(#call, call)

static inline void check(const char *call, hipError_t error) {
    if (error == hipSuccess) return;
    fprintf(stderr, "%s: %s\n", call, hipGetErrorName(error));
    exit(3);
}

static inline hipFunction_t function(hipModule_t module, const char *name) {
    hipFunction_t found;
    CHECK(hipModuleGetFunction(&found, module, name));
    return found;
}

static inline void launch(hipFunction_t kernel, int groups, int size, hipStream_t stream,
                          void **args) {
    CHECK(hipModuleLaunchKernel(kernel, groups, 1, 1, size, 1, 1, 0, stream, args, NULL));
}
