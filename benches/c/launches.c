/* 100,000 small OpenCL kernels in marked ranges. With the argument `events` it times each itself,
 * as a program does that has no profiler. It prints the seconds of the launches and its own total.
 */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <rangemark.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

RANGEMARK_DEFINE_DOMAIN(bench, "BENCH_ROCTX");

enum { BATCHES = 100, BATCH = 1000 };

static double now(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (double)time.tv_sec + (double)time.tv_nsec / 1e9;
}

static cl_ulong take_duration(cl_event event) {
  cl_ulong start = 0, end = 0;
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_START, sizeof start, &start, NULL);
  clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, sizeof end, &end, NULL);
  clReleaseEvent(event);
  return end - start;
}

int main(int count, char **arguments) {
  const char *source = "kernel void add(global float *x) { x[get_global_id(0)] += 1; }";
  const int has_events = count > 1 && arguments[1][0] == 'e';
  const cl_queue_properties properties[] = {CL_QUEUE_PROPERTIES,
                                            has_events ? CL_QUEUE_PROFILING_ENABLE : 0, 0};
  const size_t items = 64;
  static cl_event events[BATCH];
  cl_platform_id platform;
  cl_device_id device;
  cl_ulong total = 0;
  if (clGetPlatformIDs(1, &platform, NULL) ||
      clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL))
    return 1;
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_command_queue queue = clCreateCommandQueueWithProperties(context, device, properties, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  clBuildProgram(program, 1, &device, NULL, NULL, NULL);
  cl_kernel kernel = clCreateKernel(program, "add", NULL);
  cl_mem x = clCreateBuffer(context, CL_MEM_READ_WRITE, items * sizeof(float), NULL, NULL);
  clSetKernelArg(kernel, 0, sizeof(cl_mem), &x);
  if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL, NULL) ||
      clFinish(queue))
    return 1;

  const double start = now();
  for (int batch = 0; batch < BATCHES; batch++) {
    RANGEMARK_SCOPE(bench, "batch");
    for (int index = 0; index < BATCH; index++)
      if (clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, 0, NULL,
                                 has_events ? &events[index] : NULL))
        return 1;
    clFinish(queue);
    for (int index = 0; has_events && index < BATCH; index++) total += take_duration(events[index]);
  }
  printf("figure\tlaunching\t%f\nfigure\tdevice\t%f\n", now() - start, (double)total / 1e9);
  return 0;
}
