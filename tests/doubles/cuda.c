/* NVIDIA's driver and the part of CUPTI that needs a device, compiled against the real headers.
 * The real CUPTI is linked behind it, for names, passes and walking a buffer.
 *
 * A kernel's first parameter is both its nanoseconds and its metrics' value. Records come in
 * reverse order, from another thread. The variable SIM chooses a way to go wrong.
 *
 * It aborts a client that uses the profiler otherwise than NVIDIA's sample profiling_injection
 * does: one configuration for each enabling, and one context at a time. */
#define _GNU_SOURCE
#include <cupti.h>
#include <cupti_profiler_host.h>
#include <cupti_range_profiler.h>
#include <cupti_target.h>
#include <dlfcn.h>
#include <pthread.h>
#include <stdio.h>
#include <stdlib.h>
#include <time.h>
#include <unistd.h>

#if CUDA_VERSION >= 13000
typedef CUpti_ActivityKernel10 kernel_record;
#else
typedef CUpti_ActivityKernel9 kernel_record;
#endif

static struct record {
  size_t size;
  union {
    kernel_record kernel;
    CUpti_ActivityMemcpy6 copy;
    CUpti_ActivityMemset4 set;
  } as;
} records[1000];
static size_t count, dropped;
static uint64_t busy_until, born, launched;
/* The profiler's context, and the parameters of the kernels in its image. */
static CUcontext profiled;
static size_t most_ranges, measured, unmeasured;
static uint64_t ranges[1024];
static _Atomic uint32_t correlation;
static char enabled[8][2048], kinds[64], is_profiling, is_capturing;
static CUpti_CallbackFunc callback;
static CUpti_BuffersCallbackRequestFunc request;
static CUpti_BuffersCallbackCompleteFunc complete;
static pthread_mutex_t mutex = PTHREAD_MUTEX_INITIALIZER;
static char contexts[2];
static _Thread_local CUcontext current = (CUcontext)contexts;

static int is(const char *mode) {
  const char *chosen = getenv("SIM");
  return chosen && strcmp(chosen, mode) == 0;
}

static uint64_t now(void) {
  struct timespec time;
  clock_gettime(CLOCK_REALTIME, &time);
  return (uint64_t)time.tv_sec * 1000000000 + (uint64_t)time.tv_nsec;
}

/* If set, it may change a record's bytes. The kind and a kernel's name are put back. */
void (*sim_tamper)(uint8_t *bytes, size_t size);

static void tamper(struct record *record) {
  kernel_record before = record->as.kernel;
  sim_tamper((uint8_t *)&record->as, record->size);
  record->as.kernel.kind = before.kind;
  if (before.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) record->as.kernel.name = before.name;
}

static void *deliver(void *unused) {
  uint8_t *buffer;
  size_t size, most, valid = 0;
  request(&buffer, &size, &most);
  for (; count > 0; count--) {
    struct record *record = &records[count - 1];
    if (record->as.kernel.kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL && is("unfinished") &&
        record->as.kernel.end > now())
      record->as.kernel.end = 0;
    if (sim_tamper) tamper(record);
    memcpy(buffer + valid, &record->as, record->size);
    valid += record->size;
  }
  complete(NULL, 0, buffer, size, valid);
  return unused;
}

/* Unless it is forced, a flush leaves a buffer in which any record is unfinished. */
static void flush(int is_forced) {
  pthread_mutex_lock(&mutex);
  if (count && (is_forced || busy_until <= now())) deliver(NULL);
  pthread_mutex_unlock(&mutex);
}

static void deliver_elsewhere(void) {
  pthread_t thread;
  pthread_create(&thread, NULL, deliver, NULL);
  pthread_join(thread, NULL);
}

/* Queues work, and gives its start. A skewed device is 5 ms behind, and loses 100 us a second. */
static uint64_t queue(uint64_t ns) {
  uint64_t start = busy_until > now() ? busy_until : now();
  busy_until = start + ns;
  return is("skewed") ? start - 5000000 - (start - born) / 10000 : start;
}

static void keep(struct record record) {
  if (!kinds[record.as.kernel.kind] || is("stolen")) return;
  if (is("dropping") && launched++ % 2) {
    dropped++;
    return;
  }
  records[count++] = record;
  if (count == sizeof records / sizeof *records) deliver_elsewhere();
}

static void run(const char *name, uint64_t parameter, uint32_t id) {
  if (is_capturing) return;
  uint64_t ns = strcmp(name, "read_all") ? parameter : parameter / 3000, start = queue(ns);
  if (is_profiling && profiled == current) {
    if (measured < most_ranges) ranges[measured++] = parameter;
    else unmeasured++;
  }
  keep((struct record){sizeof(kernel_record),
                       {.kernel = {.kind = CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL,
                                   .start = start,
                                   .end = start + ns,
                                   .streamId = 7,
                                   .gridX = 4,
                                   .gridY = 1,
                                   .gridZ = 1,
                                   .blockX = 32,
                                   .blockY = 1,
                                   .blockZ = 1,
                                   .correlationId = id,
                                   .name = name}}});
}

/* Runs `work` between the callbacks of a driver function. */
#define CALL(function, symbol, ...)                                              \
  CUresult result = CUDA_SUCCESS;                                                \
  uint64_t word = 0xBAD;                                                         \
  uint32_t id = ++correlation, cbid = CUPTI_DRIVER_TRACE_CBID_##function;        \
  CUpti_CallbackData data = {CUPTI_API_ENTER, #function, NULL,  &result, symbol, \
                             current,         1,         &word, id};             \
  if (enabled[CUPTI_CB_DOMAIN_DRIVER_API][cbid])                                 \
    callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, cbid, &data);                     \
  pthread_mutex_lock(&mutex);                                                    \
  __VA_ARGS__;                                                                   \
  pthread_mutex_unlock(&mutex);                                                  \
  data.callbackSite = CUPTI_API_EXIT;                                            \
  if (enabled[CUPTI_CB_DOMAIN_DRIVER_API][cbid])                                 \
    callback(NULL, CUPTI_CB_DOMAIN_DRIVER_API, cbid, &data);                     \
  return result

/* Parameters that a function here has no use for go unused. */
#pragma GCC diagnostic ignored "-Wunused-parameter"

CUresult cuInit(unsigned flags) {
  const char *injected = getenv("CUDA_INJECTION64_PATH");
  if (born) return CUDA_SUCCESS;
  born = now();
  void *library = injected ? dlopen(injected, RTLD_LAZY) : NULL;
  if (library) ((int (*)(void))dlsym(library, "InitializeInjection"))();
  return CUDA_SUCCESS;
}

CUresult cuLaunchKernel(CUfunction name, unsigned gx, unsigned gy, unsigned gz, unsigned x,
                        unsigned y, unsigned z, unsigned shared, CUstream stream, void **parameters,
                        void **extra) {
  CALL(cuLaunchKernel, (char *)name, if (gx) run((char *)name, *(uint64_t *)parameters[0], id);
       else result = CUDA_ERROR_INVALID_VALUE);
}

/* A graph is three kernels of 1000 ns, or as many as its handle says. */
CUresult cuGraphLaunch(CUgraphExec graph, CUstream stream) {
  CALL(cuGraphLaunch, NULL,
       for (size_t left = graph ? (size_t)graph : 3; left > 0; left--) run("node", 1000, id));
}

static void copy(size_t bytes, uint64_t copies, uint32_t id) {
  uint64_t start = queue(50);
  keep((struct record){sizeof(CUpti_ActivityMemcpy6),
                       {.copy = {.kind = CUPTI_ACTIVITY_KIND_MEMCPY,
                                 .copyKind = 1,
                                 .bytes = bytes,
                                 .start = start,
                                 .end = start + 50,
                                 .correlationId = id,
                                 .copyCount = copies}}});
}

CUresult cuMemcpyHtoD(CUdeviceptr to, const void *from, size_t bytes) {
  CALL(cuMemcpyHtoD_v2, NULL, if (bytes) copy(bytes, 1, id));
}

/* Three copies of 100 bytes, which have one record. */
CUresult sim_batch(void) { CALL(cuMemcpyBatchAsync, NULL, copy(300, 3, id)); }

CUresult cuMemsetD8(CUdeviceptr to, unsigned char value, size_t bytes) {
  CALL(cuMemsetD8_v2, NULL, uint64_t start = queue(5);
       keep((struct record){sizeof(CUpti_ActivityMemset4),
                            {.set = {.kind = CUPTI_ACTIVITY_KIND_MEMSET,
                                     .bytes = bytes,
                                     .start = start,
                                     .end = start + 5,
                                     .correlationId = id}}}));
}

CUresult cuStreamBeginCapture(CUstream stream, CUstreamCaptureMode mode) {
  CALL(cuStreamBeginCapture_v2, NULL, is_capturing = 1);
}
/* Of CUDA 13.5, whose CUPTI gives it this number. */
enum { CUPTI_DRIVER_TRACE_CBID_cuStreamBeginRecaptureToGraph = 846 };
static CUresult recapture(void) { CALL(cuStreamBeginRecaptureToGraph, NULL, is_capturing = 1); }
CUptiResult cuptiGetCallbackName(CUpti_CallbackDomain domain, uint32_t id, const char **name) {
  __typeof__(cuptiGetCallbackName) *real = dlsym(RTLD_NEXT, __func__);
  *name = "cuStreamBeginRecaptureToGraph";
  return id == CUPTI_DRIVER_TRACE_CBID_cuStreamBeginRecaptureToGraph ? CUPTI_SUCCESS
                                                                     : real(domain, id, name);
}
CUresult cuStreamEndCapture(CUstream stream, CUgraph *graph) {
  CALL(cuStreamEndCapture, NULL, is_capturing = 0);
}

CUresult cuCtxSynchronize(void) {
  CALL(cuCtxSynchronize, NULL, while (now() < busy_until) usleep(100));
}

/* To pageable memory, so it returns when the copy has run. */
CUresult cuMemcpyDtoHAsync(void *to, CUdeviceptr from, size_t bytes, CUstream stream) {
  CALL(cuMemcpyDtoHAsync_v2, NULL, copy(bytes, 2, id); while (now() < busy_until) usleep(100));
}

#define GIVES(function, statement, ...) \
  CUresult function(__VA_ARGS__) {      \
    statement;                          \
    return CUDA_SUCCESS;                \
  }
GIVES(cuDriverGetVersion, *version = CUDA_VERSION, int *version)
GIVES(cuGetErrorString, *text = "simulated", CUresult error, const char **text)
GIVES(cuDeviceGetCount, *number = 1, int *number)
GIVES(cuDeviceGetName, snprintf(name, (size_t)size, "Simulated H100"), char *name, int size,
      CUdevice device)
/* As an H100 SXM has them. */
static const int attributes[CU_DEVICE_ATTRIBUTE_MAX] = {
    [CU_DEVICE_ATTRIBUTE_MULTIPROCESSOR_COUNT] = 132,
    [CU_DEVICE_ATTRIBUTE_CLOCK_RATE] = 1980000,
    [CU_DEVICE_ATTRIBUTE_MEMORY_CLOCK_RATE] = 2619000,
    [CU_DEVICE_ATTRIBUTE_GLOBAL_MEMORY_BUS_WIDTH] = 5120,
    [CU_DEVICE_ATTRIBUTE_COMPUTE_CAPABILITY_MAJOR] = 9,
};
GIVES(cuDeviceGetAttribute, *value = attributes[which], int *value, CUdevice_attribute which,
      CUdevice device)
GIVES(cuCtxGetDevice, *device = 0, CUdevice *device)
GIVES(cuDevicePrimaryCtxRetain, *context = (CUcontext)contexts, CUcontext *context, CUdevice device)
#undef cuCtxCreate_v2
GIVES(cuCtxCreate_v2, *context = current = (CUcontext)&contexts[1], CUcontext *context,
      unsigned flags, CUdevice device)
GIVES(cuCtxSetCurrent, current = context, CUcontext context)
GIVES(cuDeviceGetUuid_v2, memset(uuid, 0xAB, sizeof *uuid), CUuuid *uuid, CUdevice device)
GIVES(cuModuleLoadData, , CUmodule *module, const void *image)
GIVES(cuModuleGetFunction, *function = (CUfunction)name, CUfunction *function, CUmodule module,
      const char *name)
GIVES(cuMemAlloc, *place = 4096, CUdeviceptr *place, size_t bytes)
GIVES(cuStreamCreate, , CUstream *stream, unsigned flags)
GIVES(cuGraphInstantiateWithFlags, , CUgraphExec *runnable, CUgraph graph, unsigned long long flags)
GIVES(cuEventCreate, *event = calloc(1, 8), CUevent *event, unsigned flags)
GIVES(cuEventRecord, *(uint64_t *)event = queue(0), CUevent event, CUstream stream)
#undef cuEventElapsedTime
GIVES(cuEventElapsedTime, *ms = (float)(*(uint64_t *)end - *(uint64_t *)start) / 1e6f, float *ms,
      CUevent start, CUevent end)

#define ANSWERS(function, result, statement, ...) \
  CUptiResult function(__VA_ARGS__) {             \
    statement;                                    \
    return result;                                \
  }
#define PROFILER(function, type, ...) \
  ANSWERS(function, CUPTI_SUCCESS, __VA_ARGS__, type##_Params *p)
ANSWERS(cuptiSubscribe, is("held") ? CUPTI_ERROR_MULTIPLE_SUBSCRIBERS_NOT_SUPPORTED : CUPTI_SUCCESS,
        callback = given, CUpti_SubscriberHandle *handle, CUpti_CallbackFunc given, void *data)
ANSWERS(cuptiEnableCallback, is("deaf") ? CUPTI_ERROR_NOT_SUPPORTED : CUPTI_SUCCESS,
        enabled[domain][id] = (char)on, uint32_t on, CUpti_SubscriberHandle handle,
        CUpti_CallbackDomain domain, CUpti_CallbackId id)
ANSWERS(cuptiActivityRegisterCallbacks, CUPTI_SUCCESS, (request = a, complete = b),
        CUpti_BuffersCallbackRequestFunc a, CUpti_BuffersCallbackCompleteFunc b)
ANSWERS(cuptiActivityEnable, CUPTI_SUCCESS, kinds[kind] = 1, CUpti_ActivityKind kind)
ANSWERS(cuptiActivityDisable, CUPTI_SUCCESS, kinds[kind] = 0, CUpti_ActivityKind kind)
ANSWERS(cuptiActivityFlushAll, CUPTI_SUCCESS, flush(flag &CUPTI_ACTIVITY_FLAG_FLUSH_FORCED),
        uint32_t flag)
ANSWERS(cuptiActivityGetNumDroppedRecords, CUPTI_SUCCESS, (*number = dropped, dropped = 0),
        CUcontext context, uint32_t stream, size_t *number)
ANSWERS(cuptiRangeProfilerEnable,
        is("denied") ? CUPTI_ERROR_INSUFFICIENT_PRIVILEGES : CUPTI_SUCCESS, if (profiled) abort();
        profiled = p->ctx, CUpti_RangeProfiler_Enable_Params *p)
ANSWERS(cuptiRangeProfilerDecodeData,
        is("failing") && ++launched == 2 ? CUPTI_ERROR_HARDWARE : CUPTI_SUCCESS,
        (p->numOfRangeDropped = unmeasured, unmeasured = 0),
        CUpti_RangeProfiler_DecodeData_Params *p)
PROFILER(cuptiProfilerInitialize, CUpti_Profiler_Initialize, )
PROFILER(cuptiDeviceGetChipName, CUpti_Device_GetChipName,
         p->pChipName = is("new_chip") ? "GX900" : "GH100")
PROFILER(cuptiProfilerGetCounterAvailability, CUpti_Profiler_GetCounterAvailability,
         p->counterAvailabilityImageSize = is("new_chip") ? 6 : 0;
         if (p->pCounterAvailabilityImage) memcpy(p->pCounterAvailabilityImage, "GH100", 6))
/* The image stands for a chip that the real library knows. */
CUptiResult cuptiProfilerHostInitialize(CUpti_Profiler_Host_Initialize_Params *p) {
  __typeof__(cuptiProfilerHostInitialize) *real = dlsym(RTLD_NEXT, __func__);
  if (p->pCounterAvailabilityImage) p->pChipName = (const char *)p->pCounterAvailabilityImage;
  p->pCounterAvailabilityImage = NULL;
  return real(p);
}
PROFILER(cuptiRangeProfilerDisable, CUpti_RangeProfiler_Disable, (profiled = NULL, most_ranges = 0))
PROFILER(cuptiRangeProfilerGetCounterDataSize, CUpti_RangeProfiler_GetCounterDataSize,
         p->counterDataSize = 8)
PROFILER(cuptiRangeProfilerCounterDataImageInitialize,
         CUpti_RangeProfiler_CounterDataImage_Initialize, measured = 0)
PROFILER(cuptiRangeProfilerSetConfig, CUpti_RangeProfiler_SetConfig,
         if (!p->configSize || most_ranges || p->maxRangesPerPass > 1024) abort();
         most_ranges = p->maxRangesPerPass)
PROFILER(cuptiRangeProfilerStart, CUpti_RangeProfiler_Start,
         if (is_profiling++ || is_capturing || !most_ranges) abort())
PROFILER(cuptiRangeProfilerStop, CUpti_RangeProfiler_Stop, is_profiling = 0)
PROFILER(cuptiRangeProfilerGetCounterDataInfo, CUpti_RangeProfiler_GetCounterDataInfo,
         p->numTotalRanges = measured)

/* Every peak is 1000, and no kernel writes. */
CUptiResult
cuptiProfilerHostEvaluateToGpuValues(CUpti_Profiler_Host_EvaluateToGpuValues_Params *p) {
  for (size_t i = 0; i < p->numMetrics; i++) {
    const char *name = p->ppMetricNames[i];
    p->pMetricValues[i] = strstr(name, ".peak")   ? 1000
                          : strstr(name, "write") ? 0
                                                  : (double)ranges[p->rangeIndex];
  }
  return CUPTI_SUCCESS;
}

/* What tests call, which the double of ROCm has too. */
void sim_start(void) { cuInit(0); }
void sim_wait(void) { cuCtxSynchronize(); }
void sim_copy(uint64_t bytes) { cuMemcpyHtoD(0, NULL, bytes); }
void sim_copy_to_pageable(void) { cuMemcpyDtoHAsync(NULL, 0, 4, NULL); }
void sim_kernel(const char *name, uint64_t ns) {
  cuLaunchKernel((CUfunction)name, 1, 1, 1, 1, 1, 1, 0, NULL, (void *[]){&ns}, NULL);
}

/* A copy of nothing, a memset, a launch that fails, and a graph that is captured twice and run. */
void sim_others(void) {
  cuMemcpyHtoD(0, NULL, 0);
  cuMemsetD8(0, 0, 999);
  cuLaunchKernel(NULL, 0, 1, 1, 1, 1, 1, 0, NULL, NULL, NULL);
  cuStreamBeginCapture(NULL, 0);
  sim_kernel("node", 1000);
  cuStreamEndCapture(NULL, NULL);
  recapture();
  sim_kernel("node", 1000);
  cuStreamEndCapture(NULL, NULL);
  cuGraphLaunch(NULL, NULL);
}

static CUresult make_condition(void) { CALL(cuGraphConditionalHandleCreate, NULL, ); }
void sim_loop(void) {
  make_condition();
  cuGraphLaunch(NULL, NULL);
}

void sim_graph(uint64_t kernels) { cuGraphLaunch((CUgraphExec)kernels, NULL); }
void sim_switch_context(void) { current = (CUcontext)&contexts[current == (CUcontext)contexts]; }

/* Hands back a buffer that the client did not give, as after another has registered callbacks. */
void sim_foreign_buffer(void) {
  static uint64_t buffer[64];
  complete(NULL, 0, (uint8_t *)buffer, sizeof buffer, 0);
}

void sim_die(void) {
  if (enabled[CUPTI_CB_DOMAIN_STATE][CUPTI_CBID_STATE_FATAL_ERROR])
    callback(NULL, CUPTI_CB_DOMAIN_STATE, CUPTI_CBID_STATE_FATAL_ERROR, &(CUpti_StateData){0});
  memset(enabled, 0, sizeof enabled);
  memset(kinds, 0, sizeof kinds);
}

static CUresult announce(uint32_t recorded) {
  correlation = recorded - 1;
  CALL(cuGraphLaunch, NULL, );
}

/* Hands over a buffer that a real CUPTI filled. Its kernels' names are lost, so all get this one.
 */
void sim_replay(const uint8_t *bytes, size_t valid, const char *name) {
  uint8_t *buffer;
  size_t size, most;
  request(&buffer, &size, &most);
  memcpy(buffer, bytes, valid);
  for (CUpti_Activity *record = NULL;
       cuptiActivityGetNextRecord(buffer, valid, &record) == CUPTI_SUCCESS;) {
    kernel_record *kernel = (void *)record;
    if (record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL) kernel->name = name;
    /* A memset has it where a copy does. */
    announce(record->kind == CUPTI_ACTIVITY_KIND_CONCURRENT_KERNEL
                 ? kernel->correlationId
                 : ((CUpti_ActivityMemcpy6 *)record)->correlationId);
  }
  complete(NULL, 0, buffer, size, valid);
}
