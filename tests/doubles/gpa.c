/* GPUPerfAPI's counter library in small, with the table of 3.7 or, given -DMAJOR=4, of 4.x. */
#include <stdbool.h>
#include <stdint.h>
#include <stdlib.h>
#include <string.h>

#if MAJOR == 4
#define GET_TABLE GpaCounterLibGetFuncTable
enum { VULKAN = 3, FUNCTIONS = 19, DISCRETE = 1 };
typedef unsigned int uuid_start;
#else
#define GET_TABLE GpaCounterLib_GetFuncTable
enum { VULKAN = 5, FUNCTIONS = 17, DISCRETE = 0 };
typedef unsigned long uuid_start;
#endif

struct hardware {
  uint32_t vendor, device, revision, (*attributes)[2], attribute_count;
};
struct raw {
  bool is_timing;
  uint32_t block, instance, event, mask;
};
struct derived {
  const struct raw *inputs;
  uint32_t count, usage;
};
struct info {
  bool is_derived;
  const struct derived *derived;
};
struct parameter {
  bool is_derived;
  union {
    const char *name;
    struct raw raw;
  };
};
struct pass {
  uint32_t index, count, *counters;
};
struct uuid {
  uuid_start first;
  unsigned short second, third;
  unsigned char rest[8];
};
struct context {
  uint32_t count, hertz;
};

enum { DERIVED = 3, ALL = 7 };
static const char *const names[ALL] = {"GPUTime", "GPUBusy", "Waves",   "TIMESTAMP",
                                       "CP_BUSY", "CP_ALL",  "SQ_WAVES"};
static const struct raw raws[] = {{.is_timing = true}, {.event = 1}, {.event = 2}, {.event = 3}};
static const struct derived derived[] = {{raws, 1, 7}, {raws + 1, 2, 1}, {raws + 3, 1, 5}};
static const struct info infos[] = {{true, derived}, {true, derived + 1}, {true, derived + 2}};

static int version(uint32_t *major, uint32_t *minor, uint32_t *build, uint32_t *update) {
  *major = VULKAN == 3 ? 4 : 3;
  *minor = VULKAN == 3 ? 3 : 7;
  *build = *update = 0;
  return 0;
}

#if MAJOR == 4
static int open_context(int api, int session, struct hardware hardware, uint32_t flags,
                        struct context **result) {
  if (session != 0) return -27;
#else
static int open_context(int api, struct hardware hardware, uint32_t flags, uint8_t is_specific,
                        struct context **result) {
  if (is_specific != 1) return -27;
#endif
  if (api != VULKAN) return -26;
  if (hardware.vendor != 0x1002 || hardware.device != 0x744C) return -24;
  *result = calloc(1, sizeof **result);
  (*result)->count = flags & 0x80 ? ALL : DERIVED;
  for (uint32_t i = 0; i < hardware.attribute_count; i++)
    if (hardware.attributes[i][0] == 7) (*result)->hertz = hardware.attributes[i][1];
  return 0;
}

static int close_context(struct context *context) { return free(context), 0; }
static int count(struct context *context, uint32_t *result) { return *result = context->count, 0; }
static int index_of(struct context *context, const struct parameter *given, uint32_t *result) {
  *result = DERIVED + given->raw.event;
  return given->is_derived || *result >= context->count ? -5 : 0;
}

#define GET(function, pointer, value)                                     \
  static int function(struct context *context, uint32_t i, pointer out) { \
    return i < context->count ? (*out = (value), 0) : -4;                 \
  }
GET(name, const char **, names[i])
GET(group, const char **, i < 2 ? "Timing" : "General")
GET(description, const char **, i == 1 ? "How busy it was." : "Something else.")
GET(data_type, uint32_t *, i == 2)
GET(usage, uint32_t *, derived[i].usage)
GET(sample_type, uint32_t *, DISCRETE)
GET(info, const struct info **, infos + i)
GET(uuid, struct uuid *,
    ((struct uuid){getenv("SAME_UUID") ? 0 : 0xA1B2C300 + i, 0x1234, 0x5678, {9, 10, 11}}))

static int compute(struct context *context, uint32_t i, const uint64_t *values, uint32_t length,
                   void *result) {
  if (length != derived[i].count) return -23;
  if (i == 0) *(double *)result = (double)values[0] * 1e9 / context->hertz;
  if (i == 1) *(double *)result = values[1] ? 100.0 * (double)values[0] / (double)values[1] : 0;
  if (i == 2) *(uint64_t *)result = values[0];
  return 0;
}

/* Each derived counter is a pass of its own. */
static int pass_count(void *context, const uint32_t *chosen, uint32_t length, uint32_t *result) {
  return *result = length, context && chosen ? 0 : -1;
}

static int by_pass(void *context, uint32_t length, const uint32_t *chosen, const uint32_t *passes,
                   uint32_t *sizes, struct pass *lists) {
  for (uint32_t pass = 0; pass < *passes; pass++) {
    const struct derived *counter = &derived[chosen[lists ? lists[pass].index : pass]];
    if (!lists) sizes[pass] = counter->count;
    for (uint32_t i = 0; lists && i < lists[pass].count; i++)
      lists[pass].counters[i] = DERIVED + counter->inputs[i].event;
  }
  return context && length == *passes ? 0 : -1;
}

int GET_TABLE(uint32_t *table) {
  void *functions[FUNCTIONS] = {version,     GET_TABLE, open_context, close_context, count,  name,
                                index_of,    group,     description,  data_type,     usage,  uuid,
                                sample_type, info,      compute,      pass_count,    by_pass};
  if (table[0] != 3) return -29;
  if (table[1] > 8 + sizeof functions) return -30;
  memcpy(table + 2, functions, table[1] - 8);
  return 0;
}
