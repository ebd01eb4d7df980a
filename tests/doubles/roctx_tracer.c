/* Stands in for roctracer, which needs a GPU: prints what the real libroctx64 reports to it. */
#include <stdint.h>
#include <stdio.h>

void roctxRegisterTracerCallback(int (*callback)(uint32_t domain, uint32_t operation, void *data));

static int on_call(uint32_t domain, uint32_t operation, void *data) {
  const char *const calls[] = {"mark", "push", "pop", "start", "stop"};
  (void)domain;
  if (operation == 2 || operation == 4) dprintf(1, "roctx: %s\n", calls[operation]);
  else dprintf(1, "roctx: %s %s\n", calls[operation], *(const char **)data);
  return 0;
}

__attribute__((constructor)) static void attach(void) { roctxRegisterTracerCallback(on_call); }
