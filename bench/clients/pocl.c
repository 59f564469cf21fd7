/* An empty kernel and a sync, on PoCL's CPU device. */

#define CL_TARGET_OPENCL_VERSION 200
#include "measure.h"
#include <CL/cl.h>

int main(int argc, char **argv) {
    const char *source = "kernel void empty(void) {}";
    const size_t one = 1;
    cl_platform_id platform;
    cl_device_id device;
    REQUIRE(clGetPlatformIDs(1, &platform, NULL) == CL_SUCCESS);
    REQUIRE(clGetDeviceIDs(platform, CL_DEVICE_TYPE_CPU, 1, &device, NULL) == CL_SUCCESS);
    cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
    cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
    cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
    REQUIRE(clBuildProgram(program, 1, &device, "", NULL, NULL) == CL_SUCCESS);
    cl_kernel kernel = clCreateKernel(program, "empty", NULL);

    double ns;
    TIME(ns, REQUIRE(!clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL));
         REQUIRE(!clFinish(queue)));
    return report(IS("idle") ? idle_ns() : ns);
}
