/* A backend for a device that does not exist, whose counters are known functions of time.
 *
 * It has one slot for `a`, `b` and `c`, or SLOTS. The variable SIM chooses a way to go wrong. */
#define _GNU_SOURCE
#include <rangemark_api.h>
#include <stddef.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>

enum { MICROS, WRAPPING, LEVEL, A, B, C, EVEN, ODD, COUNT };
#ifndef SLOTS
#define SLOTS 1
#endif

static const rangemark_counter counters[COUNT] = {
    {"micros", "time", "Microseconds", NULL, RANGEMARK_COUNTER_CUMULATIVE, 0},
    {"wrapping", "time", "The same, in 20 bits", NULL, RANGEMARK_COUNTER_CUMULATIVE, 1 << 20},
    {"level", NULL, NULL, "mW", RANGEMARK_COUNTER_GAUGE, 0},
    {"a", NULL, "One for each unit of work", NULL, RANGEMARK_COUNTER_THREAD, 0},
    {"b", NULL, "Two, in 4 bits", NULL, RANGEMARK_COUNTER_THREAD, 16},
    {"c", NULL, "Three", NULL, RANGEMARK_COUNTER_THREAD, 0},
    {"hit[CHANNEL=0]", NULL, "Four", NULL, RANGEMARK_COUNTER_THREAD, 0},
    {"hit[CHANNEL=1]", NULL, "Five", NULL, RANGEMARK_COUNTER_THREAD, 0},
};

/* What the program under test adds to. */
_Thread_local uint64_t sim_work;
void sim_do(uint64_t units) { sim_work += units; }

struct session {
  uint32_t count, reads, chosen[COUNT];
};

static int is(const char *mode) {
  const char *chosen = getenv("SIM");
  return chosen && strcmp(chosen, mode) == 0;
}

static const char *plan(const uint32_t *chosen, uint32_t count, uint32_t *passes) {
  if (is("crash")) abort();
  for (uint32_t i = 0, used = 0; i < count; i++)
    passes[i] = chosen[i] >= A && chosen[i] <= C ? used++ / SLOTS : 0;
  return NULL;
}

static const char *open_thread(const uint32_t *chosen, uint32_t count, void **result) {
  if (is("fail_to_open")) return "the device is busy";
  struct session *session = calloc(1, sizeof *session);
  session->count = count;
  memcpy(session->chosen, chosen, count * sizeof *chosen);
  *result = session;
  return NULL;
}

static const char *open_device(uint32_t device, const uint32_t *chosen, uint32_t count,
                               const char **name, void **session) {
  if (device >= (is("two_devices") ? 2u : 1u)) return NULL;
  *name = device ? "second" : "first";
  return open_thread(chosen, count, session);
}

static const char *read_session(void *handle, rangemark_value *values) {
  struct session *session = handle;
  if (is("fail_to_read") && ++session->reads > 46) return "the device fell off the bus";
  struct timespec now;
  clock_gettime(CLOCK_MONOTONIC, &now);
  uint64_t micros = (uint64_t)now.tv_sec * 1000000 + (uint64_t)now.tv_nsec / 1000;
  for (uint32_t i = 0; i < session->count; i++) {
    uint32_t index = session->chosen[i];
    values[i].count = index < A ? micros : sim_work * (index - A + 1);
    if (counters[index].wraps_at) values[i].count %= counters[index].wraps_at;
    if (index == LEVEL) values[i].level = 2.5;
  }
  return NULL;
}

const rangemark_backend *rangemark_backend_table(void) {
  static struct {
    rangemark_backend table;
    void *added_later[4];
  } given = {{RANGEMARK_BACKEND_VERSION, sizeof given, "sim", counters, COUNT, plan, open_thread,
              open_device, read_session, free},
             {0}};
  if (is("too_new")) given.table.version = RANGEMARK_BACKEND_VERSION + 1;
  if (is("catalogue_only")) given.table.size = offsetof(rangemark_backend, plan);
  if (is("taken_name")) given.table.name = "cpu";
  return is("no_table") ? NULL : &given.table;
}
