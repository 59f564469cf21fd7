/* A libcuda.so.1 whose calls do nothing, so that what is measured over it is the caller's own
 * overhead. It answers only the questions without which Tenon, liboffload and cust do not start.
 * With SLOW_CUDA_INIT set, cuInit takes 200 ms, as a real driver's may. */

#include <stdint.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { NOT_FOUND = 500 };

static char object;
/* The current context. One serves for all threads, and no client nests contexts. */
static void *current, *pushed_over;

/* The caller owns the arguments, so a function may ignore all those that it does not name. */
#define NOTHING(name)                                                                              \
    int name(void) { return 0; }
#define GIVES(name, type, value)                                                                   \
    int name(type *result) {                                                                       \
        *result = value;                                                                           \
        return 0;                                                                                  \
    }

int cuInit(void) { return getenv("SLOW_CUDA_INIT") ? usleep(200000) : 0; }

int cuDeviceGetName(char *name) { return !strcpy(name, "do-nothing device"); }

int cuDeviceGetPCIBusId(char *id) { return !strcpy(id, "0000:00:00.0"); }

int cuDeviceGetAttribute(int *value, int attribute) {
    enum { WARP_SIZE = 10, CAPABILITY_MAJOR = 75, CAPABILITY_MINOR = 76, PAGEABLE_ACCESS = 88 };
    *value = attribute == WARP_SIZE          ? 32
             : attribute == CAPABILITY_MAJOR ? 7
             : attribute == CAPABILITY_MINOR ? 5
             : attribute == PAGEABLE_ACCESS  ? 0
                                             : 1024;
    return 0;
}

int cuFuncGetAttribute(int *value, int attribute) {
    enum { MAX_THREADS_PER_BLOCK = 0 };
    *value = attribute == MAX_THREADS_PER_BLOCK ? 1024 : 0;
    return 0;
}

int cuDevicePrimaryCtxGetState(int device, unsigned *flags, int *active) {
    (void)device;
    *flags = 0, *active = 0;
    return 0;
}

/* No address is given twice, and none has memory behind it. */
int cuMemAlloc_v2(uint64_t *address, size_t size) {
    static uint64_t next = (uint64_t)1 << 48;
    *address = __atomic_fetch_add(&next, (size + 511) / 512 * 512, __ATOMIC_RELAXED);
    return 0;
}

int cuCtxSetCurrent(void *context) {
    current = context;
    return 0;
}

int cuCtxPushCurrent_v2(void *context) {
    pushed_over = current;
    return cuCtxSetCurrent(context);
}

int cuCtxPopCurrent_v2(void **context) {
    if (context) *context = current;
    return cuCtxSetCurrent(pushed_over);
}

int cuGetErrorName(int code, const char **name) {
    *name = code ? "an error" : "success";
    return 0;
}

int cuGetErrorString(int code, const char **text) { return cuGetErrorName(code, text); }

int cuModuleGetGlobal_v2(void) { return NOT_FOUND; }
int cuModuleGetGlobal(void) { return NOT_FOUND; }
/* No kernel has a parameter: CUDA_ERROR_INVALID_VALUE. */
int cuFuncGetParamInfo(void) { return 1; }

GIVES(cuDriverGetVersion, int, 12040)
GIVES(cuDeviceGetCount, int, 1)
GIVES(cuDeviceGet, int, 0)
GIVES(cuCtxGetDevice, int, 0)
GIVES(cuDeviceTotalMem_v2, size_t, (size_t)1 << 30)
GIVES(cuCtxGetLimit, size_t, 1024)
GIVES(cuThreadExchangeStreamCaptureMode, int, 0)
GIVES(cuCtxGetCurrent, void *, current)
GIVES(cuDevicePrimaryCtxRetain, void *, &object)
GIVES(cuEventCreate, void *, &object)
GIVES(cuModuleGetFunction, void *, &object)
GIVES(cuModuleLoadData, void *, &object)
GIVES(cuModuleLoadDataEx, void *, &object)
GIVES(cuStreamCreate, void *, &object)
GIVES(cuStreamCreateWithPriority, void *, &object)

NOTHING(cuCtxEnablePeerAccess) NOTHING(cuCtxSetLimit)
NOTHING(cuDeviceCanAccessPeer) NOTHING(cuDeviceGetUuid)
NOTHING(cuDevicePrimaryCtxRelease) NOTHING(cuDevicePrimaryCtxRelease_v2)
NOTHING(cuDevicePrimaryCtxSetFlags) NOTHING(cuDevicePrimaryCtxSetFlags_v2)
NOTHING(cuEventDestroy) NOTHING(cuEventDestroy_v2)
NOTHING(cuEventElapsedTime) NOTHING(cuEventQuery)
NOTHING(cuEventRecord) NOTHING(cuEventSynchronize)
NOTHING(cuFuncSetAttribute) NOTHING(cuLaunchHostFunc)
NOTHING(cuLaunchKernel) NOTHING(cuMemAllocAsync)
NOTHING(cuMemAllocHost_v2) NOTHING(cuMemAllocManaged)
NOTHING(cuMemFreeAsync) NOTHING(cuMemFreeHost)
NOTHING(cuMemFree_v2) NOTHING(cuMemGetInfo_v2)
NOTHING(cuMemHostAlloc) NOTHING(cuMemcpyDtoDAsync)
NOTHING(cuMemcpyDtoDAsync_v2) NOTHING(cuMemcpyDtoHAsync)
NOTHING(cuMemcpyDtoHAsync_v2) NOTHING(cuMemcpyDtoH_v2)
NOTHING(cuMemcpyHtoD) NOTHING(cuMemcpyHtoDAsync)
NOTHING(cuMemcpyHtoDAsync_v2) NOTHING(cuMemcpyHtoD_v2)
NOTHING(cuMemcpyPeerAsync) NOTHING(cuMemsetD16Async)
NOTHING(cuMemsetD2D16Async) NOTHING(cuMemsetD2D32Async)
NOTHING(cuMemsetD2D8Async) NOTHING(cuMemsetD32Async)
NOTHING(cuMemsetD8Async) NOTHING(cuModuleUnload)
NOTHING(cuOccupancyMaxPotentialBlockSize) NOTHING(cuStreamAddCallback)
NOTHING(cuStreamDestroy) NOTHING(cuStreamDestroy_v2)
NOTHING(cuStreamQuery) NOTHING(cuStreamSynchronize)
NOTHING(cuStreamWaitEvent)
