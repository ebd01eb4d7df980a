/* Writes a counter data image with nested ranges to stdout, using NVIDIA's libraries and no GPU. */
#include <nvperf_cuda_host.h>
#include <nvperf_host.h>
#include <stdio.h>
#include <stdlib.h>

#define PERF(function, name, ...)                                                      \
  function##_Params name = {.structSize = function##_Params_STRUCT_SIZE, __VA_ARGS__}; \
  if (function(&(name))) exit(fprintf(stderr, #function " failed\n"))
#define ROOM .maxNumRanges = 4, .maxNumRangeTreeNodes = 8, .maxRangeNameLength = 64

/* The library exports these and no header has them. CUPTI's own wrappers need a driver. */
struct options {
  const uint8_t *pCounterDataPrefix;
  size_t counterDataPrefixSize;
  uint32_t maxNumRanges, maxNumRangeTreeNodes, maxRangeNameLength;
};
struct source {
  size_t structSize;
  void *pPriv;
  size_t optionsSize;
  struct options *pOptions;
  size_t imageSize;
  uint8_t *pCounterDataImage;
};
int NVPW_CUDA_Profiler_CounterDataImage_CalculateSize(struct source *);
int NVPW_CUDA_Profiler_CounterDataImage_Initialize(struct source *);

static uint64_t prefix[1 << 10], empty[1 << 14], image[1 << 14];

int main(int count, char **raw_counter) {
  NVPA_RawMetricRequest request = {NVPA_RAW_METRIC_REQUEST_STRUCT_SIZE, 0, raw_counter[count - 1],
                                   1, 0};
  PERF(NVPW_InitializeHost, host);
  PERF(NVPW_CUDA_CounterDataBuilder_Create, builder, .pChipName = "GH100");
  PERF(NVPW_CounterDataBuilder_AddMetrics, added,
       .pCounterDataBuilder = builder.pCounterDataBuilder, .pRawMetricRequests = &request,
       .numMetricRequests = 1);
  PERF(NVPW_CounterDataBuilder_GetCounterDataPrefix, got,
       .pCounterDataBuilder = builder.pCounterDataBuilder, .bytesAllocated = sizeof prefix,
       .pBuffer = (uint8_t *)prefix);
#define PREFIX .pCounterDataPrefix = got.pBuffer, .counterDataPrefixSize = got.bytesCopied

  struct options options = {PREFIX, ROOM};
  struct source source = {sizeof source - sizeof(void *), 0, sizeof options, &options, 0, 0};
  if (NVPW_CUDA_Profiler_CounterDataImage_CalculateSize(&source)) return 1;
  source.structSize = sizeof source;
  source.pCounterDataImage = (uint8_t *)empty;
  if (NVPW_CUDA_Profiler_CounterDataImage_Initialize(&source)) return 1;

  PERF(NVPW_CounterData_CalculateCounterDataImageCopySize, copy_size, PREFIX, ROOM,
       .pCounterDataSrc = source.pCounterDataImage);
  PERF(NVPW_CounterData_InitializeCounterDataImageCopy, copy, PREFIX, ROOM,
       .pCounterDataSrc = source.pCounterDataImage, .pCounterDataDst = (uint8_t *)image);
  PERF(NVPW_CounterDataCombiner_Create, combiner, .pCounterDataDst = copy.pCounterDataDst);
  const char *const path[] = {"solve", "a/b", "spmv"};
  for (size_t depth = 1; depth <= 3; depth++) {
    PERF(NVPW_CounterDataCombiner_CreateRange, range,
         .pCounterDataCombiner = combiner.pCounterDataCombiner, .numDescriptions = depth,
         .ppDescriptions = path);
  }
  return fwrite(image, copy_size.copyDataImageCounterSize, 1, stdout) != 1;
}
