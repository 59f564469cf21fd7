#include "common.h"
#include <hip/hip_runtime_api.h>

static void describe(int device) {
    static const int expected[][2] = {
        {hipDeviceAttributeMaxThreadsPerBlock, 1024},
        {hipDeviceAttributeMaxBlockDimX, 1024},
        {hipDeviceAttributeMaxBlockDimZ, 1024},
        {hipDeviceAttributeMaxGridDimX, INT32_MAX},
        {hipDeviceAttributeMaxGridDimZ, 65536},
        {hipDeviceAttributeMaxSharedMemoryPerBlock, 64 << 10},
        {hipDeviceAttributeWarpSize, 64},
        {hipDeviceAttributeMultiprocessorCount, 12},
        {hipDeviceAttributeMaxThreadsPerMultiProcessor, 2048},
        {hipDeviceAttributeCanMapHostMemory, 1},
        {hipDeviceAttributeClockRate, 1700000},
        {hipDeviceAttributeMemoryClockRate, 1200000},
        {hipDeviceAttributePageableMemoryAccess, 0},
        {hipDeviceAttributeIntegrated, 0},
        {hipDeviceAttributeComputeMode, hipComputeModeDefault},
        {hipDeviceAttributePciBusId, 0x3c},
        {hipDeviceAttributePciDeviceId, 0},
        {hipDeviceAttributePciDomainID, 0},
    };
    for (size_t i = 0; i < sizeof expected / sizeof *expected; i++) {
        int value;
        OK(hipDeviceGetAttribute(&value, expected[i][0], device));
        EXPECT(value == expected[i][1]);
    }

    /* Exactly the struct is written, up to its last field. */
    hipDeviceProp_t pair[2], *it = pair;
    memset(pair, 0xff, sizeof pair);
    OK(hipGetDeviceProperties(it, device));
    EXPECT(it->pageableMemoryAccessUsesHostPageTables == 0 && pair[1].name[0] == (char)0xff);
    EXPECT(strcmp(it->name, "Simulated HIP device 1") == 0);
    EXPECT(strcmp(it->gcnArchName, "gfx90a:xnack-") == 0);
    EXPECT(it->totalGlobalMem == (size_t)2 << 30 && it->sharedMemPerBlock == 64 << 10);
    EXPECT(it->warpSize == 64 && it->maxThreadsPerBlock == 1024 && it->maxThreadsDim[2] == 1024);
    EXPECT(it->maxGridSize[0] == INT32_MAX && it->maxGridSize[2] == 65536);
    EXPECT(it->multiProcessorCount == 12 && it->pciBusID == 0x3c && it->canMapHostMemory == 1);

    hipUUID uuid;
    OK(hipDeviceGetUuid(&uuid, device));
    EXPECT(memcmp(uuid.bytes, "51a1a7ed00000001", 16) == 0);
}

static hipFunction_t load(const void *image) {
    hipModule_t module;
    hipFunction_t kernel;
    int value, blocks, threads;
    OK(hipModuleLoadData(&module, image));
    OK(hipModuleGetFunction(&kernel, module, "kit_store"));
    OK(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_MAX_DYNAMIC_SHARED_SIZE_BYTES, kernel));
    EXPECT(value == 64 << 10);
    OK(hipFuncGetAttribute(&value, HIP_FUNC_ATTRIBUTE_MAX_THREADS_PER_BLOCK, kernel));
    EXPECT(value == 1024);
    OK(hipModuleOccupancyMaxActiveBlocksPerMultiprocessor(&blocks, kernel, 64, 30000));
    EXPECT(blocks == 2);
    OK(hipModuleOccupancyMaxPotentialBlockSize(&blocks, &threads, kernel, 0, 512));
    EXPECT(blocks == 4 * 12 && threads == 512);
    return kernel;
}

static void work(hipFunction_t kernel) {
    hipStream_t stream;
    hipEvent_t start, end, untimed;
    uint32_t *memory, *result, first = 4;
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipEventCreate(&start));
    OK(hipEventCreateWithFlags(&end, hipEventBlockingSync | hipEventReleaseToSystem));
    OK(hipEventCreateWithFlags(&untimed, hipEventDisableTiming));
    OK(hipMalloc((void **)&memory, 16));
    EXPECT(hipHostMalloc((void **)&result, 16, hipHostMallocCoherent | hipHostMallocNonCoherent) ==
           hipErrorInvalidValue);
    OK(hipHostMalloc((void **)&result, 16, hipHostMallocMapped | hipHostMallocCoherent));
    EXPECT(hipGetLastError() == hipErrorInvalidValue && hipGetLastError() == hipSuccess);

    struct {
        uint32_t *out;
        uint16_t value;
    } packed = {memory + 1, 5};
    size_t size = sizeof packed, free, total;
    void *extra[] = {HIP_LAUNCH_PARAM_BUFFER_POINTER, &packed, HIP_LAUNCH_PARAM_BUFFER_SIZE, &size,
                     HIP_LAUNCH_PARAM_END};
    OK(hipMemcpy(memory, &first, 4, hipMemcpyHostToDevice));
    OK(hipEventRecord(start, stream));
    OK(hipModuleLaunchKernel(kernel, 1, 1, 1, 1, 1, 1, 0, stream, NULL, extra));
    OK(hipMemcpyAsync(memory + 2, memory, 4, hipMemcpyDeviceToDevice, stream));
    OK(hipMemsetAsync(memory + 3, 1, 4, stream));
    OK(hipMemcpyAsync(result, memory, 16, hipMemcpyDeviceToHost, stream));
    OK(hipEventRecord(untimed, stream));
    OK(hipEventRecord(end, stream));
    EXPECT(hipStreamQuery(stream) == hipErrorNotReady);
    OK(hipEventSynchronize(end));
    EXPECT(result[0] == 4 && result[1] == 5 && result[2] == 4 && result[3] == 0x01010101);
    OK(hipMemcpy(&first, memory + 1, 4, hipMemcpyDefault));
    EXPECT(first == 5);

    float time;
    OK(hipEventElapsedTime(&time, start, end));
    EXPECT(time > 0 && hipEventElapsedTime(&time, start, untimed) == hipErrorInvalidHandle);
    OK(hipMemGetInfo(&free, &total));
    EXPECT(free < total && total == (size_t)2 << 30);
}

static void count(hipStream_t stream, hipError_t status, void *calls) {
    *(int *)calls += stream && status == hipSuccess;
}

/* Fills two rows of managed memory, and copies a part of each to registered memory. */
static void extensions(void) {
    hipStream_t stream;
    hipStreamCaptureMode mode = hipStreamCaptureModeRelaxed;
    uint16_t *managed, *mapped, host[4] = {0};
    size_t heap;
    int calls = 0;
    OK(hipStreamCreateWithFlags(&stream, hipStreamNonBlocking));
    OK(hipMallocManaged((void **)&managed, 16, hipMemAttachGlobal));
    OK(hipHostRegister(host, sizeof host, hipHostRegisterPortable | hipHostRegisterMapped));
    OK(hipHostGetDevicePointer((void **)&mapped, host, 0));
    OK(hipMemsetD16Async(managed, 1, 4, stream));
    OK(hipMemsetD32Async(managed + 4, 0x30002, 2, stream));
    OK(hipMemcpy2DAsync(host, 4, managed, 8, 4, 2, hipMemcpyDeviceToHost, stream));
    OK(hipMemcpyPeerAsync(mapped, 0, managed + 5, 1, 2, stream));
    OK(hipStreamAddCallback(stream, count, &calls, 0));
    OK(hipStreamSynchronize(stream));
    EXPECT(calls == 1 && host[0] == 3 && host[1] == 1 && host[2] == 2 && host[3] == 3);
    OK(hipHostUnregister(host));
    OK(hipDeviceGetLimit(&heap, hipLimitMallocHeapSize));
    OK(hipThreadExchangeStreamCaptureMode(&mode));
    EXPECT(heap == 8 << 20 && mode == hipStreamCaptureModeGlobal);
}

int main(int argc, char **argv) {
    if (argc < 2) {
        for (int code = 0; code < 1000; code++)
            if (strcmp(hipGetErrorName(code), "hipErrorUnknown") != 0)
                printf("%d %s\n", code, hipGetErrorName(code));
        return 0;
    }
    OK(hipSetDevice(1));
    describe(1);
    work(load(read_image(argv[1])));
    extensions();
    return 0;
}
