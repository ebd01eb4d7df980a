/* A layer that makes PoCL stand for ROCm's OpenCL. That has its own name, and dispatches each
 * kernel to HSA on a thread of its own, where the double of rocprofiler-sdk sees it. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl_layer.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdlib.h>
#include <string.h>

static const cl_icd_dispatch *next;
static cl_icd_dispatch own;
static void *sdk;

static cl_int answer(const void *value, size_t size, void *buffer, size_t *needed) {
  if (buffer) memcpy(buffer, value, size);
  if (needed) *needed = size;
  return CL_SUCCESS;
}

static cl_int platform_info(cl_platform_id platform, cl_platform_info question, size_t size,
                            void *buffer, size_t *needed) {
  static const char name[] = "AMD Accelerated Parallel Processing";
  if (question == CL_PLATFORM_NAME) return answer(name, sizeof name, buffer, needed);
  return next->clGetPlatformInfo(platform, question, size, buffer, needed);
}

static void *dispatch(void *kernel) {
  static char name[64];
  next->clGetKernelInfo(kernel, CL_KERNEL_FUNCTION_NAME, sizeof name, name, NULL);
  ((void (*)(const char *, uint64_t))dlsym(sdk, "sim_dispatch"))(name, 40);
  return NULL;
}

static cl_int enqueue(cl_command_queue queue, cl_kernel kernel, cl_uint dimensions,
                      const size_t *offset, const size_t *global, const size_t *local,
                      cl_uint count, const cl_event *list, cl_event *event) {
  pthread_t thread;
  pthread_create(&thread, NULL, dispatch, kernel);
  pthread_join(thread, NULL);
  return next->clEnqueueNDRangeKernel(queue, kernel, dimensions, offset, global, local, count, list,
                                      event);
}

cl_int clGetLayerInfo(cl_layer_info question, size_t size, void *buffer, size_t *needed) {
  const cl_layer_api_version version = CL_LAYER_API_VERSION_100;
  if (question != CL_LAYER_API_VERSION || (buffer && size < sizeof version))
    return CL_INVALID_VALUE;
  return answer(&version, sizeof version, buffer, needed);
}

cl_int clInitLayer(cl_uint count, const cl_icd_dispatch *target, cl_uint *own_count,
                   const cl_icd_dispatch **table) {
  next = target;
  own.clGetPlatformInfo = platform_info;
  own.clEnqueueNDRangeKernel = enqueue;
  *own_count = count < sizeof own / sizeof(void *) ? count : sizeof own / sizeof(void *);
  *table = &own;
  sdk = dlopen(getenv("SUITE_DRIVER"), RTLD_NOW);
  ((void (*)(void))dlsym(sdk, "sim_start"))();
  return CL_SUCCESS;
}
