/* Replays a command buffer three times, and prints the sum of its events' times. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_ext.h>
#include <stdio.h>

#define TAKE(name) \
  __extension__(name##_fn) clGetExtensionFunctionAddressForPlatform(platform, #name)

int main(void) {
  const cl_queue_properties profiled[] = {CL_QUEUE_PROPERTIES, CL_QUEUE_PROFILING_ENABLE, 0};
  cl_platform_id platform;
  cl_device_id device;
  cl_ulong start, end, sum = 0;
  clGetPlatformIDs(1, &platform, NULL);
  clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL);
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, profiled, NULL);
  cl_mem memory = clCreateBuffer(context, 0, 1 << 20, NULL, NULL);
  cl_command_buffer_khr buffer = (TAKE(clCreateCommandBufferKHR))(1, &queue, NULL, NULL);
  (TAKE(clCommandFillBufferKHR))(buffer, NULL, memory, &sum, 8, 0, 1 << 20, 0, NULL, NULL, NULL);
  (TAKE(clFinalizeCommandBufferKHR))(buffer);
  for (int round = 0; round < 3; round++) {
    cl_event event;
    if ((TAKE(clEnqueueCommandBufferKHR))(0, NULL, buffer, 0, NULL, &event)) return 1;
    clFinish(queue);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
    clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
    sum += end - start;
  }
  printf("replay: %lu\n", sum);
  return 0;
}
