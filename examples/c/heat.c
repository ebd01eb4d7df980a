/* `heat N` spreads heat over a plate on an OpenCL device, and checks for convergence every N steps.
 * docs/investigation.md finds out why `heat 1` is slow. */
#define CL_TARGET_OPENCL_VERSION 300
#include <CL/cl.h>
#include <math.h>
#include <rangemark.h>
#include <stdio.h>
#include <stdlib.h>

RANGEMARK_DEFINE_DOMAIN(heat, "HEAT_ROCTX");

enum { SIDE = 512, POINTS = SIDE * SIDE, STEPS = 300 };

static const char *source =
    "kernel void relax(global const float *from, global float *to) {"
    "  size_t n = get_global_size(0) + 2, i = (get_global_id(1) + 1) * n + get_global_id(0) + 1;"
    "  to[i] = 0.25f * (from[i - 1] + from[i + 1] + from[i - n] + from[i + n]);"
    "}";
static float plates[2][POINTS];
static cl_command_queue queue;
static cl_kernel kernel;
static cl_mem buffers[2];

static void check(cl_int status) {
  if (status == CL_SUCCESS) return;
  fprintf(stderr, "heat: OpenCL's error %d\n", status);
  exit(1);
}

static void set_up(void) {
  RANGEMARK_FUNCTION(heat);
  cl_platform_id platform;
  cl_device_id device;
  check(clGetPlatformIDs(1, &platform, NULL));
  check(clGetDeviceIDs(platform, CL_DEVICE_TYPE_ALL, 1, &device, NULL));
  cl_context context = clCreateContext(NULL, 1, &device, NULL, NULL, NULL);
  cl_program program = clCreateProgramWithSource(context, 1, &source, NULL, NULL);
  check(clBuildProgram(program, 1, &device, NULL, NULL, NULL));
  kernel = clCreateKernel(program, "relax", NULL);
  queue = clCreateCommandQueueWithProperties(context, device, NULL, NULL);
  for (int x = 0; x < SIDE; x++) plates[0][x] = 100;
  for (int side = 0; side < 2; side++)
    buffers[side] = clCreateBuffer(context, CL_MEM_COPY_HOST_PTR, sizeof plates[0], plates, NULL);
}

static void relax(int from) {
  RANGEMARK_FUNCTION(heat);
  const size_t inside[] = {SIDE - 2, SIDE - 2};
  check(clSetKernelArg(kernel, 0, sizeof(cl_mem), &buffers[from]));
  check(clSetKernelArg(kernel, 1, sizeof(cl_mem), &buffers[1 - from]));
  check(clEnqueueNDRangeKernel(queue, kernel, 2, NULL, inside, NULL, 0, NULL, NULL));
}

static float residual(void) {
  RANGEMARK_FUNCTION(heat);
  float most = 0;
  for (int side = 0; side < 2; side++)
    check(clEnqueueReadBuffer(queue, buffers[side], CL_TRUE, 0, sizeof plates[0], plates[side], 0,
                              NULL, NULL));
  for (int i = 0; i < POINTS; i++) most = fmaxf(most, fabsf(plates[1][i] - plates[0][i]));
  return most;
}

int main(int count, char **arguments) {
  const long period = count > 1 ? strtol(arguments[1], NULL, 10) : 1;
  float change = INFINITY;
  set_up();
  RANGEMARK_SCOPE(heat, "solve");
  for (int step = 1; step <= STEPS && change > 1e-3F; step++) {
    RANGEMARK_SCOPE(heat, "step");
    relax(step % 2);
    if (period < 2 || step % period == 0 || step == STEPS) change = residual();
  }
  printf("the last change was %.4f\n", change);
  return 0;
}
