// The OpenCL calls that the plugin uses, found at run time.

#pragma once

#define CL_TARGET_OPENCL_VERSION 200
#include <CL/cl.h>
#include <CL/cl_ext.h>
#include <tenon/plugin.h>

#define CALLS(X)                                                                                   \
    X(GetPlatformIDs) X(GetPlatformInfo) X(GetDeviceIDs) X(GetDeviceInfo)                          \
    X(CreateContext) X(ReleaseContext)                                                             \
    X(SVMAlloc) X(SVMFree) X(EnqueueSVMMemcpy) X(EnqueueSVMMemFill)                                \
    X(CreateProgramWithSource) X(BuildProgram) X(GetProgramBuildInfo) X(ReleaseProgram)            \
    X(CreateKernel) X(GetKernelInfo) X(GetKernelArgInfo) X(GetKernelWorkGroupInfo)                 \
    X(SetKernelArg) X(SetKernelArgSVMPointer) X(SetKernelExecInfo)                                 \
    X(EnqueueNDRangeKernel) X(ReleaseKernel)                                                       \
    X(CreateCommandQueueWithProperties) X(Flush) X(Finish) X(ReleaseCommandQueue)                  \
    X(EnqueueMarkerWithWaitList) X(EnqueueBarrierWithWaitList)                                     \
    X(GetEventInfo) X(WaitForEvents) X(RetainEvent) X(ReleaseEvent)

// `clFlush` is the field `Flush`, and so on.
typedef struct driver {
    void *library;
#define FIELD(call) __typeof__(cl##call) *call;
    CALLS(FIELD)
#undef FIELD
} driver;

tenon_status driver_open(driver *cl, tenon_error *error);
void driver_close(driver *cl);

// Turns the result of an OpenCL call into a status. `what` completes "cannot ...".
tenon_status driver_check(cl_int result, const char *what, tenon_error *error);
