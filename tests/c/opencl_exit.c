/* Leaves main with much work queued, the last of which writes to memory that it has freed. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <stdlib.h>

int main(void) {
  const char *source = "kernel void spin(global float *x) { float a = *x;"
                       "  for (int i = 0; i < 8000000; i++) a = a * 1.0001f + 1; *x = a; }";
  const size_t one = 1, bytes = 64 << 20;
  cl_platform_id platform;
  cl_device_id device;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 0, NULL, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "spin", NULL);
  cl_mem buffer = clCreateBuffer(context, 0, bytes, NULL, NULL);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), (const void *)&buffer);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  for (int launch = 0; launch <= 60; launch++) {
    clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &one, &one, 0, NULL, NULL);
    if (!launch) clFinish(queue);
  }
  void *host = malloc(bytes);
  clEnqueueReadBuffer(queue, buffer, CL_FALSE, 0, bytes, host, 0, NULL, NULL);
  clFlush(queue);
  free(host);
  return 0;
}
