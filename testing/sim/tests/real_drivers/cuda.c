#include "common.h"
#include <cuda.h>

static void describe(CUdevice device) {
    static const int expected[][2] = {
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_BLOCK, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_X, 1024},
        {CU_DEVICE_ATTRIBUTE_MAX_BLOCK_DIM_Z, 64},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_X, INT32_MAX},
        {CU_DEVICE_ATTRIBUTE_MAX_GRID_DIM_Z, 65535},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK, 48 << 10},
        {CU_DEVICE_ATTRIBUTE_MAX_SHARED_MEMORY_PER_BLOCK_OPTIN, 99 << 10},
        {CU_DEVICE_ATTRIBUTE_WARP_SIZE, 32},
        {CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT, 12},
        {CU_DEVICE_ATTRIBUTE_MAX_THREADS_PER_MULTIPROCESSOR, 2048},
        {CU_DEVICE_ATTRIBUTE_CAN_MAP_HOST_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_UNIFIED_ADDRESSING, 1},
        {CU_DEVICE_ATTRIBUTE_CLOCK_RATE, 1700000},
        {CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE, 1200000},
        {CU_DEVICE_ATTRIBUTE_MANAGED_MEMORY, 1},
        {CU_DEVICE_ATTRIBUTE_CONCURRENT_MANAGED_ACCESS, 1},
        {CU_DEVICE_ATTRIBUTE_HOST_REGISTER_SUPPORTED, 1},
        {CU_DEVICE_ATTRIBUTE_PAGEABLE_MEMORY_ACCESS, 0},
        {CU_DEVICE_ATTRIBUTE_INTEGRATED, 0},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_MODE, CU_COMPUTEMODE_DEFAULT},
        {CU_DEVICE_ATTRIBUTE_PCI_BUS_ID, 0x3c},
        {CU_DEVICE_ATTRIBUTE_PCI_DEVICE_ID, 0},
        {CU_DEVICE_ATTRIBUTE_PCI_DOMAIN_ID, 0},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR, 8},
        {CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MINOR, 6},
    };
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        int value;
        OK(cuDeviceGetAttribute(&value, expected[i][0], device));
        EXPECT(value == expected[i][1]);
    }
    CUuuid uuid;
    OK(cuDeviceGetUuid(&uuid, device));
    EXPECT(memcmp(uuid.bytes, "simulated", 9) == 0);
}

static CUfunction load(const void *image) {
    char log[64] = "";
    CUjit_option options[] = {CU_JIT_ERROR_LOG_BUFFER_SIZE_BYTES, CU_JIT_ERROR_LOG_BUFFER};
    void *values[] = {(void *)sizeof log, log};
    CUmodule module;
    EXPECT(cuModuleLoadDataEx(&module, ".version 99.0\n.target sm_75\n", 2, options, values) ==
           CUDA_ERROR_UNSUPPORTED_PTX_VERSION);
    EXPECT(strstr(log, "99.0") && (size_t)values[0] == strlen(log));

    CUfunction kernel;
    size_t count, offset, size;
    int value, blocks, threads;
    OK(cuModuleLoadData(&module, image));
    OK(cuModuleGetFunction(&kernel, module, "kit_store"));
    OK(cuFuncGetParamCount(kernel, &count));
    OK(cuFuncGetParamInfo(kernel, 1, &offset, &size));
    EXPECT(count == 2 && offset == 8 && size == 2);
    OK(cuFuncSetAttribute(kernel, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, 60000));
    OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel));
    EXPECT(value == 60000);
    OK(cuFuncGetAttribute(&value, CU_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel));
    EXPECT(value == 1024);
    OK(cuOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 32, 40000));
    EXPECT(blocks == 2);
    OK(cuOccupancyMaxPotentialBlockSize(&blocks, &threads, kernel, NULL, 0, 512));
    EXPECT(blocks == 4 * 12 && threads == 512);
    return kernel;
}

static void work(CUfunction kernel) {
    CUstream stream;
    CUevent start, end, untimed;
    CUdeviceptr memory;
    uint32_t *result;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuEventCreate(&start, CU_EVENT_DEFAULT));
    OK(cuEventCreate(&end, CU_EVENT_BLOCKING_SYNC));
    OK(cuEventCreate(&untimed, CU_EVENT_DISABLE_TIMING));
    OK(cuMemAlloc(&memory, 8));
    OK(cuMemHostAlloc((void **)&result, 8, CU_MEMHOSTALLOC_PORTABLE | CU_MEMHOSTALLOC_DEVICEMAP));

    struct {
        CUdeviceptr out;
        uint16_t value;
    } packed = {memory, 5};
    size_t size = 10, free, total;
    void *extra[] = {CU_LAUNCH_PARAM_BUFFER_POINTER, &packed, CU_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     CU_LAUNCH_PARAM_END};
    void *listed[] = {&packed.out, &packed.value};
    OK(cuEventRecord(start, stream));
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
    packed.out += 4;
    packed.value = 6;
    OK(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, listed, NULL));
    EXPECT(cuLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, listed, extra) ==
           CUDA_ERROR_INVALID_VALUE);
    OK(cuMemcpyDtoHAsync(result, memory, 8, stream));
    OK(cuEventRecord(untimed, stream));
    OK(cuEventRecord(end, stream));
    EXPECT(cuStreamQuery(stream) == CUDA_ERROR_NOT_READY);
    OK(cuEventSynchronize(end));
    EXPECT(result[0] == 5 && result[1] == 6);

    float time;
    OK(cuEventElapsedTime(&time, start, end));
    EXPECT(time > 0 && cuEventElapsedTime(&time, start, untimed) == CUDA_ERROR_INVALID_HANDLE);
    OK(cuMemGetInfo(&free, &total));
    EXPECT(free < total && total == (size_t)2 << 30);
}

static void count(CUstream stream, CUresult status, void *calls) {
    *(int *)calls += stream && status == CUDA_SUCCESS;
}

/* Fills two rows of managed memory, and copies a part of each to registered memory. */
static void extensions(CUcontext context) {
    CUstream stream;
    CUstreamCaptureMode mode = CU_STREAM_CAPTURE_MODE_RELAXED;
    CUdeviceptr managed, mapped;
    uint16_t host[4] = {0};
    size_t heap;
    int calls = 0;
    OK(cuStreamCreate(&stream, CU_STREAM_NON_BLOCKING));
    OK(cuMemAllocManaged(&managed, 16, CU_MEM_ATTACH_GLOBAL));
    OK(cuMemHostRegister(host, sizeof host, CU_MEMHOSTREGISTER_DEVICEMAP));
    OK(cuMemHostGetDevicePointer(&mapped, host, 0));
    OK(cuMemsetD16Async(managed, 1, 4, stream));
    OK(cuMemsetD32Async(managed + 8, 0x30002, 2, stream));
    CUDA_MEMCPY2D copy = {.WidthInBytes = 4, .Height = 2, .srcPitch = 8, .dstPitch = 4};
    copy.srcMemoryType = CU_MEMORYTYPE_DEVICE, copy.srcDevice = managed;
    copy.dstMemoryType = CU_MEMORYTYPE_HOST, copy.dstHost = host;
    OK(cuMemcpy2DAsync(&copy, stream));
    OK(cuMemcpyPeerAsync(mapped, context, managed + 10, context, 2, stream));
    OK(cuStreamAddCallback(stream, count, &calls, 0));
    OK(cuStreamSynchronize(stream));
    EXPECT(calls == 1 && host[0] == 3 && host[1] == 1 && host[2] == 2 && host[3] == 3);
    OK(cuMemHostUnregister(host));
    OK(cuCtxGetLimit(&heap, CU_LIMIT_MALLOC_HEAP_SIZE));
    OK(cuThreadExchangeStreamCaptureMode(&mode));
    EXPECT(heap == 8 << 20 && mode == CU_STREAM_CAPTURE_MODE_GLOBAL);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        const char *name;
        for (int code = 0; code < 1000; code++)
            if (cuGetErrorName(code, &name) == CUDA_SUCCESS) printf("%d %s\n", code, name);
        return 0;
    }
    CUdevice device;
    CUcontext context;
    OK(cuInit(0));
    OK(cuDeviceGet(&device, 1));
    describe(device);
    OK(cuDevicePrimaryCtxRetain(&context, device));
    OK(cuCtxPushCurrent(context));
    work(load(read_image(argv[1])));
    extensions(context);
    return 0;
}
