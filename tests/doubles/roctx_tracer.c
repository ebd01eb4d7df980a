/* Stands in for roctracer, which needs a GPU: prints what the real libroctx64 reports to it. */
#include <stdint.h>
#include <stdio.h>

void roctxRegisterTracerCallback(int (*callback)(uint32_t domain, uint32_t operation, void *data));

static int on_call(uint32_t domain, uint32_t operation, void *data) {
  (void)domain;
  if (operation <= 1) fprintf(stderr, "%s %s\n", operation ? "push" : "mark", *(const char **)data);
  if (operation == 2) fputs("pop\n", stderr);
  return 0;
}

__attribute__((constructor)) static void attach(void) { roctxRegisterTracerCallback(on_call); }
