/* Stands in for rocprofiler-sdk's roctx, which no registry has. It prints each call, and its push
   returns -1, as a sink's may. */
#include <stdint.h>
#include <stdio.h>

static void say(const char *call, const char *name) { dprintf(1, "double: %s%s\n", call, name); }

int roctxRangePushA(const char *name) {
  say("push ", name);
  return -1;
}
int roctxRangePop(void) {
  say("pop", "");
  return -1;
}
uint64_t roctxRangeStartA(const char *name) {
  say("start ", name);
  return 0;
}
void roctxRangeStop(uint64_t id) { say(id ? "stop with a wrong id" : "stop", ""); }
void roctxMarkA(const char *name) { say("mark ", name); }
