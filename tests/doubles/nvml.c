/* NVML, compiled against the real header: two boards of 100 W whose energy moves every 20 ms.
 * With SIM=old they have no GPM, with SIM=hiccup one sample of it fails, and with SIM=lost they
 * fall off the bus. */
#define _GNU_SOURCE
#include <nvml.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"

static char boards[2];
static int reads;

static int is(const char *mode) {
  const char *chosen = getenv("SIM");
  return chosen && strcmp(chosen, mode) == 0;
}

static unsigned long long ms(void) {
  struct timespec time;
  clock_gettime(CLOCK_MONOTONIC, &time);
  return (unsigned long long)time.tv_sec * 1000 + (unsigned long long)time.tv_nsec / 1000000;
}

#define GIVES(function, statement, ...)                            \
  nvmlReturn_t function(__VA_ARGS__) {                             \
    if (is("lost") && ++reads > 20) return NVML_ERROR_GPU_IS_LOST; \
    statement;                                                     \
    return NVML_SUCCESS;                                           \
  }
#define DEVICE(function, statement, ...) \
  GIVES(function, statement, nvmlDevice_t device, __VA_ARGS__)
GIVES(nvmlInit_v2, , void)
GIVES(nvmlShutdown, , void)
GIVES(nvmlSystemGetCudaDriverVersion_v2, *version = 13000, int *version)
GIVES(nvmlDeviceGetHandleByUUID, *device = (nvmlDevice_t)boards, const char *uuid,
      nvmlDevice_t *device)
GIVES(nvmlDeviceGetCount_v2, *count = 2, unsigned *count)
GIVES(nvmlDeviceGetHandleByIndex_v2, *device = (nvmlDevice_t)&boards[index], unsigned index,
      nvmlDevice_t *device)
DEVICE(nvmlDeviceGetUUID, snprintf(text, size, "GPU-%d", (int)((char *)device - boards)),
       char *text, unsigned size)
DEVICE(nvmlDeviceGetName, snprintf(text, size, "Simulated H100"), char *text, unsigned size)
DEVICE(nvmlDeviceGetTotalEnergyConsumption, *energy = ms() / 20 * 2000, unsigned long long *energy)
DEVICE(nvmlDeviceGetPowerUsage, *power = 100000, unsigned *power)
DEVICE(nvmlDeviceGetUtilizationRates, (rates->gpu = 80, rates->memory = 30),
       nvmlUtilization_t *rates)
DEVICE(nvmlDeviceGetMemoryInfo_v2, memory->used = 1 << 30, nvmlMemory_v2_t *memory)
DEVICE(nvmlGpmQueryDeviceSupport, support->isSupportedDevice = !is("old"),
       nvmlGpmSupport_t *support)
DEVICE(nvmlGpmSampleGet, static int samples;
       if (is("hiccup") && ++samples == 3) return NVML_ERROR_UNKNOWN;
       *(unsigned long long *)sample = ms(), nvmlGpmSample_t sample)
GIVES(nvmlGpmSampleAlloc, *sample = malloc(8), nvmlGpmSample_t *sample)
GIVES(nvmlGpmSampleFree, free(sample), nvmlGpmSample_t sample)

/* Each metric's value is its own id. */
nvmlReturn_t nvmlGpmMetricsGet(nvmlGpmMetricsGet_t *asked) {
  if (*(unsigned long long *)asked->sample2 - *(unsigned long long *)asked->sample1 <= 100)
    return NVML_ERROR_INVALID_ARGUMENT;
  for (unsigned i = 0; i < asked->numMetrics; i++)
    asked->metrics[i].value = asked->metrics[i].metricId;
  return NVML_SUCCESS;
}
