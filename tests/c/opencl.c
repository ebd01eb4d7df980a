/* Marked OpenCL programs: `opencl MODE [N]`. Lines such as "axpy: 1234" give the nanoseconds of a
 * range's events, as the program itself reads them. */
#define _GNU_SOURCE
#define CL_TARGET_OPENCL_VERSION 300
#define CL_USE_DEPRECATED_OPENCL_1_2_APIS
#include <clblast_c.h>
#include <pthread.h>
#include <rangemark.h>
#include <rangemark_api.h>
#include <signal.h>
#include <unistd.h>

RANGEMARK_DEFINE_DOMAIN(app, "APP_ROCTX");

#define CHECK(call) ((call) == 0 ? (void)0 : (fprintf(stderr, "failed: %s\n", #call), exit(2)))

enum { ITEMS = 4096, BYTES = ITEMS * sizeof(float) };
static cl_device_id device;
static cl_context context;
static cl_kernel kernel;
static cl_mem x, y;
static cl_event events[256];
static unsigned event_count;
static float host[ITEMS];

static cl_command_queue queue_with(cl_queue_properties flags) {
  cl_queue_properties list[] = {CL_QUEUE_PROPERTIES, flags, 0};
  return clCreateCommandQueueWithProperties(context, device, list, NULL);
}

static cl_event *next_event(void) { return &events[event_count++]; }

static void launch(cl_command_queue queue, const cl_event *after, cl_event *event) {
  size_t items = ITEMS;
  CHECK(clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, NULL, !!after, after, event));
}

static cl_ulong time_of(cl_event event, cl_profiling_info which) {
  cl_ulong ns;
  CHECK(clGetEventProfilingInfo(event, which, sizeof ns, &ns, NULL));
  return ns;
}

static void print_times(const char *name, unsigned first, unsigned count) {
  cl_ulong sum = 0;
  for (cl_event *event = &events[first]; count--; event++)
    sum += time_of(*event, CL_PROFILING_COMMAND_END) - time_of(*event, CL_PROFILING_COMMAND_START);
  printf("%s: %lu\n", name, (unsigned long)sum);
}

static void *release_later(void *gate) {
  usleep(100000);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  return NULL;
}

/* Nothing runs until the range that waits has been open for 100 ms. */
static void blas(void) {
  cl_command_queue queue = queue_with(CL_QUEUE_PROFILING_ENABLE);
  cl_event gate = clCreateUserEvent(context, NULL);
  cl_mem matrix = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
  pthread_t thread;
  CHECK(clEnqueueBarrierWithWaitList(queue, 1, &gate, NULL));
  for (int i = 0; i < 100; i++) {
    RANGEMARK_SCOPE(app, "axpy");
    RANGEMARK_FIELD(app, "flops", 2 * ITEMS);
    CHECK(CLBlastSaxpy(ITEMS, 2, x, 0, 1, y, 0, 1, &queue, next_event()));
  }
  for (int i = 0; i < 100; i++) {
    RANGEMARK_SCOPE(app, "gemv");
    CHECK(CLBlastSgemv(CLBlastLayoutRowMajor, CLBlastTransposeNo, 64, 64, 1, matrix, 0, 64, x, 0, 1,
                       0, y, 0, 1, &queue, next_event()));
  }
  {
    RANGEMARK_SCOPE(app, "wait");
    pthread_create(&thread, NULL, release_later, gate);
    CHECK(clFinish(queue));
  }
  pthread_join(thread, NULL);
  print_times("axpy", 0, 100);
  print_times("gemv", 100, 100);
}

static const rangemark_context *parent;

static void *work_for_parent(void *queue) {
  uint64_t inside = rangemark_context_enter(parent);
  launch(queue, NULL, next_event());
  rangemark_end(inside);
  return NULL;
}

static void commands(cl_queue_properties order) {
  cl_command_queue queue = queue_with(CL_QUEUE_PROFILING_ENABLE | order);
  const size_t origin[3] = {0}, region[3] = {16, 4, 2};
  pthread_t thread;
  RANGEMARK_SCOPE(app, "all");
  {
    RANGEMARK_SCOPE(app, "kernels");
    for (int i = 0; i < 9; i++) launch(queue, NULL, next_event());
    parent = rangemark_context_current();
  }
  pthread_create(&thread, NULL, work_for_parent, queue);
  pthread_join(thread, NULL);
  {
    RANGEMARK_SCOPE(app, "copies");
    CHECK(clEnqueueWriteBuffer(queue, x, CL_FALSE, 0, BYTES, host, 0, NULL, next_event()));
    CHECK(clEnqueueCopyBuffer(queue, x, y, 0, 0, 1000, 0, NULL, next_event()));
    CHECK(clEnqueueReadBufferRect(queue, y, CL_TRUE, origin, origin, region, 0, 0, 0, 0, host, 0,
                                  NULL, next_event()));
  }
  {
    RANGEMARK_SCOPE(app, "memory");
    CHECK(clEnqueueFillBuffer(queue, y, host, 4, 0, BYTES, 0, NULL, next_event()));
    void *mapped =
        clEnqueueMapBuffer(queue, x, CL_TRUE, CL_MAP_READ, 0, BYTES, 0, NULL, next_event(), NULL);
    CHECK(clEnqueueUnmapMemObject(queue, x, mapped, 0, NULL, next_event()));
  }
  CHECK(clWaitForEvents(event_count, events));
  print_times("kernels", 0, 10);
  print_times("copies", 10, 3);
  print_times("memory", 13, 3);
}

static void print_queue(cl_command_queue queue) {
  cl_queue_properties flags = 0, list[8] = {0};
  cl_uint references[3];
  cl_event gate = clCreateUserEvent(context, NULL), event, failed = NULL;
  cl_ulong ns;
  cl_int error = 1;
  size_t size = 99, items = ITEMS, too_many = 1 << 30;
  RANGEMARK_FUNCTION(app);
  clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES, sizeof flags, &flags, NULL);
  printf("flags: %lu\n", (unsigned long)flags);
  printf("list: %d", clGetCommandQueueInfo(queue, CL_QUEUE_PROPERTIES_ARRAY, 64, list, &size));
  printf(" %zu %lu %lu\n", size, (unsigned long)list[0], (unsigned long)list[1]);
  launch(queue, &gate, &event);
  launch(queue, &gate, NULL);
  clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, 4, &references[0], NULL);
  clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, 4, &references[1], NULL);
  clGetKernelInfo(kernel, CL_KERNEL_REFERENCE_COUNT, 4, &references[2], NULL);
  printf("references: %u %u %u\n", references[0], references[1], references[2]);
  CHECK(clSetUserEventStatus(gate, CL_COMPLETE));
  CHECK(clFinish(queue));
  printf("profiling: %d\n", clGetEventProfilingInfo(event, CL_PROFILING_COMMAND_END, 8, &ns, NULL));
  printf("errors: %d",
         clEnqueueNDRangeKernel(queue, kernel, 1, NULL, &items, &too_many, 0, NULL, &failed));
  printf(" %d", clEnqueueNDRangeKernel(queue, kernel, 9, NULL, &items, NULL, 0, NULL, NULL));
  printf(" %d", clEnqueueReadBuffer(queue, x, CL_TRUE, BYTES, 8, host, 0, NULL, NULL));
  printf(" %d", !clEnqueueMapBuffer(queue, x, CL_TRUE, 0, BYTES, 8, 0, NULL, NULL, &error));
  printf(" %d %d %d\n", error, failed == NULL, clGetEventProfilingInfo(NULL, 0, 0, NULL, NULL));
  /* The driver lets go of a command a little after it has completed. */
  usleep(200000);
  clGetEventInfo(event, CL_EVENT_REFERENCE_COUNT, 4, &references[0], NULL);
  clGetCommandQueueInfo(queue, CL_QUEUE_REFERENCE_COUNT, 4, &references[1], NULL);
  printf("references: %u %u\n", references[0], references[1]);
}

/* All that a program can learn of its queues and events. */
static void observe(void) {
  cl_int error = 0;
  print_queue(clCreateCommandQueue(context, device, 0, NULL));
  print_queue(clCreateCommandQueueWithProperties(context, device, NULL, NULL));
  print_queue(queue_with(CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE));
  print_queue(queue_with(CL_QUEUE_PROFILING_ENABLE));
  printf("refused: %d", !clCreateCommandQueue(context, device, 1 << 20, &error));
  printf(" %d\n", error);
}

/* Five kernels finish, and one never starts. */
static void leave_early(int signal) {
  cl_command_queue queue = queue_with(CL_QUEUE_PROFILING_ENABLE);
  cl_event gate = clCreateUserEvent(context, NULL);
  {
    RANGEMARK_SCOPE(app, "finished");
    for (int i = 0; i < 5; i++) launch(queue, NULL, next_event());
    CHECK(clFlush(queue));
  }
  {
    RANGEMARK_SCOPE(app, "stuck");
    launch(queue, &gate, NULL);
  }
  CHECK(clWaitForEvents(5, events));
  usleep(200000);
  print_times("finished", 0, 5);
  fflush(stdout);
  if (signal) raise(signal);
}

static void many(long count) {
  cl_command_queue queue = queue_with(0);
  for (long i = 0; i < count; i++) {
    RANGEMARK_SCOPE(app, "step");
    launch(queue, NULL, NULL);
  }
  CHECK(clFinish(queue));
}

/* The device has nothing to do while the host is in `read input`. */
static void sleepy(void) {
  cl_command_queue queue = queue_with(0);
  launch(queue, NULL, NULL);
  CHECK(clFinish(queue));
  RANGEMARK_SCOPE(app, "solve");
  for (int i = 0; i < 20; i++) {
    {
      RANGEMARK_SCOPE(app, "read input");
      usleep(50000);
    }
    RANGEMARK_SCOPE(app, "step");
    launch(queue, NULL, NULL);
    CHECK(clFinish(queue));
  }
}

int main(int count, char **words) {
  const char *source = "kernel void twice(global float *x) { x[get_global_id(0)] *= 2; }";
  const char *mode = count > 1 ? words[1] : "";
  long n = count > 2 ? atol(words[2]) : 0;
  cl_platform_id platform;
  {
    RANGEMARK_SCOPE(app, "start");
    if (clGetPlatformIDs(1, &platform, NULL)) return puts("platforms: none") < 0;
  }
  CHECK(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  CHECK(clBuildProgram(program, 1, &device, "", NULL, NULL));
  kernel = clCreateKernel(program, "twice", NULL);
  x = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
  y = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, BYTES, host, NULL);
  CHECK(clSetKernelArg(kernel, 0, sizeof(cl_mem), &x));
  if (!strcmp(mode, "blas")) blas();
  else if (!strcmp(mode, "commands")) commands(n ? CL_QUEUE_OUT_OF_ORDER_EXEC_MODE_ENABLE : 0);
  else if (!strcmp(mode, "observe")) observe();
  else if (!strcmp(mode, "leave")) leave_early((int)n);
  else if (!strcmp(mode, "sleepy")) sleepy();
  else many(n);
  return 0;
}
