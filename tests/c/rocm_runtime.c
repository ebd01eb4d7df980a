/* Starts as ROCm's runtimes do: it hands its table to rocprofiler-register, which loads the SDK if
 * a tool is named. Then it runs one kernel of that SDK, which is the double. */
#define _GNU_SOURCE
#include <dlfcn.h>
#include <stdint.h>
#include <stdio.h>

uint32_t rocprofiler_register_import_hsa(void) { return 10000; }

int main(void) {
  int (*hand_over)(const char *, uint32_t (*)(void), uint32_t, void **, uint64_t, uint64_t *);
  void (*kernel)(const char *, uint64_t);
  uint64_t table = sizeof table, id = 0;
  void *tables[] = {&table}, *library = dlopen("librocprofiler-register.so.0", RTLD_NOW);
  if (!library) return puts(dlerror()), 1;
  *(void **)&hand_over = dlsym(library, "rocprofiler_register_library_api_table");
  if (hand_over("hsa", rocprofiler_register_import_hsa, 10000, tables, 1, &id) != 0) return 2;
  *(void **)&kernel = dlsym(RTLD_DEFAULT, "sim_kernel");
  if (!kernel) return 3;
  kernel("dot", 40);
  return 0;
}
