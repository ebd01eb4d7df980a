/* A backend plug-in: the bytes that a process, or one thread, passes to read and write.
 *
 *   cc -shared -fPIC -Iffi/include examples/backend/io.c -o io.so
 *   RANGEMARK_BACKENDS=$PWD/io.so rangemark run --counters io:written,io:thread_written -- CMD
 */
#define _GNU_SOURCE
#include <fcntl.h>
#include <rangemark_api.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

enum { COUNT = 4 };

static const rangemark_counter counters[COUNT] = {
    {"read", "process", "Bytes that the process read", "B", RANGEMARK_COUNTER_CUMULATIVE, 0},
    {"written", "process", "Bytes that the process wrote", "B", RANGEMARK_COUNTER_CUMULATIVE, 0},
    {"thread_read", "thread", "Bytes that the thread read", "B", RANGEMARK_COUNTER_THREAD, 0},
    {"thread_written", "thread", "Bytes that the thread wrote", "B", RANGEMARK_COUNTER_THREAD, 0},
};
static const char *const keys[COUNT] = {"rchar:", "wchar:", "rchar:", "wchar:"};

struct session {
  const char *path;
  uint32_t count;
  uint32_t chosen[COUNT];
  /* What this session has read itself, which is not the program's doing. */
  uint64_t own_bytes;
  char device[32];
};

static const char *open_session(const char *path, const uint32_t *chosen, uint32_t count,
                                void **result) {
  struct session *session = calloc(1, sizeof *session);
  if (!session) return "out of memory";
  session->path = path;
  session->count = count;
  for (uint32_t i = 0; i < count; i++) session->chosen[i] = chosen[i];
  *result = session;
  return NULL;
}

static const char *open_thread(const uint32_t *chosen, uint32_t count, void **session) {
  return open_session("/proc/thread-self/io", chosen, count, session);
}

/* The one device is the process. Its name has the pid, so that no other process shares it. */
static const char *open_device(uint32_t device, const uint32_t *chosen, uint32_t count,
                               const char **name, void **result) {
  if (device > 0) return NULL;
  const char *failure = open_session("/proc/self/io", chosen, count, result);
  if (failure) return failure;
  struct session *session = *result;
  snprintf(session->device, sizeof session->device, "process %ld", (long)getpid());
  *name = session->device;
  return NULL;
}

/* The file is opened each time, as the host may close a descriptor that stays open. */
static const char *read_session(void *handle, rangemark_value *values) {
  struct session *session = handle;
  char text[256];
  int file = open(session->path, O_RDONLY | O_CLOEXEC);
  if (file < 0) return "cannot open /proc/self/io";
  ssize_t length = read(file, text, sizeof text - 1);
  close(file);
  if (length <= 0) return "cannot read /proc/self/io";
  text[length] = '\0';

  for (uint32_t i = 0; i < session->count; i++) {
    const char *key = keys[session->chosen[i]];
    const char *line = strstr(text, key);
    if (!line) return "/proc/self/io has no such line";
    values[i].count = strtoull(line + strlen(key), NULL, 10);
    if (key[0] == 'r') values[i].count -= session->own_bytes;
  }
  session->own_bytes += (uint64_t)length;
  return NULL;
}

const rangemark_backend *rangemark_backend_table(void) {
  static const rangemark_backend table = {
      .version = RANGEMARK_BACKEND_VERSION,
      .size = sizeof table,
      .name = "io",
      .counters = counters,
      .counter_count = COUNT,
      .open_thread = open_thread,
      .open_device = open_device,
      .read = read_session,
      .close = free,
  };
  return &table;
}
