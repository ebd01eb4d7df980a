/* rocprofiler-sdk of ROCm 6.4 or 7, by -DROCM, with a runtime that loads its tools as the real one
 * does. It has a processor, a gfx90a, and a GPU that is hidden.
 *
 * Of a kernel of N ns, N / 10 accesses hit over two channels, and the rest of `sim_accesses` miss.
 * Records come in reverse order. The variable SIM chooses a way to go wrong. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <pthread.h>
#include <stdint.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#pragma GCC diagnostic ignored "-Wunused-parameter"
#ifndef ROCM
#define ROCM 7
#endif
#if ROCM == 6
#define rocprofiler_create_counter_config rocprofiler_create_profile_config
#endif

typedef uint32_t u32;
typedef uint64_t u64;
enum {
  ID_WORDS = ROCM == 6 ? 2 : 3,
  SCRATCH = ROCM == 6 ? 13 : 12,
  HSA = 1,
  HIP = 5,
  COPY = 10,
  KERNEL = 11
};
enum { CPU = 100, GPU = 101, HIT = 1, MISS = 2, WAVES = 4 };

struct info {
  u64 size, agent, queue, kernel, dispatch;
  u32 scratch, lds, block[3], grid[3];
  char padding[56];
};
struct counting {
  u64 size, correlation[2], start, end;
  struct info info;
};
struct value {
  u64 id;
  double value;
  u64 dispatch, data, agent;
};
struct callback {
  u64 context, thread, correlation[ID_WORDS];
  u32 kind, operation, phase;
  void *payload;
};
struct symbol {
  u64 size, kernel, object;
  const char *name;
  u64 address;
  u32 sizes[4], sgpr, vgpr, agpr;
};
struct header {
  u32 category, kind;
  void *payload;
};
struct tool {
  size_t size;
  int (*initialize)(void *, void *);
  void (*finalize)(void *);
  void *data;
};
struct record {
  u64 size;
  u32 kind, operation;
  union {
    struct {
      u64 correlation[2], thread, start, end;
      struct info info;
    } kernel;
    struct {
      u64 correlation[2], thread, start, end, to, from, bytes;
    } copy;
    struct {
      u64 correlation[ID_WORDS], start, end, thread;
    } call;
    struct {
      u64 correlation[ID_WORDS], agent, queue, thread, start, end;
      u32 flags;
    } scratch;
  } as;
};
struct agent {
  u64 size, id;
  u32 type, cores, simd_count, first[16], simd_per_cu, second[20];
  u64 wide[3];
  u32 dimensions[6];
  void *lists[3];
  const char *name, *vendor, *product, *model;
  u32 node, logical_node, of_type, visibility;
  char uuid[16];
};

static const struct agent agents[] = {
    {.id = CPU, .type = 1, .name = "cpu", .product = "Simulated EPYC", .visibility = 15},
    {.id = GPU,
     .type = 2,
     .simd_count = 416,
     .simd_per_cu = 4,
     .name = "gfx90a",
     .vendor = "AMD",
     .product = "Simulated MI210",
     .node = 4,
     .logical_node = 4,
     .visibility = 15},
    {.id = 102, .type = 2, .name = "gfx90a", .product = "Hidden", .node = 5, .logical_node = 5}};

/* By id, a name and an expression. */
static const char *const counters[][2] = {
    {"GRBM_COUNT", ""},
    {"TCC_HIT", ""},
    {"TCC_MISS", ""},
    {"L2CacheHit", "100*reduce(TCC_HIT,sum)/(reduce(TCC_HIT,sum)+reduce(TCC_MISS,sum))"},
    {"SQ_WAVES", ""},
    {"CU_NUM", "simd_count/simd_per_cu"},
    {"WavesPerCU", "SQ_WAVES/CU_NUM"},
    {"Occupancy", "reduce(accumulate(SQ_WAVES,HIGH_RES),sum)/GRBM_COUNT"},
    {"TA_A", ""},
    {"TA_B", ""},
    {"TA_C", ""}};
enum { COUNTERS = sizeof counters / sizeof *counters };

static struct record records[1000];
static size_t count;
static u64 contexts, correlation, busy_until, born, dropped, traced, requested, device_config;
/* By kind, a bit for each operation that is traced. */
static u64 chosen[32];
static int is_tracing, has_hsa, is_locked, has_ended;
static struct tool *tool;
static pthread_mutex_t mutex = PTHREAD_RECURSIVE_MUTEX_INITIALIZER_NP;
static void (*on_buffer)(u64, u64, struct header **, size_t, void *, u64);
static void (*on_symbol)(struct callback, u64 *, void *);
static int (*on_request)(u64, u64, u32, u32, u64, u64 *, void *);
static void (*on_dispatch)(struct counting, u64 *, u64 *, void *);
static void (*on_counters)(struct counting, struct value *, size_t, u64, void *);
static void (*on_device)(u64, u64, u32 (*)(u64, u64), void *);
static void *device_data;
u64 sim_accesses;

static int is(const char *mode) {
  const char *chosen = getenv("SIM");
  return chosen && strcmp(chosen, mode) == 0;
}

static u64 now(void) {
  struct timespec time;
  clock_gettime(CLOCK_BOOTTIME, &time);
  return (u64)time.tv_sec * 1000000000 + (u64)time.tv_nsec;
}

#define SDK(function, result, statement, ...) \
  u32 rocprofiler_##function(__VA_ARGS__) {   \
    statement;                                \
    return result;                            \
  }
/* A service can be asked for only while the tool is being initialised. */
#define CONFIGURE(service, statement, ...) \
  SDK(configure_##service, is_locked ? 16 : 0, statement, u64 context, __VA_ARGS__)
const char *rocprofiler_get_status_string(u32 status) { return "simulated"; }
SDK(get_timestamp, 0, *ns = now(), u64 *ns)
SDK(create_context, 0, *context = contexts++, u64 *context)
SDK(start_context, on_device && !on_buffer && !has_hsa ? 22 : 0, is_tracing = on_buffer != NULL,
    u64 context)
SDK(create_buffer, is("failing") ? 1 : 0, (on_buffer = callback, *buffer = 9), u64 context,
    size_t size, size_t watermark, u32 policy, void *callback, void *data, u64 *buffer)
CONFIGURE(buffer_tracing_service, traced |= 1ull << kind; chosen[kind] = number ? 0 : ~0ull;
          while (number--) chosen[kind] |= 1ull << operations[number], u32 kind, u32 *operations,
          size_t number, u64 buffer)
CONFIGURE(callback_tracing_service, on_symbol = callback, u32 kind, u32 *operations, size_t number,
          void *callback, void *data)
CONFIGURE(external_correlation_id_request_service, on_request = callback;
          while (number--) requested |= 1ull << kinds[number], u32 *kinds, size_t number,
          void *callback, void *data)
CONFIGURE(callback_dispatch_counting_service, (on_dispatch = a, on_counters = b), void *a,
          void *a_data, void *b, void *b_data)
CONFIGURE(device_counting_service, if (agent != GPU) abort(); on_device = callback;
          device_data = data, u64 buffer, u64 agent, void *callback, void *data)
static const char *functions[] = {"hipLaunchKernel", "hipDeviceSynchronize", "hipMemcpyAsync"};
static const char *hsa_functions[] = {"hsa_init", "hsa_signal_wait_scacquire"};
SDK(query_buffer_tracing_kind_operation_name, !*name,
    *name = kind == HIP                    ? functions[operation]
            : kind == HSA && operation < 2 ? hsa_functions[operation]
            : kind == SCRATCH              ? "SCRATCH_MEMORY_ALLOC"
                                           : NULL,
    u32 kind, u32 operation, const char **name, u64 *length)
SDK(query_available_agents, size > sizeof *agents ? 18 : 0,
    give(version, (const void *[]){agents, agents + 1, agents + 2}, 3, data), u32 version,
    u32 (*give)(u32, const void **, size_t, void *), size_t size, void *data)
SDK(iterate_agent_supported_counters, 0,
    for (u64 id = 0; id < COUNTERS; id++) give(agent, &id, 1, data), u64 agent,
    u32 (*give)(u64, u64 *, size_t, void *), void *data)
SDK(query_counter_info, 0, (info[1] = counters[id][0], info[4] = counters[id][1], info[5] = NULL),
    u64 id, u32 version, const char **info)
SDK(iterate_counter_dimensions, 0, give(id, (const void *[]){"DIMENSION_INSTANCE", 0, 0}, 1, data),
    u64 id, u32 (*give)(u64, const void **, size_t, void *), void *data)
SDK(query_record_counter_id, 0, *id = record >> 48, u64 record, u64 *id)
SDK(query_record_dimension_position, 0, *position = record & 255, u64 record, u64 dimension,
    size_t *position)

/* A configuration is a set of bits. The block TA has two slots. */
u32 rocprofiler_create_counter_config(u64 agent, const u64 *ids, size_t number, u64 *config) {
  *config = 0;
  while (number--) *config |= 1ull << ids[number];
  return !has_hsa ? 22 : *config >> 8 == 7 ? 38 : 0;
}

static size_t measure(u64 config, u64 ns, struct value *values) {
  size_t number = 0;
  u64 hits = ns / 10;
  for (u64 id = 0; id < COUNTERS; id++) {
    u64 first = id == HIT     ? hits / 2
                : id == MISS  ? sim_accesses - hits
                : id == WAVES ? 104 * ns
                              : ns;
    if (!(config >> id & 1)) continue;
    values[number++] = (struct value){.id = id << 48, .value = (double)first};
    if (id == HIT)
      values[number++] = (struct value){.id = id << 48 | 1, .value = (double)(hits - first)};
  }
  return number;
}

/* On the device, a count grows by one each nanosecond, and hits by a tenth. */
u32 rocprofiler_sample_device_counting_service(u64 context, u64 data, u32 flags,
                                               struct value *values, size_t *number) {
  if (has_ended) abort();
  if (!has_hsa) return 22;
  *number = measure(device_config, now() - born, values);
  return 0;
}

static u32 set_config(u64 context, u64 config) {
  device_config = config;
  return 0;
}

u32 rocprofiler_flush_buffer(u64 buffer) {
  static struct header headers[1000], *list[1000];
  pthread_mutex_lock(&mutex);
  for (size_t i = 0; i < count; i++) {
    headers[i] = (struct header){1, records[i].kind, &records[i]};
    list[count - 1 - i] = &headers[i];
  }
  if (count) on_buffer(0, buffer, list, count, NULL, dropped);
  count = dropped = 0;
  pthread_mutex_unlock(&mutex);
  return 0;
}

static void keep(struct record record) {
  static int kernels;
  if (!is_tracing || !(traced >> record.kind & 1) || !(chosen[record.kind] >> record.operation & 1))
    return;
  if (is("dropping") && record.kind == KERNEL && kernels++ % 2) {
    dropped++;
    return;
  }
  /* A kernel whose timestamps cannot be read gets no record, and is not counted as dropped. */
  if (is("untimed") && record.kind == KERNEL && kernels++ % 2) return;
  pthread_mutex_lock(&mutex);
  records[count++] = record;
  if (count == sizeof records / sizeof *records) rocprofiler_flush_buffer(9);
  pthread_mutex_unlock(&mutex);
}

/* Gives a call's external correlation id. */
static u64 enter(u32 kind, u32 operation) {
  u64 external = 0;
  if (is_tracing && requested >> kind & 1)
    on_request((u64)gettid(), 0, kind, operation, correlation, &external, NULL);
  return external;
}

static void call(u32 kind, u32 operation, u64 start, u64 external) {
  keep((struct record){
      0, kind, operation, {.call = {{correlation, external}, start, now(), (u64)gettid()}}});
}

static void finalize(void) {
  if (tool) tool->finalize(tool->data);
  has_ended = 1;
}

void sim_start(void) {
  const char *list = getenv("ROCP_TOOL_LIBRARIES");
  const char *enabled = getenv("ROCPROFILER_REGISTER_ENABLED");
  if (has_hsa) return;
  if (list && !(enabled && *enabled == '0')) {
    char *first = strndup(list, strcspn(list, ":"));
    struct tool *(*configure)(u32, const char *, u32, void *) =
        dlsym(dlopen(first, RTLD_LAZY), "rocprofiler_configure");
    free(first);
    atexit(finalize);
    tool = configure(is("newer") ? 20000 : ROCM == 6 ? 600 : 10000, "1.0.0", 0, (u64[3]){0});
    if (tool) tool->initialize(NULL, tool->data);
  }
  is_locked = has_hsa = 1;
  born = now();
  if (on_device) on_device(0, GPU, set_config, device_data);
  correlation++;
  call(HSA, 0, born, enter(HSA, 0));
  keep((struct record){0, SCRATCH, 1, {.scratch = {{0}, GPU, 1, 77, born, born + 30, 1}}});
}

/* What rocprofiler-register calls in the SDK that it has loaded. */
int rocprofiler_set_api_table(const char *name, u64 version, u64 instance, void **tables,
                              u64 number) {
  sim_start();
  return 0;
}

/* The SDK's roctx starts the SDK at its first call. */
int roctxRangePushA(const char *name) {
  sim_start();
  return 0;
}
int roctxRangePop(void) { return 0; }

/* Queues work, and gives its start. A skewed device is 5 ms behind, and loses 100 us a second. */
static u64 queue(u32 kind, u64 ns, u64 *external) {
  correlation++;
  if (is_tracing) on_request((u64)gettid(), 0, kind, 1, correlation, external, NULL);
  u64 start = busy_until > now() ? busy_until : now();
  busy_until = start + ns;
  return is("skewed") ? start - 5000000 - (start - born) / 10000 : start;
}

/* A kernel that reaches HSA by no call of HIP's. */
void sim_dispatch(const char *name, u64 ns) {
  char symbol[256];
  pthread_mutex_lock(&mutex);
  u64 external = 0, config = 0, data = 0, start = queue(KERNEL, ns, &external);
  snprintf(symbol, sizeof symbol, "%s.kd", name);
  struct symbol loaded = {.kernel = (u64)name, .name = symbol, .sgpr = 16, .vgpr = 8};
  if (is_tracing)
    on_symbol((struct callback){.kind = 10, .operation = 2, .phase = 1, .payload = &loaded}, &data,
              NULL);
  struct counting counting = {
      0,
      {correlation, external},
      start,
      start + ns,
      {0, GPU, 1, (u64)name, correlation, 0, 512, {64, 1, 1}, {1024, 1, 1}, {0}}};
  if (on_dispatch) on_dispatch(counting, &config, &data, NULL);
  struct value values[2 * COUNTERS];
  if (config) on_counters(counting, values, measure(config, ns, values), data, NULL);
  keep((struct record){
      0,
      KERNEL,
      2,
      {.kernel = {{correlation, external}, (u64)gettid(), start, start + ns, counting.info}}});
  pthread_mutex_unlock(&mutex);
}

void sim_kernel(const char *name, u64 ns) {
  u64 called = now(), external = enter(HIP, 0);
  sim_dispatch(name, ns);
  call(HIP, 0, called, external);
}

void sim_copy(u64 bytes) {
  u64 called = now(), own = enter(HIP, 0), external = 0, start = queue(COPY, 50, &external);
  keep((struct record){
      0,
      COPY,
      2,
      {.copy = {{correlation, external}, (u64)gettid(), start, start + 50, GPU, CPU, bytes}}});
  call(HIP, 0, called, own);
}

static void wait_in(u32 operation) {
  u64 called = now(), id = ++correlation, external = 0, thread = (u64)gettid();
  if (is_tracing && requested >> HIP & 1) on_request(thread, 0, HIP, operation, id, &external, 0);
  while (now() < busy_until) usleep(100);
  call(HSA, 1, called, enter(HSA, 1));
  keep((struct record){0, HIP, operation, {.call = {{id, external}, called, now(), thread}}});
}

void sim_wait(void) { wait_in(1); }
void sim_copy_to_pageable(void) { wait_in(2); }
